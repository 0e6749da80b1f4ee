/* When a loop should be awake. Real work comes with gaps, as the frames of a radio do, and waking
 * a thread takes longer than a small task. So a loop that has seen some gaps sleeps through most of
 * the next, and spins while the work is due. If that does not come, it sleeps on. */
#ifndef MC_SHM_PACE_H
#define MC_SHM_PACE_H

#include <stdint.h>

struct mc_pace {
    uint64_t worked_ns;
    uint64_t gaps_ns[4]; /* the latest that were worth noting, or 0 */
    uint32_t count;
};

/* `spin_ns` is how long the loop spins in any case. With 0, it never spins for this either. */
void mc_pace_note_work(struct mc_pace *pace, uint64_t now_ns, uint64_t spin_ns);

/* When it should next be spinning: now at the earliest, or MC_NEVER. */
uint64_t mc_pace_due_ns(const struct mc_pace *pace, uint64_t now_ns, uint64_t spin_ns);

#endif
