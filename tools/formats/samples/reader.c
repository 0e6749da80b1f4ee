#include "shm/base/clock.h"
#include "tools/formats/samples/source.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define STAGE_BYTES (256 * MC_KIB)

struct mc_sample_reader {
    struct mc_source source;
    struct mc_sample_layout layout;
    bool ended, may_be_cut;
    uint64_t delivered; /* elements, of which the last `held` are in the buffer of a read that */
    uint64_t held;      /* has not returned them yet */
    uint64_t grain;     /* elements that are delivered together */
    uint64_t patience_ns;
    char *stage; /* for samples that are converted, and between reads for less than a grain */
    size_t stage_bytes, staged_bytes;
};

/* Hold the input to its header, now that it is known to have `bytes` more than were delivered. */
static int check_length(struct mc_sample_reader *reader, uint64_t bytes, struct mc_error *err)
{
    const struct mc_samples_info *info = &reader->layout.info;
    size_t size = mc_coding_size(reader->layout.coding);
    uint64_t count = reader->delivered + bytes / size;
    if (info->count != MC_SAMPLES_UNKNOWN && count < info->count)
        return mc_source_fail(&reader->source, err,
                              "the file is cut off: it ends after %" PRIu64 " of %" PRIu64
                              " samples",
                              count, info->count);
    if (info->count == MC_SAMPLES_UNKNOWN && (bytes % size || (info->width && count % info->width)))
        return mc_source_fail(&reader->source, err,
                              "it ends in the middle of a sample, after %" PRIu64
                              " of type %s; it is cut off, or of another type",
                              count, mc_coding_name(reader->layout.coding).text);
    return 0;
}

/* A file's length is checked before any of it is used. */
static int measure(struct mc_sample_reader *reader, struct mc_error *err)
{
    struct mc_sample_layout *layout = &reader->layout;
    uint64_t left = reader->source.left_bytes, size = mc_coding_size(layout->coding);
    int rc = left == MC_SAMPLES_UNKNOWN ? 0 : check_length(reader, left, err);
    if (rc || left == MC_SAMPLES_UNKNOWN)
        return rc;
    if (layout->excess_hint)
        return mc_source_check_rest(&reader->source, layout, layout->info.count * size, err);
    layout->info.count = left / size;
    return 0;
}

static int skip(struct mc_sample_reader *reader, const struct mc_sample_settings *settings,
                struct mc_error *err)
{
    struct mc_samples_info *info = &reader->layout.info;
    if (settings->skip_ns && info->rate == 0)
        return mc_source_fail(&reader->source, err,
                              "it records no rate, so skip cannot be a time; set rate");
    double timed = fmin(round((double)settings->skip_ns / MC_SECOND * info->rate), 0x1p62);
    uint64_t steps = settings->skip_samples + (uint64_t)timed, skipped = 0, wanted;
    uint64_t slice = mc_dims_slice(&info->dims), size = mc_coding_size(reader->layout.coding);
    if (!steps || !slice)
        return 0;
    if (__builtin_mul_overflow(steps, slice * size, &wanted))
        wanted = UINT64_MAX;
    bool is_counted = info->count != MC_SAMPLES_UNKNOWN;
    int rc = mc_source_skip(
        &reader->source, is_counted ? mc_min(wanted, info->count * size) : wanted, &skipped, err);
    if (!rc && skipped < wanted)
        return mc_source_fail(&reader->source, err,
                              "it has %" PRIu64 " samples, and skip leaves out %" PRIu64
                              "; lower it",
                              skipped / size / slice, steps);
    info->count -= is_counted ? steps * slice : 0;
    info->dims.sizes[0] -= mc_min(info->dims.sizes[0], steps);
    return rc;
}

int mc_sample_reader_open(const char *path, const struct mc_sample_options *options,
                          struct mc_sample_reader **reader_out, struct mc_error *err)
{
    struct mc_sample_settings settings;
    int rc = mc_sample_settings_read(options, &settings, err);
    struct mc_sample_reader *reader = rc ? NULL : malloc(sizeof *reader);
    if (!reader)
        return rc ?: mc_fail_memory(err);
    *reader = (struct mc_sample_reader){
        .source.fd = -1, .layout.info.name = reader->source.name, .grain = 1};
    if ((rc = mc_source_identify(&reader->source, path, options->fallback, &settings,
                                 &reader->layout, err)) ||
        (rc = measure(reader, err)) || (rc = skip(reader, &settings, err)))
        mc_sample_reader_close(reader);
    else
        *reader_out = reader;
    return rc;
}

const struct mc_samples_info *mc_sample_reader_info(const struct mc_sample_reader *reader)
{
    return &reader->layout.info;
}

struct mc_legend mc_samples_legend(const struct mc_samples_info *info)
{
    struct mc_legend legend = {.rate = info->rate, .center = info->center, .unit = info->unit};
    if (info->is_recording && !info->unit)
        legend.unit = MC_UNIT_AMPLITUDE;
    if (info->has_channels) {
        legend.columns = info->columns ?: MC_COLUMNS_CHANNELS;
        legend.spacing = info->spacing;
    }
    return legend;
}

void mc_sample_reader_convert(struct mc_sample_reader *reader, enum mc_type type)
{
    reader->layout.info.type = type;
}

void mc_sample_reader_go_live(struct mc_sample_reader *reader, uint64_t grain, uint64_t patience_ns,
                              bool (*should_end)(void))
{
    if (reader->source.left_bytes != MC_SAMPLES_UNKNOWN || reader->source.read)
        return;
    reader->grain = grain;
    reader->patience_ns = patience_ns;
    reader->source.is_live = true;
    reader->source.should_end = should_end;
}

void mc_sample_reader_end(struct mc_sample_reader *reader)
{
    atomic_store(&reader->source.is_told_to_end, true);
}

void mc_sample_reader_allow_cut(struct mc_sample_reader *reader)
{
    reader->may_be_cut = reader->source.is_live;
}

bool mc_sample_reader_has_ended(const struct mc_sample_reader *reader)
{
    return reader->ended;
}

static int convert(struct mc_sample_reader *reader, char *from, uint64_t count, void *to,
                   struct mc_error *err)
{
    enum mc_type type = reader->layout.info.type;
    double misfit = 0;
    size_t done = from == to
                      ? count
                      : mc_coding_convert(reader->layout.coding, from, count, type, to, &misfit);
    if (done < count)
        return mc_source_fail(&reader->source, err,
                              "sample %" PRIu64 " has %g, too %s for the %s that this input takes; "
                              "scale the samples",
                              reader->delivered + done, misfit,
                              misfit < 0 && mc_coding_of(type).kind != MC_FLOAT ? "low" : "large",
                              mc_type_name(type));
    reader->delivered += count;
    reader->held += count;
    return 0;
}

/* One stage's worth, or all at once where the samples need no conversion. */
static int read_part(struct mc_sample_reader *reader, char *to, uint64_t count,
                     struct mc_error *err)
{
    size_t size = mc_coding_size(reader->layout.coding), filled = reader->staged_bytes;
    bool direct = !filled && mc_coding_is_plain(reader->layout.coding, reader->layout.info.type);
    char *from = direct ? to : reader->stage;
    size_t room = direct ? count * size : mc_min(count * size, reader->stage_bytes);
    int rc = mc_source_fill(&reader->source, from, room, &filled, err);
    size_t whole = filled == room ? filled : filled - filled % (reader->grain * size);
    if (!rc && filled < room) {
        reader->ended = true;
        if (!reader->may_be_cut && !mc_source_should_end(&reader->source)) {
            rc = check_length(reader, filled, err);
            whole = filled;
        }
    }
    if (rc && rc != MC_ERR_AGAIN)
        return rc;
    rc = convert(reader, from, whole / size, to, err) ?: rc;
    memmove(reader->stage, from + whole, reader->staged_bytes = filled - whole);
    return rc;
}

static int check_end(struct mc_sample_reader *reader, struct mc_error *err)
{
    struct mc_source *source = &reader->source;
    int rc = source->left_bytes == MC_SAMPLES_UNKNOWN
                 ? mc_source_check_rest(source, &reader->layout, 0, err)
                 : mc_source_check_unchanged(source, err);
    reader->ended = !rc;
    return rc;
}

static int fill(struct mc_sample_reader *reader, char *data, uint64_t capacity,
                struct mc_error *err)
{
    const struct mc_samples_info *info = &reader->layout.info;
    int rc = 0;
    while (!rc && !reader->ended && reader->held < capacity && reader->delivered < info->count)
        rc = read_part(reader, data + reader->held * mc_type_size(info->type),
                       mc_min(capacity - reader->held, info->count - reader->delivered), err);
    return rc || reader->ended || reader->delivered < info->count ? rc : check_end(reader, err);
}

int mc_sample_reader_read(struct mc_sample_reader *reader, void *data, uint64_t capacity,
                          uint64_t *count_out, struct mc_error *err)
{
    struct mc_source *source = &reader->source;
    *count_out = 0;
    if (!reader->stage) {
        reader->stage_bytes =
            mc_round_up(STAGE_BYTES, reader->grain * mc_coding_size(reader->layout.coding));
        if (!(reader->stage = malloc(reader->stage_bytes)))
            return mc_fail_memory(err);
    }
    source->due_ns = mc_time_after(mc_clock_ns(), reader->patience_ns);
    int rc = fill(reader, data, capacity, err);
    bool is_due = rc == MC_ERR_AGAIN && source->is_live && mc_clock_ns() + MC_MS >= source->due_ns;
    if (rc && !is_due)
        return rc;
    *count_out = reader->held;
    reader->held = 0;
    return 0;
}

/* It grows with what arrives, since the header of a pipe may promise anything. */
int mc_sample_reader_read_all(struct mc_sample_reader *reader, void **data_out, uint64_t *count_out,
                              struct mc_error *err)
{
    size_t size = mc_type_size(reader->layout.info.type);
    char *data = NULL;
    uint64_t count = 0, capacity = 0;
    int rc = 0;
    while (!rc && count == capacity) {
        uint64_t got = 0, left = reader->layout.info.count - reader->delivered;
        capacity += mc_min(mc_max(capacity, 16 * MC_KIB) - 1, left) + 1;
        char *larger = reallocarray(data, capacity, size);
        rc = larger
                 ? mc_sample_reader_read(reader, larger + count * size, capacity - count, &got, err)
                 : mc_fail(err, MC_ERR_NO_MEMORY, "%s: out of memory after %s", reader->source.name,
                           mc_text_bytes(count * size).text);
        data = larger ? larger : data;
        count += got;
    }
    if (rc) {
        free(data);
        return rc;
    }
    *data_out = data;
    *count_out = count;
    return 0;
}

void mc_sample_reader_close(struct mc_sample_reader *reader)
{
    if (reader) {
        mc_source_close(&reader->source);
        free(reader->stage);
        free(reader);
    }
}
