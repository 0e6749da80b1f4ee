/* The carrier to a daemon on this host: an ordinary client, which copies each parcel's arrays. */
#include "shm/client/relay/lane.h"

#include "shm/client/connection/options.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

/* A wait for room, when none of the lane's own work can free any. */
#define ROOM_WAIT_NS (20 * MC_MS)

struct route {
    struct mc_option_list options;
    pthread_mutex_t lock;
    struct mc_client *client; /* or NULL */
};

/* The daemon's copy of a resident buffer. */
struct twin {
    struct mc_link link;
    struct mc_buffer *own, *copy;
};

struct ride {
    struct mc_queue *queue; /* a pipeline's comes with its opening */
    struct mc_pipeline *pipeline;
    struct mc_client *client;
    struct mc_task *steps[MC_STEPS_MAX];
    bool owes_opening;
    struct mc_link twins;
    struct mc_option_list options;
};

/* A parcel that is being put together. */
struct packing {
    struct mc_lane *lane;
    struct mc_parcel *parcel;
    uint64_t timeout_ns;
    struct mc_buffer *fresh[MC_FLOW_PORTS_MAX]; /* by port; not yet filled */
    uint32_t batch_port;
};

/* The current client, with a reference, after `stale` (or NULL) has been given up. */
static int reach(struct mc_relay *relay, struct mc_client *stale, struct mc_client **client_out,
                 struct mc_error *err)
{
    struct route *route = relay->route;
    pthread_mutex_lock(&route->lock);
    if (stale && stale == route->client) {
        mc_client_close(stale);
        route->client = NULL;
    }
    int rc = route->client ? 0 : mc_client_open(route->options.items, &route->client, err);
    if ((*client_out = route->client))
        route->client->references++;
    pthread_mutex_unlock(&route->lock);
    if (stale)
        mc_client_release(stale);
    return rc ? err->code = MC_ERR_DISCONNECTED : 0;
}

static int begin(struct mc_relay *relay, const char *const *options, struct mc_error *err)
{
    static const char *const keys[] = {"socket", "private", "backend", "config", "plugins"};
    struct route *route = relay->route = calloc(1, sizeof *route);
    int rc = route ? pthread_mutex_init(&route->lock, NULL) : mc_fail_memory(err);
    for (size_t i = 0; !rc && i < MC_COUNT(keys); i++)
        if (mc_options_find(options, keys[i], NULL))
            rc = mc_option_list_add(&route->options, keys[i],
                                    mc_options_find(options, keys[i], NULL), err);
    if (rc || (rc = mc_client_open(route->options.items, &route->client, err)))
        return rc;
    relay->client->max_priority = route->client->max_priority;
    relay->client->pool_bytes = route->client->pool_bytes;
    /* A shared daemon that is away is waited for, and no private one takes its place. */
    relay->is_private = mc_client_is_private(route->client);
    return mc_option_list_add(&route->options, "private", relay->is_private ? "always" : "never",
                              err);
}

static void end(struct mc_relay *relay)
{
    struct route *route = relay->route;
    mc_client_close(route->client);
    free(route);
}

/* Twice, since the client may be one of a daemon that has been replaced. */
static int ask(struct mc_relay *relay, json_t *request, int fd, struct mc_message *reply,
               struct mc_error *err)
{
    struct mc_client *client = NULL;
    int rc = MC_ERR_DISCONNECTED;
    for (int turn = 0; turn < 2 && rc == MC_ERR_DISCONNECTED; turn++)
        rc = reach(relay, client, &client, err)
                 ?: mc_client_request(client, json_incref(request), fd, reply, err);
    if (client)
        mc_client_release(client);
    return rc;
}

static int list_options(const struct mc_lane *lane, struct mc_option_list *options,
                        struct mc_error *err)
{
    static const char *const keys[] = {"weight", "max_memory", "depth"};
    *options = (struct mc_option_list){0};
    int rc = mc_option_list_add(options, "tenant", mc_json_text(lane->options, "tenant"), err)
                 ?: mc_option_list_add(options, "essential", "yes", err);
    for (size_t i = 0; !rc && i < MC_COUNT(keys); i++) {
        char text[24];
        snprintf(text, sizeof text, "%" PRIu64, mc_json_count(lane->options, keys[i]));
        rc = *text == '0' ? 0 : mc_option_list_add(options, keys[i], text, err);
    }
    return rc;
}

static int add_option(void *options, const struct mc_word *word, struct mc_error *err)
{
    return mc_option_list_add(options, word->name, word->value, err);
}

static int open_queue(struct mc_lane *lane, struct ride *ride, struct mc_error *err)
{
    int rc = list_options(lane, &ride->options, err);
    if (rc || !lane->opening)
        return rc ?: mc_queue_open(ride->client, ride->options.items, &ride->queue, err);
    rc = mc_parcel_spell(lane->opening, MC_WORD_TERM, add_option, &ride->options, err)
             ?: mc_pipeline_create(ride->client, ride->options.items, &ride->pipeline, err);
    ride->queue = rc ? NULL : mc_pipeline_queue(ride->pipeline);
    return rc;
}

static void drop_twins(struct ride *ride, bool all)
{
    MC_LIST_EACH (struct twin, twin, &ride->twins, link) {
        if (!all && mc_buffer_references(twin->own) > twin->own->twins)
            continue;
        mc_list_remove(&twin->link);
        twin->own->twins--;
        mc_buffer_release(twin->own);
        mc_buffer_release(twin->copy);
        free(twin);
    }
}

static void close_ride(struct mc_lane *lane)
{
    struct ride *ride = lane->ride;
    if (ride->pipeline)
        mc_pipeline_close(ride->pipeline);
    else
        mc_queue_close(ride->queue);
    drop_twins(ride, true);
    if (ride->client)
        mc_client_release(ride->client);
    free(ride);
    lane->ride = NULL;
}

static int open_ride(struct mc_lane *lane, struct mc_error *err)
{
    struct ride *ride = lane->ride = calloc(1, sizeof *ride);
    if (!ride)
        return mc_fail_memory(err);
    mc_list_init(&ride->twins);
    int rc = MC_ERR_DISCONNECTED;
    for (int turn = 0; turn < 2 && rc == MC_ERR_DISCONNECTED; turn++)
        rc = reach(lane->relay, ride->client, &ride->client, err) ?: open_queue(lane, ride, err);
    if (rc)
        close_ride(lane);
    return rc;
}

static struct mc_form form_of(const struct mc_buffer *buffer)
{
    struct mc_form form = {.legend = mc_buffer_legend(buffer)};
    form.rank = mc_buffer_shape(buffer, form.shape);
    return form;
}

static struct mc_buffer *find_twin(const struct packing *packing, uint32_t port)
{
    const struct ride *ride = packing->lane->ride;
    const struct mc_form *form = &packing->parcel->forms[port];
    const void *data = mc_parcel_bytes(packing->lane, packing->parcel, port).iov_base;
    MC_LIST_EACH (const struct twin, twin, &ride->twins, link) {
        struct mc_form its = form_of(twin->copy);
        if (mc_buffer_data(twin->own) == data && its.rank == form->rank &&
            memcmp(its.shape, form->shape, its.rank * sizeof *its.shape) == 0 &&
            its.legend.rate == form->legend.rate && its.legend.spacing == form->legend.spacing &&
            its.legend.center == form->legend.center && its.legend.unit == form->legend.unit &&
            its.legend.columns == form->legend.columns)
            return twin->copy;
    }
    return NULL;
}

static int create_buffer(struct packing *packing, uint32_t port, struct mc_error *err)
{
    const struct ride *ride = packing->lane->ride;
    const struct mc_payload *payload = mc_parcel_port(packing->parcel, port);
    const struct mc_form *form = &packing->parcel->forms[port];
    struct mc_buffer **fresh = &packing->fresh[port];
    int rc = mc_buffer_create(ride->queue, payload->type, payload->length, packing->timeout_ns,
                              fresh, err);
    if (rc == 0)
        rc = mc_buffer_set_shape(*fresh, form->rank, form->shape, err);
    return rc ?: mc_buffer_set_legend(*fresh, &form->legend, err);
}

/* A queue that holds a task's inputs may be refused its outputs while others wait for the pool. So
 * an input that its length says all about is only declared, and reserved together with those. */
static int pack_input(struct packing *packing, const struct mc_word *word, struct mc_error *err)
{
    const struct ride *ride = packing->lane->ride;
    const struct mc_payload *payload = mc_parcel_port(packing->parcel, word->port);
    const struct mc_form *form = &packing->parcel->forms[word->port];
    struct mc_task *step = ride->steps[word->step];
    struct mc_buffer *twin = find_twin(packing, word->port);
    if (!twin && !ride->pipeline && form->rank == 1 && mc_legend_is_empty(&form->legend))
        return mc_task_declare(step, word->name, payload->type, payload->length, err);
    int rc = twin ? 0 : create_buffer(packing, word->port, err);
    return rc ?: mc_task_bind(step, word->name, twin ?: packing->fresh[word->port], err);
}

static int take_reserved(void *context, const struct mc_word *word, struct mc_error *err)
{
    struct packing *packing = context;
    const struct ride *ride = packing->lane->ride;
    (void)err;
    if (!packing->fresh[word->port] && !find_twin(packing, word->port))
        packing->fresh[word->port] =
            mc_buffer_acquire(mc_task_buffer(ride->steps[word->step], word->name));
    return 0;
}

static int pack(void *context, const struct mc_word *word, struct mc_error *err)
{
    struct packing *packing = context;
    struct ride *ride = packing->lane->ride;
    struct mc_task **step = &ride->steps[word->step];
    switch (word->kind) {
    case MC_WORD_STEP:
        return ride->pipeline ? mc_pipeline_add(ride->pipeline, word->value, step, err)
               : word->step   ? mc_task_add(ride->steps[0], word->value, step, err)
                              : mc_task_create(ride->queue, word->value, step, err);
    case MC_WORD_PARAM:
        return mc_task_set_param(*step, word->name, word->value, err);
    case MC_WORD_LINK:
        return mc_task_link(*step, word->name, word->value, err);
    case MC_WORD_OUTPUT:
        return mc_task_want(*step, word->name, err);
    case MC_WORD_TERM:
        return mc_task_set(ride->steps[0], word->name, word->value, err);
    case MC_WORD_BATCH:
        packing->batch_port = word->port;
        return 0;
    case MC_WORD_INPUT:
        break;
    }
    return pack_input(packing, word, err);
}

/* Last, when nothing can be short of room any more. */
static void fill(struct packing *packing)
{
    struct ride *ride = packing->lane->ride;
    for (uint32_t i = 0; i < packing->parcel->flow->port_count; i++) {
        struct mc_buffer *copy = packing->fresh[i];
        if (!copy)
            continue;
        struct iovec own = mc_parcel_bytes(packing->lane, packing->parcel, i);
        memcpy(mc_buffer_data(copy), own.iov_base, own.iov_len);
        struct twin *twin = mc_parcel_port(packing->parcel, i)->resident && !ride->pipeline
                                ? malloc(sizeof *twin)
                                : NULL;
        if (!twin)
            continue;
        *twin = (struct twin){.own = mc_buffer_acquire(mc_buffer_own_at(own.iov_base)),
                              mc_buffer_acquire(copy)};
        twin->own->twins++;
        mc_buffer_make_resident(copy);
        mc_list_append(&ride->twins, &twin->link);
    }
}

static int assemble(struct packing *packing, unsigned kinds, struct mc_error *err)
{
    return mc_parcel_spell(packing->parcel, MC_WORD_STEP, pack, packing, err)
               ?: mc_parcel_spell(packing->parcel, kinds & ~MC_WORD_STEP, pack, packing, err);
}

static int send_task(struct packing *packing, struct mc_error *err)
{
    struct ride *ride = packing->lane->ride;
    uint64_t id = 0;
    ride->steps[0] = NULL;
    int rc =
        assemble(packing, ~0U, err) ?: mc_task_reserve(ride->steps[0], packing->timeout_ns, err);
    if (!rc) {
        mc_parcel_spell(packing->parcel, MC_WORD_INPUT, take_reserved, packing, NULL);
        fill(packing);
        rc = mc_task_submit(ride->steps[0], packing->parcel, packing->timeout_ns, &id, err);
    }
    packing->parcel->daemon_id = id;
    return rc;
}

static int send_opening(struct packing *packing, struct mc_error *err)
{
    struct mc_lane *lane = packing->lane;
    struct ride *ride = lane->ride;
    struct iovec state = mc_replay_begin(lane);
    packing->timeout_ns = MC_FOREVER;
    int rc = assemble(packing, ~MC_WORD_TERM, err);
    if (rc || (state.iov_len &&
               (rc = mc_pipeline_restore(ride->pipeline, state.iov_base, state.iov_len, err))))
        return rc;
    fill(packing);
    const struct mc_form *form = &packing->parcel->forms[packing->batch_port];
    rc = mc_pipeline_open_shaped(ride->pipeline,
                                 mc_parcel_port(packing->parcel, packing->batch_port)->type,
                                 form->rank, form->shape, err);
    rc = rc == MC_ERR_AGAIN ? mc_fail_unresponsive(err) : rc;
    ride->owes_opening = !rc;
    lane->daemon_id = mc_pipeline_id(ride->pipeline);
    return rc;
}

static int send_batch(struct packing *packing, struct mc_error *err)
{
    const struct ride *ride = packing->lane->ride;
    const struct mc_parcel *parcel = packing->parcel;
    int rc = mc_parcel_spell(parcel, MC_WORD_PARAM | MC_WORD_BATCH, pack, packing, err);
    rc = rc ?: mc_pipeline_set_gap(ride->pipeline, parcel->head.missing, err);
    if (rc || parcel->head.terms.flags & MC_LAST_BATCH)
        return rc ?: mc_pipeline_finish(ride->pipeline, packing->timeout_ns, err);
    if ((rc = create_buffer(packing, packing->batch_port, err)))
        return rc;
    fill(packing);
    return mc_pipeline_push(ride->pipeline, packing->fresh[packing->batch_port],
                            parcel->head.time_ns, packing->timeout_ns, err);
}

static int send_parcel(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_error *err)
{
    bool is_alone = mc_list_is_empty(&lane->sent);
    struct packing packing = {lane, parcel, .timeout_ns = is_alone ? ROOM_WAIT_NS : 0};
    drop_twins(lane->ride, false);
    int rc = mc_parcel_is(parcel, MC_SUBMIT_TASK)    ? send_task(&packing, err)
             : mc_parcel_is(parcel, MC_SUBMIT_BATCH) ? send_batch(&packing, err)
                                                     : send_opening(&packing, err);
    for (uint32_t i = 0; i < parcel->flow->port_count; i++)
        mc_buffer_release(packing.fresh[i]);
    /* The twins of other tasks' buffers are not essential, so a task has a try without them. */
    if (rc == MC_ERR_TOO_LARGE && !lane->opening && !parcel->was_too_large) {
        parcel->was_too_large = true;
        drop_twins(lane->ride, true);
        rc = MC_ERR_AGAIN;
    } else if (rc == MC_ERR_FULL && is_alone) {
        drop_twins(lane->ride, true);
        lane->is_spoiled = mc_parcel_is(parcel, MC_SUBMIT_OPENING);
    }
    if (mc_parcel_is(parcel, MC_SUBMIT_TASK))
        mc_task_destroy(((struct ride *)lane->ride)->steps[0]);
    return rc == MC_ERR_FULL ? MC_ERR_AGAIN : rc;
}

static void cancel(struct mc_lane *lane, struct mc_parcel *task)
{
    mc_queue_cancel(((struct ride *)lane->ride)->queue, task->daemon_id, NULL);
}

static int copy_outputs(struct mc_lane *lane, struct mc_parcel *parcel,
                        const struct mc_result *result, struct mc_error *err)
{
    for (uint32_t port = mc_parcel_next_output(parcel, 0); port < parcel->flow->port_count;
         port = mc_parcel_next_output(parcel, port + 1)) {
        const struct mc_buffer *output =
            mc_result_output(result, mc_parcel_name(parcel, port).text);
        struct mc_form form = output ? form_of(output) : (struct mc_form){0};
        if (mc_parcel_shape(parcel, port, output ? mc_buffer_type(output) : MC_NO_TYPE, &form,
                            err) ||
            !output)
            return MC_ERR_CHANGED;
        memcpy(mc_parcel_bytes(lane, parcel, port).iov_base, mc_buffer_data(output),
               mc_buffer_length(output) * mc_type_size(mc_buffer_type(output)));
    }
    return 0;
}

static void report(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_result *result)
{
    struct mc_error cause;
    struct mc_outcome outcome = {.status = mc_result_status(result),
                                 .wait_ns = mc_result_wait_ns(result),
                                 .run_ns = mc_result_run_ns(result),
                                 .attempts = mc_result_attempts(result)};
    const char *message = mc_result_message(result);
    mc_text_copy(outcome.version, sizeof outcome.version, mc_result_version(result));
    if (!outcome.status && !parcel->has_ended &&
        (outcome.status = copy_outputs(lane, parcel, result, &cause)))
        message = cause.message;
    /* Only a daemon can say that a task never began. */
    outcome.attempts += outcome.status == MC_ERR_DISCONNECTED && !outcome.attempts;
    mc_lane_report(lane, parcel, outcome, message, mc_result_report(result));
    mc_result_release(result);
}

/* Gives whether there was news. */
static bool collect(struct mc_lane *lane)
{
    struct ride *ride = lane->ride;
    struct mc_result *result;
    struct mc_state state;
    bool any = ride->owes_opening;
    if (ride->owes_opening)
        mc_lane_report(lane, lane->opening, (struct mc_outcome){0}, "", "");
    ride->owes_opening = false;
    while (!(ride->pipeline ? mc_pipeline_pull(ride->pipeline, 0, &result, NULL)
                            : mc_queue_wait(ride->queue, 0, &result, NULL))) {
        report(lane,
               ride->pipeline ? MC_LIST_FIRST(&lane->sent, struct mc_parcel, link)
                              : mc_result_tag(result),
               result);
        any = true;
    }
    if (mc_replay_wants_state(lane) &&
        !mc_pipeline_save(ride->pipeline, &state.bytes, &state.size_bytes, &state.count, NULL))
        mc_replay_take_state(lane, state);
    return any;
}

static void turn(struct mc_lane *lane, uint64_t timeout_ns)
{
    struct ride *ride = lane->ride;
    if (collect(lane))
        return;
    drop_twins(ride, false);
    struct pollfd fds[] = {{lane->socket.fd, POLLIN, 0}, {mc_queue_fd(ride->queue), POLLIN, 0}};
    struct mc_error cause;
    poll(fds, MC_COUNT(fds), (int)(timeout_ns / MC_MS));
    if (!(fds[1].revents & POLLHUP) || collect(lane))
        return;
    /* A queue with nothing under way has lost nothing. */
    if (!lane->opening && mc_list_is_empty(&lane->sent))
        close_ride(lane);
    else if (mc_fail_disconnected(&cause))
        mc_lane_lose(lane, &cause);
}

const struct mc_carrier mc_direct_carrier = {begin,      end,         ask,    open_ride,
                                             close_ride, send_parcel, cancel, turn};
