/* Over any stretch of time in which a user waits, no other gets more for their weight than that
 * user does, but for a bound. docs/modes.md gives it. */
#include "tests/simulation/sim.h"

#include <math.h>

static uint32_t user_of(const struct sim *sim, const struct job *job)
{
    return job->account - sim->accounts;
}

/* Each moment is divided among the slots that are held in it. */
void fairness_account(struct sim *sim)
{
    double held[USERS] = {0}, all = 0;
    EACH_ORDER (sim, order) {
        if (!is_running(order))
            continue;
        const struct job *job = job_of(order);
        double part = __builtin_popcount(order->slots) / (double)job->stay->unfinished;
        held[user_of(sim, job)] += part;
        all += part;
    }
    double span_ns = (double)(sim->now_ns - sim->served_until_ns);
    /* The GPU may stand idle for a user who is expected back, and that is their time. */
    if (all == 0 && sim->core.awaited.keeps_idle)
        all = held[(sim->core.awaited.queue - sim->queues) % USERS] = 1;
    for (uint32_t user = 0; all > 0 && user < USERS; user++)
        sim->served_ns[user] += span_ns * held[user] / all / sim->weights[user];
    sim->served_until_ns = sim->now_ns;
}

void fairness_check(struct sim *sim)
{
    bool waits[USERS] = {false};
    if (!sim->is_crowded)
        return;
    EACH_ORDER (sim, order)
        if (is_waiting(order))
            waits[user_of(sim, job_of(order))] = true;
    double bound_ns = 2 * (double)(sim_longest_turn_ns(sim) +
                                   mc_max(LONGEST_NS, MC_SLOTS_MAX * sim->settings.quantum_ns));
    for (uint32_t user = 0; user < USERS; user++) {
        sim->waits_since_ns[user] = waits[user] ? sim->waits_since_ns[user] : sim->now_ns;
        sim->longest_wait_ns =
            mc_max(sim->longest_wait_ns, sim->now_ns - sim->waits_since_ns[user]);
        for (uint32_t other = 0; other < USERS; other++) {
            double lead_ns = sim->served_ns[other] - sim->served_ns[user];
            double *least_ns = &sim->least_lead_ns[user][other];
            *least_ns = waits[user] ? fmin(*least_ns, lead_ns) : lead_ns;
            CHECK(sim, lead_ns - *least_ns <= bound_ns,
                  "user %u waits, and gets %.0f ms less than their share beside user %u", user,
                  (lead_ns - *least_ns) / MC_MS, other);
        }
    }
}
