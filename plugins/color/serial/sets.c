#include "sets.h"

#include <stdlib.h>

enum { WINDOW_WORDS = 32, WORDS_PER_MEMBER = 2 };

struct serial_spill {
    uint32_t count, capacity;
    uint32_t full; /* at least so many words after the planes have every colour */
    struct spilt {
        uint32_t index; /* counted from the first plane */
        uint64_t bits;
    } words[];
};

static bool add_plane(struct serial_sets *sets)
{
    sets->planes[sets->plane_count] = color_calloc_mapped(sets->count + 1, sizeof(uint64_t));
    if (sets->planes[sets->plane_count])
        sets->plane_count++;
    else
        sets->exhausted = true;
    return !sets->exhausted;
}

bool serial_sets_create(struct serial_sets *sets, uint64_t count, uint64_t members)
{
    uint64_t limit = 1 + WORDS_PER_MEMBER * members / (count + 1);
    *sets = (struct serial_sets){
        .count = count, .plane_limit = limit < SERIAL_MAX_PLANES ? limit : SERIAL_MAX_PLANES};
    return add_plane(sets);
}

void serial_sets_destroy(struct serial_sets *sets)
{
    for (uint32_t plane = 0; plane < sets->plane_count; plane++)
        free(sets->planes[plane]);
    for (uint64_t set = 0; sets->spills && set < sets->count; set++)
        free(sets->spills[set]);
    free(sets->spills);
}

/* The place of the first word with this index or a higher one. */
static uint32_t place_of(const struct serial_spill *spill, uint32_t index)
{
    uint32_t low = 0, high = spill->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (spill->words[middle].index < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The set's spill, with room for one more word. */
static struct serial_spill *make_room(struct serial_sets *sets, uint32_t set)
{
    if (!sets->spills && !(sets->spills = calloc(sets->count, sizeof *sets->spills)))
        return NULL;
    struct serial_spill *spill = sets->spills[set];
    if (spill && spill->count < spill->capacity)
        return spill;
    struct serial_spill head = spill ? *spill : (struct serial_spill){0};
    head.capacity = 2 * head.capacity + 2;
    spill = realloc(spill, sizeof head + head.capacity * sizeof *spill->words);
    if (!spill)
        return NULL;
    *spill = head;
    return sets->spills[set] = spill;
}

static uint64_t *insert_word(struct serial_sets *sets, uint32_t set, uint32_t place, uint32_t index)
{
    struct serial_spill *spill = make_room(sets, set);
    if (!spill) {
        sets->exhausted = true;
        return NULL;
    }
    struct spilt *words = spill->words;
    memmove(words + place + 1, words + place, (spill->count++ - place) * sizeof *words);
    words[place] = (struct spilt){index, 0};
    while (spill->full < spill->count && words[spill->full].bits == UINT64_MAX &&
           words[spill->full].index == sets->plane_limit + spill->full)
        spill->full++;
    return &words[place].bits;
}

uint64_t *serial_sets_find_word(struct serial_sets *sets, uint32_t set, int32_t color, bool make)
{
    uint32_t index = (uint32_t)color / 64;
    while (make && sets->plane_count <= index && sets->plane_count < sets->plane_limit)
        if (!add_plane(sets))
            return NULL;
    if (index < sets->plane_limit)
        return make ? &sets->planes[index][set] : NULL;
    struct serial_spill *spill = sets->spills ? sets->spills[set] : NULL;
    uint32_t place = spill ? place_of(spill, index) : 0;
    if (spill && place < spill->count && spill->words[place].index == index)
        return &spill->words[place].bits;
    return make ? insert_word(sets, set, place, index) : NULL;
}

static void add_to_window(const struct serial_spill *spill, uint32_t base, uint64_t *window)
{
    for (uint32_t i = place_of(spill, base);
         i < spill->count && spill->words[i].index < base + WINDOW_WORDS; i++)
        window[spill->words[i].index - base] |= spill->words[i].bits;
}

/* The search starts past the words that one set fills, so a dense row costs no more than another.
 */
int32_t serial_sets_least_high(const struct serial_sets *sets, const uint32_t *ids, int64_t count)
{
    uint32_t full = 0;
    for (int64_t i = 0; i < count; i++)
        if (sets->spills[ids[i]] && sets->spills[ids[i]]->full > full)
            full = sets->spills[ids[i]]->full;
    for (uint32_t base = sets->plane_limit + full;; base += WINDOW_WORDS) {
        uint64_t window[WINDOW_WORDS] = {0};
        for (int64_t i = 0; i < count; i++)
            if (sets->spills[ids[i]])
                add_to_window(sets->spills[ids[i]], base, window);
        for (uint32_t i = 0; i < WINDOW_WORDS; i++)
            if (window[i] != UINT64_MAX)
                return (int32_t)(base + i) * 64 + color_lowest_bit(~window[i]);
    }
}
