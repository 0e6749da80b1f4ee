/* What the control unit and one executor share. */
#ifndef MC_SHM_EXECUTOR_WIRE_H
#define MC_SHM_EXECUTOR_WIRE_H

#include "shm/base/terms.h"
#include "shm/wire/queue.h"

enum {
    /* Raise it with any change here: after an upgrade, a running daemon starts the new executor. */
    MC_EXECUTOR_PROTOCOL = 7,
    MC_EXECUTOR_SOCKET = 3, /* the executor's descriptor for its channel */
    /* More than the commands for every slot's largest group, so only a hung executor fills it. */
    MC_COMMAND_RING_BYTES = 8 * 1024 * 1024,
    MC_EVENT_RING_BYTES = 1024 * 1024,
    MC_POOLS_MAX = 256,
    MC_EXTENTS_MAX = 65536,
    MC_RESIDENTS_MAX = 1024,
    MC_PIPELINES_MAX = 1024, /* built in one executor */
    MC_RESERVED_SLOTS = 2,   /* with reserve_sms, the last of the table */
    MC_FLIGHT_MAX = 16,      /* batches and checkpoints of one pipeline */
};

/* Where 32-bit counters start, so that every test takes them past their wrap. */
#define MC_NEAR_WRAP (UINT32_MAX - 2)

/* What a slot's body last said of its progress. */
struct mc_progress {
    _Atomic uint64_t job; /* its command's, plus 1; 0 while the rest is being written */
    double done;
    char text[112];
};

struct mc_executor_page {
    struct mc_ring_header commands;
    struct mc_ring_header events;
    /* Counts the turns of the executor's loop, which turns at least once a second. */
    alignas(MC_CACHE_LINE) _Atomic uint64_t heartbeat;
    /* The command ring's position when the executor last had no pool left to pin. */
    _Atomic uint32_t settled;
    /* What it still pins of unmapped pools and of chunks that were given up. */
    _Atomic uint64_t stale_bytes;
    /* The latest `job` of an MC_COMMAND_SHRINK, once all before it count in `stale_bytes`. */
    _Atomic uint64_t shrinks;
    /* Device memory that is free or its own, looked at every second; 0 if it is not known. */
    _Atomic uint64_t room_bytes;
    /* The tasks and batches that a resident kernel has served. */
    _Atomic uint64_t launchless;
    /* The number, plus 1, of the function in whose body a fatal signal came; or 0. */
    _Atomic uint32_t culprit;
    /* Each slot's busy time, doubled. While a task runs, bit 0 is set and its start is subtracted,
     * so one load tells the time so far. */
    _Atomic uint64_t busy[MC_SLOTS_MAX];
    struct mc_progress progress[MC_SLOTS_MAX];
    alignas(MC_CACHE_LINE) unsigned char command_bytes[MC_COMMAND_RING_BYTES];
    unsigned char event_bytes[MC_EVENT_RING_BYTES];
};

static inline uint64_t mc_busy_ns(uint64_t word, uint64_t now_ns)
{
    uint64_t doubled = word & 1 ? word - 1 + 2 * now_ns : word;
    return (int64_t)doubled < 0 ? 0 : doubled / 2;
}

enum mc_command_kind {
    MC_COMMAND_TASK = 1,   /* with a flow; `count` more of its group follow */
    MC_COMMAND_STOP,       /* `slots` */
    MC_COMMAND_BUILD,      /* pipeline `subject`, with the flow of its largest batch */
    MC_COMMAND_PLACE,      /* give the pipeline `slots`, in rising order */
    MC_COMMAND_ARM,        /* its first `count` steps may run */
    MC_COMMAND_BATCH,      /* with a flow, whose outputs all stay on the device in a replay */
    MC_COMMAND_CHECKPOINT, /* save its state */
    MC_COMMAND_DROP,       /* free the pipeline, which has nothing in flight */
    MC_COMMAND_FORGET,     /* free resident `subject` */
    MC_COMMAND_POOL,       /* map pool `subject`, whose descriptor waits on the channel */
    MC_COMMAND_GROW,       /* it now has `count` chunks from `first_chunk` on */
    MC_COMMAND_SHRINK,     /* it gives those up */
    MC_COMMAND_UNMAP,      /* nothing uses it any more */
    MC_COMMAND_MAKE,       /* an extent of `size_bytes`, and send its descriptor; one at a time */
    MC_COMMAND_EXTENT,     /* map extent `subject`, whose descriptor waits on the channel */
    MC_COMMAND_RELEASE,    /* unmap that */
    MC_COMMAND_DRAIN,      /* no new work will come: keep no memory in reserve */
    MC_COMMAND_QUIT,
};

enum {
    MC_IS_LAST = 1 << 0,
    MC_HAS_CHECKPOINT = 1 << 1,
    MC_ONLY_ENQUEUES = 1 << 2, /* a batch for which no step blocks */
};

/* In a port's `resident`, above the index plus 1: this task makes the copy. */
#define MC_RESIDENT_UPLOAD (UINT32_C(1) << 31)

struct mc_command {
    struct mc_record record;
    uint64_t job;   /* comes back in the event */
    uint32_t slots; /* a bit for each */
    uint32_t count;
    uint16_t subject; /* a pipeline, a resident, a pool or an extent */
    uint16_t pool;
    uint8_t priority;
    uint8_t flags;
    union {
        struct {
            uint64_t owner;      /* the tenant's key: memory is cleared before it serves another */
            uint64_t checkpoint; /* in the pool: where a build finds the state, or it is saved */
        };
        struct { /* of a batch */
            uint64_t sequence;
            uint64_t time_ns;
            uint64_t missing;
        };
        uint64_t first_chunk;
        uint64_t size_bytes;
    };
};

enum mc_event_kind {
    MC_EVENT_DONE = 1,
    MC_EVENT_STEP, /* the next step of the pipeline that `job` belongs to has first finished */
};

/* Followed by what follows a struct mc_outcome. */
struct mc_event {
    struct mc_record record;
    uint64_t job;
    uint64_t start_ns;
    uint64_t end_ns;
    int32_t status;
    uint32_t shape_words;
};

#endif
