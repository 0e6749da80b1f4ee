/* Brélaz's DSATUR: next comes the vertex that sees the most colours. It is serial by nature, so it
 * runs on the host, and orders only the core of a large graph. */
#include "algorithms.h"

#include <stdlib.h>

enum { ABSENT = -1, VERTICES_PER_POLL = 64 };

struct member {
    uint64_t urgency; /* the count of colours seen, above that of paths to uncoloured members */
    uint32_t hash;
    int32_t vertex;
    int32_t place; /* in the heap */
};

struct saturation {
    struct color_run *run;
    struct member *members;
    int32_t *index_of; /* for each vertex; ABSENT unless it is an uncoloured member */
    int32_t *heap;     /* the uncoloured members, with the most urgent first */
    int32_t size;
    uint64_t *seen; /* `words` for each member */
    int64_t words;
    int32_t color; /* the latest */
};

static bool precedes(const struct saturation *search, int32_t index, int32_t other_index)
{
    const struct member *one = &search->members[index], *other = &search->members[other_index];
    return one->urgency != other->urgency ? one->urgency > other->urgency : one->hash < other->hash;
}

static void put(const struct saturation *search, int32_t index, int32_t place)
{
    search->heap[place] = index;
    search->members[index].place = place;
}

/* Move a member up or down from a place to where it belongs. */
static void settle(const struct saturation *search, int32_t index, int32_t place)
{
    const int32_t *heap = search->heap;
    for (; place > 0 && precedes(search, index, heap[(place - 1) / 2]); place = (place - 1) / 2)
        put(search, heap[(place - 1) / 2], place);
    for (int32_t child; (child = 2 * place + 1) < search->size; place = child) {
        child += child + 1 < search->size && precedes(search, heap[child + 1], heap[child]);
        if (precedes(search, index, heap[child]))
            break;
        put(search, heap[child], place);
    }
    put(search, index, place);
}

static void count_path(void *context, struct color_team *team, int32_t other, int32_t index)
{
    (void)team;
    (void)other;
    ((struct member *)context)->urgency += index != ABSENT;
}

static void saturate(void *context, struct color_team *team, int32_t other, int32_t index)
{
    (void)team;
    (void)other;
    const struct saturation *search = context;
    if (index == ABSENT)
        return;
    uint64_t *word = &search->seen[index * search->words + search->color / 64];
    uint64_t bit = UINT64_C(1) << search->color % 64;
    search->members[index].urgency += (*word & bit ? 0 : UINT64_C(1) << 32) - 1;
    *word |= bit;
    settle(search, index, search->members[index].place);
}

static void fill_heap(struct saturation *search, struct color_numbering numbering, int32_t core)
{
    struct color_run *run = search->run;
    const uint64_t *numbers = color_sort_numbers(run, numbering);
    if (run->status != 0)
        return;
    memset(search->index_of, ABSENT, run->vertices * sizeof *search->index_of);
    for (int32_t i = 0; i < core; i++) {
        int32_t vertex = color_numbered(&numbering, numbers[i]);
        search->members[i] = (struct member){.hash = (uint32_t)numbers[i], .vertex = vertex};
        search->index_of[vertex] = i;
    }
    for (int32_t i = 0; i < core; i++) {
        if (i % VERTICES_PER_POLL == 0 && color_must_end(run))
            return;
        struct member *member = &search->members[i];
        color_visit(NULL, &run->reach, member->vertex, search->index_of, count_path, member);
        search->size++;
        settle(search, i, i);
    }
}

static bool drain_heap(struct saturation *search, uint32_t *keys, int32_t limit)
{
    for (uint32_t key = 0; search->size > 0 && search->color + 1 < limit; key++) {
        if (key % VERTICES_PER_POLL == 0 && color_must_end(search->run))
            return false;
        int32_t vertex = search->members[search->heap[0]].vertex, word = 0;
        const uint64_t *seen = &search->seen[search->heap[0] * search->words];
        search->size--;
        settle(search, search->heap[search->size], 0);
        while (seen[word] == UINT64_MAX)
            word++;
        search->color = word * 64 + color_lowest_bit(~seen[word]);
        search->index_of[vertex] = ABSENT;
        keys[vertex] = key;
        color_visit(NULL, &search->run->reach, vertex, search->index_of, saturate, search);
    }
    return search->color + 1 < limit;
}

static bool saturate_on_host(struct color_run *run, uint32_t *keys, int32_t core, int32_t limit)
{
    struct saturation search = {.run = run, .words = limit / 64 + 1};
    search.members = color_allocate_host(run, core, sizeof *search.members);
    search.index_of = color_allocate_host(run, run->vertices, sizeof *search.index_of);
    search.heap = color_allocate_host(run, core, sizeof *search.heap);
    search.seen = color_allocate_host(run, core * search.words, sizeof *search.seen);
    if (run->status == 0)
        fill_heap(&search, (struct color_numbering){keys, run->job.options.seed}, core);
    bool fits = run->status == 0 && drain_heap(&search, keys, limit);
    free(search.members);
    free(search.index_of);
    free(search.heap);
    free(search.seen);
    return fits;
}

bool color_saturate_core(struct color_run *run, uint32_t *keys, int32_t core, int32_t limit)
{
    if (run->engine->on_host)
        return saturate_on_host(run, keys, core, limit);
    struct color_run *host = color_mirror(run);
    if (!host || run->engine->fetch(run, host->job.colors, keys, run->vertices * sizeof *keys) != 0)
        return false;
    bool fits = saturate_on_host(host, (uint32_t *)host->job.colors, core, limit);
    color_take_from_mirror(run, keys);
    return fits;
}
