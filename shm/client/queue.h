/* A ring each way, the socket that serves as their bell, and what is under way on them. */
#ifndef MC_CLIENT_QUEUE_H
#define MC_CLIENT_QUEUE_H

#include "shm/client/connection/options.h"
#include "shm/client/result.h"

struct mc_feed;

struct mc_queue {
    struct mc_client *client;
    struct mc_arena *arena;
    struct mc_feed *feed; /* a pipeline's queue has one */
    struct mc_ring submissions, results;
    struct mc_ledger ledger;
    struct mc_link entries;
    uint64_t first_id;
    uint32_t last_number;
    uint32_t depth;
    uint32_t places; /* reserved by tasks, and not yet submitted */
    uint32_t spin_ns;
    struct timespec checked; /* when mc_bell_check() last looked */
    bool is_essential;
    bool lost; /* the daemon is gone; the next collection ends what is unfinished */
    union {
        struct mc_outcome outcome;
        char bytes[sizeof(struct mc_outcome) + MC_SHAPE_WORDS_MAX * sizeof(uint64_t) + MC_TEXT_MAX +
                   2];
    } latest;
};

/* The patience of one call, over all of its waits. The clock is read only when it has to wait. */
struct mc_wait {
    uint64_t timeout_ns;
    bool interruptible;
    uint64_t deadline_ns; /* 0 before the first wait */
};

static inline bool mc_queue_knows(const struct mc_queue *queue, const struct mc_entry *entry)
{
    return atomic_load_explicit(&queue->arena->page->catalog, memory_order_relaxed) ==
           entry->catalog;
}

/* queue.c */

int mc_queue_create(struct mc_client *client, const char *const *options, uint32_t default_depth,
                    struct mc_queue **queue_out, struct mc_error *err);
void mc_queue_destroy(struct mc_queue *queue);

/* Fails for an inherited queue, and for a pipeline's. */
int mc_queue_check(const struct mc_queue *queue, struct mc_error *err);

/* Turn the outcomes that have come into ready results. */
void mc_queue_collect(struct mc_queue *queue);

/* Wait for news and collect it; there may be none. */
int mc_queue_await(struct mc_queue *queue, struct mc_wait *wait, struct mc_error *err);

/* The next result, or MC_ERR_END, without a message, if nothing is unfinished. */
int mc_queue_next(struct mc_queue *queue, uint64_t timeout_ns, struct mc_result **result_out,
                  struct mc_error *err);

/* bell.c: the socket. Each of these sets `lost` when it finds that out. */

/* Spin, then sleep, until an outcome may be there. False if the call's patience has run out. */
bool mc_bell_await_outcome(struct mc_queue *queue, struct mc_wait *wait);

/* Leave the socket quiet until the next outcome. False if one is there already. */
bool mc_bell_arm(struct mc_queue *queue);

/* See whether the daemon has hung up, at most once in a tick of the kernel's clock. */
void mc_bell_check(struct mc_queue *queue);

/* Publish a record if there is room. */
bool mc_bell_try_send(struct mc_queue *queue, const struct iovec *parts, size_t part_count);

/* The same, waiting for room. The daemon soon makes some, so even a hurried call waits a while. */
int mc_bell_send(struct mc_queue *queue, const struct iovec *parts, size_t part_count,
                 struct mc_wait *wait, struct mc_error *err);

/* Wait, for a while, until the daemon has read every record. */
void mc_bell_flush(struct mc_queue *queue);

/* As mc_client_request(). With a `wait`, the request is abandoned when that runs out. */
int mc_bell_request(struct mc_queue *queue, json_t *request, struct mc_wait *wait,
                    struct mc_message *reply, struct mc_error *err);

/* room.c: back-pressure. */

/* MC_ERR_FULL if the results that the user has not released leave no place. */
int mc_room_check_results(const struct mc_queue *queue, struct mc_error *err);

/* Wait until the depth allows one more submission. */
int mc_room_for_submission(struct mc_queue *queue, struct mc_wait *wait, struct mc_error *err);

/* Meet all of the needs or none. */
int mc_room_for_buffers(struct mc_queue *queue, struct mc_need *needs, uint32_t count,
                        struct mc_wait *wait, struct mc_error *err);

/* device.c: meet one need that is on the device. */
int mc_room_on_device(struct mc_queue *queue, struct mc_need *need, struct mc_wait *wait,
                      struct mc_error *err);

/* buffer.c */

int mc_buffer_check_owner(const struct mc_buffer *buffer, const struct mc_queue *queue,
                          struct mc_error *err);

#endif
