/* A seeded simulation of the core: random clients, make-believe executors and a simulated clock.
 * It keeps its own ledger from the core's commands, and checks the core against that. */
#ifndef MC_TEST_SIM_H
#define MC_TEST_SIM_H

#include "daemon/control/core/core.h"
#include "daemon/control/core/pool.h"
#include "shm/base/clock.h"

enum {
    USERS = 3,
    TENANTS = 2 * USERS,
    QUEUES = 2 * TENANTS,
    ORDERS_MAX = 96,
    BATCHES_MAX = 48,
    RESIDENTS = 2 * USERS,
    DEVICE_BYTES = 1000,
    LISTS = 6,
    POOL_NODES = 96,
};

#define START_NS (30 * MC_MS)
#define REAP_NS (6 * MC_MS)
#define LONGEST_NS (80 * MC_MS)
#define GUEST_TURN_NS (500 * MC_MS)

/* A task or a pipeline, as its client sees it. */
struct order {
    struct job job;
    struct pipeline pipeline;
    struct use use;
    struct share guest_share;
    bool has_turn;
    bool open, stoppable, crashes, cancelled;
    bool equal_is_ending, ended_by_equal;
    uint64_t duration_ns;
    uint64_t stalled_since_ns;

    /* Where it runs. */
    struct process *process;
    uint64_t token;
    uint64_t began_ns, due_ns; /* of the task, or of the oldest thing in flight */
    uint32_t slots;
    bool stop_raised, is_grouped, was_alone;

    /* A pipeline. Its state is the count of batches that it has seen. */
    struct batch batches[BATCHES_MAX];
    uint64_t pushed, delivered, released, length;
    uint64_t state, areas[2];
    struct process *built_in;
    struct {
        enum flight_kind kind;
        uint64_t number; /* a batch's, or a checkpoint's area */
    } flights[MC_FLIGHT_MAX];
    uint32_t flight_count, armed, steps_seen;
    int failure;
};

struct process {
    struct executor executor;
    bool exists, dead, by_fault, for_swap;
    struct job culprit; /* a copy, with `by_fault` */
    uint64_t due_ns;    /* of its readiness, or of its reaping */
    bool has_copy[MC_RESIDENTS_MAX];
};

struct pool_client {
    struct pool_list list;
    struct pool_lease lease; /* its latest */
    _Atomic uint32_t users[MC_RUNS_MAX];
    bool open;
};

struct sim {
    struct core core;
    struct mc_settings settings;
    uint64_t seed, random, now_ns, events;

    /* What kind of day this seed is. */
    uint32_t priorities, modes, most_orders, single_percent, unstoppable_percent, crash_permille;
    uint32_t guest_percent, weights[USERS], favorite_modes[USERS];
    uint64_t gap_ns;
    bool is_exclusive; /* the card takes one executor at a time */

    bool is_crowded; /* every user always has work, at one priority */

    struct account accounts[USERS];
    struct share tenants[TENANTS], queues[QUEUES];
    struct resident residents[RESIDENTS];
    struct stacking stacking; /* of function 2, on the days when it has a `most` */
    struct order orders[ORDERS_MAX];
    uint32_t open_count;
    uint64_t submitted, ended, next_id;
    struct process processes[EXECUTORS_MAX];
    uint64_t clear_since_ns; /* since then, all that runs may be ended by the top waiter */
    int clear_for;           /* that waiter's priority */

    /* Each user's GPU time over their weight; and the least by which the second user has been ahead
     * of the first, since the first has waited. */
    double served_ns[USERS], least_lead_ns[USERS][USERS];
    uint64_t served_until_ns, waits_since_ns[USERS], longest_wait_ns;
    uint64_t asides, evictions, loans, guest_turns, mixed_stacks;

    struct pool pool;
    struct pool_client clients[LISTS];
    struct pool_run *pinned[16];
    uint64_t grants;
};

#define CHECK(sim, condition, ...) ((condition) ? (void)0 : sim_fail((sim), __VA_ARGS__))
MC_PRINTF(2) _Noreturn void sim_fail(const struct sim *sim, const char *format, ...);

/* Below `bound`. */
uint64_t sim_random(struct sim *sim, uint64_t bound);

static inline bool sim_chance(struct sim *sim, uint32_t percent)
{
    return sim_random(sim, 100) < percent;
}

static inline uint64_t sim_longest_turn_ns(const struct sim *sim)
{
    return sim->guest_percent ? GUEST_TURN_NS : LONGEST_NS;
}

static inline struct job *job_of(struct order *order)
{
    return &order->job;
}

static inline bool is_running(struct order *order)
{
    return order->open && job_of(order)->stay &&
           (order->has_turn || (order->process && !order->process->dead));
}

static inline bool is_waiting(struct order *order)
{
    return order->open && job_of(order)->state == JOB_WAITING;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared here */
#define EACH_ORDER(sim, each)                                                                      \
    for (struct order *each = (sim)->orders; each < (sim)->orders + ORDERS_MAX; each++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* executors.c */
extern const struct core_ops sim_commands;
uint64_t executors_next_ns(struct sim *sim);
/* Do one thing that is due. False if nothing is. */
bool executors_act(struct sim *sim);
void executors_keep_spare(struct sim *sim);
void executors_swap(struct sim *sim);
void executors_lose_one(struct sim *sim);

/* clients.c */
void clients_open(struct sim *sim);
void clients_act(struct sim *sim);
void clients_finish_pipelines(struct sim *sim);

/* checks.c */
void check_all(struct sim *sim);
void check_forced_end(struct sim *sim, struct order *victim, const char *how);
void check_nothing_left(struct sim *sim);

/* fairness.c */
/* Before anything happens at the present time; and after it has. */
void fairness_account(struct sim *sim);
void fairness_check(struct sim *sim);

/* nodes.c */
void nodes_act(struct sim *sim);
void nodes_check(struct sim *sim);
void nodes_close(struct sim *sim);

#endif
