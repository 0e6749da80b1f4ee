/* A trip: which request comes next, after each answer or failure. */
#include "shm/client/relay/remote/trip.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* How long a request waits at the gateway. It is well within the silence that counts as a cut. */
#define WAIT "wait=5s"
#define ROOM_PAUSE_NS MC_PAUSE(50 * MC_MS)
#define ADMISSION_NS (10 * MC_SECOND) /* of a pipeline, while its tenant's quota is full */
#define KEEP_MAX_NS (3600 * MC_SECOND)

enum {
    SMALL_BYTES = 256 * 1024, /* tasks up to this size are sent side by side */
    RENEWALS_PER_KEEP = 4,
};

static void halt(const struct ride *ride, struct trip *trip)
{
    if (trip->is_running)
        mc_curl.multi_remove_handle(ride->multi, trip->transfer.handle);
    trip->is_running = false;
}

void mc_trip_destroy(struct ride *ride, struct trip *trip)
{
    halt(ride, trip);
    ride->pipeline = trip == ride->pipeline ? NULL : ride->pipeline;
    mc_list_remove(&trip->link);
    mc_transfer_free(&trip->transfer);
    json_decref(trip->ending);
    free(trip);
}

static void go_on(struct trip *trip, enum stage stage, const char *method)
{
    trip->stage = stage;
    trip->due_ns = 0;
    mc_transfer_begin(&trip->transfer, method, trip->url.text);
}

void mc_trip_abandon(struct ride *ride, struct trip *trip)
{
    struct mc_request *request = &trip->transfer.request;
    trip->parcel = NULL;
    if (trip->stage == CREATING && trip->is_running) {
        for (size_t i = 0; i < request->part_count; i++)
            request->parts[i].iov_base = NULL;
    } else if (trip->stage == CREATING || trip->stage == SAVING || trip->stage == PUSHING) {
        mc_trip_destroy(ride, trip);
    } else if (trip->stage != DELETING) {
        halt(ride, trip);
        go_on(trip, DELETING, "DELETE");
    }
}

static void report_failure(struct mc_lane *lane, struct trip *trip, const struct mc_error *cause,
                           bool may_have_begun)
{
    struct mc_parcel *parcel = trip->parcel;
    mc_trip_abandon(lane->ride, trip);
    if (parcel)
        mc_lane_report(lane, parcel,
                       (struct mc_outcome){.status = cause->code, .attempts = may_have_begun},
                       cause->message, "");
    else if (lane->opening && mc_is_loss(cause->code))
        mc_lane_lose(lane, cause);
}

static void fetch(const struct mc_lane *lane, struct trip *trip)
{
    const struct ride *ride = lane->ride;
    struct mc_transfer *transfer = &trip->transfer;
    go_on(trip, FETCHING, "GET");
    if (lane->opening)
        mc_transfer_append(transfer, "/results/%" PRIu64 "?" WAIT "&output=", ride->pulled);
    else
        mc_transfer_append(transfer, "/outputs/");
    mc_transfer_escape(transfer, mc_parcel_name(trip->parcel, trip->port).text + 1);
    /* The outputs of a batch that is only replayed are the program's again. */
    transfer->request.sink = trip->parcel->has_ended
                                 ? (struct iovec){trip, 0}
                                 : mc_parcel_bytes(lane, trip->parcel, trip->port);
}

void mc_trip_steer(struct mc_lane *lane)
{
    struct ride *ride = lane->ride;
    struct trip *trip = ride->pipeline;
    struct mc_parcel *oldest = MC_LIST_FIRST(&lane->sent, struct mc_parcel, link);
    if (!trip || trip->stage != RESTING || trip->is_running || lane->is_ailing ||
        lane->failure.code)
        return;
    if (ride->pulled < ride->pushed) {
        trip->parcel = oldest;
        trip->port = mc_parcel_next_output(oldest, 0);
        fetch(lane, trip);
    } else if (ride->refusal.code && oldest) {
        mc_lane_report(lane, oldest, (struct mc_outcome){.status = ride->refusal.code},
                       ride->refusal.message, "");
    }
}

static void rest(const struct ride *ride, struct trip *trip)
{
    trip->parcel = NULL;
    go_on(trip, RESTING, "GET");
    trip->due_ns = mc_clock_ns() + ride->renewal_ns;
}

static void fetch_from(struct mc_lane *lane, struct trip *trip, uint32_t port)
{
    struct ride *ride = lane->ride;
    struct mc_parcel *parcel = trip->parcel;
    int status = mc_error_from_name(mc_json_text(trip->ending, "status"));
    trip->port = mc_parcel_next_output(parcel, port);
    if (trip->port < parcel->flow->port_count && !parcel->has_ended && !status) {
        fetch(lane, trip);
        return;
    }
    ride->pulled++;
    if (trip == ride->pipeline)
        rest(ride, trip);
    else
        mc_trip_abandon(ride, trip);
    /* Only a daemon can say that a task never began. */
    if (status == MC_ERR_DISCONNECTED)
        json_object_set_new(trip->ending, "attempts", json_integer(1));
    mc_wording_report(lane, parcel, trip->ending);
}

static int take_work(struct mc_lane *lane, struct trip *trip, struct mc_error *err)
{
    struct ride *ride = lane->ride;
    struct mc_parcel *parcel = trip->parcel;
    json_decref(trip->ending);
    const json_t *work = trip->ending = json_loads(trip->transfer.reply.body ?: "", 0, NULL);
    /* It is appended to the gateway's own URL, and must not turn that into another host's. */
    if (strncmp(mc_json_text(work, "url"), "/v1/", 4) != 0)
        return mc_fail(err, MC_ERR_PROTOCOL, "the answer has no url; is it a manycore-gateway's?");
    mc_text_copy(trip->url.text, sizeof trip->url.text, mc_json_text(work, "url"));
    trip->is_refused = false;
    go_on(trip, AWAITING, "GET");
    mc_transfer_append(&trip->transfer, "?" WAIT);
    if (!parcel) {
        mc_trip_abandon(ride, trip);
    } else if (mc_parcel_is(parcel, MC_SUBMIT_TASK)) {
        parcel->daemon_id = mc_json_count(work, "id");
        if (mc_json_flag(work, "done"))
            fetch_from(lane, trip, 0);
    } else {
        double keep_ns = json_number_value(json_object_get(work, "keep_s")) * (double)MC_SECOND;
        ride->renewal_ns =
            (keep_ns > 0 && keep_ns < (double)KEEP_MAX_NS ? (uint64_t)keep_ns : KEEP_MAX_NS) /
            RENEWALS_PER_KEEP;
        ride->pipeline = trip;
        lane->daemon_id = mc_json_count(work, "id");
        rest(ride, trip);
        mc_lane_report(lane, parcel, (struct mc_outcome){0}, "", "");
    }
    return 0;
}

static int take_output(struct mc_lane *lane, struct trip *trip, struct mc_error *err)
{
    const struct mc_reply *reply = &trip->transfer.reply;
    if (reply->status != MC_HTTP_OK) {
        fetch(lane, trip);
        return lane->opening && reply->status == MC_HTTP_ACCEPTED
                   ? 0
                   : mc_fail(err, MC_ERR_PROTOCOL, "the gateway gave no result");
    }
    int rc =
        trip->parcel->has_ended ? 0 : mc_wording_read_output(reply, trip->parcel, trip->port, err);
    if (rc)
        return rc;
    if (lane->opening) {
        json_decref(trip->ending);
        trip->ending = json_incref(reply->result);
    }
    fetch_from(lane, trip, trip->port + 1);
    return 0;
}

static void push(const struct mc_lane *lane, struct trip *trip)
{
    const struct ride *ride = lane->ride;
    const struct mc_parcel *batch = trip->parcel;
    bool is_last = batch->head.terms.flags & MC_LAST_BATCH;
    go_on(trip, PUSHING, is_last ? "POST" : "PUT");
    if (is_last) {
        mc_transfer_append(&trip->transfer, "/finish?missing=%" PRIu64, batch->head.missing);
        return;
    }
    mc_transfer_append(&trip->transfer, "/batches/%" PRIu64 "?time_ns=%" PRIu64 "&missing=%" PRIu64,
                       ride->pushed, mc_min(batch->head.time_ns, INT64_MAX), batch->head.missing);
    mc_wording_add_parcel(&trip->transfer, lane, batch);
}

static int take_state(struct mc_lane *lane, struct trip *trip, struct mc_error *err)
{
    const struct ride *ride = lane->ride;
    struct mc_reply *reply = &trip->transfer.reply;
    struct mc_state state = {reply->body, reply->size_bytes,
                             mc_json_count(reply->result, "batches")};
    if (reply->status != MC_HTTP_ACCEPTED) {
        if (!state.size_bytes || !state.count || state.count > ride->pushed)
            return mc_fail(err, MC_ERR_PROTOCOL, "the gateway gave no state of this pipeline");
        reply->body = NULL;
        mc_replay_take_state(lane, state);
    }
    push(lane, trip);
    return 0;
}

/* After a 2xx. */
static int take_reply(struct mc_lane *lane, struct trip *trip, struct mc_error *err)
{
    struct ride *ride = lane->ride;
    if (trip->stage == CREATING || trip->stage == AWAITING)
        return take_work(lane, trip, err);
    if (trip->stage == FETCHING)
        return take_output(lane, trip, err);
    if (trip->stage == SAVING)
        return take_state(lane, trip, err);
    ride->pushed += trip->stage == PUSHING;
    ride->is_pushing &= trip->stage != PUSHING;
    if (trip->stage == PUSHING || trip->stage == DELETING)
        mc_trip_destroy(ride, trip);
    else
        rest(ride, trip);
    return 0;
}

/* Gives whether the same request goes again. */
static bool retry(struct mc_lane *lane, struct trip *trip, const struct mc_error *cause)
{
    struct mc_transfer *transfer = &trip->transfer;
    struct mc_request *request = &transfer->request;
    uint64_t now_ns = mc_clock_ns();
    if (trip->stage == CREATING && !trip->parcel)
        return false;
    if (transfer->reply.is_lost) {
        trip->due_ns = mc_transfer_retry_ns(transfer, lane->relay->reconnect_ns);
        if (trip->stage != DELETING)
            mc_lane_note_health(lane, false);
        if (trip->due_ns == MC_NEVER && trip->stage != DELETING)
            mc_lane_give_up(lane, cause);
        return trip->due_ns != MC_NEVER || trip->stage != DELETING;
    }
    bool is_full = transfer->reply.status == MC_HTTP_TOO_MANY;
    /* If no other copy was sent, the work is nowhere yet, and any gateway may have it. */
    if (request->copies == 1 && (is_full || transfer->reply.status == MC_HTTP_OTHER_INSTANCE))
        request->copies = 0;
    request->lost_ns = 0;
    trip->is_refused = is_full;
    trip->due_ns = now_ns + ROOM_PAUSE_NS;
    return is_full ? !lane->owes_reply || now_ns < trip->began_ns + ADMISSION_NS
                   : transfer->reply.status == MC_HTTP_OTHER_INSTANCE && !request->copies;
}

void mc_trip_fail(struct mc_lane *lane, struct trip *trip, struct mc_error *cause)
{
    struct ride *ride = lane->ride;
    /* A gateway that stops may do so just after it has created the work. */
    bool may_have_begun = trip->stage != CREATING || trip->transfer.request.copies > 1 ||
                          cause->code == MC_ERR_SHUTDOWN;
    if (trip->stage == CREATING ? cause->code == MC_ERR_CANCELLED
                                : trip->transfer.reply.status == MC_HTTP_NOT_FOUND)
        mc_error_set(cause, MC_ERR_DISCONNECTED, "the gateway no longer has the work");
    if (trip->stage == DELETING) {
        mc_trip_destroy(ride, trip);
    } else if (trip->stage == SAVING || trip->stage == PUSHING) {
        ride->refusal = *cause;
        mc_trip_destroy(ride, trip);
    } else if (!trip->parcel && trip == ride->pipeline && !mc_is_loss(cause->code)) {
        rest(ride, trip);
    } else {
        report_failure(lane, trip, cause, may_have_begun);
    }
}

void mc_trip_conclude(struct mc_lane *lane, struct trip *trip, CURLcode code)
{
    struct mc_error cause;
    halt(lane->ride, trip);
    int rc = mc_transfer_conclude(&trip->transfer, code, &cause);
    if (!rc && trip->stage != DELETING && !lane->is_ailing && !lane->failure.code)
        mc_lane_note_health(lane, true);
    if (rc ? !retry(lane, trip, &cause) : take_reply(lane, trip, &cause) < 0)
        mc_trip_fail(lane, trip, &cause);
}

bool mc_trip_is_large(const struct mc_parcel *task)
{
    uint64_t size_bytes = 0;
    for (uint32_t i = 0; i < task->flow->port_count; i++)
        if (mc_payload_is_in_pool(mc_parcel_port(task, i)) &&
            !(mc_parcel_port(task, i)->marks & MC_WRITTEN))
            size_bytes += mc_payload_bytes(mc_parcel_port(task, i));
    return size_bytes > SMALL_BYTES || task->head.terms.mode == MC_MODE_SINGLE;
}

static void word_creation(struct mc_lane *lane, struct trip *trip)
{
    struct mc_transfer *transfer = &trip->transfer;
    struct mc_request *request = &transfer->request;
    uint64_t words[2] = {mc_clock_ns(), (uintptr_t)trip};
    TEMP_FAILURE_RETRY(getrandom(words, sizeof words, 0));
    mc_transfer_begin(transfer, "POST", lane->opening ? "/v1/pipelines" : "/v1/tasks");
    snprintf(request->key, sizeof request->key, "%016" PRIx64 "%016" PRIx64, words[0], words[1]);
    mc_wording_add_parcel(transfer, lane, trip->parcel);
    /* A short task's end then comes with its creation. */
    if (!lane->opening && !(trip->is_large = mc_trip_is_large(trip->parcel)))
        mc_transfer_append(transfer, "&wait=20ms");
    if (!lane->opening)
        return;
    if (mc_json_count(lane->options, "max_memory"))
        mc_transfer_append(transfer, "&max_memory=%" PRIu64,
                           mc_json_count(lane->options, "max_memory"));
    struct iovec state = mc_replay_begin(lane);
    if (state.iov_len) {
        mc_transfer_append(transfer, "&state=%zu", state.iov_len);
        request->parts[request->part_count++] = state;
    }
}

static void begin_push(struct mc_lane *lane, struct trip *trip)
{
    struct ride *ride = lane->ride;
    ride->is_pushing = true;
    trip->url = ride->pipeline->url;
    if (!mc_replay_wants_state(lane)) {
        push(lane, trip);
        return;
    }
    go_on(trip, SAVING, "GET");
    mc_transfer_append(&trip->transfer, "/state");
}

int mc_trip_begin(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_error *err)
{
    struct ride *ride = lane->ride;
    struct trip *trip = calloc(1, sizeof *trip);
    if (!trip)
        return mc_fail_memory(err);
    trip->parcel = parcel;
    trip->began_ns = mc_clock_ns();
    trip->transfer.http = &((struct route *)lane->relay->route)->http;
    mc_list_append(&ride->trips, &trip->link);
    (mc_parcel_is(parcel, MC_SUBMIT_BATCH) ? begin_push : word_creation)(lane, trip);
    return 0;
}
