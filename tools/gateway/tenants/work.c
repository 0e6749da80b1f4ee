#include "tools/gateway/tenants/work.h"

#include "shm/base/clock.h"
#include "shm/base/log.h"
#include "shm/wire/queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

enum { CLAIMS_MAX = 4096 };

static int make_key(char key[GW_KEY_BYTES], struct mc_error *err)
{
    uint64_t words[2];
    if (getentropy(words, sizeof words))
        return mc_fail_errno(err, "cannot make a key");
    snprintf(key, GW_KEY_BYTES, "%016" PRIx64 "%016" PRIx64, words[0], words[1]);
    return 0;
}

int gw_registry_init(struct gw_registry *registry, const struct gw_settings *settings,
                     struct mc_error *err)
{
    if (!(registry->accounts = calloc(settings->tenant_count, sizeof *registry->accounts)) ||
        !gw_share_init(&registry->requests, settings, settings->max_connections, false) ||
        !gw_share_init(&registry->pool, settings, UINT64_MAX, true))
        return mc_fail_memory(err);
    for (; registry->count < settings->tenant_count; registry->count++) {
        struct gw_account *account = &registry->accounts[registry->count];
        *account = (struct gw_account){&settings->tenants[registry->count], &registry->pool,
                                       settings->keep_ns, PTHREAD_MUTEX_INITIALIZER,
                                       .lock = PTHREAD_MUTEX_INITIALIZER};
        mc_list_init(&account->works);
        pthread_cond_init(&account->place_freed, NULL);
        gw_spares_init(&account->spares);
        gw_tallies_init(&account->tallies);
        if (!(account->claims = json_object()))
            return mc_fail_memory(err);
    }
    return make_key(registry->instance, err);
}

void gw_work_forget_result(struct gw_work *work)
{
    for (size_t i = 0; i < work->output_count; i++) {
        mc_buffer_release(work->outputs[i].buffer);
        work->outputs[i].buffer = NULL;
    }
    json_decref(work->latest);
    work->latest = NULL;
}

static void let_go_of_queue(struct gw_work *work)
{
    mc_task_destroy(work->steps[0]);
    if (work->kind != GW_CALL || !work->finished) {
        mc_queue_close(work->queue);
        return;
    }
    for (size_t i = 0; i <= work->further_ids; i++)
        mc_result_release(work->rows[i]);
    gw_spares_put(&work->account->spares, work->lease, work->queue);
}

static void destroy(struct gw_work *work)
{
    gw_work_forget_result(work);
    mc_buffer_release(work->state);
    if (work->pipeline)
        mc_pipeline_close(work->pipeline);
    else if (work->queue)
        let_go_of_queue(work);
    gw_lease_release(work->lease);
    gw_share_give_back(work->account->pool, work->account->tenant, work->cost.pool_bytes);
    pthread_mutex_lock(&work->account->lock);
    work->account->count--;
    work->account->calls -= work->kind == GW_CALL;
    pthread_cond_signal(&work->account->place_freed);
    work->account->bytes -= work->cost.bytes;
    /* It never ran, so another copy of its request may. */
    if (json_is_false(json_object_get(work->account->claims, work->creation.key)))
        json_object_del(work->account->claims, work->creation.key);
    pthread_mutex_unlock(&work->account->lock);
    free(work->outputs);
    free(work->digests);
    free(work);
}

void gw_registry_expire(struct gw_registry *registry, uint64_t now_ns)
{
    struct mc_link expired;
    mc_list_init(&expired);
    for (size_t i = 0; i < registry->count; i++) {
        struct gw_account *account = &registry->accounts[i];
        gw_spares_expire(&account->spares, now_ns);
        pthread_mutex_lock(&account->lock);
        MC_LIST_EACH (struct gw_work, work, &account->works, link) {
            if (!work->users && now_ns >= mc_time_after(work->used_ns, account->keep_ns)) {
                mc_list_remove(&work->link);
                mc_list_append(&expired, &work->link);
            }
        }
        pthread_mutex_unlock(&account->lock);
    }
    MC_LIST_EACH (struct gw_work, work, &expired, link) {
        mc_log(MC_LOG_DEBUG, "%s abandoned %" PRIu64, work->account->tenant->name, work->id);
        destroy(work);
    }
}

void gw_registry_free(struct gw_registry *registry)
{
    gw_registry_expire(registry, MC_NEVER);
    for (size_t i = 0; i < registry->count; i++) {
        json_decref(registry->accounts[i].claims);
        gw_tallies_free(&registry->accounts[i].tallies);
    }
    free(registry->accounts);
    gw_share_free(&registry->requests);
    gw_share_free(&registry->pool);
}

bool gw_account_holds(struct gw_account *account, const struct gw_lease *lease, uint64_t id)
{
    bool holds = false;
    pthread_mutex_lock(&account->lock);
    MC_LIST_EACH (struct gw_work, work, &account->works, link)
        holds |= id - work->id <= work->further_ids && work->lease == lease;
    pthread_mutex_unlock(&account->lock);
    return holds;
}

bool gw_account_await_place(struct gw_account *account, uint64_t wait_ns)
{
    uint64_t end_ns = mc_clock_ns() + wait_ns;
    struct timespec end = {(time_t)(end_ns / MC_SECOND), (long)(end_ns % MC_SECOND)};
    pthread_mutex_lock(&account->lock);
    bool is_full = account->count >= account->tenant->max_tasks, has_calls = account->calls;
    if (is_full && has_calls)
        pthread_cond_clockwait(&account->place_freed, &account->lock, CLOCK_MONOTONIC, &end);
    pthread_mutex_unlock(&account->lock);
    return !is_full || has_calls;
}

int gw_work_create(struct gw_account *account, struct gw_lease *lease, enum gw_kind kind,
                   struct gw_work **work_out, struct mc_error *err)
{
    const struct gw_tenant *tenant = account->tenant;
    pthread_mutex_lock(&account->lock);
    bool room = account->count < tenant->max_tasks;
    struct gw_work *work = *work_out = room ? malloc(sizeof *work) : NULL;
    account->count += work != NULL;
    account->calls += work && kind == GW_CALL;
    pthread_mutex_unlock(&account->lock);
    if (!room)
        return mc_fail(err, MC_ERR_FULL,
                       "%s holds its max_tasks of %u; delete those that have ended", tenant->name,
                       tenant->max_tasks);
    if (!work)
        return mc_fail_memory(err);
    *work = (struct gw_work){account, gw_lease_acquire(lease), .kind = kind, .users = 1,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    mc_list_init(&work->link);
    if (kind == GW_PIPELINE && !(work->digests = calloc(GW_BATCHES_REMEMBERED, sizeof(uint64_t))))
        return mc_fail_memory(err);
    return kind == GW_CALL ? 0 : make_key(work->key, err);
}

int gw_work_find(struct gw_account *account, const char *key, enum gw_kind kind,
                 struct gw_work **work_out, struct mc_error *err)
{
    struct gw_work *found = NULL;
    pthread_mutex_lock(&account->lock);
    MC_LIST_EACH (struct gw_work, work, &account->works, link)
        if (work->kind == kind && strcmp(work->key, key) == 0)
            found = work;
    if (found)
        found->users++;
    pthread_mutex_unlock(&account->lock);
    *work_out = found;
    return found ? 0
                 : mc_fail(err, MC_ERR_NOT_FOUND,
                           "no such %s; use the url of its creation, within %s of its last use",
                           kind == GW_PIPELINE ? "pipeline" : "task",
                           mc_text_duration(account->keep_ns).text);
}

void gw_work_release(struct gw_work *work)
{
    if (!work)
        return;
    pthread_mutex_lock(&work->account->lock);
    work->used_ns = mc_clock_ns();
    bool last = --work->users == 0 && mc_list_is_empty(&work->link);
    pthread_mutex_unlock(&work->account->lock);
    if (last)
        destroy(work);
}

static int claim_key(struct gw_account *account, const struct gw_creation *creation,
                     struct gw_work *own, struct mc_error *err)
{
    const json_t *claim = json_object_get(account->claims, creation->key);
    if (json_is_true(claim))
        return mc_fail(err, MC_ERR_CANCELLED,
                       "the work of this Idempotency-Key was created, and has been deleted since");
    if (claim)
        return mc_fail(err, MC_ERR_AGAIN, "another copy of this request is being submitted");
    if (!own)
        return 0;
    if (json_object_size(account->claims) >= CLAIMS_MAX)
        json_object_del(account->claims, json_object_iter_key(json_object_iter(account->claims)));
    if (json_object_set_new_nocheck(account->claims, creation->key, json_false()))
        return mc_fail_memory(err);
    own->creation = *creation;
    return 0;
}

int gw_work_claim(struct gw_account *account, const struct gw_creation *creation,
                  struct gw_work *own, struct gw_work **earlier_out, struct mc_error *err)
{
    struct gw_work *found = NULL;
    pthread_mutex_lock(&account->lock);
    MC_LIST_EACH (struct gw_work, work, &account->works, link)
        if (strcmp(work->creation.key, creation->key) == 0)
            found = work;
    int rc = found ? 0 : claim_key(account, creation, own, err);
    if (found && found->creation.digest != creation->digest)
        rc = mc_fail(err, MC_ERR_INVALID,
                     "this Idempotency-Key was another request's; give each its own");
    else if ((*earlier_out = found))
        found->users++;
    pthread_mutex_unlock(&account->lock);
    return rc;
}

/* Small arrays of one size share nodes, each in a place of less than twice its size. */
void gw_cost_add(struct gw_cost *cost, uint64_t size_bytes, uint64_t count)
{
    size_bytes = mc_min(size_bytes, MC_FORMULA_MAX); /* so that no sum overflows */
    uint64_t room_bytes = mc_max(size_bytes, MC_ALIGNMENT);
    cost->bytes += count * size_bytes;
    cost->pool_bytes += mc_min(count * mc_round_up(room_bytes, MC_NODE_BYTES),
                               mc_round_up(count * 2 * room_bytes, MC_NODE_BYTES));
}

static int check_quota(const struct gw_work *work, uint64_t bytes, struct mc_error *err)
{
    const struct gw_tenant *tenant = work->account->tenant;
    uint64_t held_bytes = work->account->bytes, own_bytes = work->cost.bytes;
    if (bytes <= tenant->max_memory - held_bytes)
        return 0;
    int code = bytes > tenant->max_memory - own_bytes ? MC_ERR_TOO_LARGE : MC_ERR_FULL;
    return mc_fail(err, code, "this needs %s, and %s has %s left of its max_memory of %s",
                   mc_text_bytes(own_bytes + bytes).text, tenant->name,
                   mc_text_bytes(tenant->max_memory - held_bytes + own_bytes).text,
                   mc_text_bytes(tenant->max_memory).text);
}

static int take_pool(const struct gw_work *work, uint64_t bytes, struct mc_error *err)
{
    const struct gw_account *account = work->account;
    if (gw_share_take(account->pool, account->tenant, bytes))
        return 0;
    uint64_t most_bytes = gw_share_most(account->pool, account->tenant);
    uint64_t own_bytes = work->cost.pool_bytes;
    struct mc_text needed = mc_text_bytes(own_bytes + bytes);
    if (bytes > most_bytes - mc_min(most_bytes, own_bytes))
        return mc_fail(err, MC_ERR_TOO_LARGE,
                       "this needs %s of the pool, and %s may hold %s beside the other tenants' "
                       "shares; raise the daemon's max_memory for the gateway's user",
                       needed.text, account->tenant->name, mc_text_bytes(most_bytes).text);
    return mc_fail(err, MC_ERR_FULL,
                   "this needs %s of the pool, which is more than is left of %s's share; delete "
                   "work that has ended, or send it again later",
                   needed.text, account->tenant->name);
}

int gw_work_charge(struct gw_work *work, struct gw_cost cost, struct mc_error *err)
{
    struct gw_account *account = work->account;
    pthread_mutex_lock(&account->lock);
    int rc = check_quota(work, cost.bytes, err) ?: take_pool(work, cost.pool_bytes, err);
    if (!rc) {
        account->bytes += cost.bytes;
        work->cost.bytes += cost.bytes;
        work->cost.pool_bytes += cost.pool_bytes;
    }
    pthread_mutex_unlock(&account->lock);
    return rc;
}

void gw_work_refund(struct gw_work *work, uint64_t bytes)
{
    pthread_mutex_lock(&work->account->lock);
    work->account->bytes -= bytes;
    work->cost.bytes -= bytes;
    pthread_mutex_unlock(&work->account->lock);
}

struct gw_output *gw_work_add_output(struct gw_work *work, const char *step, const char *port)
{
    struct gw_output *outputs =
        reallocarray(work->outputs, work->output_count + 1, sizeof *outputs);
    if (!outputs)
        return NULL;
    work->outputs = outputs;
    struct gw_output *output = &outputs[work->output_count++];
    *output = (struct gw_output){0};
    snprintf(output->link, sizeof output->link, "@%s.%s", step, port);
    return output;
}

void gw_work_publish(struct gw_work *work)
{
    pthread_mutex_lock(&work->account->lock);
    mc_list_append(&work->account->works, &work->link);
    json_t *claims = work->account->claims;
    json_object_iter_set_new(claims, json_object_iter_at(claims, work->creation.key), json_true());
    pthread_mutex_unlock(&work->account->lock);
}

void gw_work_withdraw(struct gw_work *work)
{
    pthread_mutex_lock(&work->account->lock);
    mc_list_remove(&work->link);
    pthread_mutex_unlock(&work->account->lock);
}

void gw_work_remove(struct gw_work *work)
{
    atomic_store(&work->removed, true);
    gw_work_withdraw(work);
}
