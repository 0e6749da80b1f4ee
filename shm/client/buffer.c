#include "shm/client/queue.h"

#include <string.h>

static int create(struct mc_queue *queue, struct mc_need need, uint64_t timeout_ns,
                  struct mc_buffer **buffer_out, struct mc_error *err)
{
    struct mc_wait wait = {.timeout_ns = timeout_ns};
    int rc = mc_client_check(queue->client, err);
    if (rc == 0 && (rc = mc_room_for_buffers(queue, &need, 1, &wait, err)) == 0)
        *buffer_out = need.buffer;
    return rc;
}

int mc_buffer_create(struct mc_queue *queue, enum mc_type type, uint64_t length,
                     uint64_t timeout_ns, struct mc_buffer **buffer_out, struct mc_error *err)
{
    return create(queue, (struct mc_need){.type = type, .length = length}, timeout_ns, buffer_out,
                  err);
}

int mc_buffer_create_on_device(struct mc_queue *queue, enum mc_type type, uint64_t length,
                               uint64_t timeout_ns, struct mc_buffer **buffer_out,
                               struct mc_error *err)
{
    return create(queue, (struct mc_need){type, length, .on_device = true}, timeout_ns, buffer_out,
                  err);
}

uint32_t mc_buffer_references(const struct mc_buffer *buffer)
{
    return buffer->references;
}

struct mc_buffer *mc_buffer_acquire(struct mc_buffer *buffer)
{
    if (buffer)
        atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
    return buffer;
}

/* True if there was a copy on the device. A failed send means that it went with the daemon. */
static bool forget_copy(struct mc_buffer *buffer)
{
    uint32_t name = atomic_load_explicit(&buffer->resident, memory_order_relaxed);
    if (!name || buffer->arena->client->is_detached)
        return false;
    atomic_store_explicit(&buffer->resident, 0, memory_order_relaxed);
    json_t *request = json_pack("{ss sI}", "op", "forget", "resident", (json_int_t)name);
    mc_channel_send(buffer->arena->client->socket.fd, request, -1, MC_CHANNEL_WAIT, NULL);
    return true;
}

void mc_buffer_release(struct mc_buffer *buffer)
{
    if (!buffer || mc_client_is_inherited(buffer->arena->client))
        return;
    /* Pairs with itself: the last holder sees what the others did. */
    if (atomic_fetch_sub_explicit(&buffer->references, 1, memory_order_acq_rel) != 1)
        return;
    forget_copy(buffer);
    mc_buffer_forget_failure(buffer);
    mc_arena_give_back(buffer);
}

void *mc_buffer_data(const struct mc_buffer *buffer)
{
    return buffer->run ? buffer->arena->client->pool + buffer->offset : NULL;
}

enum mc_type mc_buffer_type(const struct mc_buffer *buffer)
{
    return buffer->type;
}

uint64_t mc_buffer_length(const struct mc_buffer *buffer)
{
    return buffer->length;
}

uint64_t mc_buffer_width(const struct mc_buffer *buffer)
{
    return buffer->width;
}

int mc_buffer_reshape(struct mc_buffer *buffer, uint64_t length, uint64_t width,
                      struct mc_error *err)
{
    int rc = mc_client_check(buffer->arena->client, err);
    if (rc < 0)
        return rc;
    if (length > buffer->capacity)
        return mc_fail(err, MC_ERR_INVALID, "length = %ju; use at most the %ju that were created",
                       (uintmax_t)length, (uintmax_t)buffer->capacity);
    if (width && length % width)
        return mc_fail(err, MC_ERR_INVALID, "%ju elements make no rows of %ju", (uintmax_t)length,
                       (uintmax_t)width);
    /* A copy on the device has the old length, so the buffer needs a new name there. */
    if (length != buffer->length && forget_copy(buffer))
        mc_buffer_make_resident(buffer);
    buffer->length = length;
    buffer->width = width;
    buffer->shape[0] = 0;
    return 0;
}

uint32_t mc_buffer_shape(const struct mc_buffer *buffer, uint64_t shape[MC_RANK_MAX])
{
    if (buffer->shape[0] > 2) {
        memcpy(shape, buffer->shape + 1, buffer->shape[0] * sizeof *shape);
        return buffer->shape[0];
    }
    shape[0] = buffer->length / (buffer->width ?: 1);
    shape[1] = buffer->width;
    return buffer->width ? 2 : 1;
}

int mc_buffer_set_shape(struct mc_buffer *buffer, uint32_t rank, const uint64_t *shape,
                        struct mc_error *err)
{
    if (rank == 0 || rank > MC_RANK_MAX)
        return mc_fail(err, MC_ERR_INVALID, "an array has %u dimensions; use 1 to %d", rank,
                       MC_RANK_MAX);
    int rc = mc_buffer_reshape(buffer, mc_shape_length(rank, shape), rank > 1 ? shape[rank - 1] : 0,
                               err);
    if (rc == 0 && rank > 2) {
        buffer->shape[0] = rank;
        memcpy(buffer->shape + 1, shape, rank * sizeof *shape);
    }
    return rc;
}

struct mc_legend mc_buffer_legend(const struct mc_buffer *buffer)
{
    return buffer->legend;
}

int mc_buffer_set_legend(struct mc_buffer *buffer, const struct mc_legend *legend,
                         struct mc_error *err)
{
    int rc = mc_client_check(buffer->arena->client, err);
    if (rc == 0 && (rc = mc_legend_check(legend, err)) == 0)
        buffer->legend = *legend;
    return rc;
}

double mc_buffer_rate(const struct mc_buffer *buffer)
{
    return buffer->legend.rate;
}

int mc_buffer_set_rate(struct mc_buffer *buffer, double rate, struct mc_error *err)
{
    struct mc_legend legend = buffer->legend;
    legend.rate = rate;
    return mc_buffer_set_legend(buffer, &legend, err);
}

enum mc_unit mc_buffer_unit(const struct mc_buffer *buffer)
{
    return buffer->legend.unit;
}

int mc_buffer_set_unit(struct mc_buffer *buffer, enum mc_unit unit, struct mc_error *err)
{
    struct mc_legend legend = buffer->legend;
    legend.unit = unit;
    return mc_buffer_set_legend(buffer, &legend, err);
}

void mc_buffer_make_resident(struct mc_buffer *buffer)
{
    _Atomic uint32_t *names = &buffer->arena->client->residents;
    /* The loop goes round again only when the names wrap to 0. */
    while (buffer->run && !atomic_load(&buffer->resident))
        atomic_compare_exchange_strong(&buffer->resident, &(uint32_t){0},
                                       atomic_fetch_add(names, 1) + 1);
}

int mc_buffer_check_owner(const struct mc_buffer *buffer, const struct mc_queue *queue,
                          struct mc_error *err)
{
    if (buffer->arena->client == queue->client)
        return 0;
    return mc_fail(err, MC_ERR_INVALID, "the buffer is another client's; create it with this one");
}
