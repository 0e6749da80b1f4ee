/* Numbers that lie close together are marked in a bitmap and ranked by counting. Other numbers, and
 * names, go through a hash table that the threads share. The end of a pass orders their relaxed
 * accesses before the next pass. */
#include "tools/formats/graph/numbering.h"

#include <stdatomic.h>

enum { TABLE_FULL = 1, BATCH = 128 };
#define SLOTS_MAX (UINT64_C(1) << 32)

struct numbering {
    struct mc_job *job;
    struct mc_edges *edges;
    const uint64_t *keys;
    bool named;
    uint64_t least;

    /* The bitmap, with the vertices before each word; or the table of keys, with each one's vertex
     * from 1. */
    _Atomic uint64_t *cells;
    uint32_t *ranks;
    uint64_t cell_count;
    atomic_uint_fast64_t distinct;
    uint64_t *sorted; /* each vertex's key */
};

static uint64_t load_cell(const struct numbering *work, uint64_t index)
{
    return atomic_load_explicit(&work->cells[index], memory_order_relaxed);
}

static const char *place_of(const struct numbering *work, uint64_t key)
{
    return work->job->text.at + (key >> (MC_NAME_BITS + 1));
}

static struct mc_span name_of(const struct numbering *work, uint64_t key, char *buffer)
{
    const char *at = place_of(work, key);
    struct mc_field field = {{at, at + (key & MC_NAME_BYTES_MAX)}, key >> MC_NAME_BITS & 1};
    return mc_field_name(field, buffer);
}

static int mark_piece(void *context, size_t index)
{
    const struct numbering *work = context;
    const struct mc_piece *piece = &work->edges->pieces[index];
    for (uint64_t i = 2 * piece->first; i < 2 * (piece->first + piece->count); i++) {
        uint64_t place = work->keys[i] - work->least, bit = UINT64_C(1) << place % 64;
        if (!(load_cell(work, place / 64) & bit))
            atomic_fetch_or_explicit(&work->cells[place / 64], bit, memory_order_relaxed);
    }
    return 0;
}

static uint32_t rank_in_bitmap(const struct numbering *work, uint64_t key)
{
    uint64_t place = key - work->least, below = (UINT64_C(1) << place % 64) - 1;
    return work->ranks[place / 64] + __builtin_popcountll(load_cell(work, place / 64) & below);
}

static int rank_piece(void *context, size_t index)
{
    const struct numbering *work = context;
    const struct mc_piece *piece = &work->edges->pieces[index];
    for (uint64_t i = piece->first; i < piece->first + piece->count; i++)
        work->edges->pairs[i] = (struct mc_pair){rank_in_bitmap(work, work->keys[2 * i]),
                                                 rank_in_bitmap(work, work->keys[2 * i + 1])};
    return 0;
}

static int refuse_count(const struct numbering *work)
{
    return mc_job_refuse(work->job, MC_ERR_TOO_LARGE, 0,
                         "it names more vertices than the limit of %d", MC_GRAPH_MAX_VERTICES);
}

/* Make room for the ranks and the sorted keys, now that the vertices are counted. */
static int prepare_ranks(struct numbering *work)
{
    if (work->distinct > MC_GRAPH_MAX_VERTICES)
        return refuse_count(work);
    work->edges->rows = work->edges->columns = (uint32_t)work->distinct;
    if (!(work->ranks = mc_job_alloc(work->job, work->cell_count, sizeof *work->ranks)) ||
        !(work->sorted = mc_job_alloc(work->job, work->distinct, sizeof *work->sorted)))
        return MC_ERR_NO_MEMORY;
    return 0;
}

static int number_by_bitmap(struct numbering *work)
{
    if (!(work->cells = mc_job_alloc(work->job, work->cell_count, sizeof *work->cells)))
        return MC_ERR_NO_MEMORY;
    int rc = mc_job_run(work->job, work->edges->piece_count, mark_piece, work);
    uint64_t distinct = 0, vertex = 0;
    for (uint64_t i = 0; i < work->cell_count; i++)
        distinct += (unsigned)__builtin_popcountll(load_cell(work, i));
    work->distinct = distinct;
    if (rc || (rc = prepare_ranks(work)))
        return rc;
    for (uint64_t i = 0; i < work->cell_count; i++) {
        work->ranks[i] = (uint32_t)vertex;
        for (uint64_t bits = load_cell(work, i); bits; bits &= bits - 1)
            work->sorted[vertex++] = work->least + 64 * i + (unsigned)__builtin_ctzll(bits);
    }
    return mc_edges_fill(work->job, work->edges, rank_piece, work);
}

/* What makes a vertex the same: its name, or the bytes of its number. */
static struct mc_span identity(const struct numbering *work, const uint64_t *key, char *buffer)
{
    return work->named ? name_of(work, *key, buffer)
                       : (struct mc_span){(const char *)key, (const char *)(key + 1)};
}

/* Probe from `*slot` for the slot of a key's vertex, or claim one, and leave the least of its keys
 * there. Any key of a vertex that a thread sees spells the same name. False if the table is full.
 */
static bool intern(const struct numbering *work, uint64_t key, uint32_t *slot, uint64_t *added)
{
    char buffer[MC_NAME_BYTES_MAX], other[MC_NAME_BYTES_MAX];
    struct mc_span name = identity(work, &key, buffer);
    for (uint64_t left = work->cell_count; left;
         left--, *slot = (*slot + 1) & (work->cell_count - 1)) {
        uint64_t held = load_cell(work, *slot);
        if (!held && atomic_compare_exchange_strong(&work->cells[*slot], &held, key)) {
            ++*added;
            return true;
        }
        if (held == key || (work->named && mc_span_equals(name, name_of(work, held, other)))) {
            while (key < held && !atomic_compare_exchange_weak(&work->cells[*slot], &held, key))
                continue;
            return true;
        }
    }
    return false;
}

/* A look-up misses the cache twice, for the slot and for its name. In a batch the waits overlap. */
static bool intern_batch(struct numbering *work, const uint64_t *keys, size_t count,
                         uint32_t slots[BATCH])
{
    char buffer[MC_NAME_BYTES_MAX];
    for (size_t i = 0; i < count; i++) {
        slots[i] = mc_names_hash(identity(work, &keys[i], buffer)) & (work->cell_count - 1);
        __builtin_prefetch((const void *)&work->cells[slots[i]]);
    }
    for (size_t i = 0; i < count && work->named; i++)
        __builtin_prefetch(place_of(work, load_cell(work, slots[i])));
    uint64_t added = 0;
    for (size_t i = 0; i < count; i++)
        if (!intern(work, keys[i], &slots[i], &added))
            return false;
    return !added || atomic_fetch_add(&work->distinct, added) + added <= work->cell_count / 2;
}

/* For now, the pairs hold slots. */
static int intern_piece(void *context, size_t index)
{
    struct numbering *work = context;
    const struct mc_piece *piece = &work->edges->pieces[index];
    for (uint64_t i = piece->first, end = i + piece->count; i < end; i += BATCH / 2) {
        uint32_t slots[BATCH];
        size_t count = mc_min(2 * (end - i), BATCH);
        if (!intern_batch(work, &work->keys[2 * i], count, slots))
            return TABLE_FULL;
        memcpy(&work->edges->pairs[i], slots, count * sizeof *slots);
    }
    return 0;
}

/* Most graphs have far fewer vertices than ends, so the table starts small. */
static int fill_table(struct numbering *work)
{
    uint64_t ends = 2 * mc_edges_count(work->edges);
    uint64_t enough = mc_min(UINT64_C(2) << mc_bit_width(ends), SLOTS_MAX);
    for (work->cell_count = mc_max(enough / 16, 2);; work->cell_count *= 4) {
        work->cell_count = mc_min(work->cell_count, enough);
        work->distinct = 0;
        if (!(work->cells = mc_job_alloc(work->job, work->cell_count, sizeof *work->cells)))
            return MC_ERR_NO_MEMORY;
        int rc = mc_edges_fill(work->job, work->edges, intern_piece, work);
        if (rc != TABLE_FULL)
            return rc;
        if (work->cell_count == enough)
            return refuse_count(work);
        mc_job_free(work->job, (void *)work->cells);
    }
}

static int sort_keys(struct numbering *work)
{
    uint64_t *spare = mc_job_alloc(work->job, work->distinct, sizeof *spare);
    if (!spare)
        return MC_ERR_NO_MEMORY;
    uint64_t count = 0, differing = 0;
    for (uint64_t i = 0; i < work->cell_count; i++) {
        if (load_cell(work, i)) {
            work->sorted[count++] = load_cell(work, i);
            differing |= load_cell(work, i) ^ work->sorted[0];
        }
    }
    mc_sort_distinct(work->sorted, spare, count, mc_bit_width(differing));
    mc_job_free(work->job, spare);
    return 0;
}

/* The vertices are shared out in as many parts as there are pieces. */
static int rank_slots(void *context, size_t index)
{
    struct numbering *work = context;
    uint64_t vertices = work->edges->rows, parts = work->edges->piece_count;
    for (uint64_t v = vertices * index / parts, end = vertices * (index + 1) / parts; v < end;) {
        uint32_t slots[BATCH] = {0};
        size_t count = mc_min(end - v, BATCH);
        intern_batch(work, &work->sorted[v], count, slots);
        for (size_t i = 0; i < count; i++)
            work->ranks[slots[i]] = (uint32_t)++v;
    }
    return 0;
}

static int replace_slots(void *context, size_t index)
{
    const struct numbering *work = context;
    const struct mc_piece *piece = &work->edges->pieces[index];
    struct mc_pair *pair = work->edges->pairs + piece->first, *end = pair + piece->count;
    for (; pair < end; pair++)
        *pair = (struct mc_pair){work->ranks[pair->row] - 1, work->ranks[pair->column] - 1};
    return 0;
}

static int number_by_table(struct numbering *work)
{
    size_t pieces = work->edges->piece_count;
    int rc = fill_table(work) ?: prepare_ranks(work) ?: sort_keys(work);
    if (rc == 0)
        rc = mc_job_run(work->job, pieces, rank_slots, work);
    return rc ?: mc_job_run(work->job, pieces, replace_slots, work);
}

/* Copy the names out of the file's text, and put each one's place where its key was. */
static char *gather_text(struct numbering *work)
{
    uint64_t size = 0;
    for (uint32_t v = 0; v < work->edges->rows; v++)
        size += (work->sorted[v] & MC_NAME_BYTES_MAX) + 1;
    char *text = mc_job_alloc(work->job, size, 1), *at = text, buffer[MC_NAME_BYTES_MAX];
    for (uint32_t v = 0; text && v < work->edges->rows; v++) {
        struct mc_span name = name_of(work, work->sorted[v], buffer);
        work->sorted[v] = (uint64_t)(at - text);
        at = (char *)mempcpy(at, name.at, mc_span_size(name)) + 1;
    }
    return text;
}

static int make_names(struct numbering *work)
{
    struct mc_job *job = work->job;
    mc_job_free(job, (void *)work->cells);
    struct mc_names *names = mc_job_alloc(job, 1, sizeof *names);
    if (!names || (work->named && !(names->text = gather_text(work))))
        return MC_ERR_NO_MEMORY;
    if (work->named) {
        names->slots = work->ranks;
        names->slot_mask = work->cell_count - 1;
    } else {
        mc_job_free(job, work->ranks);
        for (uint32_t v = 0; v < work->edges->rows; v++)
            work->sorted[v] ^= MC_KEY_SIGN;
    }
    names->values = (int64_t *)work->sorted;
    void *blocks[] = {names, names->values, names->text, names->slots};
    for (size_t i = 0; i < MC_COUNT(blocks); i++)
        mc_job_keep(job, blocks[i]);
    work->edges->graph.names = names;
    return 0;
}

int mc_number_vertices(struct mc_job *job, struct mc_edges *edges, const uint64_t *keys, bool named,
                       uint64_t least, uint64_t most)
{
    struct numbering work = {job, edges, keys, named, .least = least};
    work.cell_count = least <= most ? (most - least) / 64 + 1 : 0;
    bool dense = !named && work.cell_count <= mc_edges_count(edges);
    int rc = dense ? number_by_bitmap(&work) : number_by_table(&work);
    return rc ? rc : make_names(&work);
}

int mc_number_side(struct mc_job *job, struct mc_edges *edges, enum mc_graph_side side)
{
    uint32_t *count = side == MC_GRAPH_ROWS ? &edges->rows : &edges->columns, kept = 0, *ranks;
    struct mc_names *names = mc_job_alloc(job, 1, sizeof *names);
    if (!names || !(names->values = mc_job_alloc(job, *count, sizeof *names->values)) ||
        !(ranks = mc_job_alloc(job, *count, sizeof *ranks)))
        return MC_ERR_NO_MEMORY;
    for (int pass = 0; pass < 2; pass++) { /* mark the vertices, then replace them by their ranks */
        for (size_t p = 0; p < edges->piece_count; p++) {
            struct mc_pair *pair = edges->pairs + edges->pieces[p].first;
            for (uint64_t i = 0; i < edges->pieces[p].count; i++) {
                uint32_t *vertex = side == MC_GRAPH_ROWS ? &pair[i].row : &pair[i].column;
                *(pass ? vertex : &ranks[*vertex]) = pass ? ranks[*vertex] : 1;
            }
        }
        for (uint32_t vertex = 0; !pass && vertex < *count; vertex++)
            if (ranks[vertex])
                names->values[ranks[vertex] = kept++] = vertex;
    }
    *count = kept;
    if (side == job->options.side) {
        mc_job_keep(job, names);
        mc_job_keep(job, names->values);
        names->whole = edges->graph.names;
        edges->graph.names = names;
    }
    return 0;
}
