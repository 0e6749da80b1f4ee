/* Buffers on the device: finding room for them, and reaching them from this process. */
#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/base/futex.h"
#include "shm/client/connection/heap.h"
#include "shm/client/queue.h"

#include <string.h>

/* An extent takes about a millisecond to make, and even a hurried call waits for that. */
#define MAKING_NS (50 * MC_MS)
#define RETRY_NS (5 * MC_MS)

/* MC_ERR_BUSY if it is still to come, which the next request for as much finds out. */
static int lease(struct mc_queue *queue, uint64_t size_bytes, struct mc_error *err)
{
    struct mc_message reply;
    json_t *request = json_pack("{ss sI}", "op", "extent", "bytes", (json_int_t)size_bytes);
    int rc =
        mc_bell_request(queue, request, &(struct mc_wait){.timeout_ns = MAKING_NS}, &reply, err);
    if (rc < 0)
        return rc;
    rc = json_object_get(reply.json, "number")
             ? mc_heap_add(queue->arena->heap, mc_json_count(reply.json, "number"), size_bytes,
                           mc_json_count(reply.json, "limit"), err)
             : mc_fail(err, MC_ERR_BUSY, "running work holds the device's memory");
    mc_message_free(&reply);
    return rc;
}

static bool is_shortage(int rc)
{
    return rc == MC_ERR_AGAIN || rc == MC_ERR_FULL || rc == MC_ERR_NO_MEMORY;
}

/* First with room to spare. Then the bare need, and then that with the empty extents returned. */
static int grow(struct mc_queue *queue, uint64_t needed_bytes, struct mc_error *err)
{
    struct mc_heap *heap = queue->arena->heap;
    uint64_t roomy = mc_heap_roomy_bytes(heap, needed_bytes);
    uint64_t bare = mc_round_up(needed_bytes, MC_EXTENT_GRAIN);
    int rc = lease(queue, roomy, err);
    if (bare < roomy && (is_shortage(rc) || rc == MC_ERR_TOO_LARGE))
        rc = lease(queue, bare, err);
    if (!is_shortage(rc) || !mc_heap_trim(heap))
        return rc;
    /* Extents are returned on the other socket, so an answer there shows that they have been. */
    struct mc_message reply;
    if ((rc = mc_client_request(queue->client, json_pack("{ss}", "op", "echo"), -1, &reply, err)) <
        0)
        return rc;
    mc_message_free(&reply);
    return lease(queue, bare, err);
}

static bool may_wait_on(struct mc_wait *wait)
{
    uint64_t now_ns = mc_clock_ns();
    wait->deadline_ns = wait->deadline_ns ?: mc_time_after(now_ns, wait->timeout_ns);
    return now_ns < wait->deadline_ns;
}

int mc_room_on_device(struct mc_queue *queue, struct mc_need *need, struct mc_wait *wait,
                      struct mc_error *err)
{
    int rc = queue->arena->heap ? 0 : mc_heap_create(queue->arena, err);
    while (rc == 0 && !mc_heap_take(queue->arena->heap, need)) {
        mc_queue_collect(queue); /* which lets go of finished tasks' inputs */
        if (mc_heap_take(queue->arena->heap, need))
            break;
        rc = grow(queue, mc_max(need->length * mc_type_size(need->type), 1), err);
        if (is_shortage(rc) && queue->ledger.holders)
            return mc_fail(err, MC_ERR_FULL,
                           "the device has no room while this queue's work holds it; take and "
                           "release a result");
        if (rc != MC_ERR_AGAIN && rc != MC_ERR_BUSY)
            continue;
        if (!may_wait_on(wait))
            return err ? err->code = MC_ERR_AGAIN : MC_ERR_AGAIN;
        mc_sleep_ns(rc == MC_ERR_AGAIN ? RETRY_NS : 0);
        rc = 0;
    }
    return rc;
}

bool mc_buffer_is_on_device(const struct mc_buffer *buffer)
{
    return !buffer->run;
}

static int reach(struct mc_buffer *buffer, bool exposed, void **data_out, int *gpu_out,
                 struct mc_error *err)
{
    int rc = mc_client_check(buffer->arena->client, err);
    if (rc < 0 || !buffer->run)
        return rc ?: mc_heap_map(buffer, exposed, data_out, gpu_out, err);
    *data_out = mc_buffer_data(buffer);
    *gpu_out = -1;
    return 0;
}

int mc_buffer_map(struct mc_buffer *buffer, void **data_out, int *gpu_out, struct mc_error *err)
{
    int rc = reach(buffer, true, data_out, gpu_out ?: &(int){0}, err);
    if (rc == 0 && !buffer->maker && buffer->failure)
        return mc_fail(err, buffer->failure->code, "%s", buffer->failure->message);
    return rc;
}

static int copy(struct mc_buffer *buffer, void *theirs, bool writes, void *stream,
                struct mc_error *err)
{
    uint64_t size_bytes = buffer->length * mc_type_size(buffer->type);
    void *ours;
    int gpu, rc = reach(buffer, false, &ours, &gpu, err);
    if (rc < 0 || !size_bytes)
        return rc;
    if (buffer->maker)
        return mc_fail(err, MC_ERR_BUSY, "the buffer is the output of a task that is unfinished");
    if (buffer->failure && !writes)
        return mc_fail(err, buffer->failure->code, "%s", buffer->failure->message);
    mc_buffer_forget_failure(buffer);
    int their_gpu = mc_driver_locate(theirs);
    if (gpu >= 0 && their_gpu >= 0 && gpu != their_gpu)
        return mc_fail(err, MC_ERR_INVALID,
                       "the array is on GPU %d, and the daemon's is GPU %d of this process",
                       their_gpu, gpu);
    void *to = writes ? ours : theirs, *from = writes ? theirs : ours;
    if (gpu >= 0 || their_gpu >= 0)
        return mc_driver_copy(gpu < 0 ? their_gpu : gpu, to, from, size_bytes, stream, err);
    memcpy(to, from, size_bytes);
    return 0;
}

int mc_buffer_write(struct mc_buffer *buffer, const void *from, void *stream, struct mc_error *err)
{
    return copy(buffer, (void *)from, true, stream, err);
}

int mc_buffer_read(struct mc_buffer *buffer, void *to, void *stream, struct mc_error *err)
{
    return copy(buffer, to, false, stream, err);
}
