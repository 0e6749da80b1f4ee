/* First fit on the host, for work that is too deep for waves. serial/ holds the colourers. */
#include "algorithms.h"
#include "serial/serial.h"

#include <stdlib.h>

/* Sort the numbers in the memory of the list by their bits from `low_bit` up. */
static void sort_list(struct color_run *run, int low_bit)
{
    uint64_t bytes = (run->vertices + 32ULL) * sizeof(uint64_t);
    struct color_arena before = run->job.scratch;
    void *spare = color_malloc_mapped(bytes);
    if (!spare)
        color_fail_host_memory(run, bytes);
    run->job.scratch = (struct color_arena){.next = spare, .left_bytes = spare ? bytes : 0};
    run->engine->sort(run, (uint64_t *)run->list.items, run->vertices, low_bit, 64);
    run->job.scratch = before;
    free(spare);
}

const uint64_t *color_sort_numbers(struct color_run *run, struct color_numbering numbering)
{
    uint64_t *numbers = (uint64_t *)run->list.items;
    for (int32_t vertex = 0; vertex < run->vertices; vertex++)
        numbers[vertex] = color_number(&numbering, vertex);
    sort_list(run, 0);
    return numbers;
}

/* In the memory of the list: each vertex lands on a number that has been read. */
static const int32_t *sort_vertices(struct color_run *run, uint32_t *keys, bool ties_by_id)
{
    struct color_numbering numbering = {keys, run->job.options.seed};
    uint64_t *numbers = (uint64_t *)run->list.items;
    if (ties_by_id) {
        for (int32_t vertex = 0; vertex < run->vertices; vertex++)
            numbers[vertex] = (uint64_t)keys[vertex] << 32 | (uint32_t)vertex;
        sort_list(run, 32);
    } else {
        color_sort_numbers(run, numbering);
    }
    for (int32_t i = 0; i < run->vertices; i++) {
        uint64_t number;
        memcpy(&number, &numbers[i], sizeof number);
        run->list.items[i] = ties_by_id ? (int32_t)number : color_numbered(&numbering, number);
    }
    return run->list.items;
}

static struct color_serial plan_fit(const struct color_run *run, int32_t *colors,
                                    const int32_t *enough)
{
    run->job.trace->took[COLOR_SERIALLY] = true;
    return (struct color_serial){.reach = run->reach,
                                 .kind = run->job.options.kind,
                                 .vertices = run->vertices,
                                 .preset = run->job.preset,
                                 .colors = colors,
                                 .enough = enough,
                                 .stop = run->job.call->stop};
}

/* Gives the count, or 0 if it is a failure. */
static int32_t take_outcome(struct color_run *run, int32_t outcome)
{
    if (outcome == MC_ERR_NO_MEMORY)
        color_fail(run, outcome, "no host memory to colour %d vertices", run->vertices);
    else if (outcome < 0)
        color_set_status(run, outcome);
    return outcome < 0 ? 0 : outcome;
}

int32_t color_fit_serially(struct color_run *run, uint32_t *keys, int32_t *colors, int32_t enough)
{
    struct color_serial fit = plan_fit(run, colors, &enough);
    if (keys && run->status == 0)
        fit.order = sort_vertices(run, keys, false);
    return run->status == 0 ? take_outcome(run, color_serial_fit(&fit)) : 0;
}

/* Each order runs until it has lost, so timing decides only how soon the loser ends. That of
 * the ids reads memory in runs and is the quicker, so it wins a tie. */
enum { BY_ID, BY_DEGREE, ORDERS };

struct race {
    struct color_serial fits[ORDERS];
    int32_t enough[ORDERS], outcomes[ORDERS];
};

static void run_order(void *shared, uint64_t own, uint64_t end, uint32_t worker)
{
    (void)worker;
    for (struct race *race = shared; own < end; own++) {
        int32_t count = race->outcomes[own] = color_serial_fit(&race->fits[own]);
        if (count >= 0 && count < color_load(&race->enough[own]))
            color_store(&race->enough[!own], count + (own == BY_DEGREE));
    }
}

/* Gives the lower count, whose colours are then the job's. */
static int32_t keep_better(struct color_run *run, int32_t count, int32_t outcome,
                           const int32_t *trial)
{
    int32_t its = take_outcome(run, outcome);
    if (its >= count)
        return count;
    run->engine->copy(run, run->job.colors, trial, run->vertices * sizeof *trial);
    return its;
}

static int32_t challenge_at_two(struct color_run *run, int32_t count, int32_t *trial)
{
    struct color_serial fit = plan_fit(run, trial, &count);
    fit.kind = COLOR_PLAIN;
    fit.reach.rule = COLOR_WITHIN_TWO;
    return keep_better(run, count, color_serial_fit(&fit), trial);
}

static bool race_on_host(struct color_run *run, int32_t enough, bool at_two)
{
    struct color_arena before = run->job.scratch;
    uint32_t *keys = color_keys_by(run, COLOR_BY_DEGREE);
    color_put_ghosts_last(run, keys);
    run->job.scratch = before;
    if (run->status != 0)
        return false;
    struct race race = {.enough = {enough, enough}};
    race.fits[BY_DEGREE] = plan_fit(run, (int32_t *)keys, &race.enough[BY_DEGREE]);
    race.fits[BY_DEGREE].order = sort_vertices(run, keys, true);
    race.fits[BY_ID] = plan_fit(run, run->job.colors, &race.enough[BY_ID]);
    if (run->status != 0)
        return false;
    run->job.call->host->parallel_for(run->job.call, ORDERS, 1, run_order, &race);
    int32_t count = take_outcome(run, race.outcomes[BY_ID]);
    count = keep_better(run, count, race.outcomes[BY_DEGREE], (int32_t *)keys);
    if (at_two && run->status == 0)
        count = challenge_at_two(run, count, (int32_t *)keys);
    return count < enough;
}

/* Entries past the graph's last row become loops. */
static void close_off(const struct color_graph *graph)
{
    int32_t *neighbors = (int32_t *)graph->neighbors;
    for (int32_t vertex = 0; vertex < graph->vertices; vertex++)
        for (int64_t arc = color_offset(graph, vertex); arc < color_offset(graph, vertex + 1);
             arc++)
            neighbors[arc] = neighbors[arc] < graph->vertices ? neighbors[arc] : vertex;
}

bool color_head_needs(struct color_run *run, int32_t vertices, int32_t count)
{
    struct color_run head = *run;
    head.mirror = NULL;
    head.vertices = head.owned = vertices;
    for (int i = 0; i < head.reach.side_count; i++) {
        struct color_graph *side = &head.reach.sides[i];
        side->vertices = vertices;
        side->arcs = color_fetch_offset(&head, side, vertices);
    }
    struct color_run *host = color_mirror(&head);
    for (int i = 0; host && i < host->reach.side_count; i++)
        close_off(&host->reach.sides[i]);
    bool needs = host && color_fit_serially(host, NULL, host->job.colors, count) >= count;
    color_set_status(run, host ? host->status : head.status);
    free(head.mirror);
    return needs;
}

bool color_race_orders(struct color_run *run, int32_t enough, bool at_two)
{
    struct color_run *host = run->engine->on_host ? run : color_mirror(run);
    bool won = host && race_on_host(host, enough, at_two);
    if (host && host != run)
        color_take_from_mirror(run, run->job.colors);
    color_trace_round(&run->job, "first-fit", run->vertices, run->vertices);
    return won;
}
