/* What a client and the control unit share for one queue. */
#ifndef MC_SHM_QUEUE_WIRE_H
#define MC_SHM_QUEUE_WIRE_H

#include "shm/base/terms.h"
#include "shm/flow/plan.h"
#include "shm/wire/ring.h"

#include <assert.h>

enum {
    MC_PROTOCOL = 6,
    MC_NODE_BYTES = 256 * 1024,
    MC_RUNS_MAX = 16384,               /* of one queue */
    MC_EXTENT_GRAIN = 2 * 1024 * 1024, /* the driver's, for memory that processes share */
    MC_WINDOW_MAX = 8,                 /* unanswered batches of a pipeline */
    MC_QUEUE_RING_BYTES = 65536,
    MC_LABEL_MAX = 64,
    MC_VERSION_MAX = 48,
    MC_REPORT_MAX = 16384,
    MC_TEXT_MAX = sizeof(struct mc_error) + MC_REPORT_MAX + 4, /* a message and a report */
};

/* One part in this many of a pool is in no quota, so whoever fills it leaves room for others. */
enum { MC_RESERVE_PARTS = 16 };

/* For a library and a daemon of two protocols. */
#define MC_CURE_OLD_LIBRARY                                                                        \
    "upgrade the program's libmanycore or Python package to the daemon's, and restart it"
#define MC_CURE_OLD_DAEMON "upgrade the daemon to the library's release, and restart it"

/* A task's id is its queue's number times this, plus a number that the client counts from 1. A
 * pipeline's is its queue's number times this. */
#define MC_ID_STRIDE UINT64_C(1000000000)
/* Queues' numbers start again after this, so that every id is exact in a reader of JSON. */
#define MC_QUEUE_NUMBER_MAX ((UINT64_C(1) << 53) / MC_ID_STRIDE - 1)

/* In place of a run's count of buffers: the control unit has taken the run back. */
#define MC_RUN_REVOKED UINT32_MAX
/* Added to the count: another queue waits for the run, so it gets no new buffers. */
#define MC_RUN_RECALLED (UINT32_C(1) << 31)

struct mc_queue_page {
    struct mc_ring_header submissions;
    struct mc_ring_header results;
    _Atomic uint32_t catalog; /* changes whenever the functions do */
    /* Twice the batches that a pipeline's latest checkpoint covers, plus the number of its area.
     * That area is not written to before this has changed. */
    _Atomic uint64_t checkpoint;
    alignas(MC_CACHE_LINE) unsigned char submission_bytes[MC_QUEUE_RING_BYTES];
    unsigned char result_bytes[MC_QUEUE_RING_BYTES];
    /* The buffers alive in each leased run. The control unit revokes a run by swapping 0 for
     * MC_RUN_REVOKED, so it needs no help from a client that is idle or stopped. */
    _Atomic uint32_t run_users[MC_RUNS_MAX];
};

enum mc_submission_kind {
    MC_SUBMIT_TASK = 1,
    MC_SUBMIT_CANCEL,  /* `number`, or 0 for all */
    MC_SUBMIT_OPENING, /* a pipeline's largest batch, before the request that opens it */
    MC_SUBMIT_BATCH,
};

enum {
    MC_NO_RESTART = 1 << 0,
    MC_PREEMPT_EQUAL = 1 << 1,
    MC_LAST_BATCH = 1 << 2,
    MC_PREEMPT_OTHERS = 1 << 3, /* the control unit's: its equals of any user or tenant */
};
enum { MC_DEFAULT_MODE = 0xff };

struct mc_terms {
    uint64_t timeout_ns;
    uint8_t mode;
    uint8_t priority;
    uint8_t slots; /* 0 for all */
    uint8_t flags;
    uint32_t function; /* the control unit's: the same for work that calls the same functions */
};

/* All but a cancel are followed by a flow. */
struct mc_submission {
    struct mc_record record;
    union {
        uint32_t number;  /* of a task */
        uint32_t dropped; /* batches, just before this one */
    };
    uint32_t cookie; /* comes back in the result */
    struct mc_terms terms;
    uint64_t sequence;
    uint64_t time_ns;
    uint64_t missing; /* steps along the first axis that were dropped just before this batch */
};

/* What the `shape` of an awaited input refers to. Until its maker has ended, the port's length and
 * form are bounds. Its `source` says which of the maker's outputs in the pool it is, from 0. */
struct mc_promise {
    uint64_t form[MC_FORM_WORDS_MAX];
    uint32_t number, cookie; /* of the maker, an earlier task of the same queue */
};

enum mc_result_kind {
    MC_RESULT_DONE = 1,
    MC_RESULT_CHECKPOINT, /* only `released` has a meaning */
};

/* Followed by the form of each output in the pool, then the message and the report, each
 * ended by a zero. If both are empty, they may be left out. */
struct mc_outcome {
    struct mc_record record;
    uint32_t cookie;
    int32_t status;
    uint64_t wait_ns;
    uint64_t run_ns;
    union {
        uint64_t released;  /* how many of a pipeline's batches will not be read again */
        uint64_t daemon_id; /* of a task, from a client's relay */
    };
    uint32_t spin_ns; /* how long the client should spin, given the cores and the other clients */
    uint16_t attempts;
    uint16_t shape_words;
    char version[MC_VERSION_MAX];
};

static_assert(MC_PROTOCOL == 6 && sizeof(struct mc_queue_page) == 197504 &&
                  sizeof(struct mc_submission) == 56 && sizeof(struct mc_promise) == 104 &&
                  sizeof(struct mc_outcome) == 96 && sizeof(struct mc_flow) == 8 &&
                  sizeof(struct mc_step) == 16 && sizeof(struct mc_payload) == 32,
              "a new layout needs a new MC_PROTOCOL, and a flow's a new MC_EXECUTOR_PROTOCOL too");

#endif
