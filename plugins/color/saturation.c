/* Brélaz's DSATUR, on the host: next comes the vertex that sees the most colours. It is serial by
 * nature, so `fewest` tries it only on small graphs. */
#include "algorithms.h"

#include <stdlib.h>

enum { UNCOLORED = -1, VERTICES_PER_POLL = 64 };

/* The uncoloured vertices, in a heap with the greatest urgency first. */
struct saturation {
    struct color_run *run;
    int32_t *colors;
    int32_t *heap, *places, size;
    uint64_t *urgencies; /* the count of colours seen, above that of paths to uncoloured vertices */
    uint64_t *seen;      /* `words` for each vertex */
    int64_t words;
    int32_t color; /* the latest */
};

static bool precedes(const struct saturation *search, int32_t one, int32_t other)
{
    uint64_t first = search->urgencies[one], second = search->urgencies[other];
    uint32_t seed = search->run->job.options.seed;
    return first != second ? first > second : color_hash(one, seed) < color_hash(other, seed);
}

static void put(const struct saturation *search, int32_t vertex, int32_t place)
{
    search->heap[place] = vertex;
    search->places[vertex] = place;
}

/* Move a vertex up or down from a place to where it belongs. */
static void settle(const struct saturation *search, int32_t vertex, int32_t place)
{
    const int32_t *heap = search->heap;
    for (; place > 0 && precedes(search, vertex, heap[(place - 1) / 2]); place = (place - 1) / 2)
        put(search, heap[(place - 1) / 2], place);
    for (int32_t child; (child = 2 * place + 1) < search->size; place = child) {
        child += child + 1 < search->size && precedes(search, heap[child + 1], heap[child]);
        if (precedes(search, vertex, heap[child]))
            break;
        put(search, heap[child], place);
    }
    put(search, vertex, place);
}

static void saturate(void *context, struct color_team *team, int32_t other, int32_t color)
{
    (void)team;
    const struct saturation *search = context;
    if (color != UNCOLORED)
        return;
    uint64_t *word = &search->seen[other * search->words + search->color / 64];
    uint64_t bit = UINT64_C(1) << search->color % 64;
    search->urgencies[other] += ((uint64_t) !(*word & bit) << 32) - 1;
    *word |= bit;
    settle(search, other, search->places[other]);
}

static void fill_heap(struct saturation *search)
{
    for (int32_t vertex = 0; vertex < search->run->vertices; vertex++) {
        search->colors[vertex] = UNCOLORED;
        color_visit(NULL, &search->run->reach, vertex, NULL, color_count_one,
                    &search->urgencies[vertex]);
        settle(search, vertex, search->size++);
    }
}

/* Gives the count of colours, or `limit` as soon as it needs as many. */
static int32_t drain_heap(struct saturation *search, int32_t limit)
{
    int32_t count = 0;
    while (search->size > 0 && count < limit) {
        if (search->size % VERTICES_PER_POLL == 0 && color_must_end(search->run))
            return limit;
        int32_t vertex = search->heap[0];
        search->size--;
        settle(search, search->heap[search->size], 0);
        const uint64_t *seen = &search->seen[vertex * search->words];
        int32_t word = 0;
        while (seen[word] == UINT64_MAX)
            word++;
        search->colors[vertex] = search->color = word * 64 + color_lowest_bit(~seen[word]);
        count = search->color < count ? count : search->color + 1;
        color_visit(NULL, &search->run->reach, vertex, search->colors, saturate, search);
    }
    return count;
}

static int32_t saturate_on_host(struct color_run *run, int32_t limit, int32_t *colors)
{
    struct saturation search = {.run = run, .colors = colors, .words = limit / 64 + 1};
    search.heap = run->list.items;
    search.places = run->list.items + run->vertices;
    search.urgencies = color_allocate_host(run, run->vertices, sizeof(uint64_t));
    search.seen = color_allocate_host(run, run->vertices * search.words, sizeof(uint64_t));
    int32_t count = limit;
    if (run->status == 0) {
        fill_heap(&search);
        count = drain_heap(&search, limit);
    }
    free(search.urgencies);
    free(search.seen);
    return count;
}

int32_t color_by_saturation(struct color_run *run, int32_t limit, int32_t *colors)
{
    if (run->engine->on_host)
        return saturate_on_host(run, limit, colors);
    struct color_run *host = color_mirror(run);
    if (!host)
        return limit;
    int32_t count = saturate_on_host(host, limit, host->job.colors);
    color_take_from_mirror(run, colors);
    return count;
}
