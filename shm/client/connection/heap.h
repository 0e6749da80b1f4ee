/* The extents that one queue has leased on the device, cut into buffers. Asking the daemon for one
 * takes a millisecond, so an empty extent is kept for a second, and a thread then returns it.
 * Thread: any, unless said. */
#ifndef MC_CLIENT_HEAP_H
#define MC_CLIENT_HEAP_H

#include "shm/client/connection/arena.h"

/* Thread of the next four: the queue's. */
int mc_heap_create(struct mc_arena *arena, struct mc_error *err);
/* Meet the need from the extents at hand, or give false. */
bool mc_heap_take(struct mc_heap *heap, struct mc_need *need);
/* The size to ask for. It grows with the heap, so that many small buffers need few extents. */
uint64_t mc_heap_roomy_bytes(struct mc_heap *heap, uint64_t needed_bytes);
/* `limit_bytes` is what the heap and a task may take together, as the daemon says with an extent.
 */
int mc_heap_add(struct mc_heap *heap, uint32_t number, uint64_t size_bytes, uint64_t limit_bytes,
                struct mc_error *err);

/* Return the empty extents now. False if none has been returned since the last call. */
bool mc_heap_trim(struct mc_heap *heap);
/* Return them if a task of this size has no room beside the heap. Later tasks' outputs would fill
 * them, and the daemon can hold those back only when they ask for an extent. */
void mc_heap_make_way(struct mc_heap *heap, uint64_t task_bytes);
void mc_heap_give_back(struct mc_buffer *buffer);
/* It has no buffers, or is NULL. */
void mc_heap_destroy(struct mc_heap *heap);

/* The buffer's address in this process, and its GPU there or -1. Once it is `exposed`, the program
 * may have work of its own on it at any time. */
int mc_heap_map(struct mc_buffer *buffer, bool exposed, void **data_out, int *gpu_out,
                struct mc_error *err);
/* The GPU on which the program may have work on this buffer, or -1. */
int mc_heap_exposure(const struct mc_buffer *buffer);

#endif
