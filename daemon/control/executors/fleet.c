#include "daemon/control/executors/fleet.h"

#include "shm/base/log.h"
#include "shm/base/text.h"
#include "shm/wire/channel.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* A spare, a candidate, one that drains and one that lingers each hold a context of 0.6 GiB. */
#define EXECUTORS_DEVICE_BYTES (3 * MC_GIB)
#define RETRY_NS (100 * MC_MS)
/* Spawning stalls the loop for a moment, so the task that a handover was for goes first. */
#define HEAD_START_NS (10 * MC_MS)
/* A killed executor's threads can hold cores in the driver for milliseconds, and whoever is woken
 * on one of them waits. So the waiter goes first, for which it may need a time slice of 2.4 ms. */
#define KILL_DELAY_NS (4 * MC_MS)
/* The driver takes 80 ms to end a killed kernel, or twice that and more while a context starts. */
#define TEARDOWN_NS (100 * MC_MS)
#define PIN_LIMIT_NS MC_SECOND
#define QUIT_LIMIT_NS (5 * MC_SECOND)
enum { FAILURES_BORNE = 3, RETRY_DOUBLINGS = 6, CROWD = 5 };

static uint64_t usable_part(const struct fleet *fleet, uint64_t size_bytes)
{
    uint64_t usable = size_bytes / 10 * 9;
    return usable -
           (fleet->backend == MC_BACKEND_CPU ? 0 : mc_min(usable / 2, EXECUTORS_DEVICE_BYTES));
}

void fleet_apply_settings(struct fleet *fleet)
{
    const struct mc_settings *settings = &fleet->shell->settings;
    struct core *core = &fleet->shell->core;
    core->device_limit = settings->device_memory ?: usable_part(fleet, fleet->total_bytes);
    uint64_t room =
        settings->device_memory ? fleet->room_bytes : usable_part(fleet, fleet->room_bytes);
    core->device_room = mc_min(core->device_limit, room);
    core->grace_ns = fleet->backend == MC_BACKEND_CPU ? settings->cpu_grace_ns : settings->grace_ns;
}

void fleet_learn_device(struct fleet *fleet, json_t *description)
{
    if (fleet->device)
        return;
    bool on_cpu = strcmp(mc_json_text(description, "backend"), "cpu") == 0;
    fleet->backend = on_cpu ? MC_BACKEND_CPU : MC_BACKEND_CUDA;
    fleet->total_bytes = mc_json_count(description, "total_bytes");
    fleet->room_bytes = mc_json_count(description, "free_bytes");
    fleet->device = json_incref(description);
    fleet_apply_settings(fleet);
}

void fleet_admit(struct fleet *fleet, struct child *child)
{
    fleet_give_pools(fleet, child);
    child->pin_by_ns = shell_now(fleet->shell) + PIN_LIMIT_NS;
    fleet->shell->untidy = true;
}

static void enlist(struct fleet *fleet, struct child *child)
{
    child->pin_by_ns = 0;
    fleet->failures = 0;
    if (!shell_is_stopping(fleet->shell))
        core_refuse(&fleet->shell->core, NULL);
    if (child->swap) {
        swap_on_ready(fleet, child);
    } else {
        fleet->next_spare = NULL;
        core_add_spare(&fleet->shell->core, &child->executor);
    }
}

/* A plugin in Python needs files that the daemon has no copy of, and the others must outlive their
 * loss. `child` is NULL if it could not be spawned. True if the next spare has less to load. */
static bool give_up_python(struct fleet *fleet, const struct child *child, const char *cause)
{
    bool any = false;
    for (uint32_t i = 0; i < fleet->catalog.serving.count; i++) {
        struct library *library = fleet->catalog.serving.libraries[i];
        if (library->in_python && !library->is_lost &&
            (!child || child_lacks_python(child) || child_loading(child) == library)) {
            any = library->is_lost = true;
            catalog_note_refusal(fleet->catalog.refused, library->path, cause);
        }
    }
    return any;
}

static void count_failure(struct fleet *fleet, const struct child *child, const char *cause)
{
    mc_log(MC_LOG_ERROR, "a spare executor did not start: %s", cause);
    fleet->spare_due_ns =
        shell_now(fleet->shell) + (RETRY_NS << mc_min(fleet->failures++, RETRY_DOUBLINGS));
    core_miss_spare(&fleet->shell->core);
    if (!fleet->count && fleet->failures >= FAILURES_BORNE &&
        !give_up_python(fleet, child, cause)) {
        struct mc_error why;
        mc_error_set(&why, MC_ERR_DEVICE, "no executor can start: %.900s", cause);
        core_refuse(&fleet->shell->core, &why);
    }
}

void fleet_remove(struct fleet *fleet, struct child *child)
{
    const char *cause = child->cause.message;
    mc_list_remove(&child->link);
    fleet->count--;
    fleet->maker = fleet->maker == child ? NULL : fleet->maker;
    fleet->shell->untidy = true;
    if (child->note) {
        mc_log(MC_LOG_WARNING, "executor %d is lost: %s", (int)child->pid, cause);
        history_reword(&fleet->shell->history, child->note - 1, cause);
    }
    /* Its place on the card is free, so earlier failures to start say nothing of the next. */
    if (child->has_served && fleet->failures)
        fleet->spare_due_ns = fleet->failures = 0;
    core_reap(&fleet->shell->core, &child->executor, child->at_fault, cause);
    if (child->swap) {
        swap_on_death(fleet, child);
    } else if (child == fleet->next_spare) {
        fleet->next_spare = NULL;
        count_failure(fleet, child, cause);
    }
}

void fleet_promote(struct core *core, struct executor *executor)
{
    struct child *child = child_of(executor);
    struct fleet *fleet = child->fleet;
    uint32_t generation = fleet->catalog.generation;
    catalog_serve(&fleet->catalog, &child->loaded, child->firsts);
    child->has_served = true;
    fleet->spare_due_ns = mc_max(core->now_ns + HEAD_START_NS, fleet->torn_down_ns);
    core->epoch += generation != fleet->catalog.generation;
}

void fleet_drain(struct core *core, struct executor *executor)
{
    (void)core;
    struct mc_command command = {.record.kind = MC_COMMAND_DRAIN};
    child_command(child_of(executor), &command, NULL);
}

static void dismiss(struct child *child)
{
    child->lingers = false;
    child_command(child, &(struct mc_command){.record.kind = MC_COMMAND_QUIT}, NULL);
}

static void kill_soon(struct fleet *fleet, struct child *child)
{
    child->kill_ns = shell_now(fleet->shell) + KILL_DELAY_NS;
    fleet->torn_down_ns = shell_now(fleet->shell) + TEARDOWN_NS;
    fleet->spare_due_ns = mc_max(fleet->spare_due_ns, fleet->torn_down_ns);
}

void fleet_end(struct core *core, struct executor *executor, bool gently)
{
    (void)core;
    struct child *child = child_of(executor);
    struct fleet *fleet = child->fleet;
    if (!gently && child->has_served && !executor->lost)
        kill_soon(fleet, child);
    else if (!gently)
        kill(child->pid, SIGKILL);
    else if (child->has_served)
        dismiss(child);
    else
        child->lingers = true;
    sd_event_source_set_enabled(child->on_socket, SD_EVENT_OFF);
    occupancy_fold(child);
    child->still_ns = 0;
    fleet->shell->untidy = true;
}

static void look_again(struct fleet *fleet, uint64_t when_ns)
{
    fleet->look_ns = mc_min(fleet->look_ns ?: MC_NEVER, when_ns);
}

static void kill_due(struct fleet *fleet)
{
    MC_LIST_EACH (struct child, child, &fleet->children, link) {
        if (child->kill_ns > shell_now(fleet->shell)) {
            look_again(fleet, child->kill_ns);
        } else if (child->kill_ns) {
            child->kill_ns = 0;
            kill(child->pid, SIGKILL);
        }
    }
}

static void enlist_settled(struct fleet *fleet)
{
    MC_LIST_EACH (struct child, child, &fleet->children, link) {
        if (!child->pin_by_ns || child->executor.state != EXECUTOR_STARTING)
            continue;
        uint32_t settled = atomic_load_explicit(&child->page->settled, memory_order_relaxed);
        if (settled == child->commands.position || !fleet->shell->core.live ||
            shell_now(fleet->shell) >= child->pin_by_ns)
            enlist(fleet, child);
        else
            look_again(fleet, shell_now(fleet->shell) + MC_MS);
    }
}

/* While two contexts are busy, destroying a third stalls them for tens of milliseconds. So the
 * spare that a swap has outdated stays until the old executor has drained. */
static void dismiss_lingering(struct fleet *fleet)
{
    bool drains = false;
    MC_LIST_EACH (struct child, child, &fleet->children, link)
        drains |= child->executor.state == EXECUTOR_DRAINING;
    MC_LIST_EACH (struct child, child, &fleet->children, link)
        if (child->lingers && (!drains || fleet->count >= CROWD))
            dismiss(child);
}

static void start_spare(struct fleet *fleet)
{
    const struct lineup *serving = &fleet->catalog.serving;
    struct lineup wanted = {0};
    struct mc_error err;
    for (uint32_t i = 0; i < serving->count; i++)
        if (!serving->libraries[i]->is_lost)
            lineup_add(&wanted, serving->libraries[i]);
    if (child_start(fleet, &wanted, NULL, &fleet->next_spare, &err) < 0)
        count_failure(fleet, NULL, err.message);
    lineup_clear(&wanted);
}

void fleet_tend(struct fleet *fleet)
{
    fleet->look_ns = 0;
    kill_due(fleet);
    enlist_settled(fleet);
    dismiss_lingering(fleet);
    if (shell_now(fleet->shell) >= fleet->spare_due_ns)
        fleet->spare_due_ns = 0;
    if (!fleet->shell->was_ready || shell_is_stopping(fleet->shell) || fleet->shell->core.spare ||
        fleet->next_spare || fleet->count == EXECUTORS_MAX ||
        (fleet->spare_due_ns && (fleet->shell->core.live || fleet->failures)))
        return;
    start_spare(fleet);
}

/* By a signal, which is no fault of the code that it runs. */
static bool is_stopped(const struct child *child)
{
    siginfo_t info = {0};
    return waitid(P_PID, child->pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

/* Creating a context can take seconds however quickly plugins must load. */
static uint64_t start_limit_ns(const struct mc_settings *settings, const struct child *child)
{
    if (child->stage != CHILD_LOADING)
        return mc_max(settings->load_timeout_ns, 60 * MC_SECOND);
    bool in_python = child_loading(child)->in_python;
    return settings->load_timeout_ns ?: (in_python ? 600 : 30) * MC_SECOND;
}

/* Stillness is counted in ticks, so a pause of the whole machine kills nobody. */
static void watch(struct fleet *fleet, struct child *child, uint64_t tick_ns)
{
    const struct mc_settings *settings = &fleet->shell->settings;
    uint64_t heartbeat = atomic_load_explicit(&child->page->heartbeat, memory_order_relaxed);
    enum executor_state state = child->executor.state;
    bool at_work = state != EXECUTOR_STARTING && state != EXECUTOR_DYING;
    if (child->lingers || (at_work && heartbeat != child->heartbeat))
        child->still_ns = 0;
    child->heartbeat = heartbeat;
    uint64_t still_ns = child->still_ns;
    child->still_ns += tick_ns;
    /* An idle executor's loop turns once a second. */
    uint64_t hang_ns = mc_max(settings->hang_timeout_ns,
                              child->executor.stay_count ? 5 * MC_SECOND / 4 : 3 * MC_SECOND);
    uint64_t load_ns = start_limit_ns(settings, child);
    if (state == EXECUTOR_DYING && still_ns >= QUIT_LIMIT_NS)
        kill(child->pid, SIGKILL);
    else if (state == EXECUTOR_STARTING && still_ns >= load_ns)
        child_fail(child, true, "the executor hung for %s", mc_text_duration(load_ns).text);
    else if (at_work && still_ns >= hang_ns)
        child_fail(child, !is_stopped(child), "the executor %s for %s",
                   is_stopped(child) ? "was stopped" : "hung", mc_text_duration(hang_ns).text);
}

/* Guests, and programs that the daemon knows nothing of, take device memory and give it back. */
static void learn_room(struct fleet *fleet)
{
    struct core *core = &fleet->shell->core;
    uint64_t room_bytes = core->live ? child_of(core->live)->page->room_bytes : 0;
    if (room_bytes && room_bytes + fleet->made_bytes != fleet->room_bytes) {
        fleet->room_bytes = room_bytes + fleet->made_bytes;
        fleet_apply_settings(fleet);
        core->dirty = true;
    }
}

void fleet_tick(struct fleet *fleet, uint64_t tick_ns)
{
    fleet->samples[fleet->sample_count++ % BUSY_SAMPLES] = occupancy_measure(fleet);
    fleet_free_stale_pools(fleet, tick_ns);
    learn_room(fleet);
    MC_LIST_EACH (struct child, child, &fleet->children, link)
        watch(fleet, child, tick_ns);
}
