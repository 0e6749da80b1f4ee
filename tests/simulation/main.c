/* usage: simulation EVENTS [FIRST_SEED] */
#include "tests/simulation/sim.h"

#include <stdlib.h>
#include <string.h>

enum { EVENTS_A_SEED = 10000, EVENTS_OF_A_FULL_RUN = 1000000 };

static void print_order(const struct sim *sim, const struct order *order)
{
    const struct job *job = &order->job;
    printf("  %s %ju: %s %s, line %u, %u slots, %ju bytes, user %td, since %ju us: ",
           job->is_guest ? "guest" : "task", (uintmax_t)job->id,
           mc_priority_name(job->terms.priority), mc_mode_name(job->terms.mode), job->line,
           job->terms.slots, (uintmax_t)job->device_bytes, job->account - sim->accounts,
           (uintmax_t)(job->since_ns / MC_US));
    if (job->stay)
        printf("on slots %x of executor %td, stop at %jd us\n", job->stay->slots,
               order->process ? order->process - sim->processes : -1,
               (intmax_t)job->stay->stop_ns / (intmax_t)MC_US);
    else
        puts(job->state == JOB_IDLE ? "idle" : core_explain(&sim->core, job));
}

void sim_fail(const struct sim *sim, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    printf("seed %ju, event %ju, at %ju us: ", (uintmax_t)sim->seed, (uintmax_t)sim->events,
           (uintmax_t)(sim->now_ns / MC_US));
    vprintf(format, args);
    va_end(args);
    puts("");
    for (size_t i = 0; i < ORDERS_MAX; i++)
        if (sim->orders[i].open)
            print_order(sim, &sim->orders[i]);
    fflush(stdout);
    _Exit(EXIT_FAILURE);
}

/* SplitMix64. */
uint64_t sim_random(struct sim *sim, uint64_t bound)
{
    uint64_t value = sim->random += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return (value ^ value >> 31) % bound;
}

static void begin(struct sim *sim, uint64_t seed)
{
    memset(sim, 0, sizeof *sim);
    sim->seed = sim->random = seed;
    sim->is_exclusive = seed % 8 == 0;
    sim->settings = (struct mc_settings){
        .slots = sim_chance(sim, 50) ? 8 : MC_SLOTS_MAX,
        .reserve_sms = sim_chance(sim, 20) ? 8 : 0,
        .default_mode = sim_random(sim, 2),
        .quantum_ns = 5 * MC_MS,
        .wait_ns = {MC_NEVER, 40 * MC_MS, 10 * MC_MS, MC_MS},
        .wait_share_ns = 15 * MC_MS,
        .hang_timeout_ns = LONGEST_NS / 2,
        .linger_ns = 30 * MC_MS,
        .backoff_ns = 2 * MC_MS,
        .max_backoff_ns = 50 * MC_MS,
        .checkpoint_batches = 1 + sim_random(sim, seed % 2 ? 12 : BATCHES_MAX),
    };
    core_init(&sim->core, &sim_commands, &sim->settings);
    sim->core.device_limit = sim->core.device_room = DEVICE_BYTES;
    sim->core.grace_ns = 4 * MC_MS;
    pool_init(&sim->pool);
    clients_open(sim);
}

/* One event: whatever is due first of a deadline, an executor's deed and a client's. */
static void advance(struct sim *sim, uint64_t *client_ns)
{
    uint64_t next_ns = mc_min(mc_min(sim->core.deadline_ns, executors_next_ns(sim)), *client_ns);
    CHECK(sim, next_ns != MC_NEVER, "%u tasks never end", sim->open_count);
    sim->now_ns = mc_max(sim->now_ns, next_ns);
    core_set_time(&sim->core, sim->now_ns);
    fairness_account(sim);
    if (!executors_act(sim) && sim->now_ns >= *client_ns) {
        clients_act(sim);
        nodes_act(sim);
        *client_ns = sim->now_ns + sim_random(sim, sim->gap_ns);
    }
    core_step(&sim->core);
    executors_keep_spare(sim);
    sim->events++;
    check_all(sim);
    nodes_check(sim);
}

static void run_seed(struct sim *sim, uint64_t seed)
{
    uint64_t client_ns = 0;
    begin(sim, seed);
    while (sim->events < EVENTS_A_SEED)
        advance(sim, &client_ns);
    client_ns = MC_NEVER;
    for (clients_finish_pipelines(sim); sim->open_count; clients_finish_pipelines(sim)) {
        core_step(&sim->core);
        if (sim->open_count)
            advance(sim, &client_ns);
        CHECK(sim, sim->events < 100 * EVENTS_A_SEED, "%u tasks never end", sim->open_count);
    }
    check_nothing_left(sim);
    nodes_close(sim);
}

int main(int argc, char **argv)
{
    static struct sim sim;
    uint64_t wanted = argc > 1 ? strtoull(argv[1], NULL, 10) : EVENTS_OF_A_FULL_RUN;
    uint64_t seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    uint64_t events = 0, jobs = 0, grants = 0, slides = 0, notes[NOTE_KINDS] = {0};
    uint64_t asides = 0, evictions = 0, loans = 0, guest_turns = 0, mixed_stacks = 0,
             longest_wait_ns = 0;
    for (; events < wanted; seed++) {
        run_seed(&sim, seed);
        events += sim.events;
        jobs += sim.ended;
        grants += sim.grants;
        slides += sim.pool.slides;
        asides += sim.asides;
        evictions += sim.evictions;
        loans += sim.loans;
        guest_turns += sim.guest_turns;
        mixed_stacks += sim.mixed_stacks;
        longest_wait_ns = mc_max(longest_wait_ns, sim.longest_wait_ns);
        pool_free(&sim.pool);
        for (int kind = 0; kind < NOTE_KINDS; kind++)
            notes[kind] += sim.core.notes[kind];
    }
    printf("%ju events: %ju tasks and pipelines, %ju switches, %ju stops, %ju kills, %ju crashes, "
           "%ju leases, %ju slides\n",
           (uintmax_t)events, (uintmax_t)jobs, (uintmax_t)notes[NOTE_SWITCH],
           (uintmax_t)notes[NOTE_STOP], (uintmax_t)notes[NOTE_KILL], (uintmax_t)notes[NOTE_CRASH],
           (uintmax_t)grants, (uintmax_t)slides);
    printf("%ju stacks of several users\n", (uintmax_t)mixed_stacks);
    printf("%ju tasks aside, %ju evicted, %ju lent slots taken back, %ju turns of guests; a user "
           "waited for %ju s on end\n",
           (uintmax_t)asides, (uintmax_t)evictions, (uintmax_t)loans, (uintmax_t)guest_turns,
           (uintmax_t)(longest_wait_ns / MC_SECOND));
    if (wanted < EVENTS_OF_A_FULL_RUN) /* a few seeds need not meet everything */
        return EXIT_SUCCESS;
    CHECK(&sim, mixed_stacks > 0, "no users shared a stack");
    CHECK(&sim, asides && evictions && loans && guest_turns && longest_wait_ns > 5 * MC_SECOND,
          "the users were too few to prove anything");
    for (int kind = 0; kind < NOTE_KINDS; kind++)
        CHECK(&sim, notes[kind] > 0 && slides > 0, "the events were too tame to prove anything");
    return EXIT_SUCCESS;
}
