/* Makes a color.graph that colours wrongly: the vertex `passes` ends with the colour `seed`. The
 * linker puts this in the place of color_task(). The colours are otherwise those of seed 0. */
#include "plugins/color/algorithms.h"

struct spoiler {
    struct color_engine engine; /* first, so that a run leads here */
    const struct color_engine *honest;
    int32_t vertex, color;
};

/* The clock stops between the colouring and its check. */
static double stop_clock_and_spoil(struct color_run *run)
{
    const struct spoiler *spoiler = (const struct spoiler *)run->engine;
    run->engine->copy(run, run->job.colors + spoiler->vertex, &spoiler->color, sizeof(int32_t));
    return spoiler->honest->stop_clock(run);
}

__typeof__(color_task) honest_task __asm__("__real_color_task");
__typeof__(color_task) spoilt_task __asm__("__wrap_color_task");

int spoilt_task(const struct mc_call *call, const struct color_options *options,
                const struct color_engine *engine)
{
    struct spoiler spoiler = {*engine, engine, (int32_t)options->passes, (int32_t)options->seed};
    spoiler.engine.stop_clock = stop_clock_and_spoil;
    struct color_options plain = *options;
    plain.seed = 0;
    plain.verbose = true; /* so that a tiny graph stays with this engine */
    return honest_task(call, &plain, &spoiler.engine);
}
