/* Every step: its name, the struct of its arguments, and whether it enlists vertices. */
#ifndef COLOR_STEPS_ALL_H
#define COLOR_STEPS_ALL_H

#include "balance.h"
#include "bipartite.h"
#include "first_fit.h"
#include "given.h"
#include "input.h"
#include "regular.h"
#include "square.h"
#include "two_stage.h"
#include "validate_pairs.h"

/* One thread runs these on each number of a range. */
#define COLOR_ITEM_STEPS(X)                                                                        \
    X(enlist_all, color_survey, true)                                                              \
    X(number, color_survey, false)                                                                 \
    X(count_colors, color_survey, false)                                                           \
    X(check_offsets, color_check, false)                                                           \
    X(check_arcs, color_check, false)                                                              \
    X(check_rows, color_check, false)                                                              \
    X(check_preset, color_given, false)                                                            \
    X(place_sequence, color_given, false)                                                          \
    X(put_ghosts_last, color_given, false)                                                         \
    X(drop_ghosts, color_ghosts, false)                                                            \
    X(adopt_ghosts, color_ghosts, false)                                                           \
    X(transpose, color_transpose, false)                                                           \
    X(weigh, color_reach, false)                                                                   \
    X(size_square, color_square, false)                                                            \
    X(fill_square, color_square, false)                                                            \
    X(copy_rows, color_row_copy, false)                                                            \
    X(paint, color_painting, false)                                                                \
    X(try_arcs, color_trial, false)                                                                \
    X(try_diagonals, color_trial, false)                                                           \
    X(try_nets, color_trial, false)                                                                \
    X(gather, color_rounds, true)                                                                  \
    X(uncolor, color_tail, false)                                                                  \
    X(mark_used, color_tail, false)                                                                \
    X(widen, color_tail, false)                                                                    \
    X(place, color_tail, false)                                                                    \
    X(enlist_ready, color_fit, true)                                                               \
    X(reorder, color_reorder, false)                                                               \
    X(enlist_level, color_peel, true)                                                              \
    X(plant, color_forest, false)                                                                  \
    X(join, color_forest, false)                                                                   \
    X(take_side, color_forest, false)                                                              \
    X(group, color_balance, false)                                                                 \
    X(find_start, color_balance, false)                                                            \
    X(measure, color_balance, false)                                                               \
    X(release, color_balance, false)                                                               \
    X(admit, color_balance, false)                                                                 \
    X(validate_range, color_validation, false)                                                     \
    X(validate_arcs, color_validation, false)                                                      \
    X(validate_rows, color_validation, false)                                                      \
    X(validate_groups, color_validation, false)                                                    \
    X(find_hubs, color_pairs, false)                                                               \
    X(validate_stars, color_pairs, false)                                                          \
    X(find_distinct, color_pairs, false)                                                           \
    X(validate_trees, color_pairs, false)

/* The largest team runs these on each number of a short range. */
#define COLOR_BLOCK_STEPS(X)                                                                       \
    X(sample, color_sampling, false)                                                               \
    X(prove_clique, color_clique, false)

/* A team runs these on each vertex of a wave. */
#define COLOR_TEAM_STEPS(X)                                                                        \
    X(orient, color_rounds, false)                                                                 \
    X(pick, color_rounds, false)                                                                   \
    X(correct, color_rounds, false)                                                                \
    X(compact, color_tail, false)                                                                  \
    X(count_waits, color_fit, false)                                                               \
    X(fit, color_fit, true)                                                                        \
    X(count_degree, color_peel, false)                                                             \
    X(peel, color_peel, true)                                                                      \
    X(wish, color_balance, false)                                                                  \
    X(contest, color_balance, false)

#define COLOR_STEP_CONSTANT(name, arguments, enlists) STEP_##name,
enum color_step {
    COLOR_ITEM_STEPS(COLOR_STEP_CONSTANT) COLOR_BLOCK_STEPS(COLOR_STEP_CONSTANT)
        COLOR_TEAM_STEPS(COLOR_STEP_CONSTANT)
};
#undef COLOR_STEP_CONSTANT

#endif
