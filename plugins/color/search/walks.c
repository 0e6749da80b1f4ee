/* Where a round of walks runs. That changes only the time. */
#include "search.h"

#include <stdlib.h>

#ifdef MC_HAVE_CUDA
/* Beyond this a walk waits for the device's memory at each step, and a core is quicker. */
enum { DEVICE_WALK_BYTES = 2 << 20 };

/* False if the scratch is too small. The core comes first, so it keeps its place. */
static bool lay_out_on_device(const struct color_run *run, struct search_round *round)
{
    struct color_arena scratch = run->job.scratch;
    struct search_core *core = &round->core;
    uint64_t vertices = core->vertices, walk_bytes = search_walk_bytes(core);
    core->neighbors = color_take(&scratch, core->offsets[vertices], sizeof *core->neighbors);
    core->offsets = color_take(&scratch, vertices + 1, sizeof *core->offsets);
    core->fixed = color_take(&scratch, vertices, sizeof *core->fixed);
    round->colors = color_take(&scratch, round->members * vertices, sizeof *round->colors);
    round->turns = color_take(&scratch, round->members, sizeof *round->turns);
    round->memory = color_take(&scratch, round->members, walk_bytes);
    round->stop = run->job.call->device_stop;
    return !scratch.exhausted && walk_bytes <= DEVICE_WALK_BYTES;
}

static void upload_core(struct color_run *run, const struct search_core *to,
                        const struct search_core *from)
{
    uint64_t vertices = from->vertices, arcs = from->offsets[vertices];
    run->engine->copy(run, to->neighbors, from->neighbors, arcs * sizeof *to->neighbors);
    run->engine->copy(run, to->offsets, from->offsets, (vertices + 1) * sizeof *to->offsets);
    run->engine->copy(run, to->fixed, from->fixed, vertices * sizeof *to->fixed);
}

static bool walk_on_device(struct search_population *population, const struct search_round *round)
{
    struct color_run *run = population->run;
    struct search_round there = *round;
    if (run->engine->on_host || !lay_out_on_device(run, &there))
        return false;
    uint64_t color_bytes = (uint64_t)round->members * round->core.vertices * sizeof *round->colors;
    uint64_t turn_bytes = round->members * sizeof *round->turns;
    if (!population->uploaded)
        upload_core(run, &there.core, &round->core);
    population->uploaded = population->on_device = true;
    run->engine->copy(run, there.colors, round->colors, color_bytes);
    run->engine->copy(run, there.turns, round->turns, turn_bytes);
    if (run->status == 0)
        run->status = search_launch(&run->job, &there);
    run->engine->fetch(run, round->turns, there.turns, turn_bytes);
    run->engine->fetch(run, round->colors, there.colors, color_bytes);
    return true;
}
#endif

struct host_round {
    const struct search_round *round;
    bool by_worker; /* memory is a thread's, and not a member's, where threads are the fewer */
};

static void walk_members(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    const struct host_round *host = arg;
    const struct search_round round = *host->round;
    for (uint64_t member = begin; member < end; member++)
        search_walk_once(&round, (int32_t)member,
                         round.memory +
                             (host->by_worker ? worker : member) * search_walk_bytes(&round.core));
}

static void walk_on_host(struct search_population *population, struct search_round *round)
{
    struct color_run *run = population->run;
    const struct mc_call *call = run->job.call;
    struct host_round host = {round, call->threads < (uint32_t)round->members};
    uint64_t walks = host.by_worker ? call->threads : (uint32_t)round->members;
    if (population->memory_bytes < walks * search_walk_bytes(&round->core)) {
        free(population->memory);
        population->memory_bytes = walks * search_walk_bytes(&round->core);
        population->memory = color_allocate_host(run, population->memory_bytes, 1);
    }
    round->memory = population->memory;
    population->on_host = true;
    if (run->status == 0)
        call->host->parallel_for(call, round->members, 1, walk_members, &host);
    color_must_end(run);
}

void search_walk_all(struct search_population *population, int32_t steps)
{
    struct search_round round = {.core = population->core,
                                 .colors = population->children,
                                 .turns = population->turns,
                                 .members = population->members,
                                 .steps = steps,
                                 .stop = population->run->job.call->stop};
#ifdef MC_HAVE_CUDA
    if (walk_on_device(population, &round))
        return;
#endif
    walk_on_host(population, &round);
}
