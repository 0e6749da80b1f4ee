#include "shm/client/relay/lane.h"

#include "shm/base/futex.h"
#include "shm/client/connection/options.h"

#include <string.h>
#include <unistd.h>

/* The caller holds the lock. */
static void change_catalog(struct mc_relay *relay, uint64_t now_ns)
{
    relay->catalog++;
    relay->catalog_ns = now_ns;
    MC_LIST_EACH (struct mc_lane, lane, &relay->lanes, link)
        atomic_store(&lane->page->catalog, relay->catalog);
}

void mc_relay_age_catalog(struct mc_relay *relay, uint64_t now_ns)
{
    pthread_mutex_lock(&relay->lock);
    if (now_ns >= relay->catalog_ns + MC_CATALOG_NS)
        change_catalog(relay, now_ns);
    pthread_mutex_unlock(&relay->lock);
}

int mc_relay_ask_state(struct mc_relay *relay, struct mc_text *state_out, struct mc_error *err)
{
    struct mc_message status = {.fd = -1};
    json_t *request = json_pack("{ss}", "op", "status");
    int rc = relay->carrier->ask(relay, request, -1, &status, err);
    mc_text_copy(state_out->text, sizeof state_out->text, mc_json_text(status.json, "state"));
    mc_message_free(&status);
    json_decref(request);
    return rc;
}

/* A daemon that is silent may be about to be replaced, so it gets the time of one that is gone. */
static int ask(struct mc_relay *relay, json_t *request, int fd, struct mc_message *reply,
               struct mc_error *err)
{
    uint64_t began_ns = mc_clock_ns();
    int rc = relay->carrier->ask(relay, request, fd, reply, err);
    pthread_mutex_lock(&relay->lock);
    relay->silent_ns = rc == MC_ERR_UNRESPONSIVE ? relay->silent_ns ?: began_ns : 0;
    if (relay->silent_ns && mc_clock_ns() - relay->silent_ns < relay->reconnect_ns)
        rc = err->code = MC_ERR_DISCONNECTED;
    pthread_mutex_unlock(&relay->lock);
    return rc;
}

/* The id of the latest signature of that name, or -1. The caller holds the lock. */
static int find_function(const struct mc_relay *relay, const char *name)
{
    int id = (int)relay->signature_count - 1;
    while (id >= 0 && strcmp(relay->signatures[id]->name, name) != 0)
        id--;
    return id;
}

/* Gives its id, which stays while the signature does. The caller holds the lock. */
static int learn_function(struct mc_relay *relay, const json_t *description, struct mc_error *err)
{
    json_t *json = json_deep_copy(description);
    static const char *const counts[] = {"calls", "running", "crashes"};
    for (size_t i = 0; i < MC_COUNT(counts); i++)
        json_object_del(json, counts[i]);
    int id = find_function(relay, mc_json_text(json, "name")), rc = 0;
    if (id < 0 || !json_equal(json, relay->signatures[id]->json)) {
        id = (int)relay->signature_count;
        struct mc_signature **all = reallocarray(relay->signatures, id + 1, sizeof *all);
        relay->signatures = all ?: relay->signatures;
        rc = all ? mc_signature_create(json, &all[id], err) : mc_fail_memory(err);
        relay->signature_count += rc == 0;
    }
    json_decref(json);
    return rc ?: id;
}

/* While the daemon is away, a function that is known stays as it was, and another is waited for. */
static int describe(struct mc_relay *relay, json_t *request, struct mc_message *reply,
                    struct mc_error *err)
{
    uint64_t deadline_ns = mc_time_after(mc_clock_ns(), relay->reconnect_ns);
    for (;; mc_sleep_ns(MC_RETRY_NS)) {
        struct mc_message answer = {.fd = -1};
        pthread_mutex_lock(&relay->lock);
        uint32_t catalog = relay->catalog;
        pthread_mutex_unlock(&relay->lock);
        int rc = ask(relay, request, -1, &answer, err);
        bool is_away = mc_is_loss(rc);
        json_t *function = json_object_get(answer.json, "function");
        pthread_mutex_lock(&relay->lock);
        int id = is_away ? find_function(relay, mc_json_text(request, "function"))
                         : rc ?: learn_function(relay, function, err);
        if (id >= 0)
            reply->json =
                json_pack("{si sI so}", "id", id, "catalog", (json_int_t)catalog, "function",
                          json_deep_copy(function ?: relay->signatures[id]->json));
        pthread_mutex_unlock(&relay->lock);
        mc_message_free(&answer);
        if (id >= 0)
            return reply->json ? 0 : mc_fail_memory(err);
        if (!is_away || mc_clock_ns() >= deadline_ns)
            return rc ?: id;
    }
}

/* Its ids are from the top of the range, so that none is taken for one of the daemon's. */
static int open_queue(struct mc_relay *relay, json_t *request, struct mc_message *reply,
                      struct mc_error *err)
{
    struct mc_lane *lane;
    if (relay->carrier != &mc_direct_carrier &&
        (*mc_json_text(request, "tenant") || mc_json_count(request, "weight")))
        return mc_fail(
            err, MC_ERR_INVALID,
            "at a gateway the token says who the tenant is, and its weight; leave both out");
    pthread_mutex_lock(&relay->lock);
    int fd = mc_lane_create(relay, request, &lane, err);
    if (fd >= 0) {
        uint64_t number = MC_QUEUE_NUMBER_MAX - relay->lane_count++ % (MC_QUEUE_NUMBER_MAX / 2);
        lane->first_id = number * MC_ID_STRIDE;
        atomic_store(&lane->page->catalog, relay->catalog);
        mc_list_append(&relay->lanes, &lane->link);
        *reply = (struct mc_message){json_pack("{sI}", "number", (json_int_t)number), fd};
    }
    pthread_mutex_unlock(&relay->lock);
    return fd < 0 ? fd : 0;
}

/* The caller holds the lock. */
static struct mc_lane *find_lane(const struct mc_relay *relay, uint64_t id)
{
    MC_LIST_EACH (struct mc_lane, lane, &relay->lanes, link)
        if (lane->first_id == id - id % MC_ID_STRIDE)
            return lane;
    return NULL;
}

static bool cancel_own(struct mc_relay *relay, uint64_t id)
{
    pthread_mutex_lock(&relay->lock);
    const struct mc_lane *lane = find_lane(relay, id);
    /* To a lane of tasks, the number 0 would mean all. */
    bool is_own = lane && (id != lane->first_id || lane->daemon_id);
    if (is_own)
        mc_channel_send(
            lane->bell.fd,
            json_pack("{ss sI}", "op", "cancel", "number", (json_int_t)(id % MC_ID_STRIDE)), -1, 0,
            NULL);
    pthread_mutex_unlock(&relay->lock);
    return is_own;
}

/* What this client calls the daemon's task or pipeline. The caller holds the lock. */
static uint64_t own_id(const struct mc_relay *relay, uint64_t id)
{
    MC_LIST_EACH (const struct mc_lane, lane, &relay->lanes, link) {
        if (lane->daemon_id == id)
            return lane->first_id;
        for (uint32_t i = 0; i < lane->task_count; i++)
            if (lane->tasks[i] && lane->tasks[i]->daemon_id == id)
                return lane->first_id + lane->tasks[i]->head.number;
    }
    return id;
}

static int forward(struct mc_relay *relay, const char *op, json_t *request, int fd,
                   struct mc_message *reply, struct mc_error *err)
{
    int rc = ask(relay, request, fd, reply, err);
    json_t *task;
    size_t i;
    pthread_mutex_lock(&relay->lock);
    if (strcmp(op, "load") == 0 || strcmp(op, "unload") == 0)
        change_catalog(relay, mc_clock_ns());
    json_array_foreach (rc ? NULL : json_object_get(reply->json, "tasks"), i, task)
        json_object_set_new(task, "id",
                            json_integer((json_int_t)own_id(relay, mc_json_count(task, "id"))));
    pthread_mutex_unlock(&relay->lock);
    return rc;
}

static int answer(struct mc_relay *relay, json_t *request, int fd, struct mc_message *reply,
                  struct mc_error *err)
{
    const char *op = mc_json_text(request, "op");
    err = err ?: &(struct mc_error){0};
    if (!request)
        return mc_fail_memory(err);
    if (strcmp(op, "describe") == 0)
        return describe(relay, request, reply, err);
    if (strcmp(op, "queue") == 0)
        return open_queue(relay, request, reply, err);
    if (strcmp(op, "guest") == 0)
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "a guest belongs to one daemon on this host; open its client without host "
                       "and reconnect");
    if (strcmp(op, "cancel") == 0 && cancel_own(relay, mc_json_count(request, "id")))
        return 0;
    return forward(relay, op, request, fd, reply, err);
}

static int choose_carrier(struct mc_relay *relay, const char *const *options, struct mc_error *err)
{
    if (!mc_options_find(options, "host", NULL)) {
        relay->carrier = &mc_direct_carrier;
        return 0;
    }
    if (mc_options_find(options, "socket", NULL) ||
        strcmp(mc_options_find(options, "private", ""), "always") == 0)
        return mc_fail(err, MC_ERR_INVALID,
                       "give host, or a socket or a private daemon, but not both");
#ifdef MC_HAS_CURL
    relay->carrier = &mc_gateway_carrier;
    return 0;
#else
    return mc_fail(err, MC_ERR_UNSUPPORTED, "host needs a build with libcurl");
#endif
}

int mc_relay_open(struct mc_client *client, const char *const *options, uint64_t reconnect_ns,
                  struct mc_error *err)
{
    struct mc_relay *relay = client->relay = malloc(sizeof *relay);
    if (!relay)
        return mc_fail_memory(err);
    *relay = (struct mc_relay){client, .reconnect_ns = reconnect_ns,
                               .lock = PTHREAD_MUTEX_INITIALIZER, .catalog_ns = mc_clock_ns()};
    mc_list_init(&relay->lanes);
    client->ask_relay = answer;
    client->is_detached = true;
    client->max_priority = MC_URGENT;
    /* An offset is little more than an address, and the limit is that of a daemon's pool. */
    client->pool = (unsigned char *)MC_ALIGNMENT; /* NOLINT(performance-no-int-to-ptr) */
    client->pool_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4;
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    client->pool_bytes = 16 * MC_MIB; /* libFuzzer takes a vast array for a fault */
#endif
    int rc = choose_carrier(relay, options, err);
    return rc ?: relay->carrier->begin(relay, options, err ?: &(struct mc_error){0});
}

void mc_relay_close_queue(struct mc_relay *relay, uint64_t id)
{
    pthread_mutex_lock(&relay->lock);
    struct mc_lane *lane = find_lane(relay, id);
    if (lane)
        mc_list_remove(&lane->link);
    pthread_mutex_unlock(&relay->lock);
    if (lane)
        mc_lane_destroy(lane);
}

void mc_relay_close(struct mc_relay *relay)
{
    for (struct mc_lane *lane; (lane = MC_LIST_FIRST(&relay->lanes, struct mc_lane, link));)
        mc_relay_close_queue(relay, lane->first_id);
    if (relay->route)
        relay->carrier->end(relay);
    while (relay->signature_count)
        mc_signature_destroy(relay->signatures[--relay->signature_count]);
    free(relay->signatures);
    free(relay);
}

bool mc_relay_is_private(struct mc_relay *relay)
{
    return relay->is_private;
}

uint64_t mc_relay_outages(struct mc_relay *relay, bool *is_over_out)
{
    pthread_mutex_lock(&relay->lock);
    uint64_t count = relay->outages;
    *is_over_out = !relay->troubled;
    pthread_mutex_unlock(&relay->lock);
    return count;
}

uint64_t mc_relay_daemon_id(struct mc_relay *relay, uint64_t id)
{
    pthread_mutex_lock(&relay->lock);
    const struct mc_lane *lane = find_lane(relay, id);
    id = lane ? lane->daemon_id : 0;
    pthread_mutex_unlock(&relay->lock);
    return id;
}
