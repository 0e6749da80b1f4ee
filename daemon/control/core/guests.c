/* Guests: programs with a context of their own, which pause at no loss whenever they are told. */
#include "daemon/control/core/internal.h"

uint64_t guest_outranked_until_ns(const struct core *core, uint32_t priority)
{
    uint64_t until_ns = 0;
    for (uint32_t higher = priority + 1; higher < MC_PRIORITY_COUNT; higher++) {
        if (core->running[higher] || core->waiting[higher])
            return MC_NEVER;
        if (core->worked_ns[higher])
            until_ns = mc_max(until_ns, core->worked_ns[higher] + core->settings->linger_ns);
    }
    return until_ns;
}

void guest_pause(struct core *core, struct stay *stay)
{
    struct job *guest = stay->jobs[0];
    stay_close(core, stay);
    guest->stay = NULL;
    guest->state = JOB_IDLE;
    if (guest->verdict) {
        job_execute_verdict(core, guest);
        return;
    }
    core->ops->turn(core, guest, false);
    job_enqueue(core, guest, true);
}
