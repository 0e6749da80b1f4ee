#include "daemon/control/work/work.h"

#include "daemon/control/work/feed.h"
#include "daemon/control/work/guest.h"
#include "daemon/control/work/usage.h"
#include "shm/base/log.h"

static int prepare(struct core *core, struct job *job, struct mc_error *err)
{
    (void)core;
    return job->is_guest ? 0 : job_resize(work_of(job), err);
}

static void finish(struct core *core, struct job *job, const struct ending *ending)
{
    (void)core;
    if (job->is_guest) {
        guest_finish(guest_of(job), ending);
        return;
    }
    if (job->pipeline)
        feed_end(job_queue(job), ending);
    else
        results_send(job_queue(job), job, work_of(job), ending);
    job_leave(work_of(job), ending);
}

static void cut(struct core *core, const struct job *job, const struct ending *ending)
{
    usage_count(job, ending, false);
    history_add_span(&shell_of(core)->history, job,
                     work_last_function(work_of(job))->signature->name, ending);
}

static void set_owner(struct mc_command *command, const struct share *tenant,
                      const struct account *account)
{
    command->owner = MC_CONTAINER(tenant, struct tenant, share)->key;
    command->pool = MC_CONTAINER(account, struct user, account)->segment.number;
}

static struct mc_command command_for(const struct stay *stay, enum mc_command_kind kind)
{
    struct mc_command command = {
        .record.kind = kind,
        .job = core_token(stay, 0),
        .subject = stay->pipeline ? stay->pipeline->index : 0,
        .slots = stay->slots,
        .priority = stay->priority,
    };
    set_owner(&command, stay->tenant, stay->account);
    return command;
}

static void send_plain(const struct stay *stay, enum mc_command_kind kind, uint32_t count)
{
    struct mc_command command = command_for(stay, kind);
    command.count = count;
    child_command(child_of(stay->executor), &command, NULL);
}

static void start(struct core *core, const struct stay *stay)
{
    (void)core;
    struct mc_command command = command_for(stay, MC_COMMAND_TASK);
    for (uint32_t member = 0; member < stay->job_count; member++) {
        const struct job *job = stay->jobs[member];
        if (stay->company)
            set_owner(&command, job->queue->parent, job->account);
        command.job = core_token(stay, member);
        command.count = stay->job_count - member - 1;
        work_send(work_of(job), child_of(stay->executor), &command);
    }
}

static void stop(struct core *core, const struct stay *stay)
{
    (void)core;
    send_plain(stay, MC_COMMAND_STOP, 0);
}

static void build(struct core *core, const struct stay *stay)
{
    (void)core;
    const struct pipeline *pipeline = stay->pipeline;
    struct mc_command command = command_for(stay, MC_COMMAND_BUILD);
    bool is_begun = pipeline->saved > 0 || feed_of(pipeline)->is_restored;
    command.flags = pipeline->has_state && is_begun ? MC_HAS_CHECKPOINT : 0;
    command.checkpoint = feed_of(pipeline)->areas[pipeline->area].offset;
    work_send(work_of(pipeline->job), child_of(stay->executor), &command);
}

static void send_batch(struct core *core, const struct stay *stay, struct batch *batch)
{
    (void)core;
    struct work *work = MC_CONTAINER(batch, struct work, batch);
    struct mc_command command = command_for(stay, MC_COMMAND_BATCH);
    command.flags = (batch->last ? MC_IS_LAST : 0) | (work->only_enqueues ? MC_ONLY_ENQUEUES : 0);
    command.sequence = work->sequence;
    command.time_ns = work->time_ns;
    command.missing = work->missing;
    work_send(work, child_of(stay->executor), &command);
}

static void place(struct core *core, const struct stay *stay)
{
    (void)core;
    send_plain(stay, MC_COMMAND_PLACE, 0);
}

static void arm(struct core *core, const struct stay *stay)
{
    (void)core;
    send_plain(stay, MC_COMMAND_ARM, stay->pipeline->armed);
}

static void checkpoint(struct core *core, const struct stay *stay, uint32_t area)
{
    (void)core;
    struct mc_command command = command_for(stay, MC_COMMAND_CHECKPOINT);
    command.flags = MC_HAS_CHECKPOINT;
    command.checkpoint = feed_of(stay->pipeline)->areas[area].offset;
    feed_of(stay->pipeline)->checkpoint = 2 * stay->pipeline->saving + area;
    child_command(child_of(stay->executor), &command, NULL);
}

static void drop(struct core *core, struct pipeline *pipeline)
{
    (void)core;
    struct mc_command command = {.record.kind = MC_COMMAND_DROP, .subject = pipeline->index};
    child_command(child_of(pipeline->built_in), &command, NULL);
}

static void forget(struct core *core, const struct copy *copy)
{
    (void)core;
    struct mc_command command = {.record.kind = MC_COMMAND_FORGET,
                                 .subject = copy - copy->executor->copies};
    child_command(child_of(copy->executor), &command, NULL);
}

static void note(struct core *core, enum note_kind kind, uint64_t id, const char *reason)
{
    history_note(&shell_of(core)->history, core->now_ns, kind, id, reason);
    if (kind == NOTE_KILL)
        mc_log(MC_LOG_INFO, "killing the executor of task %ju: %s", (uintmax_t)id, reason);
}

const struct core_ops daemon_commands = {
    .prepare = prepare,
    .finish = finish,
    .deliver = feed_deliver,
    .cut = cut,
    .release = feed_release,
    .start = start,
    .stop = stop,
    .build = build,
    .place = place,
    .arm = arm,
    .send = send_batch,
    .checkpoint = checkpoint,
    .drop = drop,
    .forget = forget,
    .turn = guest_tell_turn,
    .promote = fleet_promote,
    .drain = fleet_drain,
    .end = fleet_end,
    .note = note,
};
