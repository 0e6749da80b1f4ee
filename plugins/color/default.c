/* The default algorithm, `fast`: which order suits which graph. */
#include "algorithms.h"

/* `fast` keeps nothing, and nothing of the run is in use meanwhile, so it gets all the scratch.
 * If nothing follows, the clock stops once the colours are there, before the host hears of it. */
static void run_fast(struct color_run *run, bool last)
{
    if (last)
        run->job.done_event = run->clock_events[1];
    struct color_job job = run->job;
    job.scratch = run->whole;
    if (run->status == 0)
        run->status = run->engine->fast(&job);
}

void color_by_default(struct color_run *run, bool last)
{
    enum color_order order = run->job.options.order;
    struct color_arena before = run->job.scratch;
    if (color_suits_fast(run))
        run_fast(run, last);
    else if (order == COLOR_BY_DEGREE && run->job.options.kind != COLOR_PLAIN)
        color_race_orders(run);
    else
        color_first_fit_by(run, color_keys_by(run, order));
    run->job.scratch = before;
}
