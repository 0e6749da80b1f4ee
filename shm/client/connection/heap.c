#include "shm/client/connection/heap.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/wire/segment.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#define KEPT_NS MC_SECOND
#define GROWTH_MAX MC_GIB
/* Released buffers may keep this much from being returned before we wait for the program's work. */
#define COOLING_MAX (256 * MC_MIB)
/* Of the free pieces that are about as long as a need, so many are tried before a longer one. */
enum { TRIES = 16 };

struct extent {
    struct mc_link link;
    struct mc_link pieces; /* by address */
    uint64_t size_bytes;
    uint32_t number;
    uint32_t taken; /* pieces */
    uint64_t emptied_ns;
    unsigned char *base; /* NULL until it is mapped */
    bool is_inherited;   /* a child of a fork may still read it, so it gets no new buffers */
};

struct piece {
    struct mc_buffer buffer;
    struct extent *extent;
    struct mc_link neighbours;
    struct mc_link link; /* on a shelf while it is free, or among those that cool */
    uint64_t size_bytes;
    bool is_free;
    _Atomic bool is_exposed;
    unsigned forks; /* when it was first exposed */
};

struct mc_heap {
    struct mc_arena *arena;
    pthread_t janitor;
    pthread_cond_t changed;
    pthread_mutex_t lock; /* guards the rest, and the extents and pieces but for their buffers */
    bool is_ending, is_idle, has_returned;
    int gpu; /* -1 on the CPU, and before the first mapping */
    uint64_t size_bytes, limit_bytes;
    struct mc_link extents;
    struct mc_link shelves[MC_EXTENT_SHIFT]; /* by the log of the size */
    /* Released while the program's kernels may still be using them, as frameworks do. */
    struct mc_link cooling;
    uint64_t cooling_bytes;
};

static struct piece *piece_of(const struct mc_buffer *buffer)
{
    return MC_CONTAINER(buffer, struct piece, buffer);
}

static struct mc_link *shelf_for(struct mc_heap *heap, uint64_t size_bytes)
{
    return &heap->shelves[63 - __builtin_clzll(size_bytes)];
}

static void shelve(struct mc_heap *heap, struct piece *piece)
{
    piece->is_free = true;
    mc_list_append(shelf_for(heap, piece->size_bytes)->next, &piece->link);
}

static void forget_piece(struct piece *piece)
{
    mc_list_remove(&piece->link);
    mc_list_remove(&piece->neighbours);
    free(piece);
}

static void absorb(struct piece *piece, struct mc_link *beside)
{
    struct piece *other =
        mc_list_member(&piece->extent->pieces, beside, offsetof(struct piece, neighbours));
    if (!other || !other->is_free)
        return;
    piece->buffer.offset = mc_min(piece->buffer.offset, other->buffer.offset);
    piece->size_bytes += other->size_bytes;
    forget_piece(other);
}

static void note_empty(struct mc_heap *heap, struct extent *extent)
{
    extent->emptied_ns = mc_clock_ns();
    if (heap->is_idle)
        pthread_cond_signal(&heap->changed);
}

static void set_free(struct mc_heap *heap, struct piece *piece)
{
    piece->is_exposed = false;
    absorb(piece, piece->neighbours.next);
    absorb(piece, piece->neighbours.previous);
    shelve(heap, piece);
    if (--piece->extent->taken == 0)
        note_empty(heap, piece->extent);
}

/* The wait is not the janitor's, since it would spoil a graph that the program is capturing. The
 * lock is let go meanwhile. */
static bool cool(struct mc_heap *heap)
{
    struct mc_link cooled;
    if (mc_list_is_empty(&heap->cooling))
        return false;
    mc_list_append(&heap->cooling, &cooled);
    mc_list_remove(&heap->cooling);
    heap->cooling_bytes = 0;
    int gpu = heap->gpu;
    pthread_mutex_unlock(&heap->lock);
    int rc = mc_driver_synchronize(gpu, NULL);
    pthread_mutex_lock(&heap->lock);
    MC_LIST_EACH (struct piece, piece, &cooled, link) {
        mc_list_remove(&piece->link);
        if (rc < 0)
            mc_list_append(&heap->cooling, &piece->link);
        else
            set_free(heap, piece);
    }
    return rc == 0;
}

static void forget_extent(struct mc_heap *heap, struct extent *extent)
{
    if (extent->base && heap->gpu >= 0)
        mc_driver_unmap(heap->gpu, extent->base, extent->size_bytes);
    else if (extent->base)
        munmap(extent->base, extent->size_bytes);
    MC_LIST_EACH (struct piece, piece, &extent->pieces, neighbours)
        forget_piece(piece);
    heap->size_bytes -= extent->size_bytes;
    mc_list_remove(&extent->link);
    free(extent);
}

/* A failed send means that the daemon has gone. The lock keeps the socket from being closed. */
static void tell_return(struct mc_heap *heap, uint32_t number)
{
    mc_fork_lock();
    mc_channel_send(heap->arena->client->socket.fd,
                    json_pack("{ss si}", "op", "return", "number", number), -1, MC_CHANNEL_WAIT,
                    NULL);
    mc_fork_unlock();
}

/* Return those that were empty by then. Gives since when the next has been, or MC_FOREVER. */
static uint64_t return_empty(struct mc_heap *heap, uint64_t by_ns)
{
    uint64_t next_ns = MC_FOREVER;
    MC_LIST_EACH (struct extent, extent, &heap->extents, link) {
        uint32_t number = extent->number;
        if (!extent->taken && extent->emptied_ns > by_ns) {
            next_ns = mc_min(next_ns, extent->emptied_ns);
        } else if (!extent->taken) {
            forget_extent(heap, extent);
            tell_return(heap, number);
            heap->has_returned = true;
        }
    }
    return next_ns;
}

static void *keep_house(void *arg)
{
    struct mc_heap *heap = arg;
    pthread_mutex_lock(&heap->lock);
    while (!heap->is_ending) {
        uint64_t now_ns = mc_clock_ns();
        uint64_t due_ns =
            mc_time_after(return_empty(heap, now_ns - mc_min(now_ns, KEPT_NS)), KEPT_NS);
        struct timespec due = {(time_t)(due_ns / MC_SECOND), (long)(due_ns % MC_SECOND)};
        if ((heap->is_idle = due_ns == MC_FOREVER))
            pthread_cond_wait(&heap->changed, &heap->lock);
        else
            pthread_cond_clockwait(&heap->changed, &heap->lock, CLOCK_MONOTONIC, &due);
    }
    pthread_mutex_unlock(&heap->lock);
    return NULL;
}

int mc_heap_create(struct mc_arena *arena, struct mc_error *err)
{
    struct mc_heap *heap = malloc(sizeof *heap);
    if (!heap)
        return mc_fail_memory(err);
    *heap = (struct mc_heap){arena, .changed = PTHREAD_COND_INITIALIZER,
                             .lock = PTHREAD_MUTEX_INITIALIZER, .gpu = -1};
    mc_list_init(&heap->extents);
    mc_list_init(&heap->cooling);
    for (size_t i = 0; i < MC_COUNT(heap->shelves); i++)
        mc_list_init(&heap->shelves[i]);
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual); /* signals are for the program's threads */
    errno = pthread_create(&heap->janitor, NULL, keep_house, heap);
    int rc = errno ? mc_fail_errno(err, "cannot start a thread") : 0;
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    if (rc < 0)
        free(heap);
    else
        arena->heap = heap;
    return rc;
}

void mc_heap_destroy(struct mc_heap *heap)
{
    if (!heap)
        return;
    pthread_mutex_lock(&heap->lock);
    heap->is_ending = true;
    pthread_cond_signal(&heap->changed);
    cool(heap);
    pthread_mutex_unlock(&heap->lock);
    pthread_join(heap->janitor, NULL);
    MC_LIST_EACH (struct extent, extent, &heap->extents, link)
        forget_extent(heap, extent);
    free(heap);
}

static uint64_t roomy_bytes(const struct mc_heap *heap, uint64_t needed_bytes)
{
    return mc_round_up(mc_max(needed_bytes, mc_min(heap->size_bytes / 4, GROWTH_MAX)),
                       MC_EXTENT_GRAIN);
}

uint64_t mc_heap_roomy_bytes(struct mc_heap *heap, uint64_t needed_bytes)
{
    pthread_mutex_lock(&heap->lock);
    uint64_t size_bytes = roomy_bytes(heap, needed_bytes);
    pthread_mutex_unlock(&heap->lock);
    return size_bytes;
}

/* A small buffer must not keep a large extent from being returned. */
static bool suits(const struct mc_heap *heap, const struct piece *piece, uint64_t size_bytes)
{
    return piece->size_bytes >= size_bytes && !piece->extent->is_inherited &&
           piece->extent->size_bytes <= 2 * roomy_bytes(heap, size_bytes);
}

static struct piece *find_free(struct mc_heap *heap, uint64_t size_bytes)
{
    for (struct mc_link *shelf = shelf_for(heap, size_bytes);
         shelf < heap->shelves + MC_COUNT(heap->shelves); shelf++) {
        uint32_t tries = 0;
        MC_LIST_EACH (struct piece, piece, shelf, link) {
            if (suits(heap, piece, size_bytes))
                return piece;
            if (++tries == TRIES)
                break;
        }
    }
    return NULL;
}

/* Without memory for a record of the rest, the piece stays longer than it need be. */
static void cut(struct mc_heap *heap, struct piece *piece, uint64_t size_bytes)
{
    struct piece *rest = piece->size_bytes > size_bytes ? malloc(sizeof *rest) : NULL;
    if (!rest)
        return;
    *rest = (struct piece){{heap->arena, .offset = piece->buffer.offset + size_bytes},
                           piece->extent,
                           .size_bytes = piece->size_bytes - size_bytes};
    piece->size_bytes = size_bytes;
    mc_list_append(piece->neighbours.next, &rest->neighbours);
    shelve(heap, rest);
}

bool mc_heap_take(struct mc_heap *heap, struct mc_need *need)
{
    uint64_t size_bytes =
        mc_round_up(mc_max(need->length * mc_type_size(need->type), 1), MC_ALIGNMENT);
    pthread_mutex_lock(&heap->lock);
    struct piece *piece = find_free(heap, size_bytes);
    if (!piece && cool(heap))
        piece = find_free(heap, size_bytes);
    if (piece) {
        mc_list_remove(&piece->link);
        piece->is_free = false;
        piece->extent->taken++;
        cut(heap, piece, size_bytes);
        mc_arena_hand_out(heap->arena, &piece->buffer, need);
    }
    pthread_mutex_unlock(&heap->lock);
    return piece;
}

int mc_heap_add(struct mc_heap *heap, uint32_t number, uint64_t size_bytes, uint64_t limit_bytes,
                struct mc_error *err)
{
    struct extent *extent = malloc(sizeof *extent);
    struct piece *piece = malloc(sizeof *piece);
    if (!extent || !piece) {
        free(extent);
        free(piece);
        tell_return(heap, number);
        return mc_fail_memory(err);
    }
    *extent = (struct extent){.size_bytes = size_bytes, .number = number};
    *piece = (struct piece){{heap->arena, .offset = (uint64_t)number << MC_EXTENT_SHIFT},
                            extent,
                            .size_bytes = size_bytes};
    mc_list_init(&extent->pieces);
    mc_list_append(&extent->pieces, &piece->neighbours);
    pthread_mutex_lock(&heap->lock);
    mc_list_append(&heap->extents, &extent->link);
    heap->size_bytes += size_bytes;
    heap->limit_bytes = limit_bytes;
    shelve(heap, piece);
    note_empty(heap, extent);
    pthread_mutex_unlock(&heap->lock);
    return 0;
}

bool mc_heap_trim(struct mc_heap *heap)
{
    pthread_mutex_lock(&heap->lock);
    return_empty(heap, MC_FOREVER);
    bool any = heap->has_returned;
    heap->has_returned = false;
    pthread_mutex_unlock(&heap->lock);
    return any;
}

void mc_heap_make_way(struct mc_heap *heap, uint64_t task_bytes)
{
    pthread_mutex_lock(&heap->lock);
    if (task_bytes && task_bytes > heap->limit_bytes - mc_min(heap->limit_bytes, heap->size_bytes))
        return_empty(heap, MC_FOREVER);
    pthread_mutex_unlock(&heap->lock);
}

void mc_heap_give_back(struct mc_buffer *buffer)
{
    struct mc_heap *heap = buffer->arena->heap;
    struct piece *piece = piece_of(buffer);
    pthread_mutex_lock(&heap->lock);
    if (piece->is_exposed && heap->gpu >= 0) {
        mc_list_append(&heap->cooling, &piece->link);
        if ((heap->cooling_bytes += piece->extent->size_bytes) > COOLING_MAX)
            cool(heap);
    } else {
        piece->extent->is_inherited |= piece->is_exposed && piece->forks != mc_fork_count;
        set_free(heap, piece);
    }
    pthread_mutex_unlock(&heap->lock);
}

static int map_extent(struct mc_heap *heap, struct extent *extent, struct mc_error *err)
{
    struct mc_client *client = heap->arena->client;
    struct mc_message reply;
    int rc = *client->device_uuid && heap->gpu < 0 ? mc_driver_find_gpu(client->device_uuid, err)
                                                   : heap->gpu;
    if (rc < 0 && *client->device_uuid)
        return rc;
    if (heap->gpu != rc) /* once a buffer is exposed, it is read without the lock */
        heap->gpu = rc;
    if (client->is_detached)
        return mc_fail(err, MC_ERR_DISCONNECTED, "the device array's client is closed");
    json_t *request = json_pack("{ss si}", "op", "export", "number", extent->number);
    if ((rc = mc_client_request(client, request, -1, &reply, err)) < 0)
        return rc;
    void **base = (void **)&extent->base;
    rc = heap->gpu < 0 ? mc_segment_map(reply.fd, extent->size_bytes, base, err)
                       : mc_driver_map(heap->gpu, reply.fd, extent->size_bytes, base, err);
    mc_message_free(&reply);
    return rc;
}

int mc_heap_map(struct mc_buffer *buffer, bool exposed, void **data_out, int *gpu_out,
                struct mc_error *err)
{
    struct mc_heap *heap = buffer->arena->heap;
    struct piece *piece = piece_of(buffer);
    pthread_mutex_lock(&heap->lock);
    int rc = piece->extent->base ? 0 : map_extent(heap, piece->extent, err);
    if (rc == 0) {
        *data_out = piece->extent->base + mc_extent_offset(buffer->offset);
        *gpu_out = heap->gpu;
    }
    if (rc == 0 && exposed && !piece->is_exposed) {
        piece->forks = mc_fork_count;
        piece->is_exposed = heap->arena->client->has_exposed = true;
    }
    pthread_mutex_unlock(&heap->lock);
    return rc;
}

int mc_heap_exposure(const struct mc_buffer *buffer)
{
    return !buffer->run && piece_of(buffer)->is_exposed ? buffer->arena->heap->gpu : -1;
}
