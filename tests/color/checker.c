#include "tests/color/checker.h"

#include <stdlib.h>
#include <string.h>

/* At distance 2, the vertices that must differ are those of one group: a row's columns, a column's
 * rows, or a vertex and its neighbours. */
struct member {
    int32_t group, color, vertex;
};

static int compare_members(const void *a, const void *b)
{
    const struct member *one = a, *other = b;
    return one->group != other->group ? one->group - other->group : one->color - other->color;
}

static bool groups_clash(const struct pattern *pattern, const char *settings, const int32_t *colors)
{
    bool partial = strstr(settings, "partial=");
    struct member *members = zeros(2 * pattern->count + pattern->rows, sizeof *members);
    size_t count = 0;
    for (size_t i = 0; i < pattern->count; i++) {
        struct entry entry = pattern->entries[i];
        if (!strstr(settings, "partial=rows"))
            members[count++] = (struct member){entry.row, colors[entry.column], entry.column};
        if (!strstr(settings, "partial=columns"))
            members[count++] = (struct member){entry.column, colors[entry.row], entry.row};
    }
    for (int32_t vertex = 0; !partial && vertex < pattern->rows; vertex++)
        members[count++] = (struct member){vertex, colors[vertex], vertex};
    qsort(members, count, sizeof *members, compare_members);
    bool clash = false;
    for (size_t i = 1; i < count; i++)
        clash |= compare_members(&members[i - 1], &members[i]) == 0 &&
                 members[i - 1].vertex != members[i].vertex;
    free(members);
    return clash;
}

static bool neighbors_clash(const struct pattern *pattern, const int32_t *colors)
{
    for (size_t i = 0; i < pattern->count; i++) {
        struct entry entry = pattern->entries[i];
        if (entry.row != entry.column && colors[entry.row] == colors[entry.column])
            return true;
    }
    return false;
}

/* An edge, from its end with the lower colour. */
struct edge {
    int32_t colors[2], ends[2];
};

static int compare_edges(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct edge));
}

/* Each edge once, with those of one pair of colours together. Gives their count. */
static size_t list_edges(const struct pattern *pattern, const int32_t *colors, struct edge *edges)
{
    size_t count = 0, kept = 0;
    for (size_t i = 0; i < pattern->count; i++) {
        int32_t a = pattern->entries[i].row, b = pattern->entries[i].column;
        if (a != b)
            edges[count++] = colors[a] < colors[b] ? (struct edge){{colors[a], colors[b]}, {a, b}}
                                                   : (struct edge){{colors[b], colors[a]}, {b, a}};
    }
    qsort(edges, count, sizeof *edges, compare_edges);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || compare_edges(&edges[kept - 1], &edges[i]) != 0)
            edges[kept++] = edges[i];
    return kept;
}

/* Leaves are plucked until none is left, which empties a forest and nothing else. A vertex keeps
 * the exclusive or of its neighbours, so a leaf knows its last one. */
struct twig {
    int32_t degree, others;
};

static bool subgraph_is_wrong(const struct edge *edges, size_t count, bool stars,
                              struct twig *twigs)
{
    bool wrong = false;
    for (size_t i = 0; i < 2 * count; i++) {
        twigs[edges[i / 2].ends[i % 2]].degree++;
        twigs[edges[i / 2].ends[i % 2]].others ^= edges[i / 2].ends[!(i % 2)];
    }
    for (size_t i = 0; stars && i < count; i++)
        wrong |= twigs[edges[i].ends[0]].degree > 1 && twigs[edges[i].ends[1]].degree > 1;
    for (size_t i = 0; i < 2 * count; i++) {
        for (int32_t leaf = edges[i / 2].ends[i % 2]; twigs[leaf].degree == 1;) {
            int32_t stem = twigs[leaf].others;
            twigs[leaf] = (struct twig){0};
            twigs[stem] = (struct twig){twigs[stem].degree - 1, twigs[stem].others ^ leaf};
            leaf = stem;
        }
    }
    for (size_t i = 0; i < count; i++)
        wrong |= twigs[edges[i].ends[0]].degree > 0;
    return wrong;
}

static bool pairs_clash(const struct pattern *pattern, bool stars, const int32_t *colors)
{
    struct edge *edges = zeros(pattern->count, sizeof *edges);
    struct twig *twigs = zeros(pattern->rows, sizeof *twigs);
    size_t count = list_edges(pattern, colors, edges);
    bool clash = false;
    for (size_t begin = 0, end = 0; begin < count && !clash; begin = end) {
        while (end < count && !memcmp(edges[begin].colors, edges[end].colors, sizeof edges->colors))
            end++;
        clash = subgraph_is_wrong(edges + begin, end - begin, stars, twigs);
    }
    free(edges);
    free(twigs);
    return clash;
}

bool colors_clash(const struct pattern *pattern, const char *settings, const int32_t *colors)
{
    if (strstr(settings, "kind="))
        return neighbors_clash(pattern, colors) ||
               pairs_clash(pattern, strstr(settings, "kind=star"), colors);
    bool grouped = strstr(settings, "partial=") || strstr(settings, "distance=2");
    return grouped ? groups_clash(pattern, settings, colors) : neighbors_clash(pattern, colors);
}

struct class_sizes measure_classes(const struct coloring *coloring)
{
    int32_t *sizes = zeros(coloring->count, sizeof *sizes);
    for (int32_t i = 0; i < coloring->vertices; i++) {
        require(coloring->colors[i] >= 0 && coloring->colors[i] < coloring->count);
        sizes[coloring->colors[i]]++;
    }
    struct class_sizes found = {INT32_MAX, 0};
    for (int32_t color = 0; color < coloring->count; color++) {
        found.least = (int32_t)mc_min(found.least, sizes[color]);
        found.most = (int32_t)mc_max(found.most, sizes[color]);
    }
    free(sizes);
    return found;
}

void check_coloring(const char *name, const struct pattern *pattern, const char *settings,
                    const struct coloring *coloring)
{
    assert_int_equal(coloring->vertices,
                     strstr(settings, "partial=columns") ? pattern->columns : pattern->rows);
    if (measure_classes(coloring).least == 0)
        test_fail("%s, %s: a colour is left out", name, settings);
    if (colors_clash(pattern, settings, coloring->colors))
        test_fail("%s, %s: the colours break the rule", name, settings);
}
