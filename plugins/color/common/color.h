/* What the colouring algorithms share: a checked graph, their options and their memory. Both C and
 * CUDA include this. */
#ifndef COLOR_COLOR_H
#define COLOR_COLOR_H

#include <manycore/plugin.h>

#include <assert.h>

#ifdef __cplusplus
extern "C" {
#endif

#define COLOR_INLINE MC_ANYWHERE static inline

/* A CSR in the body's memory. Offsets rise from 0 to `arcs`, and every neighbour is in range. Rows
 * may be unsorted, and may hold loops and repeats. */
struct color_graph {
    const void *offsets; /* vertices + 1 of them: int64_t if `wide`, else int32_t */
    const int32_t *neighbors;
    int64_t arcs;
    int32_t vertices;
    bool wide;
};

COLOR_INLINE int64_t color_offset(const struct color_graph *graph, int64_t vertex)
{
    return graph->wide ? ((const int64_t *)graph->offsets)[vertex]
                       : ((const int32_t *)graph->offsets)[vertex];
}

/* Where that offset lies. */
static inline const char *color_offset_place(const struct color_graph *graph, int64_t vertex)
{
    return (const char *)graph->offsets + (vertex << (graph->wide ? 3 : 2));
}

COLOR_INLINE int64_t color_degree(const struct color_graph *graph, int64_t vertex)
{
    return color_offset(graph, vertex + 1) - color_offset(graph, vertex);
}

/* For each seed, a permutation of the 32-bit numbers. */
COLOR_INLINE uint32_t color_hash(uint32_t value, uint32_t seed)
{
    value ^= seed * UINT32_C(0x9e3779b9);
    value = (value ^ (value >> 16)) * UINT32_C(0x85ebca6b);
    value = (value ^ (value >> 13)) * UINT32_C(0xc2b2ae35);
    return value ^ (value >> 16);
}

/* A colour's bit among the 64 from `base`, or 0 if it is not one of them. */
COLOR_INLINE uint64_t color_bit(int32_t color, int32_t base)
{
    uint32_t bit = (uint32_t)color - (uint32_t)base;
    return (uint64_t)(bit < 64) << (bit & 63);
}

/* A cell of a hash table. Multiples of the golden ratio spread a range of keys more evenly than
 * chance would. */
COLOR_INLINE uint64_t color_spread(int32_t key, uint64_t cells)
{
    return (uint32_t)((uint32_t)key * UINT32_C(0x9e3779b9)) * cells >> 32;
}

/* In the order of the parameters' choices. */
enum color_algorithm { COLOR_FAST, COLOR_TWO_STAGE, COLOR_FEWEST, COLOR_SEARCH };
enum color_order { COLOR_BY_DEGREE, COLOR_HASHED, COLOR_NATURAL };
enum color_partial { COLOR_WHOLE, COLOR_ROWS, COLOR_COLUMNS };
enum color_kind { COLOR_PLAIN, COLOR_STAR, COLOR_ACYCLIC };

/* The parameters, as the call holds them: a union mc_value each. */
struct color_options {
    int64_t algorithm, order;
    double serial_below;
    int64_t seed, passes, distance, partial, columns;
    int64_t balance, verbose, validate, kind;
    double effort, seconds;
    int64_t colors;
};

/* Declared memory, not cleared, handed out from the front. To give memory back, take it from a copy
 * of the arena. Take all that is needed, then test `exhausted` once. */
struct color_arena {
    char *next;
    uint64_t left_bytes;
    bool exhausted;
};

/* Aligned to 256 bytes; NULL if there is too little left. */
static inline void *color_take(struct color_arena *arena, uint64_t count, size_t element_bytes)
{
    uint64_t bytes = (count * element_bytes + 255) / 256 * 256;
    if (bytes > arena->left_bytes) {
        arena->exhausted = true;
        return NULL;
    }
    void *taken = arena->next;
    arena->next += bytes;
    arena->left_bytes -= bytes;
    return taken;
}

/* What `verbose` reports. It lives in host memory. */
enum { COLOR_TRACE_ROUNDS = 128 };

/* The ways to the colours, among which the graph and the machine choose. */
enum color_path {
    COLOR_DIRECT,
    COLOR_SORTED,
    COLOR_IN_WAVES,
    COLOR_SERIALLY,
    COLOR_AS_LATTICE,
    COLOR_PATHS
};

struct color_trace {
    struct color_round {
        const char *stage;
        int64_t active;
        int64_t settled;
    } rounds[COLOR_TRACE_ROUNDS];
    int32_t round_count;
    int32_t serial_from_round; /* from 1; 0 if there was no serial stage */
    int64_t serial_vertices;
    int64_t recolorings;
    bool took[COLOR_PATHS];
};

/* One colouring. The scratch holds at least the CSR's size plus 20 bytes a vertex, and never less
 * than 256 KiB; the pinned memory, which only a CUDA body has, holds 64 KiB. */
struct color_job {
    const struct mc_call *call; /* the stream, the stop flags and the host's services */
    struct color_graph graph;
    int64_t row_limit;                /* no row of the graph is longer */
    const int32_t *preset, *sequence; /* NULL if they are not given */
    struct color_options options;
    struct color_arena scratch;
    struct color_arena pinned;
    struct color_trace *trace; /* reported if verbose */
    int32_t *colors;           /* the result, not cleared */
    void *done_event;          /* NULL, or a cudaEvent_t that `fast` records behind its kernels */
};

/* Add a round to the trace. The last entry sums up the rounds that do not fit. */
void color_trace_round(const struct color_job *job, const char *stage, int64_t active,
                       int64_t settled);

/* Fail the call because an arena is exhausted. */
int color_fail_scratch(const struct color_job *job);

/* See docs/coloring-fast.md. The graph has a vertex or more, and each arc as often as its reverse.
 * Both give the same colours, from 0 and with none left out. They return 0, MC_ERR_STOPPED or what
 * `fail` returned. The CUDA one may wait for the stream, and may leave work on it: the caller waits
 * for that, and then asks whether a kernel saw the stop flag. It records the job's `done_event`. */
int color_fast_cpu(const struct color_job *job);
int color_fast_cuda(const struct color_job *job);

/* In place of its colour, give each vertex its rank in their order. It reads no neighbours. */
int color_fast_ranks_cpu(const struct color_job *job);

/* 0 for cudaSuccess; any other cudaError_t fails the call. In CUDA builds only. */
int color_cuda_status(const struct color_job *job, int error);

#ifdef __cplusplus
}
#endif
#endif
