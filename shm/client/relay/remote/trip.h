/* The inside of the carrier to a gateway. A lane's ride has many trips under way, each a chain of
 * requests. Every request may be sent again: it is numbered, has a key, or does the same each time.
 */
#ifndef MC_CLIENT_TRIP_H
#define MC_CLIENT_TRIP_H

#include "shm/client/relay/remote/wording.h"

struct route {
    struct mc_http http;
    pthread_mutex_t lock; /* of the transfer */
    struct mc_transfer transfer;
};

enum stage {
    CREATING, /* a task or a pipeline */
    AWAITING, /* a task's end */
    FETCHING, /* an output */
    SAVING,   /* a pipeline's state, now and then before a push, which might take its room */
    PUSHING,  /* a batch, on a trip of its own */
    RESTING,  /* a pipeline with no result to fetch, which is named now and then so that it stays */
    DELETING,
};

struct trip {
    struct mc_link link;
    struct mc_parcel *parcel; /* or NULL */
    enum stage stage;
    bool is_running; /* or else it starts at `due_ns` */
    bool is_large, is_refused;
    uint64_t due_ns, began_ns;
    uint32_t port;
    struct mc_text url;
    json_t *ending;
    struct mc_transfer transfer;
};

struct ride {
    CURLM *multi;
    struct mc_link trips;
    struct trip *pipeline; /* the trip that has created it, and fetches its results */
    uint64_t pushed, pulled;
    uint64_t renewal_ns;
    bool is_pushing;
    struct mc_error refusal; /* of the batch after those that were pushed */
};

/* trip.c */

/* Add a trip to the ride. Its first request is due at once. */
int mc_trip_begin(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_error *err);
void mc_trip_destroy(struct ride *ride, struct trip *trip);
/* Whether a task must arrive in its turn. */
bool mc_trip_is_large(const struct mc_parcel *task);
/* Its request has ended, or could not start. Either may destroy the trip. */
void mc_trip_conclude(struct mc_lane *lane, struct trip *trip, CURLcode code);
void mc_trip_fail(struct mc_lane *lane, struct trip *trip, struct mc_error *cause);
/* Leave the parcel alone from now on, and have the gateway forget the work. If that is still being
 * created, the answer is awaited, but no more is read of the parcel. */
void mc_trip_abandon(struct ride *ride, struct trip *trip);
/* Give the pipeline's trip its next errand. A result is fetched only once its push is known to have
 * arrived, since the batch is read until then. */
void mc_trip_steer(struct mc_lane *lane);

/* ride.c: the entries of struct mc_carrier that belong to a lane. */

int mc_ride_open(struct mc_lane *lane, struct mc_error *err);
void mc_ride_close(struct mc_lane *lane);
int mc_ride_send(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_error *err);
void mc_ride_cancel(struct mc_lane *lane, struct mc_parcel *task);
void mc_ride_turn(struct mc_lane *lane, uint64_t timeout_ns);

#endif
