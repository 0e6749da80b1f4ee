#include "tools/formats/colors.h"

#include "tools/formats/graph/fields.h"
#include "tools/formats/input/load.h"
#include "tools/formats/samples.h"

#include <stdlib.h>

enum { UNSET = -1, TITLE_LINES_MAX = 16 };

struct reader {
    struct mc_job job;
    const struct mc_names *names;
    int32_t *colors;
    int32_t count, given;
    bool bare; /* colours without names */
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

static int read_line(struct reader *reader, struct mc_span line)
{
    struct entry entry = split(reader, line);
    int64_t color = UNSET;
    bool numeric = mc_parse_integer(entry.color, &color);
    if (mc_span_is_empty(entry.color) ||
        (mc_starts_comment(line) && (entry.vertex < 0 || !numeric)))
        return 0;
    /* A title or a header. Were it a vertex's line after all, that vertex would be missed. */
    struct mc_span rest = line, first = mc_take_word(&rest);
    bool sentence = mc_count_words(line) > 2 && !memchr(line.at, '\t', mc_span_size(line));
    bool prose = !mc_is_real(first) && (!numeric || sentence);
    if (!reader->given && entry.vertex < 0 && prose && reader->titles++ < TITLE_LINES_MAX)
        return 0;
    if (color < 0 || color > INT32_MAX)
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

static int read_array(const char *path, int32_t *colors, int32_t count, struct mc_error *err)
{
    struct mc_sample_reader *reader;
    int rc =
        mc_sample_reader_open(path, &(struct mc_sample_options){.format = "npy"}, &reader, err);
    if (rc)
        return rc;
    const struct mc_samples_info *info = mc_sample_reader_info(reader);
    void *data = NULL;
    if ((info->type != MC_I32 && info->type != MC_I64) || info->count != (uint64_t)count)
        rc = mc_fail(err, MC_ERR_INVALID, "%s: it holds %ju of %s; give %d colours, i32 or i64",
                     path, (uintmax_t)info->count, mc_type_name(info->type), count);
    else
        rc = mc_sample_reader_read_all(reader, &data, &(uint64_t){0}, err);
    for (int32_t i = 0; !rc && i < count; i++) {
        int64_t color = info->type == MC_I64 ? ((int64_t *)data)[i] : ((int32_t *)data)[i];
        if (color < 0 || color > INT32_MAX)
            rc = mc_fail(err, MC_ERR_INVALID, "%s: element %d is %jd, which is not a colour", path,
                         i, (intmax_t)color);
        colors[i] = (int32_t)color;
    }
    free(data);
    mc_sample_reader_close(reader);
    return rc;
}

int mc_colors_read(const char *path, const struct mc_names *names, int32_t *colors, int32_t count,
                   struct mc_error *err)
{
    if (mc_span_is(mc_span_ending(mc_span_of(path)), "npy"))
        return read_array(path, colors, count, err);
    struct reader reader = {.names = names, .colors = colors, .count = count};
    mc_job_begin(&reader.job, mc_input_name(path), NULL);
    int rc = mc_load_file(&reader.job, path) ?: mc_load_unwrap(&reader.job) ?: mc_load_decode(&reader.job) ?: read_colors(&reader);
    return mc_job_end(&reader.job, rc, err);
}
