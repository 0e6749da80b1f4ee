#include "shm/client/feed.h"

#include "shm/flow/period.h"

#include <stdlib.h>
#include <string.h>

void mc_feed_init(struct mc_feed *feed, uint32_t window)
{
    *feed = (struct mc_feed){.window = window};
    mc_list_init(&feed->waiting);
}

static void release_inputs(struct mc_feed *feed, uint64_t count)
{
    for (; feed->released < mc_min(count, feed->sent); feed->released++)
        mc_buffer_release(feed->held[feed->released % feed->held_capacity]);
}

void mc_feed_free(struct mc_feed *feed)
{
    release_inputs(feed, feed->sent);
    free(feed->held);
}

bool mc_feed_reserve(struct mc_queue *queue)
{
    struct mc_feed *feed = queue->feed;
    uint64_t needed = feed->sent - feed->released + queue->ledger.unfinished + 1;
    if (needed <= feed->held_capacity)
        return true;
    struct mc_buffer **held = calloc(2 * needed, sizeof *held);
    if (!held)
        return false;
    for (uint64_t i = feed->released; i < feed->sent; i++)
        held[i % (2 * needed)] = feed->held[i % feed->held_capacity];
    free(feed->held);
    feed->held = held;
    feed->held_capacity = 2 * needed;
    return true;
}

void mc_feed_append(struct mc_queue *queue, struct mc_result *result)
{
    mc_list_remove(&result->link);
    mc_list_append(&queue->feed->waiting, &result->link);
    mc_feed_advance(queue);
}

static struct mc_flow *flow_of(const struct mc_result *result)
{
    return (struct mc_flow *)((struct mc_submission *)result->bytes + 1);
}

/* The ring holds many windows, so it is full only if the daemon has stopped reading. */
static bool send_batch(struct mc_queue *queue, struct mc_result *result)
{
    struct mc_feed *feed = queue->feed;
    struct mc_submission *head = (struct mc_submission *)result->bytes;
    struct iovec whole = {head, sizeof *head + mc_flow_bytes(flow_of(result))};
    /* While a gap is still growing only an empty batch may pass, and only so that a pull has
     * something to wait for. */
    bool may_pass = !result->steps && queue->ledger.finished == queue->ledger.taken &&
                    feed->sent == feed->answered;
    bool ends_gap = !mc_feed_is_off_grid(feed) || head->terms.flags & MC_LAST_BATCH;
    head->dropped = result->dropped = feed->dropped;
    head->missing = result->missing = ends_gap ? feed->missing : 0;
    if ((!ends_gap && !may_pass) || !mc_bell_try_send(queue, &whole, 1))
        return false;
    feed->dropped = 0;
    feed->missing -= result->missing;
    struct mc_buffer **input = &result->buffers[result->outline->input];
    feed->held[feed->sent++ % feed->held_capacity] = *input;
    *input = NULL;
    mc_result_mark_sent(result);
    return true;
}

/* Results come in order, so the waiting ones end after those in the daemon. */
static void wind_down(struct mc_queue *queue)
{
    struct mc_feed *feed = queue->feed;
    release_inputs(feed, feed->sent);
    if (mc_list_is_empty(&queue->ledger.sent))
        MC_LIST_EACH (struct mc_result, result, &feed->waiting, link)
            mc_result_fail(result, &feed->failure);
}

void mc_feed_advance(struct mc_queue *queue)
{
    struct mc_feed *feed = queue->feed;
    if (queue->lost && !feed->failure.code)
        mc_fail_disconnected(&feed->failure);
    if (feed->failure.code) {
        wind_down(queue);
        return;
    }
    uint32_t ready = queue->ledger.finished - queue->ledger.taken;
    uint32_t window = feed->backlog
                          ? mc_min(feed->window, feed->backlog - mc_min(ready, feed->backlog))
                          : feed->window;
    MC_LIST_EACH (struct mc_result, result, &feed->waiting, link)
        if (feed->sent - feed->answered >= window || !send_batch(queue, result))
            break;
}

static struct mc_result *oldest_of(const struct mc_feed *feed)
{
    return MC_LIST_FIRST(&feed->waiting, struct mc_result, link);
}

static bool is_last(const struct mc_result *result)
{
    return ((const struct mc_submission *)result->bytes)->terms.flags & MC_LAST_BATCH;
}

bool mc_feed_shed(struct mc_queue *queue)
{
    struct mc_feed *feed = queue->feed;
    struct mc_result *oldest = oldest_of(feed);
    if (!feed->backlog || !oldest || is_last(oldest))
        return false;
    if (!feed->missing)
        feed->period = mc_flow_period(flow_of(oldest), feed->plan, oldest->outline->input);
    feed->missing += oldest->steps;
    feed->dropped++;
    mc_result_abandon(oldest);
    return true;
}

/* Leave out a batch's first steps. Its buffer is the user's, so the rest moves to `rest`. */
static void cut_batch(struct mc_feed *feed, struct mc_result *result, uint64_t steps,
                      struct mc_buffer *rest)
{
    struct mc_flow *flow = flow_of(result);
    struct mc_payload *port = &mc_flow_ports(flow)[result->outline->input];
    struct mc_buffer **input = &result->buffers[result->outline->input];
    struct mc_form form;
    uint64_t length = port->length / result->steps * steps;
    if (mc_flow_form(flow, port, &form)) {
        form.shape[0] -= steps;
        mc_form_write(form.rank, form.shape, &form.legend, mc_flow_annex(flow) + port->shape - 1);
    }
    port->length -= length;
    port->offset = rest ? rest->offset : 0;
    port->resident = 0;
    port->marks &= ~MC_ON_DEVICE;
    if (rest)
        memcpy(mc_buffer_data(rest),
               (char *)mc_buffer_data(*input) + length * mc_type_size(port->type),
               mc_payload_bytes(port));
    mc_buffer_drop(input);
    *input = rest;
    result->steps -= steps;
    result->position += steps;
    feed->missing += steps;
}

void mc_feed_close_gap(struct mc_queue *queue)
{
    struct mc_feed *feed = queue->feed;
    for (struct mc_result *oldest; mc_feed_is_off_grid(feed) && (oldest = oldest_of(feed));) {
        uint64_t owed = feed->period - feed->missing % feed->period, sequence = oldest->sequence;
        struct mc_need rest = {0};
        /* A batch on the device is not cut, but left out whole. */
        if (owed < oldest->steps && mc_buffer_data(oldest->buffers[oldest->outline->input])) {
            const struct mc_payload *port = &mc_flow_ports(flow_of(oldest))[oldest->outline->input];
            rest = (struct mc_need){.type = port->type, .length = port->length};
            mc_room_for_buffers(queue, &rest, 1, &(struct mc_wait){0}, NULL);
        }
        /* The search for room may have dropped or ended it. The latest push always gives a result,
         * so that batch is only emptied. */
        if (oldest != oldest_of(feed) || oldest->sequence != sequence)
            mc_buffer_release(rest.buffer);
        else if (rest.buffer)
            cut_batch(feed, oldest, owed, rest.buffer);
        else if (MC_LIST_NEXT(&feed->waiting, oldest, struct mc_result, link))
            mc_feed_shed(queue);
        else if (oldest->steps)
            cut_batch(feed, oldest, oldest->steps, NULL);
        else
            break;
    }
    mc_feed_advance(queue);
}

void mc_feed_note(struct mc_queue *queue, const struct mc_outcome *outcome)
{
    struct mc_feed *feed = queue->feed;
    release_inputs(feed, outcome->released);
    if (outcome->record.kind != MC_RESULT_DONE)
        return;
    feed->answered++;
    const struct mc_result *result = queue->ledger.all[outcome->cookie];
    if (result->outcome.status < 0 && !feed->failure.code)
        mc_error_set(&feed->failure, result->outcome.status, "%s", result->message);
}
