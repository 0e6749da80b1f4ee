/* A lane's trips: how many there may be, and the loop that runs their requests side by side. */
#include "shm/client/relay/remote/trip.h"

#define PARTING_NS (2 * MC_SECOND)

/* Enough to fill every slot, and half of what a tenant may hold by default. */
enum { TASKS_MAX = 32 };

/* Start what is due. Gives when the next is. */
static uint64_t start_trips(struct mc_lane *lane)
{
    struct ride *ride = lane->ride;
    uint64_t now_ns = mc_clock_ns(), next_ns = MC_NEVER;
    MC_LIST_EACH (struct trip, trip, &ride->trips, link) {
        struct mc_error cause;
        if (trip->is_running || trip->due_ns > now_ns) {
            next_ns = trip->is_running ? next_ns : mc_min(next_ns, trip->due_ns);
            continue;
        }
        if (!mc_transfer_prepare(&trip->transfer, &cause) &&
            !(trip->is_running = !mc_curl.multi_add_handle(ride->multi, trip->transfer.handle)))
            mc_fail_memory(&cause);
        if (!trip->is_running) {
            mc_trip_fail(lane, trip, &cause);
            next_ns = 0;
        }
    }
    return next_ns;
}

/* Gives whether a request has ended. */
static bool collect(struct mc_lane *lane)
{
    struct ride *ride = lane->ride;
    bool any = false;
    mc_curl.multi_perform(ride->multi, &(int){0});
    for (const CURLMsg *news; (news = mc_curl.multi_info_read(ride->multi, &(int){0}));
         any = true) {
        struct trip *trip = MC_LIST_FIRST(&ride->trips, struct trip, link);
        while (trip && trip->transfer.handle != news->easy_handle)
            trip = MC_LIST_NEXT(&ride->trips, trip, struct trip, link);
        if (trip)
            mc_trip_conclude(lane, trip, news->data.result);
    }
    return any;
}

static void await_news(struct mc_lane *lane, uint64_t until_ns, unsigned watches_socket)
{
    const struct ride *ride = lane->ride;
    struct curl_waitfd bell = {lane->socket.fd, CURL_WAIT_POLLIN, 0};
    until_ns = mc_min(until_ns, start_trips(lane));
    if (collect(lane))
        return;
    uint64_t left_ns = until_ns - mc_min(until_ns, mc_clock_ns());
    mc_curl.multi_poll(ride->multi, &bell, watches_socket, (int)((left_ns + MC_MS - 1) / MC_MS),
                       NULL);
    collect(lane);
}

void mc_ride_turn(struct mc_lane *lane, uint64_t timeout_ns)
{
    mc_trip_steer(lane);
    bool is_over = lane->failure.code || (lane->is_ailing && lane->opening);
    await_news(lane, is_over ? 0 : mc_clock_ns() + timeout_ns, 1);
}

int mc_ride_open(struct mc_lane *lane, struct mc_error *err)
{
    struct ride *ride = calloc(1, sizeof *ride);
    if (!ride || !(ride->multi = mc_curl.multi_init())) {
        free(ride);
        return mc_fail_memory(err);
    }
    mc_curl.multi_setopt(ride->multi, CURLMOPT_MAXCONNECTS, 2L * TASKS_MAX);
    mc_list_init(&ride->trips);
    lane->ride = ride;
    return 0;
}

/* What cannot be deleted in a short while, the gateway drops after its `keep`. */
void mc_ride_close(struct mc_lane *lane)
{
    struct ride *ride = lane->ride;
    uint64_t until_ns = mc_clock_ns() + PARTING_NS;
    MC_LIST_EACH (struct trip, trip, &ride->trips, link)
        mc_trip_abandon(ride, trip);
    while (!mc_list_is_empty(&ride->trips) && mc_clock_ns() < until_ns)
        await_news(lane, until_ns, 0);
    MC_LIST_EACH (struct trip, trip, &ride->trips, link)
        mc_trip_destroy(ride, trip);
    mc_curl.multi_cleanup(ride->multi);
    free(ride);
}

/* Large tasks, and those that run alone, arrive in their order. None waits for a lesser one. */
static bool has_place(const struct ride *ride, const struct mc_parcel *task)
{
    uint32_t count = 0;
    bool is_ordered = mc_trip_is_large(task);
    MC_LIST_EACH (const struct trip, trip, &ride->trips, link) {
        if (!trip->parcel || trip->parcel->head.terms.priority < task->head.terms.priority)
            continue;
        if (++count == TASKS_MAX ||
            (trip->stage == CREATING && (is_ordered || trip->is_large || trip->is_refused)))
            return false;
    }
    return true;
}

int mc_ride_send(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_error *err)
{
    const struct ride *ride = lane->ride;
    bool is_batch = mc_parcel_is(parcel, MC_SUBMIT_BATCH);
    if (is_batch ? ride->is_pushing : !has_place(ride, parcel))
        return MC_ERR_AGAIN;
    return mc_trip_begin(lane, parcel, err);
}

void mc_ride_cancel(struct mc_lane *lane, struct mc_parcel *task)
{
    struct ride *ride = lane->ride;
    MC_LIST_EACH (struct trip, trip, &ride->trips, link)
        if (trip->parcel == task)
            mc_trip_abandon(ride, trip);
    mc_lane_report(lane, task, (struct mc_outcome){.status = MC_ERR_CANCELLED}, task->cause.message,
                   "");
}
