/* The parts of a colouring. Each leaves its outcome in the run's status. Those that an algorithm
 * calls give back the scratch that they took. Colours count from 0 with none left out, and are the
 * same on both engines. */
#ifndef COLOR_ALGORITHMS_H
#define COLOR_ALGORITHMS_H

#include "engine.h"

enum {
    COLOR_PORT_OFFSETS,
    COLOR_PORT_NEIGHBORS,
    COLOR_PORT_COLORS,
    COLOR_PORT_PRESET,
    COLOR_PORT_SEQUENCE,
    COLOR_PORTS
};

/* The scratch holds the square of a pattern with so many paths for each arc, and so many in all. */
#define COLOR_SQUARE_PATHS_PER_ARC 64
#define COLOR_SQUARE_PATHS 33554432

/* Gives what a body returns for a call that cannot be served, or else 0. */
int color_check_call(const struct mc_call *call, const struct color_options *options);

struct color_shape {
    int32_t columns;
    int32_t owned;  /* the vertices that get a colour */
    int32_t ghosts; /* a graph's columns past its last row */
};

struct color_shape color_shape_of(const struct mc_call *call, const struct color_options *options);

/* Check the graph, colour it, validate the colours and report. Gives what a body returns. */
int color_task(const struct mc_call *call, const struct color_options *options,
               const struct color_engine *engine);

/* Before anything is allocated. If the graph is too small to be worth the device, give the run the
 * CPU engine, and its graph and colours in pinned memory. Gives its scratch to free(), or NULL. */
void *color_move_to_host(struct color_run *run);

/* Check the job's graph, which has `columns` columns. True if it is also symmetric. */
bool color_check(struct color_run *run, int32_t columns);

/* Check the job's preset, if it has one, and note its count of colours. */
void color_check_preset(struct color_run *run);

/* Make the job's checked graph square. This may add vertices, with colours in the scratch. */
void color_take_in_ghosts(struct color_run *run, int32_t columns);

/* Change keys, if there are any, so that vertices that were added come last. */
void color_put_ghosts_last(struct color_run *run, uint32_t *keys);

/* Fill in the run's reach, total weight and list. */
void color_prepare(struct color_run *run, int32_t columns, bool symmetric);

/* Whether, two arcs away, one host thread is quicker than waves. */
bool color_is_deep(const struct color_run *run);

/* Whether only neighbours must differ, and any vertex may take any colour. */
bool color_is_plain(const struct color_run *run);

/* Whether the kernels of fast/ can colour this run. */
bool color_suits_fast(const struct color_run *run);

/* The algorithm `fast`. It may use all the scratch. `last` says that no timed work follows.
 * True if it has proved that no colouring has fewer colours. */
bool color_by_default(struct color_run *run, bool last);

struct color_regularity {
    bool has_twins; /* many a row is like another, as in a structured mesh of any shape */
    bool repeats;   /* the rows do, as a grid's or a band's */
    bool painted;   /* the job has a lattice's colours, and they are valid */
    bool optimal;   /* a clique needs them all */
};

/* See docs/coloring-fast.md. It may spoil the job's colours. */
struct color_regularity color_try_regular(struct color_run *run, bool last);

/* The same as if a run at distance 1 were at distance 2. */
struct color_regularity color_try_regular_at_two(struct color_run *run);

/* For a plain run only. It may use the second side's neighbours as scratch. */
void color_two_stage(struct color_run *run);

/* The serial stage, on the current wave. It also turns the rounds' colours into the result. */
void color_finish_rounds(struct color_run *run, const struct color_rounds *rounds);

/* What serial first fit gives in the order of the keys, or with NULL in that of the ids, under the
 * job's kind and preset. Gives the count of colours. */
int32_t color_first_fit(struct color_run *run, uint32_t *keys, int32_t *colors);

/* The same, but it ends unfinished, with a count of `enough` or more, once it needs so many. */
int32_t color_first_fit_below(struct color_run *run, uint32_t *keys, int32_t *colors,
                              int32_t enough);

/* That on one thread, for a run on the host. Presets do not count. */
int32_t color_fit_serially(struct color_run *run, uint32_t *keys, int32_t *colors, int32_t enough);

/* First fit into the job's colours, as a round of the trace. */
void color_first_fit_by(struct color_run *run, uint32_t *keys);

/* Keys in the scratch, for an order that users can name, and for the job's sequence. */
uint32_t *color_keys_by(struct color_run *run, enum color_order order);
uint32_t *color_keys_of_sequence(struct color_run *run);

/* The better of two first fits on the host: by falling weight and then by id, and by id alone.
 * `at_two` adds a plain one at distance 2. False, with the job's colours spoilt, if all need
 * `enough` colours. */
bool color_race_orders(struct color_run *run, int32_t enough, bool at_two);

/* Whether first fit in id order has used `count` colours by the end of the first `vertices`. Only
 * their rows go to the host. For a run at distance 1. */
bool color_head_needs(struct color_run *run, int32_t vertices, int32_t count);

/* Keys for first fit, with which it needs at most one colour more than the degeneracy. */
void color_smallest_last(struct color_run *run, uint32_t *keys);

/* Put the `core` vertices of lowest number in DSATUR's order. False, with the keys spoilt, if they
 * would need `limit` colours. */
bool color_saturate_core(struct color_run *run, uint32_t *keys, int32_t core, int32_t limit);

/* On the host: the vertices' numbers, rising, in the memory of the list. */
const uint64_t *color_sort_numbers(struct color_run *run, struct color_numbering numbering);

void color_fewest(struct color_run *run);

/* See docs/coloring-search.md. It adds its own fields to the report. */
void color_search(struct color_run *run);

/* Even out the classes of the job's colours. */
void color_balance(struct color_run *run);

/* Fail the run unless the job's colours obey the rule. It comes last, and overwrites `spare`. */
int32_t color_validate(struct color_run *run); /* gives the count of colours */

#endif
