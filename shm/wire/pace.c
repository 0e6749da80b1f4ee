#include "shm/wire/pace.h"

#include "shm/base/clock.h"
#include "shm/base/numbers.h"

enum {
    GAP_SPINS_MAX = 25, /* after a longer gap, nobody minds a wake-up */
    MARGIN_PARTS = 16,  /* of a gap, for its jitter and the timer's */
};

void mc_pace_note_work(struct mc_pace *pace, uint64_t now_ns, uint64_t spin_ns)
{
    uint64_t gap_ns = now_ns - pace->worked_ns;
    if (gap_ns > spin_ns / 2 && gap_ns / GAP_SPINS_MAX < spin_ns)
        pace->gaps_ns[pace->count++ % MC_COUNT(pace->gaps_ns)] = gap_ns;
    pace->worked_ns = now_ns;
}

uint64_t mc_pace_due_ns(const struct mc_pace *pace, uint64_t now_ns, uint64_t spin_ns)
{
    if (!spin_ns || !pace->gaps_ns[1])
        return MC_NEVER;
    uint64_t least_ns = MC_NEVER, most_ns = 0;
    for (size_t i = 0; i < MC_COUNT(pace->gaps_ns) && pace->gaps_ns[i]; i++) {
        least_ns = mc_min(least_ns, pace->gaps_ns[i]);
        most_ns = mc_max(most_ns, pace->gaps_ns[i]);
    }
    uint64_t margin_ns = mc_max(least_ns / MARGIN_PARTS, spin_ns / 2);
    if (now_ns > pace->worked_ns + most_ns + margin_ns)
        return MC_NEVER;
    return mc_max(now_ns, pace->worked_ns + least_ns - mc_min(least_ns, margin_ns));
}
