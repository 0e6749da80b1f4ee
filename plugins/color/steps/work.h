/* How work is handed to an engine. An algorithm is a host function that launches steps, and a step
 * is written once, in steps/, for CPU threads and for CUDA. */
#ifndef COLOR_WORK_H
#define COLOR_WORK_H

#include "../common/color.h"

/* Load is balanced by a vertex's weight, the count of entries that a visit to its neighbours reads.
 * On the GPU a light vertex gets a thread or a few, a middling one a warp and a heavy one a block.
 */
enum color_tier { COLOR_LIGHT, COLOR_MIDDLING, COLOR_HEAVY, COLOR_TIERS };
enum { COLOR_MIDDLING_WEIGHT = 64, COLOR_HEAVY_WEIGHT = 2048 };

COLOR_INLINE enum color_tier color_tier_of(int64_t weight)
{
    if (weight < COLOR_MIDDLING_WEIGHT)
        return COLOR_LIGHT;
    return weight < COLOR_HEAVY_WEIGHT ? COLOR_MIDDLING : COLOR_HEAVY;
}

/* Room for every vertex once, by tier. The two heavier tiers share the second half from its ends.
 */
struct color_list {
    int32_t *items; /* 2 * capacity */
    int64_t capacity;
};

COLOR_INLINE int32_t *color_list_item(const struct color_list *list, int tier, int64_t index)
{
    if (tier == COLOR_HEAVY)
        return list->items + 2 * list->capacity - 1 - index;
    return list->items + tier * list->capacity + index;
}

/* What a launch leaves behind: the vertices that it enlisted, in no fixed order, and its tallies.
 */
struct color_wave {
    uint32_t begin[COLOR_TIERS];
    uint32_t size[COLOR_TIERS];
    uint64_t sum;
    uint64_t peak;
    uint64_t marks;
};

COLOR_INLINE int64_t color_wave_size(const struct color_wave *wave)
{
    return (int64_t)wave->size[COLOR_LIGHT] + wave->size[COLOR_MIDDLING] + wave->size[COLOR_HEAVY];
}

/* One launch. Both waves are in the engine's memory. */
struct color_work {
    struct color_list list;
    const struct color_wave *from; /* the vertices to work on; NULL for the items 0 to count - 1 */
    struct color_wave *into;       /* its vertices follow those of `from` in the list */
    int64_t count;       /* with `from`: the threads that it can keep busy; 0 if unknown */
    int32_t light_lanes; /* threads for a light vertex: a power of two up to 32 */
};

/* Where the vertices that a launch enlists begin. */
COLOR_INLINE uint32_t color_work_begin(const struct color_work *work, int tier)
{
    return work->from ? work->from->begin[tier] + work->from->size[tier] : 0;
}

/* The arcs in one item of a step that walks over all arcs. */
enum { COLOR_CPU_PIECE_ARCS = 256, COLOR_CUDA_PIECE_ARCS = 16 };

#endif
