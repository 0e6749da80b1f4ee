#include "config/settings.h"
#include "shm/base/clock.h"
#include "shm/base/numbers.h"

#include <string.h>

#define SETTING(field) MC_FIELD(struct mc_settings, field)
#define LIMIT(field) MC_FIELD(struct mc_limits, field)
#define HOUR (3600 * MC_SECOND)
#define ANY UINT64_MAX

const struct mc_key mc_settings_keys[] = {
    {"daemon", "socket", SETTING(socket), MC_TAKES_PATH, "",
     .help = "Where clients connect. Empty: MANYCORE_SOCKET, or in the runtime folder."},
    {"daemon", "socket_group", SETTING(socket_group), MC_TAKES_NAME, "",
     .help = "The group that may connect. Empty: only the daemon's user."},
    {"daemon", "admin_group", SETTING(admin_group), MC_TAKES_NAME, "",
     .help = "The group that may load plugins and cancel anyone's tasks. Empty: none."},
    {"daemon", "plugins", SETTING(plugins), MC_TAKES_PATH, "",
     .help = "The folder of plugins. Empty: the installation's."},
    {"daemon", "python", SETTING(python), MC_TAKES_PATH, "",
     .help = "The interpreter for plugins in Python. Empty: that of pip's install, or python3."},
    {"daemon", "usage_log", SETTING(usage_log), MC_TAKES_PATH, "",
     .help = "A file that gets a line of JSON for each task that ends. Empty: none."},
    {"daemon", "backend", SETTING(backend), MC_TAKES_CHOICE(MC_BACKEND_CHOICES), "auto",
     .help = "What runs the tasks. With auto, the CPU does if there is no GPU."},
    {"daemon", "device", SETTING(device), MC_TAKES_INTEGER(0, 1023), "0",
     .help = "CUDA's number for the GPU."},
    {"daemon", "log_level", SETTING(log_level), MC_TAKES_CHOICE("error|warning|info|debug"), "info",
     .help = "The least important lines that are logged."},
    {"daemon", "slots", SETTING(slots), MC_TAKES_INTEGER(3, MC_SLOTS_MAX), "32",
     .help = "Streams in the pool."},
    {"daemon", "default_mode", SETTING(default_mode), MC_TAKES_CHOICE("single|multi"), "multi",
     .help = "The mode of a task that names none."},
    {"daemon", "reserve_sms", SETTING(reserve_sms), MC_TAKES_INTEGER(0, 1024), "0",
     .help = "Multiprocessors kept for urgent tasks."},
    {"daemon", "threads", SETTING(threads), MC_TAKES_INTEGER(0, 1024), "0",
     .help = "Threads that a function's host code may use. 0: one for each core."},
    {"daemon", "spin", SETTING(spin_ns), MC_TAKES_DURATION(0, MC_SECOND), "2ms",
     .help = "How long a waiter spins, if cores are to spare. Longer while a task runs or is due."},
    {"daemon", "stop_timeout", SETTING(stop_timeout_ns), MC_TAKES_DURATION(0, ANY), "10s",
     .help = "How long a graceful stop waits for running tasks."},

    {"switching", "quantum", SETTING(quantum_ns), MC_TAKES_DURATION(0, HOUR), "5ms",
     .help = "How long a mode goes on starting tasks while an equal priority waits for another."},
    {"switching", "wait_low", SETTING(wait_ns[MC_LOW]), MC_TAKES_DURATION(0, ANY), "never",
     .help = "How long a low task waits before work in its way is told to stop."},
    {"switching", "wait_normal", SETTING(wait_ns[MC_NORMAL]), MC_TAKES_DURATION(0, ANY), "30s",
     .help = "How long a normal task waits before work in its way is told to stop."},
    {"switching", "wait_high", SETTING(wait_ns[MC_HIGH]), MC_TAKES_DURATION(0, ANY), "100ms",
     .help = "How long a high task waits before work in its way is told to stop."},
    {"switching", "wait_urgent", SETTING(wait_ns[MC_URGENT]), MC_TAKES_DURATION(0, ANY), "1ms",
     .help = "How long an urgent task waits before work in its way is told to stop."},
    {"switching", "wait_share", SETTING(wait_share_ns), MC_TAKES_DURATION(0, ANY), "1250ms",
     .help = "How long a newcomer waits before another user's or tenant's work makes room."},
    {"switching", "grace", SETTING(grace_ns), MC_TAKES_DURATION(0, ANY), "20ms",
     .help = "How long a task on the GPU has to stop before it is killed."},
    {"switching", "cpu_grace", SETTING(cpu_grace_ns), MC_TAKES_DURATION(0, ANY), "250ms",
     .help = "How long a task on the CPU has to stop before it is killed."},
    {"switching", "linger", SETTING(linger_ns), MC_TAKES_DURATION(0, HOUR), "1s",
     .help = "How long an empty pipeline keeps its mode, and ended work keeps guests paused, "
             "against lower priorities."},
    {"switching", "backoff", SETTING(backoff_ns), MC_TAKES_DURATION(0, HOUR), "10ms",
     .help = "How long a task stands back after its first forced end. It doubles each time."},
    {"switching", "max_backoff", SETTING(max_backoff_ns), MC_TAKES_DURATION(0, HOUR), "2s",
     .help = "The longest that a task stands back."},
    {"switching", "checkpoint_batches", SETTING(checkpoint_batches), MC_TAKES_INTEGER(1, 1024),
     "32", .help = "The most batches between two checkpoints of a pipeline."},

    {"memory", "pool_memory", SETTING(pool_memory), MC_TAKES_SIZE(0, ANY), "0",
     .help =
         "The cap on all users' pools together. 0: half of the machine's or the cgroup's memory."},
    {"memory", "pool_floor", SETTING(pool_floor), MC_TAKES_SIZE(0, MC_GIB), "1M",
     .help = "What each queue can always have of its user's pool."},
    {"memory", "user_floor", SETTING(user_floor), MC_TAKES_SIZE(0, ANY), "16M",
     .help = "What each user's pool can always have, even beyond pool_memory."},
    {"memory", "device_memory", SETTING(device_memory), MC_TAKES_SIZE(0, ANY), "0",
     .help =
         "Device memory for tasks. 0: 90% of what other programs leave, less room for executors."},
    {"memory", "device_floor", SETTING(device_floor), MC_TAKES_SIZE(0, ANY), "0",
     .help =
         "What device arrays leave to tasks. 0: half if other users may connect, else an eighth."},
    {"memory", "mapped_below", SETTING(mapped_below), MC_TAKES_SIZE(0, ANY), "1M",
     .help = "Smaller tasks stay in mapped host memory, if their function allows it."},

    {"faults", "load_timeout", SETTING(load_timeout_ns), MC_TAKES_DURATION(0, ANY), "0",
     .help = "How long a plugin may take to load. 0: 30 s for a library, and 10 min for Python."},
    {"faults", "hang_timeout", SETTING(hang_timeout_ns), MC_TAKES_DURATION(MC_MS, ANY), "30s",
     .help = "An executor whose loop stands still for this long is killed."},
    {"faults", "crash_limit", SETTING(crash_limit), MC_TAKES_INTEGER(1, 1000000), "3",
     .help = "Crashed tasks before their function is refused to that user or tenant."},

    {MC_LIMITS_SECTION, "max_priority", LIMIT(max_priority), MC_TAKES_CHOICE(MC_PRIORITY_CHOICES),
     "normal",
     .help =
         "The highest priority allowed. Where it is not set, the daemon's own user has urgent."},
    {MC_LIMITS_SECTION, "weight", LIMIT(weight), MC_TAKES_INTEGER(1, MC_WEIGHT_MAX), "1",
     .help = "Users who wait at one priority get GPU time in proportion to this."},
    {MC_LIMITS_SECTION, "max_runtime", LIMIT(max_runtime_ns), MC_TAKES_DURATION(MC_MS, ANY),
     "never", .help = "The longest that a task or batch may run. A longer timeout is refused."},
    {MC_LIMITS_SECTION, "max_hold", LIMIT(max_hold_ns), MC_TAKES_DURATION(0, ANY), "1min",
     .help = "The longest that a task keeps another user or tenant waiting before it is ended."},
    {MC_LIMITS_SECTION, "preempt_others", LIMIT(preempt_others), MC_TAKES_BOOLEAN, "no",
     .help = "Whether preempt = equal also ends the tasks of other users and tenants."},
    {MC_LIMITS_SECTION, "trust_tenants", LIMIT(trust_tenants), MC_TAKES_BOOLEAN, "no",
     .help = "Whether each tenant has a crash_limit of its own, as those of administrators and of "
             "the user manycore-gateway always have."},
    {MC_LIMITS_SECTION, "max_slots", LIMIT(max_slots), MC_TAKES_INTEGER(1, MC_SLOTS_MAX), "32",
     .help = "The most slots that a user holds at once."},
    {MC_LIMITS_SECTION, "max_memory", LIMIT(max_memory), MC_TAKES_SIZE(0, ANY), "0",
     .help = "The cap on a user's pool. 0: a quarter of the machine's or the cgroup's memory."},
    {MC_LIMITS_SECTION, "max_device_memory", LIMIT(max_device_memory), MC_TAKES_SIZE(0, ANY), "0",
     .help = "The most device memory that a user holds. 0: all of device_memory."},
    {MC_LIMITS_SECTION, "max_connections", LIMIT(max_connections), MC_TAKES_INTEGER(1, 1000000),
     "4096", .help = "The most clients and queues, together, that a user has open."},
    {MC_LIMITS_SECTION, "max_tasks", LIMIT(max_tasks), MC_TAKES_INTEGER(1, 100000000), "262144",
     .help = "The most unfinished tasks and batches that a user has."},
    {0},
};

void mc_settings_print_help(void)
{
    const char *section = "";
    for (const struct mc_key *row = mc_settings_keys; row->name; row++) {
        if (strcmp(section, row->section) != 0) {
            section = row->section;
            bool limits = strcmp(section, MC_LIMITS_SECTION) == 0;
            printf("\n[%s]%s\n", section, limits ? ", [group NAME] or [user NAME]" : "");
        }
        printf("  %s = %s%s(%s)\n      %s\n", row->name, row->default_value,
               *row->default_value ? "  " : " ", mc_key_range(row).text, row->help);
    }
}
