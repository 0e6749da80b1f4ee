#include "tools/gateway/exchange/exchange.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

void gw_exchange_drop_parts(struct gw_exchange *exchange)
{
    while (exchange->part_count)
        mc_buffer_release(exchange->parts[--exchange->part_count]);
    if (exchange->is_uploading)
        exchange->work->uploads--;
    exchange->is_uploading = false;
}

void gw_exchange_release(struct gw_exchange *exchange)
{
    gw_exchange_drop_parts(exchange);
    gw_body_drop_head(exchange);
    gw_work_release(exchange->work);
    exchange->work = NULL;
}

int gw_exchange_with_daemon(struct gw_exchange *exchange, gw_action *attempt)
{
    struct gw_upstream *upstream = exchange->watched ?: &exchange->gateway->upstream;
    int rc = MC_ERR_DISCONNECTED;
    for (int turn = 0; turn < 2 && rc == MC_ERR_DISCONNECTED; turn++) {
        gw_exchange_release(exchange);
        if ((rc = gw_upstream_acquire(upstream, &exchange->lease, &exchange->err)))
            break;
        if ((rc = attempt(exchange)) == MC_ERR_DISCONNECTED)
            gw_upstream_retire(upstream, exchange->lease);
    }
    return rc;
}

static int check_still_wanted(struct gw_exchange *exchange, short peer_events)
{
    if (atomic_load(&exchange->gateway->stopping))
        return mc_fail(&exchange->err, MC_ERR_SHUTDOWN, "the gateway is stopping");
    if (exchange->work && atomic_load(&exchange->work->removed))
        return mc_fail(&exchange->err, MC_ERR_CANCELLED, "it has been deleted");
    return peer_events ? mc_fail(&exchange->err, MC_ERR_CANCELLED, "the client has hung up") : 0;
}

int gw_exchange_check_wanted(struct gw_exchange *exchange, uint64_t wait_ns)
{
    struct pollfd peer = {exchange->peer->fd, POLLRDHUP, 0};
    poll(&peer, 1, (int)(wait_ns / MC_MS));
    return check_still_wanted(exchange, peer.revents);
}

/* In slices, since another request for the same work may take the bell that this one waits for. */
int gw_exchange_await(struct gw_exchange *exchange, uint64_t wait_ns, gw_action *attempt)
{
    struct gw_work *work = exchange->work;
    uint64_t deadline_ns = mc_time_after(mc_clock_ns(), wait_ns);
    for (;;) {
        pthread_mutex_lock(&work->lock);
        int rc = attempt(exchange), bell = mc_queue_fd(work->queue);
        pthread_mutex_unlock(&work->lock);
        uint64_t now_ns = mc_clock_ns();
        if (rc != MC_ERR_AGAIN || now_ns >= deadline_ns)
            return rc;
        struct pollfd fds[] = {{exchange->peer->fd, POLLRDHUP, 0}, {bell, POLLIN, 0}};
        struct timespec slice = {.tv_nsec = (long)mc_min(GW_SLICE_NS, deadline_ns - now_ns)};
        ppoll(fds, MC_COUNT(fds), &slice, NULL);
        if ((rc = check_still_wanted(exchange, fds[0].revents)))
            return rc;
    }
}

int gw_exchange_label_queue(struct gw_exchange *exchange, uint64_t max_bytes,
                            struct mc_option_list *options)
{
    const struct gw_tenant *tenant = exchange->account->tenant;
    char most[24], weight[12];
    snprintf(most, sizeof most, "%" PRIu64, max_bytes);
    snprintf(weight, sizeof weight, "%u", tenant->weight);
    int rc = mc_option_list_add(options, "tenant", tenant->name, &exchange->err);
    if (rc || (rc = mc_option_list_add(options, "weight", weight, &exchange->err)) ||
        (rc = mc_option_list_add(options, "essential", "yes", &exchange->err)))
        return rc;
    return mc_option_list_add(options, "max_memory", most, &exchange->err);
}

int gw_exchange_choose_priority(struct gw_exchange *exchange, const char **name_out)
{
    const struct gw_tenant *tenant = exchange->account->tenant;
    uint32_t level = exchange->request.priority;
    if (level == MC_PRIORITY_COUNT) {
        *name_out = tenant->max_priority < MC_NORMAL ? mc_priority_name(MC_LOW) : NULL;
        return 0;
    }
    *name_out = mc_priority_name(level);
    if (level > tenant->max_priority)
        return mc_fail(&exchange->err, MC_ERR_DENIED, "priority = %s, but %s may use at most %s",
                       *name_out, tenant->name, mc_priority_name(tenant->max_priority));
    return 0;
}

int gw_exchange_parse(struct gw_exchange *exchange, int rc, char *text, json_t **json_out)
{
    if (!rc && !(*json_out = json_loads(text, 0, NULL)))
        rc = mc_fail_memory(&exchange->err);
    free(text);
    return rc;
}

int gw_exchange_describe(struct gw_exchange *exchange, const char *function, json_t **json_out)
{
    char *text = NULL;
    int rc = mc_client_describe(exchange->lease->client, function, &text, &exchange->err);
    return gw_exchange_parse(exchange, rc, text, json_out);
}

int gw_exchange_excuse(struct gw_exchange *exchange, int rc)
{
    if (rc != MC_ERR_TOO_LARGE || exchange->work->uploads == exchange->is_uploading)
        return rc;
    return mc_fail(&exchange->err, MC_ERR_FULL,
                   "another request's batch holds the pipeline's room; send it again");
}

/* A lone tenant has nobody to leave room for. */
int gw_exchange_measure_pool(struct gw_exchange *exchange)
{
    struct gw_registry *registry = &exchange->gateway->registry;
    uint64_t bytes = UINT64_MAX;
    int rc =
        registry->count > 1 ? gw_lease_measure_pool(exchange->lease, &bytes, &exchange->err) : 0;
    if (!rc)
        registry->pool.total = bytes;
    return rc;
}

int gw_exchange_try_part(struct gw_exchange *exchange, const struct gw_array *array,
                         uint64_t timeout_ns)
{
    struct mc_buffer *buffer;
    struct mc_error *err = &exchange->err;
    int rc = mc_buffer_create(exchange->work->queue, array->type, array->length, timeout_ns,
                              &buffer, err);
    if (rc)
        return rc;
    exchange->parts[exchange->part_count++] = buffer;
    if (exchange->part_count == 1 &&
        (rc = mc_buffer_set_legend(buffer, &exchange->request.legend, err)))
        return rc;
    return array->rank ? mc_buffer_set_shape(buffer, array->rank, array->shape, err)
                       : mc_buffer_reshape(buffer, array->length, exchange->request.width, err);
}

/* A task waits for room here, and not in the daemon: a queue that waits there makes the daemon
 * refuse the next buffer of any that holds more than its even part, which may be another tenant's.
 * Gives whether to try again. */
static bool await_room(struct gw_exchange *exchange, int *rc, uint64_t *deadline_ns)
{
    if (*rc != MC_ERR_AGAIN)
        return false;
    *deadline_ns = *deadline_ns ?: mc_clock_ns() + GW_ROOM_WAIT_NS;
    if (mc_clock_ns() >= *deadline_ns)
        return false;
    return !(*rc = gw_exchange_check_wanted(exchange, GW_SLICE_NS));
}

int gw_exchange_add_part(struct gw_exchange *exchange, const struct gw_array *array)
{
    uint64_t deadline_ns = 0;
    int rc;
    do
        rc = gw_exchange_try_part(exchange, array, 0);
    while (await_room(exchange, &rc, &deadline_ns));
    return rc;
}

/* The sizes are known only once the memory is taken, so each tenant does this for one task at a
 * time, and gives the memory back at once if it may not keep it. */
static int try_reserve(struct gw_exchange *exchange, uint64_t count)
{
    struct gw_work *work = exchange->work;
    struct gw_cost cost = {0};
    pthread_mutex_lock(&exchange->account->reserving);
    int rc = mc_task_reserve(work->steps[0], 0, &exchange->err);
    for (size_t i = 0; i < work->output_count; i++) {
        const struct gw_output *at = &work->outputs[i];
        const struct mc_buffer *buffer = mc_task_buffer(work->steps[at->step], gw_output_port(at));
        if (buffer)
            gw_cost_add(&cost, gw_array_bytes(buffer), count);
    }
    rc = rc ?: gw_work_charge(work, cost, &exchange->err);
    if (rc && rc != MC_ERR_AGAIN)
        gw_exchange_release(exchange);
    pthread_mutex_unlock(&exchange->account->reserving);
    return rc;
}

int gw_exchange_reserve(struct gw_exchange *exchange, uint64_t count)
{
    uint64_t deadline_ns = 0;
    int rc;
    do
        rc = try_reserve(exchange, count);
    while (await_room(exchange, &rc, &deadline_ns));
    return rc;
}
