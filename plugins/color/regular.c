/* Regular patterns. A sample suggests a lattice's colours, and all the arcs decide. */
#include "algorithms.h"
#include "regular/sample.h"

#include <stdlib.h>

enum { CELLS_PER_PATH = 16, MAX_SAMPLED_WEIGHT = 1 << 16, MAX_PEAK_OVER_MEAN = 16 };
enum { DENSE_OVER_MEAN = 3 };
/* The least that a sample shows of a structured mesh, of a few boxes side by side, and of one. */
enum { MESH_TWINS_PERCENT = 50, BOXES_TWINS_PERCENT = 25 };
enum { BOXES_STEADY_PERCENT = 80, BOX_STEADY_PERCENT = 95 };
enum { CPU_PAINT_RUN = 64, CUDA_PAINT_RUN = 4, ARCS_PER_LANE = 4, MAX_LANE_BITS = 5 };

/* What steps write and the host reads. For the GPU it lies in pinned memory. */
struct board {
    int32_t rows[COLOR_SAMPLES * COLOR_SAMPLED_ROW];
    struct color_verdict verdict;
};

struct findings {
    struct color_diagonal cells[REGULAR_MAX_CELLS + 1];
    struct regular_sample sample;
    int32_t members[REGULAR_MAX_CELLS];
    struct board *board, own_board;
};

static bool is_even(const struct color_run *run)
{
    if (run->reach.rule == COLOR_ADJACENT)
        return !run->may_have_dense_rows;
    return run->peak_weight <= MAX_PEAK_OVER_MEAN * (run->total_weight / run->vertices + 1);
}

/* Most graphs are ruled out by what is known already, and pay nothing. */
static bool is_worth_a_sample(const struct color_run *run)
{
    if (run->reach.rule == COLOR_ADJACENT)
        return run->has_few_diagonals || run->may_have_dense_rows;
    return run->total_weight / run->vertices <= MAX_SAMPLED_WEIGHT &&
           (is_even(run) || (run->may_have_dense_rows && run->peak_weight < run->vertices));
}

/* False, with the table spoilt, unless the sampled rows are all short. */
static bool sample_short_rows(struct color_run *run, struct board *board,
                              struct color_diagonals table)
{
    if (run->reach.rule != COLOR_ADJACENT || run->reach.side_count > 1 ||
        run->may_have_dense_rows || run->total_weight / run->vertices >= COLOR_SAMPLED_ROW)
        return false;
    int32_t count = color_sample_count(run->vertices);
    color_each(run, STEP_copy_rows, &(struct color_row_copy){run->job.graph, board->rows},
               (int64_t)count * COLOR_SAMPLED_ROW);
    memset(table.cells, 0, (table.size + 1) * sizeof *table.cells);
    if (run->engine->wait(run, false) != 0)
        return false;
    for (int32_t i = 0; i < count * COLOR_SAMPLED_ROW; i++) {
        if (board->rows[i] == COLOR_LONG_ROW)
            return false;
        if (board->rows[i] != 0)
            color_note_diagonal(&table, i / COLOR_SAMPLED_ROW, board->rows[i]);
    }
    return true;
}

static void sample_reach(struct color_run *run, struct color_diagonals table)
{
    uint64_t bytes = (table.size + 1) * sizeof *table.cells;
    struct color_arena before = run->job.scratch;
    struct color_sampling sampling = {run->reach, {color_allocate(run, bytes, 1), table.size}, 0};
    if (!is_even(run))
        sampling.dense_weight = DENSE_OVER_MEAN * (run->total_weight / run->vertices + 1);
    run->engine->fill(run, sampling.table.cells, 0, bytes);
    color_each(run, STEP_sample, &sampling, color_sample_count(run->vertices));
    run->engine->fetch(run, table.cells, sampling.table.cells, bytes);
    run->job.scratch = before;
}

static bool take_sample(struct color_run *run, struct findings *findings)
{
    struct color_diagonals table = {findings->cells, REGULAR_MIN_CELLS};
    while (table.size < REGULAR_MAX_CELLS &&
           table.size < run->total_weight / run->vertices * CELLS_PER_PATH)
        table.size *= 2;
    if (!sample_short_rows(run, findings->board, table))
        sample_reach(run, table);
    return run->status == 0 && regular_read_sample(&findings->sample, table, run->vertices);
}

static void try_diagonals(struct color_run *run, struct color_trial trial)
{
    struct color_arena before = run->job.scratch;
    uint64_t bytes = 2 * sizeof *trial.diagonals * trial.count;
    trial.diagonals = color_allocate(run, bytes, 1);
    run->engine->fill(run, trial.diagonals, 0, bytes);
    color_each(run, STEP_try_diagonals, &trial, (int64_t)run->vertices << trial.lane_bits);
    run->job.scratch = before;
}

static void paint_and_try(struct color_run *run, const struct color_lattice *lattice,
                          struct color_verdict *verdict)
{
    bool on_host = run->engine->on_host;
    *verdict = (struct color_verdict){0};
    struct color_painting painting = {*lattice, run->job.colors,
                                      on_host ? CPU_PAINT_RUN : CUDA_PAINT_RUN};
    color_each(run, STEP_paint, &painting,
               ((int64_t)run->vertices + painting.run - 1) / painting.run);
    struct color_trial trial = {
        run->reach, run->job.graph, run->job.colors, verdict, lattice->colors, 0, NULL};
    while (!on_host && trial.lane_bits < MAX_LANE_BITS &&
           ARCS_PER_LANE << trial.lane_bits < trial.graph.arcs / run->vertices)
        trial.lane_bits++;
    if (run->job.options.kind == COLOR_ACYCLIC)
        try_diagonals(run, trial);
    else if (run->reach.rule == COLOR_ADJACENT)
        color_each(run, STEP_try_arcs, &trial, (int64_t)run->vertices << trial.lane_bits);
    else
        color_each(run, STEP_try_nets, &trial, run->reach.sides[1].vertices);
}

/* Gives the count of shifts that are tried. */
static int32_t prove_clique(struct color_run *run, const int32_t *members, int32_t size,
                            struct color_verdict *verdict)
{
    struct color_clique clique = {.reach = run->reach, .verdict = verdict, .size = size};
    memcpy(clique.members, members, size * sizeof *members);
    int32_t room = run->vertices - members[size - 1], shifts = COLOR_MAX_CLIQUE / size;
    shifts = shifts < room ? shifts : room;
    color_each(run, STEP_prove_clique, &clique, (int64_t)shifts * size);
    return shifts;
}

/* A lattice is kept if it is optimal. Otherwise the rows must repeat, so that first fit gets its
 * chance, and it must leave no colour out. */
static void try_lattice(struct color_run *run, struct findings *findings, bool last,
                        struct color_regularity *found)
{
    struct color_lattice lattice;
    struct color_verdict *verdict = &findings->board->verdict;
    int32_t bound = regular_guess_clique(&findings->sample, findings->members), shifts = 0;
    if (!regular_find_lattice(&findings->sample, bound, found->repeats ? 2 * bound : bound,
                              &lattice))
        return;
    paint_and_try(run, &lattice, verdict);
    if (lattice.colors > 2 && lattice.colors <= bound && lattice.colors <= COLOR_MAX_CLIQUE)
        shifts = prove_clique(run, findings->members, lattice.colors, verdict);
    if (run->engine->wait(run, last) == 0 && !verdict->clash) {
        found->optimal =
            lattice.colors == 2 || verdict->full_net || memchr(verdict->no_clique, 0, shifts);
        bool uses_all = lattice.is_tiled || lattice.strides[1] >= (uint32_t)lattice.colors;
        found->painted = found->optimal || (found->repeats && uses_all);
        run->job.trace->took[COLOR_AS_LATTICE] = found->painted;
    }
    if (!found->optimal)
        run->job.done_event = NULL;
}

static bool try_acyclic_lattice(struct color_run *run, struct findings *findings)
{
    struct color_lattice lattice;
    if (!regular_find_acyclic_lattice(&findings->sample, &lattice))
        return false;
    paint_and_try(run, &lattice, &findings->board->verdict);
    return run->engine->wait(run, false) == 0 && !findings->board->verdict.clash;
}

struct color_regularity color_try_regular(struct color_run *run, bool last)
{
    struct color_regularity found = {0};
    if (!is_worth_a_sample(run))
        return found;
    struct findings *findings = malloc(sizeof *findings);
    if (!findings) {
        color_fail_host_memory(run, sizeof *findings);
        return found;
    }
    findings->board =
        run->engine->on_host ? &findings->own_board : (struct board *)run->job.pinned.next;
    if (take_sample(run, findings)) {
        int twins = regular_twins_percent(&findings->sample);
        int steady = regular_steady_percent(&findings->sample);
        found.has_twins = twins >= MESH_TWINS_PERCENT;
        found.repeats = twins >= BOXES_TWINS_PERCENT && steady >= BOXES_STEADY_PERCENT;
        if (run->job.options.kind == COLOR_ACYCLIC)
            found.painted = found.repeats && try_acyclic_lattice(run, findings);
        else if (steady >= BOX_STEADY_PERCENT && !run->job.preset && run->vertices == run->owned)
            try_lattice(run, findings, last, &found);
    }
    free(findings);
    return found;
}

struct color_regularity color_try_regular_at_two(struct color_run *run)
{
    struct color_regularity found = {0};
    int64_t total_weight = run->total_weight, peak_weight = run->peak_weight;
    struct color_arena before = run->job.scratch;
    run->reach.rule = COLOR_WITHIN_TWO;
    run->reach.weights = color_allocate(run, run->vertices, sizeof *run->reach.weights);
    if (run->has_few_diagonals && color_tally(run, STEP_weigh, &run->reach, run->vertices) == 0) {
        run->total_weight = (int64_t)run->wave.sum;
        run->peak_weight = (int64_t)run->wave.peak;
        found = color_try_regular(run, false);
    }
    run->reach.rule = COLOR_ADJACENT;
    run->reach.weights = NULL;
    run->job.scratch = before;
    run->total_weight = total_weight;
    run->peak_weight = peak_weight;
    return found;
}
