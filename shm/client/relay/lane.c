/* What becomes of a lane's parcels: when each is sent, sent again or ended. */
#include "shm/client/relay/lane.h"

#include <string.h>

#define ROOM_RETRY_NS MC_PAUSE(10 * MC_MS)

void mc_lane_note_health(struct mc_lane *lane, bool is_well)
{
    struct mc_relay *relay = lane->relay;
    lane->give_up_ns = is_well ? 0 : lane->give_up_ns;
    if (lane->is_troubled != is_well)
        return;
    lane->is_troubled = !is_well;
    pthread_mutex_lock(&relay->lock);
    relay->outages += !is_well && !relay->troubled;
    relay->troubled += is_well ? -1 : 1;
    pthread_mutex_unlock(&relay->lock);
}

void mc_lane_lose(struct mc_lane *lane, const struct mc_error *cause)
{
    /* A daemon that drains is still there, however long it takes. */
    if (cause->code == MC_ERR_SHUTDOWN)
        lane->give_up_ns = 0;
    lane->trouble = *cause;
    lane->is_ailing = true;
    mc_lane_note_health(lane, false);
}

void mc_lane_give_up(struct mc_lane *lane, const struct mc_error *cause)
{
    if (lane->failure.code)
        return;
    lane->failure = *cause;
    if (lane->relay->reconnect_ns)
        mc_error_prefix(&lane->failure, "no daemon came back within %s",
                        mc_text_duration(lane->relay->reconnect_ns).text);
}

static void answer_opening(struct mc_lane *lane, const struct mc_error *failure)
{
    mc_channel_send(lane->socket.fd, failure ? mc_json_from_error(failure) : json_object(), -1, 0,
                    NULL);
    lane->owes_reply = false;
    if (failure) {
        mc_parcel_destroy(lane, lane->opening);
        lane->opening = NULL;
        lane->is_spoiled = true;
    }
}

static void end_opening(struct mc_lane *lane, const struct mc_error *cause)
{
    lane->is_open = !cause->code;
    if (lane->owes_reply)
        answer_opening(lane, cause->code ? cause : NULL);
    else if (cause->code)
        lane->failure = *cause;
}

/* With `cause`, and for a success with the `outcome` that it has been given. */
static void end(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_error cause)
{
    mc_list_remove(&parcel->link);
    if (mc_parcel_is(parcel, MC_SUBMIT_OPENING)) {
        end_opening(lane, &cause);
        return;
    }
    if (!parcel->has_ended) {
        parcel->has_ended = true;
        parcel->cause = cause;
        mc_list_append(&lane->backlog, &parcel->backlog);
    }
    if (mc_parcel_is(parcel, MC_SUBMIT_BATCH)) {
        lane->failure = lane->failure.code ? lane->failure : cause;
        mc_replay_hold(lane, parcel);
        return;
    }
    parcel->outcome.daemon_id = atomic_exchange(&parcel->daemon_id, 0);
    lane->takers -= parcel->awaited > 0;
    parcel->awaited = 0;
    if (lane->takers)
        MC_LIST_EACH (struct mc_parcel, taker, &lane->waiting, link)
            mc_parcel_inherit(lane, taker, parcel);
}

void mc_lane_report(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_outcome outcome,
                    const char *message, const char *report)
{
    bool is_task = mc_parcel_is(parcel, MC_SUBMIT_TASK);
    struct mc_error cause = {.code = outcome.status};
    mc_text_copy(cause.message, sizeof cause.message, message);
    if (!is_task && (lane->is_ailing || lane->failure.code))
        return;
    /* Its checkpoints may lie where the batch needs one long run, so it is opened anew, once. */
    if (cause.code == MC_ERR_TOO_LARGE && lane->is_open && lane->may_replay &&
        !parcel->was_too_large) {
        parcel->was_too_large = lane->is_ailing = true;
        return;
    }
    if (mc_is_loss(cause.code)) {
        mc_lane_lose(lane, &cause);
        if (!is_task)
            return;
        if (lane->relay->reconnect_ns &&
            !(parcel->head.terms.flags & MC_NO_RESTART && outcome.attempts)) {
            parcel->daemon_id = 0;
            mc_list_remove(&parcel->link);
            mc_list_append(&lane->lost, &parcel->link);
            return;
        }
    } else if (!lane->is_ailing && cause.code != MC_ERR_CANCELLED) {
        mc_lane_note_health(lane, true);
    }
    if (!parcel->has_ended) {
        parcel->outcome = outcome;
        free(parcel->report);
        if (!(parcel->report = strndup(report, MC_REPORT_MAX)))
            mc_fail_memory(&cause);
    }
    end(lane, parcel, cause);
}

void mc_lane_cancel(struct mc_lane *lane, uint32_t number)
{
    if (lane->opening && !lane->failure.code)
        mc_error_set(&lane->failure, MC_ERR_CANCELLED, "the pipeline was cancelled");
    for (uint32_t i = 0; i < lane->task_count; i++) {
        struct mc_parcel *task = lane->tasks[i];
        if (task && !task->has_ended && (!number || task->head.number == number))
            mc_error_set(&task->cause, MC_ERR_CANCELLED, "the task was cancelled");
    }
    MC_LIST_EACH (struct mc_parcel, task, &lane->sent, link)
        if (!lane->opening && (!number || task->head.number == number))
            lane->relay->carrier->cancel(lane, task);
}

void mc_lane_begin_opening(struct mc_lane *lane, const json_t *request)
{
    lane->owes_reply = true;
    if (!lane->opening)
        return;
    lane->has_state = json_array_size(json_object_get(request, "checkpoints"));
    lane->may_replay =
        lane->relay->reconnect_ns && !(lane->opening->head.terms.flags & MC_NO_RESTART);
    mc_list_append(&lane->waiting, &lane->opening->link);
}

static void put_first(struct mc_lane *lane, struct mc_link *list)
{
    struct mc_link *first = lane->waiting.next;
    MC_LIST_EACH (struct mc_parcel, parcel, list, link) {
        mc_list_remove(&parcel->link);
        mc_list_append(first, &parcel->link);
    }
}

void mc_lane_close_carrier(struct mc_lane *lane)
{
    if (lane->ride)
        lane->relay->carrier->close(lane);
    lane->ride = NULL;
    lane->is_open = lane->is_spoiled = false;
    put_first(lane, &lane->sent);
    put_first(lane, &lane->lost);
}

/* Tasks that are still with a daemon that drains finish there first. */
static void recover(struct mc_lane *lane, uint64_t now_ns)
{
    if (!lane->opening && !mc_list_is_empty(&lane->sent))
        return;
    mc_lane_close_carrier(lane);
    lane->is_ailing = false;
    lane->retry_ns = now_ns + MC_RETRY_NS;
    if (!lane->relay->reconnect_ns || (lane->opening && !lane->owes_reply && !lane->may_replay)) {
        lane->failure = lane->trouble;
    } else if (lane->opening) {
        mc_list_remove(&lane->opening->link);
        mc_replay_rewind(lane);
        mc_list_append(lane->waiting.next, &lane->opening->link);
    }
}

/* So that nothing is sent only to be refused. */
static int check_daemon(const struct mc_lane *lane, struct mc_error *err)
{
    struct mc_text state;
    int rc = mc_relay_ask_state(lane->relay, &state, err);
    if (strcmp(state.text, "draining") == 0 || strcmp(state.text, "stopping") == 0)
        rc = mc_fail(err, MC_ERR_SHUTDOWN, "the daemon is %s", state.text);
    return rc;
}

static void open_carrier(struct mc_lane *lane, uint64_t now_ns)
{
    struct mc_error cause;
    if (lane->give_up_ns && now_ns >= lane->give_up_ns) {
        mc_lane_give_up(lane, &lane->trouble);
        return;
    }
    lane->give_up_ns = lane->give_up_ns ?: mc_time_after(now_ns, lane->relay->reconnect_ns);
    int rc = (lane->is_troubled ? check_daemon(lane, &cause) : 0)
                 ?: lane->relay->carrier->open(lane, &cause);
    if (mc_is_loss(rc))
        mc_lane_lose(lane, &cause);
    else if (rc < 0)
        lane->failure = cause;
    else
        mc_lane_note_health(lane, true);
}

/* Gives whether something waits for room. Only a task of a higher priority passes that. */
static bool send_waiting(struct mc_lane *lane)
{
    int stuck = -1;
    MC_LIST_EACH (struct mc_parcel, parcel, &lane->waiting, link) {
        struct mc_error cause;
        if (parcel->cause.code) {
            end(lane, parcel, parcel->cause);
            continue;
        }
        if (!lane->ride || lane->is_ailing || parcel->awaited ||
            parcel->head.terms.priority <= stuck ||
            (mc_parcel_is(parcel, MC_SUBMIT_BATCH) && (!lane->is_open || lane->failure.code)))
            continue;
        int rc = lane->relay->carrier->send(lane, parcel, &cause);
        /* A batch may fail only after those before it have ended. */
        if (rc == MC_ERR_AGAIN || (rc && lane->is_open && !mc_list_is_empty(&lane->sent))) {
            stuck = parcel->head.terms.priority;
            continue;
        }
        mc_list_remove(&parcel->link);
        mc_list_append(&lane->sent, &parcel->link);
        if (rc)
            mc_lane_report(lane, parcel, (struct mc_outcome){.status = rc}, cause.message, "");
    }
    return stuck >= 0;
}

static void fail_all(struct mc_lane *lane)
{
    mc_lane_close_carrier(lane);
    MC_LIST_EACH (struct mc_parcel, parcel, &lane->waiting, link)
        end(lane, parcel, parcel->cause.code ? parcel->cause : lane->failure);
    if (lane->owes_reply)
        answer_opening(lane, &lane->failure);
}

uint64_t mc_lane_advance(struct mc_lane *lane)
{
    uint64_t now_ns = mc_clock_ns();
    MC_LIST_EACH (struct mc_parcel, task, &lane->lost, link)
        if (task->cause.code)
            end(lane, task, task->cause);
    if (lane->is_spoiled)
        mc_lane_close_carrier(lane);
    if (lane->is_ailing && !lane->failure.code)
        recover(lane, now_ns);
    bool is_due = !lane->ride && !mc_list_is_empty(&lane->waiting);
    if (is_due && !lane->failure.code && now_ns >= lane->retry_ns)
        open_carrier(lane, now_ns);
    bool is_stuck = !lane->failure.code && send_waiting(lane);
    if (lane->failure.code)
        fail_all(lane);
    if (!lane->is_troubled)
        mc_relay_age_catalog(lane->relay, now_ns);
    return is_stuck || is_due || lane->is_ailing ? ROOM_RETRY_NS : MC_CATALOG_NS;
}
