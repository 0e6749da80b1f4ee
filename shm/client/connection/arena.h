/* The runs that one queue has leased, cut into buffers. It outlives the queue while a buffer does,
 * and keeps open the socket that the leases hang on. The queue's thread takes buffers, and any
 * thread gives them back. */
#ifndef MC_CLIENT_ARENA_H
#define MC_CLIENT_ARENA_H

#include "shm/client/connection/connection.h"
#include "shm/wire/queue.h"

#include <stdlib.h>

enum {
    /* Buffers of 256 bytes to 64 KiB share a node with others of their power of two. */
    MC_SLAB_CLASSES = 9,
    MC_SLAB_BYTES_MAX = MC_ALIGNMENT << (MC_SLAB_CLASSES - 1),
    MC_LEASE_MAX = 32, /* runs in one request */
};

struct mc_run;

/* Stands for a buffer's `failure` that there was no memory for. */
extern struct mc_error mc_unknown_failure;

struct mc_buffer {
    struct mc_arena *arena;
    struct mc_run *run;     /* NULL on the device */
    struct mc_buffer *next; /* while free */
    uint64_t offset;
    _Atomic uint32_t references;
    _Atomic uint32_t resident;
    uint32_t type;
    uint64_t capacity, length, width;
    uint64_t shape[1 + MC_RANK_MAX]; /* its rank, and above a rank of 2 its dimensions */
    struct mc_legend legend;

    /* The unfinished task whose output it is, and the bounds that the planner gave that. */
    struct mc_result *_Atomic maker;
    struct mc_bounds {
        uint64_t length, width, channels;
    } bounds;
    bool is_promised;       /* it is on the device, or mc_queue_output() has given it out */
    _Atomic uint32_t twins; /* its references that only keep a relay's copy of it in a daemon */
    struct mc_error
        *failure; /* if it is promised, and its maker has failed: what its takers end with */
};

struct mc_arena {
    struct mc_client *client;
    struct mc_link
        link; /* among its client's; this and the table of runs change under fork.c's lock */
    struct mc_queue_page *page;
    struct mc_socket socket;
    uint64_t max_bytes;          /* of the pool */
    _Atomic uint64_t references; /* the queue's, and one for each buffer */
    struct mc_buffer *_Atomic returned;
    struct mc_heap *heap; /* of its buffers on the device, from the first on */

    /* The queue's thread owns the rest. */
    struct mc_link slabs[MC_SLAB_CLASSES]; /* runs with a free buffer */
    struct mc_link wholes[32];             /* free runs of one buffer, by the log of their nodes */
    uint32_t spare_slabs[MC_SLAB_CLASSES]; /* to add to the next lease */
    uint32_t index_end;
    struct mc_run *runs[MC_RUNS_MAX];
};

/* A buffer that is wanted, and NULL until it is found. */
struct mc_need {
    uint32_t type;
    uint64_t length;
    struct mc_buffer *buffer;
    bool on_device;
};

/* The runs to ask for, each by the size of the buffers that it will hold. */
struct mc_lease {
    uint32_t count;
    uint64_t buffer_bytes[MC_LEASE_MAX];
};

static inline uint64_t mc_nodes_for(uint64_t size_bytes)
{
    return mc_round_up(size_bytes, MC_NODE_BYTES) / MC_NODE_BYTES;
}

/* Takes over the socket, and maps the page that its first packet carries. */
int mc_arena_create(struct mc_client *client, int socket, struct mc_arena **arena_out,
                    struct mc_error *err);
void mc_arena_release(struct mc_arena *arena);

/* Make a free buffer the need's, with one reference. */
void mc_arena_hand_out(struct mc_arena *arena, struct mc_buffer *buffer, struct mc_need *need);
/* Meet what needs in the host's pool it can from the runs at hand. True if all those are met. */
bool mc_arena_take(struct mc_arena *arena, struct mc_need *needs, uint32_t count);
void mc_arena_give_back(struct mc_buffer *buffer);

/* For a client with a relay: meet the needs from the process's own memory, or give false. The
 * second finds such a buffer by its elements. */
bool mc_arena_take_own(struct mc_arena *arena, struct mc_need *needs, uint32_t count);
struct mc_buffer *mc_buffer_own_at(void *data);

/* Copy each buffer in use that ends by `limit` to its offset in `copy`. Gives the end of the last
 * buffer in use. The caller holds fork.c's lock. */
uint64_t mc_arena_copy(const struct mc_arena *arena, unsigned char *copy, uint64_t limit);

/* What to lease for the unmet ones of up to MC_LEASE_MAX needs. A `generous` order adds more slabs
 * each time; any other starts that growth anew. */
struct mc_lease mc_arena_ask(struct mc_arena *arena, const struct mc_need *needs, uint32_t count,
                             bool generous);

/* Add the `runs` that were granted for an order, and meet the needs from them. */
int mc_arena_stock(struct mc_arena *arena, const struct mc_lease *order, const json_t *runs,
                   struct mc_need *needs, uint32_t count, struct mc_error *err);

/* The buffer as a port of a submission. */
static inline struct mc_payload mc_buffer_payload(const struct mc_buffer *buffer)
{
    return (struct mc_payload){
        buffer->offset,       buffer->length,
        buffer->width,        atomic_load_explicit(&buffer->resident, memory_order_relaxed),
        .type = buffer->type, .marks = buffer->run ? 0 : MC_ON_DEVICE};
}

static inline void mc_buffer_forget_failure(struct mc_buffer *buffer)
{
    if (buffer->failure && buffer->failure != &mc_unknown_failure)
        free(buffer->failure);
    buffer->failure = NULL;
}

/* Release the buffer at a place, if there is one, and clear the place. */
static inline void mc_buffer_drop(struct mc_buffer **place)
{
    if (*place)
        mc_buffer_release(*place);
    *place = NULL;
}

#endif
