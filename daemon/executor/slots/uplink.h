/* The executor's end of what it shares with the control unit: two rings and a socket. Thread: the
 * loop, unless said. Nothing is left to do once the control unit has gone, so any call that finds
 * the socket closed ends the process. */
#ifndef MC_EXECUTOR_UPLINK_H
#define MC_EXECUTOR_UPLINK_H

#include "shm/wire/channel.h"
#include "shm/wire/executor.h"

/* A command with what may follow it. */
struct mc_order {
    struct mc_command command;
    union mc_flow_space space;
};

struct mc_uplink {
    struct mc_executor_page *page;
    struct mc_ring commands, events;
    bool unpublished;
    uint64_t turns;
    struct mc_message packet; /* came ahead of its command */
    int nudge_fd;
    alignas(MC_CACHE_LINE) _Atomic uint32_t rest; /* how the loop and its nudgers meet */
};

int mc_uplink_open(struct mc_uplink *uplink, int page_fd, struct mc_error *err);

/* Wait for a request of the set-up, and answer it. The reply is taken over. */
struct mc_message mc_uplink_await_message(void);
void mc_uplink_reply_with(json_t *reply, int fd);

static inline void mc_uplink_reply(json_t *reply)
{
    mc_uplink_reply_with(reply, -1);
}

/* Tell the control unit why, and end the process. Thread: any. */
_Noreturn void mc_uplink_abandon(const struct mc_error *cause);

/* False if there is no command. */
bool mc_uplink_take(struct mc_uplink *uplink, struct mc_order *order);

/* The packet that belongs to the command just taken, which maps a pool or an extent. */
struct mc_message mc_uplink_take_packet(struct mc_uplink *uplink);

/* Blocks: while the ring is full. The control unit sees the event after mc_uplink_flush(). */
void mc_uplink_send(struct mc_uplink *uplink, const struct iovec *parts, size_t part_count);
void mc_uplink_flush(struct mc_uplink *uplink);

static inline void mc_uplink_beat(struct mc_uplink *uplink)
{
    atomic_store_explicit(&uplink->page->heartbeat, ++uplink->turns, memory_order_relaxed);
}

/* No pool that the commands so far have named is left to pin. */
static inline void mc_uplink_settle(struct mc_uplink *uplink)
{
    atomic_store_explicit(&uplink->page->settled, uplink->commands.position, memory_order_relaxed);
}

/* Until a command, a nudge or the timeout, which is under a second. */
void mc_uplink_sleep(struct mc_uplink *uplink, uint64_t timeout_ns);

/* End the loop's sleep, or its next one. Thread: any. */
void mc_uplink_nudge(struct mc_uplink *uplink);

#endif
