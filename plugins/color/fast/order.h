/* The order in which `fast` colours, which is all that decides its colours: every body gives what
 * serial first fit gives in this order. Vertices go by falling degree class, and within a class in
 * the order of a seeded walk over the ids. Then the leaders, which are the first vertices of that
 * order, are sorted by exact degree. A vertex's place in the order is its rank. */
#ifndef COLOR_FAST_ORDER_H
#define COLOR_FAST_ORDER_H

#include "../color.h"

enum {
    FAST_CLASSES = 256,
    FAST_NO_CLASS = FAST_CLASSES - 1,
    FAST_EXACT_DEGREE = 64,
    FAST_LEADERS = 1024, /* at most; each has more than FAST_EXACT_DEGREE arcs */
    FAST_TILE = 32,
    FAST_TILED_VERTICES = 1 << 19,
    FAST_TILED_DEGREE = 12,
    FAST_TILED_FLOOR = 2,
};

COLOR_INLINE int fast_log2(uint32_t value)
{
#ifdef __CUDA_ARCH__
    return 31 - __clz(value);
#else
    return 31 - __builtin_clz(value);
#endif
}

/* Class 0 holds the highest degrees. Each degree up to FAST_EXACT_DEGREE has a class of its own,
 * and each octave above has sixteen, the last of which ends on a power of two. */
COLOR_INLINE int fast_class(int64_t degree)
{
    if (degree <= FAST_EXACT_DEGREE)
        return FAST_NO_CLASS - 1 - (int)degree;
    uint32_t below = degree > INT32_MAX ? INT32_MAX : (uint32_t)degree - 1;
    int shift = fast_log2(below) - 4;
    int level = 17 + shift * 16 + (int)(below >> shift);
    return level < FAST_NO_CLASS ? FAST_NO_CLASS - 1 - level : 0;
}

/* What the leaders are sorted by, from the greatest down. Equals keep their order. */
COLOR_INLINE int32_t fast_leader_key(const struct color_graph *graph, int32_t vertex)
{
    int64_t degree = color_degree(graph, vertex);
    return degree > INT32_MAX ? INT32_MAX : (int32_t)degree;
}

/* The ids are cut into tiles. The walk takes the tiles in a pseudo-random order, and a tile's
 * members in bit-reversed order. Both keep chains of dependent vertices short, and the second packs
 * the colours of a mesh more tightly than chance would.
 *
 * It takes the first member of every tile, then the second, and so on. But a graph that is too
 * large for a cache, and whose rows are too short to be read efficiently one by one, is `tiled`:
 * the walk takes a whole tile at a time, and the lowest degrees share a class, since each class is
 * a pass over the graph. */
struct fast_walk {
    uint32_t tiles;
    uint32_t mask; /* the least 2^k - 1 that covers the tiles */
    uint32_t fold_bits;
    uint32_t key;
    uint32_t degree_floor;
    bool tiled;
};

static inline struct fast_walk fast_walk_plan(const struct color_graph *graph, uint32_t seed)
{
    uint32_t last_tile = (uint32_t)(graph->vertices - 1) / FAST_TILE;
    uint32_t bits = fast_log2(last_tile | 1) + 1;
    struct fast_walk walk;
    walk.tiles = last_tile + 1;
    walk.mask = (UINT32_C(1) << bits) - 1;
    walk.fold_bits = (bits + 1) / 2;
    walk.key = color_hash(1, seed);
    walk.tiled =
        graph->vertices > FAST_TILED_VERTICES && graph->arcs / graph->vertices < FAST_TILED_DEGREE;
    walk.degree_floor = walk.tiled ? FAST_TILED_FLOOR : 0;
    return walk;
}

/* The first id of the walk's n-th tile. Each round permutes the numbers up to the mask, so
 * repeating it until the result is in range permutes the tiles. */
COLOR_INLINE uint32_t fast_walk_tile(const struct fast_walk *walk, uint32_t n)
{
    do {
        n = ((n + walk->key) * UINT32_C(0x9e3779b1)) & walk->mask;
        n = ((n ^ (n >> walk->fold_bits)) * UINT32_C(0x85ebca6b)) & walk->mask;
        n = ((n ^ (n >> walk->fold_bits)) * UINT32_C(0xc2b2ae35)) & walk->mask;
        n ^= n >> walk->fold_bits;
    } while (n >= walk->tiles);
    return n * FAST_TILE;
}

/* What to add to that for its n-th member, which in the last tile may lie past the last vertex. */
COLOR_INLINE uint32_t fast_walk_member(const struct fast_walk *walk, uint32_t n)
{
    uint32_t reversed = (n & 1) << 4 | (n & 2) << 2 | (n & 4) | (n & 8) >> 2 | (n & 16) >> 4;
    return reversed ^ (walk->key >> 27);
}

COLOR_INLINE int fast_walk_class(const struct fast_walk *walk, int64_t degree)
{
    return fast_class(degree > walk->degree_floor ? degree : walk->degree_floor);
}

/* Until a vertex has its colour, its entry among the colours is negative and holds its rank, so one
 * read tells all about a neighbour. This is its own inverse. */
COLOR_INLINE int32_t fast_pending(int32_t rank)
{
    return ~rank;
}

/* Whether an entry is pending, and ahead of the pending entry `own`. */
COLOR_INLINE bool fast_is_ahead(int32_t entry, int32_t own)
{
    return (uint32_t)entry > (uint32_t)own;
}

#endif
