#include "config/settings_table.h"

#include "config/settings.h"
#include "shm/base/clock.h"
#include "shm/base/numbers.h"

#include <inttypes.h>
#include <string.h>

#define FIELD(type, field) offsetof(type, field), sizeof(((type *)0)->field)
#define SETTING(field) FIELD(struct mc_settings, field)
#define LIMIT(field) FIELD(struct mc_limits, field)

#define NAME MC_SETTING_NAME, 0, 0, NULL
#define PATH MC_SETTING_PATH, 0, 0, NULL
#define CHOICE(choices) MC_SETTING_CHOICE, 0, 0, choices
#define INTEGER(min, max) MC_SETTING_INTEGER, min, max, NULL
#define DURATION(min, max) MC_SETTING_DURATION, min, max, NULL
#define SIZE(min, max) MC_SETTING_SIZE, min, max, NULL

#define HOUR (3600 * MC_SECOND)
#define ANY UINT64_MAX

const struct mc_setting mc_setting_table[] = {
    {"daemon", "socket", SETTING(socket), PATH, "",
     "Where clients connect. Empty: in the runtime folder."},
    {"daemon", "socket_group", SETTING(socket_group), NAME, "",
     "The group that may connect. Empty: only the daemon's user."},
    {"daemon", "admin_group", SETTING(admin_group), NAME, "",
     "The group that may load plugins and cancel anyone's tasks. Empty: none."},
    {"daemon", "plugins", SETTING(plugins), PATH, "",
     "The folder of plugins. Empty: the installation's."},
    {"daemon", "backend", SETTING(backend), CHOICE(MC_BACKEND_CHOICES), "auto",
     "What runs the tasks. With auto, the CPU does if there is no GPU."},
    {"daemon", "device", SETTING(device), INTEGER(0, 1023), "0", "CUDA's number for the GPU."},
    {"daemon", "log_level", SETTING(log_level), CHOICE("error|warning|info|debug"), "info",
     "The least important lines that are logged."},
    {"daemon", "slots", SETTING(slots), INTEGER(3, MC_SLOTS_MAX), "32", "Streams in the pool."},
    {"daemon", "default_mode", SETTING(default_mode), CHOICE("single|multi"), "multi",
     "The mode of a task that names none."},
    {"daemon", "reserve_sms", SETTING(reserve_sms), INTEGER(0, 1024), "0",
     "Multiprocessors kept for urgent tasks."},
    {"daemon", "threads", SETTING(threads), INTEGER(0, 1024), "0",
     "Threads that a function's host code may use. 0: one for each core."},
    {"daemon", "spin", SETTING(spin_ns), DURATION(0, MC_SECOND), "2ms",
     "How long a waiter spins, if cores are to spare. Longer while a task runs."},
    {"daemon", "stop_timeout", SETTING(stop_timeout_ns), DURATION(0, ANY), "10s",
     "How long a graceful stop waits for running tasks."},

    {"switching", "quantum", SETTING(quantum_ns), DURATION(0, HOUR), "5ms",
     "How long a mode goes on starting tasks while an equal priority waits for another."},
    {"switching", "wait_low", SETTING(wait_ns[MC_LOW]), DURATION(0, ANY), "never",
     "How long a low task waits before work in its way is told to stop."},
    {"switching", "wait_normal", SETTING(wait_ns[MC_NORMAL]), DURATION(0, ANY), "30s",
     "How long a normal task waits before work in its way is told to stop."},
    {"switching", "wait_high", SETTING(wait_ns[MC_HIGH]), DURATION(0, ANY), "100ms",
     "How long a high task waits before work in its way is told to stop."},
    {"switching", "wait_urgent", SETTING(wait_ns[MC_URGENT]), DURATION(0, ANY), "1ms",
     "How long an urgent task waits before work in its way is told to stop."},
    {"switching", "grace", SETTING(grace_ns), DURATION(0, ANY), "20ms",
     "How long a task on the GPU has to stop before it is killed."},
    {"switching", "cpu_grace", SETTING(cpu_grace_ns), DURATION(0, ANY), "250ms",
     "How long a task on the CPU has to stop before it is killed."},
    {"switching", "linger", SETTING(linger_ns), DURATION(0, HOUR), "1s",
     "How long an empty pipeline keeps its mode against lower priorities."},
    {"switching", "backoff", SETTING(backoff_ns), DURATION(0, HOUR), "10ms",
     "How long a task stands back after its first forced end. It doubles each time."},
    {"switching", "max_backoff", SETTING(max_backoff_ns), DURATION(0, HOUR), "2s",
     "The longest that a task stands back."},
    {"switching", "checkpoint_batches", SETTING(checkpoint_batches), INTEGER(1, 1024), "32",
     "The most batches between two checkpoints of a pipeline."},

    {"memory", "pool_memory", SETTING(pool_memory), SIZE(0, ANY), "0",
     "The cap on all users' pools together. 0: half of the machine's or the cgroup's memory."},
    {"memory", "pool_floor", SETTING(pool_floor), SIZE(0, MC_GIB), "1M",
     "What each queue can always have of its user's pool."},
    {"memory", "device_memory", SETTING(device_memory), SIZE(0, ANY), "0",
     "Device memory for tasks. 0: 90% of what is free at the start, less room for executors."},
    {"memory", "mapped_below", SETTING(mapped_below), SIZE(0, ANY), "1M",
     "Smaller tasks stay in mapped host memory, if their function allows it."},

    {"faults", "load_timeout", SETTING(load_timeout_ns), DURATION(MC_MS, ANY), "30s",
     "How long an executor has to load its plugins."},
    {"faults", "hang_timeout", SETTING(hang_timeout_ns), DURATION(MC_MS, ANY), "30s",
     "An executor whose loop stands still for this long is killed."},
    {"faults", "crash_limit", SETTING(crash_limit), INTEGER(1, 1000000), "3",
     "Crashed tasks before their function is refused to that user or tenant."},

    {MC_LIMITS_SECTION, "max_priority", LIMIT(max_priority), CHOICE(MC_PRIORITY_CHOICES), "normal",
     "The highest priority allowed. Where it is not set, the daemon's own user has urgent."},
    {MC_LIMITS_SECTION, "max_runtime", LIMIT(max_runtime_ns), DURATION(MC_MS, ANY), "1min",
     "The longest that a task or batch may run. Where it is not set, the daemon's own user has "
     "never."},
    {MC_LIMITS_SECTION, "max_slots", LIMIT(max_slots), INTEGER(1, MC_SLOTS_MAX), "32",
     "The most slots that a user holds at once."},
    {MC_LIMITS_SECTION, "max_memory", LIMIT(max_memory), SIZE(0, ANY), "0",
     "The cap on a user's pool. 0: a quarter of the machine's or the cgroup's memory."},
    {MC_LIMITS_SECTION, "max_device_memory", LIMIT(max_device_memory), SIZE(0, ANY), "0",
     "The most device memory that a user holds. 0: all of device_memory."},
    {MC_LIMITS_SECTION, "max_connections", LIMIT(max_connections), INTEGER(1, 1000000), "4096",
     "The most clients and queues, together, that a user has open."},
    {MC_LIMITS_SECTION, "max_tasks", LIMIT(max_tasks), INTEGER(1, 100000000), "262144",
     "The most unfinished tasks and batches that a user has."},
    {0},
};

static struct mc_text span_range(const struct mc_setting *setting, const char *noun,
                                 struct mc_text (*word)(uint64_t), const char *unlimited)
{
    struct mc_text out;
    if (setting->max != ANY)
        snprintf(out.text, sizeof out.text, "%s up to %.20s", noun, word(setting->max).text);
    else if (setting->min)
        snprintf(out.text, sizeof out.text, "%s from %.20s%s", noun, word(setting->min).text,
                 unlimited);
    else
        snprintf(out.text, sizeof out.text, "%s%s", noun, unlimited);
    return out;
}

struct mc_text mc_setting_range(const struct mc_setting *setting)
{
    struct mc_text out = {""};
    switch (setting->type) {
    case MC_SETTING_NAME:
        return (struct mc_text){"a name"};
    case MC_SETTING_PATH:
        return (struct mc_text){"a path"};
    case MC_SETTING_DURATION:
        return span_range(setting, "a time", mc_text_duration, ", or never");
    case MC_SETTING_SIZE:
        return span_range(setting, "a size", mc_text_bytes, "");
    case MC_SETTING_INTEGER:
        snprintf(out.text, sizeof out.text, "%" PRIu64 " to %" PRIu64, setting->min, setting->max);
        break;
    case MC_SETTING_CHOICE:
        mc_text_copy(out.text, sizeof out.text, setting->choices);
        break;
    }
    return out;
}

void mc_settings_print_help(FILE *out)
{
    const char *section = "";
    for (const struct mc_setting *row = mc_setting_table; row->key; row++) {
        if (strcmp(section, row->section) != 0) {
            section = row->section;
            bool limits = strcmp(section, MC_LIMITS_SECTION) == 0;
            fprintf(out, "\n[%s]%s\n", section, limits ? ", [group NAME] or [user NAME]" : "");
        }
        fprintf(out, "  %s = %s%s(%s)\n      %s\n", row->key, row->default_value,
                *row->default_value ? "  " : " ", mc_setting_range(row).text, row->help);
    }
}
