/* The words that settings, task files, recordings and the wire share. */
#ifndef MC_BASE_TERMS_H
#define MC_BASE_TERMS_H

#include <stdbool.h>
#include <stdint.h>

enum { MC_SLOTS_MAX = 32, MC_DEPTH_MAX = 262144, MC_WEIGHT_MAX = 1000 };

enum mc_mode { MC_MODE_SINGLE, MC_MODE_MULTI, MC_MODE_STREAM, MC_MODE_COUNT };
#define MC_MODE_CHOICES "single|multi|stream"

enum mc_priority { MC_LOW, MC_NORMAL, MC_HIGH, MC_URGENT, MC_PRIORITY_COUNT };
#define MC_PRIORITY_CHOICES "low|normal|high|urgent"

enum mc_backend_kind { MC_BACKEND_AUTO, MC_BACKEND_CUDA, MC_BACKEND_CPU };
#define MC_BACKEND_CHOICES "auto|cuda|cpu"

/* In the order of enum mc_unit and enum mc_columns. */
#define MC_UNIT_CHOICES "unknown|amplitude|power|db"
#define MC_COLUMNS_CHOICES                                                                         \
    "unknown|channels|samples|bins|centered_bins|onesided_bins|centered_channels"

/* The keys that both task files and libmanycore's calls take, as rows for a table of key.h. The
 * arguments are the `uses` of the keys for a task alone, for any work, and for its queue. */
struct mc_term_values {
    uint32_t mode, slots, priority, preempts_equal, depth;
    bool restart;
    uint64_t timeout_ns, max_memory;
};
/* clang-format off */
#define MC_TERM_KEY(name, field, type, flags) \
    {"", name, MC_FIELD(struct mc_term_values, field), type, .uses = (flags)}
#define MC_TERM_KEYS(task, work, queue) \
    MC_TERM_KEY("mode", mode, MC_TAKES_CHOICE(MC_MODE_CHOICES), task), \
    MC_TERM_KEY("slots", slots, MC_TAKES_INTEGER(1, MC_SLOTS_MAX), task), \
    MC_TERM_KEY("priority", priority, MC_TAKES_CHOICE(MC_PRIORITY_CHOICES), work), \
    MC_TERM_KEY("timeout", timeout_ns, MC_TAKES_OWN(mc_key_read_timeout), work), \
    MC_TERM_KEY("restart", restart, MC_TAKES_BOOLEAN, work), \
    MC_TERM_KEY("preempt", preempts_equal, MC_TAKES_CHOICE("lower|equal"), work), \
    MC_TERM_KEY("depth", depth, MC_TAKES_INTEGER(1, MC_DEPTH_MAX), queue), \
    MC_TERM_KEY("max_memory", max_memory, MC_TAKES_SIZE(0, UINT64_MAX), queue)
/* clang-format on */

static inline const char *mc_mode_name(uint32_t mode)
{
    static const char *const names[] = {"single", "multi", "stream"};
    return names[mode];
}

static inline const char *mc_priority_name(uint32_t priority)
{
    static const char *const names[] = {"low", "normal", "high", "urgent"};
    return names[priority];
}

#endif
