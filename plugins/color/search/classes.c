/* Changes to one colouring, by vertex and by class. */
#include "search.h"

void search_place(const struct search_graph *graph, int32_t *colors, int32_t vertex, int32_t end,
                  int32_t count, int32_t *tally)
{
    int64_t arc = graph->offsets[vertex], stop = graph->offsets[vertex + 1];
    count = stop - arc < count ? (int32_t)(stop - arc) + 1 : count; /* one of so many is free */
    memset(tally, 0, count * sizeof *tally);
    for (; arc < stop && graph->neighbors[arc] < end; arc++)
        if ((uint32_t)colors[graph->neighbors[arc]] < (uint32_t)count)
            tally[colors[graph->neighbors[arc]]]++;
    int32_t best = 0;
    for (int32_t color = 1; color < count; color++)
        best = tally[color] < tally[best] ? color : best;
    colors[vertex] = best;
}

int32_t search_set_aside(const struct search_graph *graph, int32_t *colors, int32_t end,
                         int32_t count, int32_t *tally)
{
    int32_t last = count - 1, smallest = last;
    memset(tally, 0, count * sizeof *tally);
    for (int32_t vertex = 0; vertex < end; vertex++) {
        int32_t *size = &tally[colors[vertex]];
        *size = graph->fixed[vertex] || *size == INT32_MAX ? INT32_MAX : *size + 1;
    }
    for (int32_t color = 0; color < last; color++)
        smallest = tally[color] < tally[smallest] ? color : smallest;
    if (tally[smallest] == INT32_MAX)
        return -1;
    for (int32_t vertex = 0; vertex < end; vertex++)
        if (colors[vertex] == last || colors[vertex] == smallest)
            colors[vertex] = last + smallest - colors[vertex];
    return tally[smallest];
}

struct parent {
    const int32_t *colors;
    int32_t *left;         /* in each class: the vertices that the child has not taken */
    int32_t *first, *next; /* each class, as a list */
};

static struct parent list_classes(const struct search_core *core, const int32_t *colors,
                                  int32_t *spare)
{
    struct parent parent = {colors, spare, spare + core->colors, spare + 2 * core->colors};
    memset(parent.left, 0, core->colors * sizeof *spare);
    memset(parent.first, -1, core->colors * sizeof *spare);
    for (int32_t vertex = 0; vertex < core->vertices; vertex++) {
        parent.next[vertex] = parent.first[colors[vertex]];
        parent.first[colors[vertex]] = vertex;
        parent.left[colors[vertex]]++;
    }
    return parent;
}

/* Among those that are not closed. Ties go by a random start. */
static int32_t largest_class(const struct parent *parent, const int32_t *closed, int32_t count,
                             uint32_t dice)
{
    int32_t best = -1;
    for (int32_t i = 0, color = search_below(dice, count); i < count; i++) {
        if (!closed[color] && (best < 0 || parent->left[color] > parent->left[best]))
            best = color;
        color = color + 1 < count ? color + 1 : 0;
    }
    return best;
}

/* Beside fixed vertices colours cannot be renamed, so there a class keeps its own. */
void search_cross(const struct search_core *core, const int32_t *const parents[2], uint32_t seed,
                  int32_t *child, int32_t *spare)
{
    int64_t each = core->vertices + 2 * (int64_t)core->colors;
    struct parent pair[2] = {list_classes(core, parents[0], spare),
                             list_classes(core, parents[1], spare + each)};
    int32_t *closed = memset(spare + 2 * each, 0, core->colors * sizeof *spare);
    bool named = memchr(core->fixed, 1, core->vertices);
    for (int32_t vertex = 0; vertex < core->vertices; vertex++)
        child[vertex] = core->fixed[vertex] ? parents[0][vertex] : -1;
    for (int32_t turn = 0; turn < core->colors; turn++) {
        const struct parent *giver = &pair[turn % 2], *other = &pair[1 - turn % 2];
        int32_t color = largest_class(giver, closed, core->colors, color_hash(~turn, seed));
        for (int32_t vertex = giver->first[color]; vertex >= 0; vertex = giver->next[vertex]) {
            if (child[vertex] < 0) {
                child[vertex] = named ? color : turn;
                other->left[other->colors[vertex]]--;
            }
        }
        giver->left[color] = 0;
        closed[color] = named;
    }
    for (int32_t vertex = 0; vertex < core->vertices; vertex++)
        if (child[vertex] < 0)
            child[vertex] = search_below(color_hash(vertex, seed), core->colors);
}
