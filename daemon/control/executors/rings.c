/* The rings to and from an executor. */
#include "daemon/control/executors/fleet.h"
#include "shm/wire/channel.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EVENTS_A_TURN = 256 };

struct parcel {
    struct mc_link link;
    struct mc_message message;
};

void child_abandon(struct child *child, const char *cause)
{
    if (!child->cause.code)
        mc_error_set(&child->cause, MC_ERR_CRASHED, "%s", cause);
    kill(child->pid, SIGKILL);
}

static bool takes(const struct child *child, uint32_t kind)
{
    return child->executor.state != EXECUTOR_DYING || kind == MC_COMMAND_QUIT ||
           (child->lingers && kind == MC_COMMAND_UNMAP);
}

void child_command(struct child *child, struct mc_command *command, const struct mc_flow *flow)
{
    if (!takes(child, command->record.kind))
        return;
    struct iovec parts[] = {{command, sizeof *command},
                            {(void *)flow, flow ? mc_flow_bytes(flow) : 0}};
    if (child->cause.code || !mc_ring_push(&child->commands, parts, MC_COUNT(parts)))
        child_abandon(child, "the executor takes no commands");
    child->unflushed = true;
}

void child_give(struct child *child, struct mc_command *command, json_t *packet, int fd)
{
    struct mc_message message = {packet, fcntl(fd, F_DUPFD_CLOEXEC, 0)};
    struct parcel *parcel = packet && message.fd >= 0 ? malloc(sizeof *parcel) : NULL;
    if (!parcel) {
        mc_message_free(&message);
        child_abandon(child, "the executor cannot be given memory");
        return;
    }
    parcel->message = message;
    mc_list_append(&child->outbox, &parcel->link);
    child_command(child, command, NULL);
}

static void discard(struct parcel *parcel)
{
    mc_list_remove(&parcel->link);
    mc_message_free(&parcel->message);
    free(parcel);
}

void child_empty_outbox(struct child *child)
{
    MC_LIST_EACH (struct parcel, parcel, &child->outbox, link)
        discard(parcel);
}

static void send_parcels(struct child *child)
{
    MC_LIST_EACH (struct parcel, parcel, &child->outbox, link) {
        int rc = mc_channel_send(child->socket, json_incref(parcel->message.json),
                                 parcel->message.fd, 0, NULL);
        if (rc == MC_ERR_AGAIN && child->executor.state != EXECUTOR_DYING)
            return;
        if (rc < 0 && rc != MC_ERR_DISCONNECTED)
            child_abandon(child, "the executor cannot be given memory");
        discard(parcel);
    }
}

void child_flush(struct child *child)
{
    if (!child->unflushed)
        return;
    send_parcels(child);
    if (mc_ring_publish(&child->commands))
        mc_channel_ring_bell(child->socket);
    child->unflushed = !mc_list_is_empty(&child->outbox);
}

static int handle_event(struct child *child, const struct mc_event *event)
{
    struct core *core = &child->fleet->shell->core;
    size_t size = event->record.size;
    if (size >= sizeof *event && event->record.kind == MC_EVENT_STEP)
        return core_step_finished(core, &child->executor, event->job);
    if (size < sizeof *event || event->record.kind != MC_EVENT_DONE ||
        event->shape_words > MC_SHAPE_WORDS_MAX || event->status > 0)
        return MC_ERR_PROTOCOL;
    struct completion completion = {.event = event, .size_bytes = size - sizeof *event};
    completion.text = (const char *)(event + 1) + event->shape_words * sizeof(uint64_t);
    const char *end = (const char *)event + size;
    if (end - completion.text < 2 || end[-1] ||
        !memchr(completion.text, 0, end - 1 - completion.text))
        return MC_ERR_PROTOCOL;
    struct ending ending = {event->status, completion.text, .detail = &completion,
                            .start_ns = event->start_ns, .end_ns = event->end_ns};
    return core_done(core, &child->executor, event->job, ending);
}

bool child_poll(struct child *child)
{
    union {
        struct mc_event event;
        char bytes[sizeof(struct mc_event) + MC_SHAPE_WORDS_MAX * sizeof(uint64_t) + MC_TEXT_MAX];
    } record;
    uint32_t count = 0;
    while (child->executor.state != EXECUTOR_DYING && count < EVENTS_A_TURN) {
        int size = mc_ring_take(&child->events, &record, sizeof record);
        if (size == 0)
            break;
        count++;
        if (size < 0 || handle_event(child, &record.event) < 0)
            child_fail(child, true, "the executor's memory is damaged");
    }
    if (count && mc_ring_room_awaited(&child->events))
        mc_channel_ring_bell(child->socket);
    return count > 0;
}
