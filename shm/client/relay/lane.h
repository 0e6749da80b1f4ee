/* The inside of a relay. Each queue has a lane: a thread that takes the queue's records as the
 * daemon would, and keeps each as a parcel until it has ended. A carrier takes parcels to the real
 * daemon. When that is lost, the lane gives them to a new carrier. */
#ifndef MC_CLIENT_LANE_H
#define MC_CLIENT_LANE_H

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/base/option_list.h"
#include "shm/base/terms.h"
#include "shm/base/text.h"
#include "shm/client/connection/arena.h"
#include "shm/client/relay/relay.h"
#include "shm/flow/flow.h"

struct mc_relay {
    struct mc_client *client;
    const struct mc_carrier *carrier;
    void *route;           /* the carrier's way to the daemon, for all lanes */
    uint64_t reconnect_ns; /* or 0 */
    bool is_private;

    pthread_mutex_t lock; /* of the rest */
    struct mc_link lanes;
    uint64_t lane_count;              /* ever */
    struct mc_signature **signatures; /* by the ids that the client was given */
    uint32_t signature_count, catalog;
    uint64_t catalog_ns; /* of its last change */
    uint64_t silent_ns;  /* since when the daemon has answered no request, or 0 */
    uint64_t outages;
    uint32_t troubled; /* lanes */
};

/* A task, a pipeline's opening or a batch. */
struct mc_parcel {
    struct mc_link link;    /* in one of its lane's lists */
    struct mc_link backlog; /* while its outcome waits for room in the ring */
    uint64_t number;        /* of a batch, among those that its lane has taken */
    _Atomic uint64_t daemon_id;
    bool has_ended;     /* a batch may still be run again for the steps' state, with no outputs */
    bool was_too_large; /* for the pool, and has had its second try */
    uint32_t awaited;   /* inputs that are still being made */
    struct mc_error cause; /* of its failure; one that has not ended is about to */
    char *report;
    struct mc_outcome outcome;
    const struct mc_signature *signatures[MC_STEPS_MAX];
    struct mc_submission head;
    struct mc_flow *flow;
    struct mc_form forms[]; /* by port. The carrier fills in those of the outputs */
};

/* A pipeline's steps as they were after so many batches, from mc_pipeline_save(). */
struct mc_state {
    void *bytes;
    size_t size_bytes;
    uint64_t count;
};

struct mc_lane {
    /* Fixed once the thread runs. */
    struct mc_relay *relay;
    struct mc_link link;
    uint64_t first_id;
    json_t *options; /* the request that opened the queue */
    struct mc_queue_page *page;
    struct mc_socket socket, bell; /* its end, and a copy of the queue's */
    pthread_t thread;

    /* The thread changes the table under the relay's lock. */
    struct mc_parcel **tasks; /* the latest with each cookie */
    uint32_t task_count;
    _Atomic uint64_t daemon_id; /* of a pipeline */

    /* The thread's. */
    struct mc_ring submissions, results;
    struct mc_link waiting, sent, lost, backlog;
    uint32_t takers;         /* tasks that await an input */
    void *ride;              /* the carrier's, while it is open */
    bool is_closing;         /* the thread is to end */
    bool is_ailing;          /* the daemon is going or gone, so the carrier gets no more */
    bool is_troubled;        /* nothing has been accepted since */
    uint64_t retry_ns;       /* when to open a carrier again */
    uint64_t give_up_ns;     /* or 0 before work has had to wait for one */
    struct mc_error trouble; /* the latest */
    struct mc_error failure; /* with a code, all work ends so */

    /* Of a pipeline. Those in `held` have ended, and `state` does not cover them. */
    struct mc_parcel *opening;
    bool owes_reply, is_open, has_state, may_replay;
    bool is_spoiled; /* the carrier has an opening that failed */
    struct mc_link held;
    uint64_t taken, answered, released,
        announced;                     /* counts of batches; a replay lowers the second */
    uint64_t held_bytes, ask_bytes;    /* the cost of `held`, and when to cut it */
    struct mc_state state, next_state; /* the next is ahead of `answered` */
    struct mc_state_head bare_state;
    uint64_t first_number; /* of the batches that the carrier has had */
};

/* Thread of the first three: any. Of the others: the lane's. */
struct mc_carrier {
    /* Set the relay's `route`, which is ended even after a failure. */
    int (*begin)(struct mc_relay *relay, const char *const *options, struct mc_error *err);
    void (*end)(struct mc_relay *relay);
    /* As mc_client_request(), but `request` is borrowed. */
    int (*ask)(struct mc_relay *relay, json_t *request, int fd, struct mc_message *reply,
               struct mc_error *err);
    /* Set the lane's `ride`. Closing cancels all that it was given, and forgets it. */
    int (*open)(struct mc_lane *lane, struct mc_error *err);
    void (*close)(struct mc_lane *lane);
    /* After 0, mc_lane_report() follows. A failure means that no daemon has it, and MC_ERR_AGAIN
     * to try later. */
    int (*send)(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_error *err);
    void (*cancel)(struct mc_lane *lane, struct mc_parcel *task);
    /* Report what has happened, or wait so long for that or for the lane's socket. */
    void (*turn)(struct mc_lane *lane, uint64_t timeout_ns);
};

extern const struct mc_carrier mc_direct_carrier, mc_gateway_carrier;

static inline bool mc_is_loss(int status)
{
    return status == MC_ERR_DISCONNECTED || status == MC_ERR_SHUTDOWN ||
           status == MC_ERR_UNRESPONSIVE;
}

/* relay.c */

/* No word comes of a swap, so now and then the client is made to ask for its functions again. */
#define MC_CATALOG_NS (2 * MC_SECOND)
void mc_relay_age_catalog(struct mc_relay *relay, uint64_t now_ns);

/* Between two looks for a daemon that is away. */
#define MC_RETRY_NS MC_PAUSE(100 * MC_MS)
/* The `state` in the daemon's status, which is empty after a failure. */
int mc_relay_ask_state(struct mc_relay *relay, struct mc_text *state_out, struct mc_error *err);

/* stand_in.c */

/* Takes a reference to `options`. Gives the queue's end of the socket. */
int mc_lane_create(struct mc_relay *relay, json_t *options, struct mc_lane **lane_out,
                   struct mc_error *err);
void mc_lane_destroy(struct mc_lane *lane);

/* lane.c */

/* The queue's requests. The number 0 stands for all tasks. */
void mc_lane_begin_opening(struct mc_lane *lane, const json_t *request);
void mc_lane_cancel(struct mc_lane *lane, uint32_t number);
/* Move the work on. Gives how long the thread may sleep. */
uint64_t mc_lane_advance(struct mc_lane *lane);
/* All that the carrier had waits again, in its order. */
void mc_lane_close_carrier(struct mc_lane *lane);

/* For carriers: a parcel has ended. One that was lost has no attempts only if it cannot have begun.
 */
void mc_lane_report(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_outcome outcome,
                    const char *message, const char *report);
/* The daemon has accepted something, or the way to it is in doubt. */
void mc_lane_note_health(struct mc_lane *lane, bool is_well);
/* The daemon is gone, with all that it had. */
void mc_lane_lose(struct mc_lane *lane, const struct mc_error *cause);
/* It has been gone for as long as the client waits. */
void mc_lane_give_up(struct mc_lane *lane, const struct mc_error *cause);

/* replay.c: what a pipeline keeps, so that another daemon can go on with it. */

/* Hold a batch that has ended, and let go of those that need not run again. */
void mc_replay_hold(struct mc_lane *lane, struct mc_parcel *batch);
void mc_replay_trim(struct mc_lane *lane);
/* Make all that the state does not cover wait again. */
void mc_replay_rewind(struct mc_lane *lane);
/* For carriers: the state that an opening starts from, which may be empty. It lasts until then. */
struct iovec mc_replay_begin(struct mc_lane *lane);
/* Whether to fetch a state, and its delivery. Its count is of the batches since that opening. */
bool mc_replay_wants_state(struct mc_lane *lane);
void mc_replay_take_state(struct mc_lane *lane, struct mc_state state);

/* parcel.c */

/* NULL without memory. The caller holds the relay's lock. */
struct mc_parcel *mc_parcel_create(struct mc_lane *lane, const struct mc_submission *head);
void mc_parcel_destroy(struct mc_lane *lane, struct mc_parcel *parcel);

static inline bool mc_parcel_is(const struct mc_parcel *parcel, enum mc_submission_kind kind)
{
    return parcel->head.record.kind == kind;
}

static inline struct mc_payload *mc_parcel_port(const struct mc_parcel *parcel, uint32_t port)
{
    return &mc_flow_ports(parcel->flow)[port];
}

/* The first output from `port` on that goes to the client, or the count of ports. */
uint32_t mc_parcel_next_output(const struct mc_parcel *parcel, uint32_t port);
/* "@STEP.PORT", by the step's number. */
struct mc_text mc_parcel_name(const struct mc_parcel *parcel, uint32_t port);
/* Where a port's elements are. */
struct iovec mc_parcel_bytes(const struct mc_lane *lane, const struct mc_parcel *parcel,
                             uint32_t port);
/* Take the form of an output, if it fits its room. */
int mc_parcel_shape(struct mc_parcel *parcel, uint32_t port, uint32_t type,
                    const struct mc_form *form, struct mc_error *err);
/* Give a task's inputs what their maker has come to. */
void mc_parcel_inherit(struct mc_lane *lane, struct mc_parcel *task, const struct mc_parcel *maker);

/* A parcel in words, as a program would have put it together. Names fit any daemon. */
enum mc_word_kind {
    MC_WORD_STEP = 1 << 0,
    MC_WORD_PARAM = 1 << 1,
    MC_WORD_LINK = 1 << 2,
    MC_WORD_INPUT = 1 << 3,
    MC_WORD_OUTPUT = 1 << 4,
    MC_WORD_BATCH = 1 << 5, /* the input of a pipeline's first step */
    MC_WORD_TERM = 1 << 6,
};

struct mc_word {
    enum mc_word_kind kind;
    uint32_t step, port;
    const char *name, *value;
};

/* Give `take` the words of some `kinds`, step by step and then the terms, until it fails. */
int mc_parcel_spell(const struct mc_parcel *parcel, unsigned kinds,
                    int (*take)(void *context, const struct mc_word *word, struct mc_error *err),
                    void *context, struct mc_error *err);

#endif
