#include "tools/gateway/exchange/vigil.h"

#include "shm/base/clock.h"
#include "shm/base/machine.h"

#include <sched.h>

enum { FEW_CORES = 3 };
#define MOMENT_NS (500 * MC_US)
/* After a vigil in vain, the calls are long or the cores are busy. A yield to another program can
 * cost milliseconds, where a sleeper would have been woken at once. */
#define REST_NS (100 * MC_MS)

void gw_vigil_init(struct gw_vigil *vigil)
{
    vigil->next_ns = mc_machine_cores() <= FEW_CORES ? 0 : MC_NEVER;
}

struct mc_result *gw_vigil_keep(struct gw_vigil *vigil, struct mc_queue *queue)
{
    uint64_t now_ns = mc_clock_ns(), end_ns = now_ns + MOMENT_NS, next_ns = vigil->next_ns;
    if (now_ns < next_ns || !atomic_compare_exchange_strong(&vigil->next_ns, &next_ns, MC_NEVER))
        return NULL;
    struct mc_result *result = NULL;
    for (; now_ns < end_ns && mc_queue_wait(queue, 0, &result, NULL) == MC_ERR_AGAIN;
         now_ns = mc_clock_ns())
        sched_yield();
    vigil->next_ns = now_ns < end_ns ? 0 : now_ns + REST_NS;
    return result;
}
