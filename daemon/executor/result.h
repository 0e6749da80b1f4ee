/* How a task or a batch turns out. */
#ifndef MC_EXECUTOR_RESULT_H
#define MC_EXECUTOR_RESULT_H

#include "daemon/executor/uplink.h"

#define MC_NO_LENGTH UINT64_MAX

/* What the device tells the host about one call. It lies in pinned memory. */
struct mc_signals {
    alignas(MC_CACHE_LINE) _Atomic uint32_t done;
    uint32_t stop_seen;
    int32_t status;
    uint64_t lengths[MC_PORTS_MAX]; /* MC_NO_LENGTH unless the body stored one */
};

static inline void mc_signals_reset(struct mc_signals *signals)
{
    atomic_store_explicit(&signals->done, 0, memory_order_relaxed);
    signals->stop_seen = 0;
    signals->status = 0;
}

static inline bool mc_signals_are_done(const struct mc_signals *signals)
{
    /* Acquire: pairs with the back end's `signal`, so the other fields and the outputs are there.
     */
    return atomic_load_explicit(&signals->done, memory_order_acquire);
}

struct mc_result {
    int status;
    json_t *report;
    size_t report_bytes;
    uint64_t start_ns;
    struct mc_error error; /* counts only with a status */
};

static inline void mc_result_begin(struct mc_result *result, uint64_t now_ns)
{
    result->status = result->error.code = 0;
    result->error.message[0] = '\0';
    result->report = NULL;
    result->report_bytes = 0;
    result->start_ns = now_ns;
}

/* The first failure stands. */
MC_PRINTF(3) void mc_result_fail(struct mc_result *result, int code, const char *format, ...);

/* This overrides any failure, since a body that is cut short may well fail. */
void mc_result_stop(struct mc_result *result);

/* The status for a code that a body gave. Clients act on the others, such as MC_ERR_END and
 * MC_ERR_DISCONNECTED, as news of the daemon. */
int mc_result_admit_code(int code);

/* Take in what a call of `function` has signalled, once its work has ended. */
void mc_result_absorb(struct mc_result *result, const struct mc_signals *signals,
                      const char *function);

/* An output's true length, where the body left it at `length` and the device stored `stored`. */
uint64_t mc_result_length(struct mc_result *result, const struct mc_signature *signature,
                          uint32_t port, uint64_t length, uint64_t stored);

/* `text` is taken as JSON if it parses. A field that does not fit sets "truncated" instead. */
void mc_result_report(struct mc_result *result, const char *name, const char *text);

/* Send the MC_EVENT_DONE, and free the report. */
void mc_result_send(struct mc_result *result, struct mc_uplink *uplink, uint64_t job,
                    uint64_t now_ns, const struct mc_extent *extents, uint32_t port_count);

#endif
