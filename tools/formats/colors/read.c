#include "tools/formats/colors.h"

#include "tools/formats/graph/fields.h"
#include "tools/formats/input/load.h"
#include "tools/formats/samples.h"

#include <stdlib.h>

enum { UNSET = -2, FREE = -1, TITLE_LINES_MAX = 16 };

struct reader {
    struct mc_job job;
    const struct mc_names *names;
    int32_t *colors;
    int32_t count, given;
    int32_t least; /* FREE for a preset, which may leave vertices out; otherwise 0 */
    bool bare;     /* colours without names */
    int titles;
};

struct entry {
    struct mc_span line, name, color;
    int32_t vertex; /* or -1 */
};

static bool is_separator(char c)
{
    return mc_is_gap(c) || c == '|';
}

/* The name as it stands, or else without its quotes. */
static int32_t find_vertex(const struct reader *reader, struct mc_span name)
{
    char buffer[MC_NAME_BYTES_MAX];
    int32_t vertex = mc_names_find(reader->names, reader->count, name.at, mc_span_size(name));
    if (vertex >= 0 || mc_span_size(name) < 2 || mc_span_size(name) > sizeof buffer ||
        *name.at != '"' || name.end[-1] != '"')
        return vertex;
    struct mc_span inside = mc_span_trim((struct mc_span){name.at + 1, name.end - 1});
    name = mc_field_name((struct mc_field){inside, true}, buffer);
    return mc_names_find(reader->names, reader->count, name.at, mc_span_size(name));
}

/* The colour is the last word, so that a name may hold any separator. */
static struct entry split(const struct reader *reader, struct mc_span line)
{
    struct mc_span color = line;
    while (color.end > line.at && is_separator(color.end[-1]))
        color.end--;
    for (color.at = color.end; color.at > line.at && !is_separator(color.at[-1]);)
        color.at--;
    struct mc_span name = {line.at, color.at};
    name.end -= name.end > name.at && name.end[-1] == '"';
    bool tabbed = memchr(name.at, '\t', mc_span_size(name));
    name = mc_span_trim(name);
    int32_t vertex = tabbed ? find_vertex(reader, name) : -1;
    if (vertex < 0 && name.end > name.at && name.end[-1] != '"' && is_separator(name.end[-1]))
        name = mc_span_trim((struct mc_span){name.at, name.end - 1});
    return (struct entry){line, name, color, vertex < 0 ? find_vertex(reader, name) : vertex};
}

static int place(struct reader *reader, const struct entry *entry, int32_t color)
{
    struct mc_job *job = &reader->job;
    const char *at = entry->line.at;
    if (!reader->given)
        reader->bare = mc_span_is_empty(entry->name);
    if (reader->bare != mc_span_is_empty(entry->name))
        return mc_job_fail(job, at, "'%s' is not %s, as the lines above it are",
                           mc_span_excerpt(entry->line).text,
                           reader->bare ? "a colour alone" : "a name and a colour");
    if (reader->bare && reader->given == reader->count)
        return mc_job_fail(job, at, "there are more colours than the graph's %d vertices",
                           reader->count);
    int32_t vertex = reader->bare ? reader->given : entry->vertex;
    if (vertex < 0)
        return mc_job_fail(job, at, "the graph has no vertex '%s'; a line is NAME COLOR",
                           mc_span_excerpt(entry->name).text);
    if (reader->colors[vertex] != UNSET)
        return mc_job_fail(job, at, "vertex '%s' has a colour already",
                           mc_span_excerpt(entry->name).text);
    reader->colors[vertex] = color;
    reader->given++;
    return 0;
}

/* A vertex's name beside an empty cell, as a spreadsheet saves it. */
static bool is_left_empty(const struct reader *reader, struct mc_span line)
{
    bool has_cell = false;
    for (; line.end > line.at && strchr(",;|\t ", line.end[-1]); line.end--)
        has_cell |= line.end[-1] != ' ';
    return has_cell && find_vertex(reader, mc_span_trim(line)) >= 0;
}

/* Whether a vertex and its colour stand before further cells. */
static bool starts_as_entry(const struct reader *reader, struct mc_span line)
{
    int64_t color;
    for (const char *end = line.at; end < line.end; end++) {
        if (!is_separator(*end))
            continue;
        struct entry entry = split(reader, (struct mc_span){line.at, end});
        if (entry.vertex >= 0 && mc_parse_integer(entry.color, &color))
            return true;
    }
    return false;
}

static int read_line(struct reader *reader, struct mc_span line)
{
    struct entry entry = split(reader, line);
    int64_t color = UNSET;
    bool numeric = mc_parse_integer(entry.color, &color);
    if (mc_span_is_empty(entry.color) || (reader->least == FREE && is_left_empty(reader, line)) ||
        (mc_starts_comment(line) && (entry.vertex < 0 || !numeric)))
        return 0;
    /* A title or a header. Were it a vertex's line after all, that vertex would be missed,
     * but not from a preset. */
    struct mc_span rest = line, first = mc_take_word(&rest);
    bool sentence = mc_count_words(line) > 2 && !memchr(line.at, '\t', mc_span_size(line));
    bool prose = !mc_is_real(first) && (!numeric || (sentence && reader->least != FREE));
    if (!reader->given && entry.vertex < 0 && prose && reader->titles++ < TITLE_LINES_MAX) {
        struct mc_span start = {line.at, line.at + mc_min(mc_span_size(line), MC_NAME_BYTES_MAX)};
        if (reader->least == FREE && starts_as_entry(reader, start))
            return mc_job_fail(&reader->job, line.at,
                               "'%s' goes on after its colour; a line is NAME COLOR",
                               mc_span_excerpt(line).text);
        return 0;
    }
    if (color < reader->least || color > INT32_MAX)
        return mc_job_fail(&reader->job, line.at, "'%s' is not a colour; use 0 to %d",
                           mc_span_excerpt(entry.color).text, INT32_MAX);
    return place(reader, &entry, (int32_t)color);
}

static int read_colors(struct reader *reader)
{
    for (int32_t vertex = 0; vertex < reader->count; vertex++)
        reader->colors[vertex] = UNSET;
    for (struct mc_span rest = reader->job.text; !mc_span_is_empty(rest);) {
        int rc = read_line(reader, mc_take_line(&rest));
        if (rc)
            return rc;
    }
    bool may_omit = reader->least == FREE && !reader->bare && !mc_span_is_empty(reader->job.text) &&
                    (reader->given || reader->titles < 2);
    for (int32_t vertex = 0; may_omit && vertex < reader->count; vertex++)
        reader->colors[vertex] = reader->colors[vertex] == UNSET ? FREE : reader->colors[vertex];
    int32_t missing = 0;
    while (missing < reader->count && reader->colors[missing] != UNSET)
        missing++;
    if (missing == reader->count)
        return 0;
    struct mc_name_buffer buffer;
    struct mc_span name = mc_span_of(mc_names_get(reader->names, missing, &buffer));
    return mc_job_fail(&reader->job, reader->job.text.end,
                       "the file ends with colours for %d of %d vertices; '%s' has none",
                       reader->given, reader->count, mc_span_excerpt(name).text);
}

/* While it is read, `colors` holds each vertex's place. */
static int read_places(struct reader *reader)
{
    struct mc_job *job = &reader->job;
    memset(reader->colors, FREE, reader->count * sizeof *reader->colors);
    for (struct mc_span rest = job->text; !mc_span_is_empty(rest);) {
        struct mc_span line = mc_span_trim(mc_take_line(&rest));
        int32_t vertex = find_vertex(reader, line);
        while (vertex < 0 && line.end > line.at && strchr(",;", line.end[-1]))
            line.end--, vertex = find_vertex(reader, line);
        if (vertex < 0 && (mc_span_is_empty(line) || mc_starts_comment(line) ||
                           (!reader->given && reader->titles++ < TITLE_LINES_MAX)))
            continue;
        if (vertex < 0 || reader->colors[vertex] != FREE)
            return mc_job_fail(job, line.at,
                               vertex < 0 ? "the graph has no vertex '%s'; a line is one name"
                                          : "vertex '%s' is listed twice",
                               mc_span_excerpt(line).text);
        reader->colors[vertex] = reader->given++;
    }
    for (int32_t vertex = 0; vertex < reader->count; vertex++) {
        if (reader->colors[vertex] != FREE)
            continue;
        struct mc_name_buffer buffer;
        struct mc_span name = mc_span_of(mc_names_get(reader->names, vertex, &buffer));
        return mc_job_fail(
            job, job->text.end,
            "the file ends with %d of %d vertices; '%s' is missing, and a line is one name",
            reader->given, reader->count, mc_span_excerpt(name).text);
    }
    return 0;
}

static int read_sequence(struct reader *reader)
{
    int32_t *vertices = reader->colors;
    int32_t *places = reader->colors = mc_job_alloc(&reader->job, reader->count, sizeof *places);
    int rc = places ? read_places(reader) : MC_ERR_NO_MEMORY;
    for (int32_t vertex = 0; !rc && vertex < reader->count; vertex++)
        vertices[places[vertex]] = vertex;
    return rc;
}

/* `what` is "colour" or "vertex number". */
static int read_array(const char *path, int32_t *colors, int32_t count, int32_t least,
                      const char *what, struct mc_error *err)
{
    struct mc_sample_reader *reader;
    int rc =
        mc_sample_reader_open(path, &(struct mc_sample_options){.format = "npy"}, &reader, err);
    if (rc)
        return rc;
    const struct mc_samples_info *info = mc_sample_reader_info(reader);
    void *data = NULL;
    if ((info->type != MC_I32 && info->type != MC_I64) || info->count != (uint64_t)count)
        rc = mc_fail(err, MC_ERR_INVALID, "%s: it holds %ju of %s; give %d %ss, i32 or i64", path,
                     (uintmax_t)info->count, mc_type_name(info->type), count, what);
    else
        rc = mc_sample_reader_read_all(reader, &data, &(uint64_t){0}, err);
    for (int32_t i = 0; !rc && i < count; i++) {
        int64_t color = info->type == MC_I64 ? ((int64_t *)data)[i] : ((int32_t *)data)[i];
        if (color < least || color > INT32_MAX)
            rc = mc_fail(err, MC_ERR_INVALID, "%s: element %d is %jd, which is not a %s", path, i,
                         (intmax_t)color, what);
        colors[i] = (int32_t)color;
    }
    free(data);
    mc_sample_reader_close(reader);
    return rc;
}

static int read_file(const char *path, struct reader *reader, int (*read_text)(struct reader *),
                     struct mc_error *err)
{
    struct mc_job *job = &reader->job;
    if (mc_span_is(mc_span_ending(mc_span_of(path)), "npy"))
        return read_array(path, reader->colors, reader->count, reader->least,
                          read_text == read_colors ? "colour" : "vertex number", err);
    mc_job_begin(job, mc_input_name(path), NULL);
    int rc = mc_load_file(job, path) ?: mc_load_unwrap(job) ?: mc_load_decode(job) ?: read_text(reader);
    return mc_job_end(job, rc, err);
}

int mc_colors_read(const char *path, const struct mc_names *names, int32_t *colors, int32_t count,
                   struct mc_error *err)
{
    return read_file(path, &(struct reader){.names = names, colors, count}, read_colors, err);
}

int mc_colors_read_preset(const char *path, const struct mc_names *names, int32_t *colors,
                          int32_t count, struct mc_error *err)
{
    struct reader reader = {.names = names, colors, count, .least = FREE};
    return read_file(path, &reader, read_colors, err);
}

int mc_colors_read_sequence(const char *path, const struct mc_names *names, int32_t *vertices,
                            int32_t count, struct mc_error *err)
{
    return read_file(path, &(struct reader){.names = names, vertices, count}, read_sequence, err);
}
