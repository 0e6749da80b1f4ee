#include "tools/formats/samples/writer.h"

#include "tools/formats/samples/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define GAPS_HEADING "output\tinput\tmissing\n"

int mc_encoder_put_raw(struct mc_sample_writer *writer, const void *data, uint64_t count,
                       struct mc_error *err)
{
    return mc_output_write(writer->output, data, count * mc_type_size(writer->type), err);
}

static int check_raw(const char *path, enum mc_type type, struct mc_error *err)
{
    if (!mc_path_names_samples(path) || mc_sample_type_of_ending(path) == type)
        return 0;
    return mc_fail(err, MC_ERR_INVALID, "%s: the samples are %s; end the name in .%s%s", path,
                   mc_type_name(type), mc_type_name(type), type == MC_BF16 ? "" : " or .npy");
}

static int check_npy(const char *path, enum mc_type type, struct mc_error *err)
{
    return type == MC_BF16
               ? mc_fail(err, MC_ERR_INVALID, "%s: NumPy has no bf16; end the name in .bf16", path)
               : 0;
}

static int fail_spool(struct mc_error *err)
{
    return mc_fail_errno(err, "cannot hold a .npy file in %s until its length is known",
                         mc_spool_folder());
}

static int put_npy_header(struct mc_sample_writer *writer, bool again, struct mc_error *err)
{
    char header[MC_NPY_HEADER_BYTES];
    mc_npy_format_header(header, writer->type, mc_dims_fit(writer->dims, writer->count));
    return again ? mc_output_patch(writer->output, 0, header, sizeof header, err)
                 : mc_output_write(writer->output, header, sizeof header, err);
}

/* Where the header cannot be patched, the context is a file that holds the samples meanwhile. */
static int begin_npy(struct mc_sample_writer *writer, struct mc_error *err)
{
    if (!mc_output_is_direct(writer->output))
        return put_npy_header(writer, false, err);
    int fd = mc_spool_open();
    if (fd < 0)
        return fail_spool(err);
    if ((writer->context = fdopen(fd, "w+")))
        return 0;
    close(fd);
    return mc_fail_memory(err);
}

static int put_npy(struct mc_sample_writer *writer, const void *data, uint64_t count,
                   struct mc_error *err)
{
    if (!writer->context)
        return mc_encoder_put_raw(writer, data, count, err);
    return fwrite(data, mc_type_size(writer->type), count, writer->context) == count
               ? 0
               : fail_spool(err);
}

static int finish_npy(struct mc_sample_writer *writer, struct mc_error *err)
{
    FILE *spool = writer->context;
    if (spool && fseek(spool, 0, SEEK_SET))
        return fail_spool(err);
    int rc = put_npy_header(writer, !spool, err);
    char buffer[1 << 15];
    for (size_t size = sizeof buffer; spool && !rc && size == sizeof buffer;) {
        size = fread(buffer, 1, sizeof buffer, spool);
        rc = ferror(spool) ? fail_spool(err) : mc_output_write(writer->output, buffer, size, err);
    }
    return rc;
}

static void release_spool(void *spool)
{
    fclose(spool);
}

/* With enough digits to be read back exactly. A whole float keeps a point, as no heading has. */
static int format_sample(enum mc_type type, const char *sample, char text[static 64])
{
    struct mc_coding coding = mc_coding_of(type);
    int digits = coding.kind == MC_FLOAT && coding.bytes <= 4 ? 9 : 17;
    double parts[2];
    uint64_t whole = 0;
    memcpy(&whole, sample, mc_min(coding.bytes, sizeof whole));
    if (type == MC_U64 || type == MC_I64)
        return type == MC_U64 ? sprintf(text, "%" PRIu64, whole)
                              : sprintf(text, "%" PRId64, (int64_t)whole);
    mc_coding_load(coding, sample, 1 + coding.is_complex, parts);
    if (coding.is_complex)
        return sprintf(text, "%.*g%+.*gj", digits, parts[0], digits, parts[1]);
    int size = sprintf(text, "%.*g", digits, parts[0]);
    bool is_whole = (coding.kind == MC_FLOAT || type == MC_BF16) && !strpbrk(text, ".en");
    return size + (is_whole ? sprintf(text + size, ".0") : 0);
}

static int put_text(struct mc_sample_writer *writer, const void *data, uint64_t count,
                    struct mc_error *err)
{
    const struct mc_dims *dims = &writer->dims;
    uint64_t width = dims->rank > 1 ? mc_max(dims->sizes[dims->rank - 1], 1) : 1;
    char separator = mc_span_is(mc_span_ending(mc_span_of(writer->path)), "csv") ? ',' : '\t';
    int rc = 0;
    for (uint64_t i = 0; !rc && i < count; i++) {
        char text[64];
        int size =
            format_sample(writer->type, (const char *)data + i * mc_type_size(writer->type), text);
        text[size++] = (writer->count + i + 1) % width ? separator : '\n';
        rc = mc_output_write(writer->output, text, (size_t)size, err);
    }
    return rc;
}

static const struct mc_encoder raw = {"", check_raw, .put = mc_encoder_put_raw};

static const struct mc_encoder *encoder_of(const char *path)
{
    static const struct mc_encoder npy = {
        "npy", check_npy, begin_npy, put_npy, .finish = finish_npy, release_spool};
    static const struct mc_encoder text = {"csv|tsv|txt", .put = put_text};
    const struct mc_encoder *all[] = {&npy, &text, &mc_wav_encoder, &mc_audio_encoder,
                                      &mc_sigmf_encoder};
    for (size_t i = 0; i < MC_COUNT(all); i++)
        if (mc_span_is(mc_span_ending(mc_span_of(path)), all[i]->endings))
            return all[i];
    return &raw;
}

int mc_sample_writer_check(const char *path, enum mc_type type, struct mc_error *err)
{
    const struct mc_encoder *encoder = encoder_of(path);
    if (!mc_type_size(type))
        return mc_fail(err, MC_ERR_INVALID, "%s: the samples have no type", path);
    return encoder->check ? encoder->check(path, type, err) : 0;
}

static int open_writer(const struct mc_encoder *encoder, const char *path, enum mc_type type,
                       struct mc_sample_writer **writer_out, struct mc_error *err)
{
    struct mc_sample_writer *writer = malloc(sizeof *writer);
    if (!writer)
        return mc_fail_memory(err);
    *writer = (struct mc_sample_writer){encoder, .type = type};
    if (!mc_span_is(mc_span_ending(mc_span_of(path)), "sigmf-meta") || encoder == &raw)
        mc_text_copy(writer->path, sizeof writer->path, path);
    else
        mc_sigmf_twin(path, writer->path);
    int rc = mc_output_open(strlen(path) < PATH_MAX ? writer->path : path, &writer->output, err);
    if (rc)
        free(writer);
    else
        *writer_out = writer;
    return rc;
}

int mc_sample_writer_open(const char *path, enum mc_type type, struct mc_sample_writer **writer_out,
                          struct mc_error *err)
{
    return mc_sample_writer_check(path, type, err)
               ?: open_writer(encoder_of(path), path, type, writer_out, err);
}

int mc_sample_writer_open_wav(const char *path, enum mc_type type,
                              struct mc_sample_writer **writer_out, struct mc_error *err)
{
    return mc_sound_check(path, type, err)
               ?: open_writer(&mc_wav_encoder, path, type, writer_out, err);
}

int mc_sample_writer_open_bytes(const char *path, struct mc_sample_writer **writer_out,
                                struct mc_error *err)
{
    return open_writer(&raw, path, MC_U8, writer_out, err);
}

void mc_sample_writer_describe(struct mc_sample_writer *writer, struct mc_dims dims, double rate,
                               uint32_t bits)
{
    if (writer->has_begun)
        return;
    writer->dims = dims;
    writer->rate = rate;
    writer->bits = bits;
}

void mc_sample_writer_label(struct mc_sample_writer *writer, struct mc_legend legend)
{
    if (!writer->has_begun)
        writer->legend = legend;
}

static int status(const struct mc_sample_writer *writer, struct mc_error *err)
{
    if (writer->failure.code && err)
        *err = writer->failure;
    return writer->failure.code;
}

/* False after any failure. */
static bool begin(struct mc_sample_writer *writer)
{
    if (!writer->has_begun && !writer->failure.code && writer->encoder->begin)
        writer->encoder->begin(writer, &writer->failure);
    writer->has_begun = true;
    return !writer->failure.code;
}

int mc_sample_writer_write(struct mc_sample_writer *writer, const void *data, uint64_t count,
                           struct mc_error *err)
{
    /* Whoever reads a pipe wants each batch as it comes. */
    if (count && begin(writer) && !writer->encoder->put(writer, data, count, &writer->failure) &&
        mc_output_is_direct(writer->output))
        mc_output_flush(writer->output, &writer->failure);
    writer->count += count;
    return status(writer, err);
}

uint64_t mc_sample_writer_position(const struct mc_sample_writer *writer)
{
    return writer->count / mc_max(mc_dims_slice(&writer->dims), 1);
}

double mc_sample_writer_peak(const struct mc_sample_writer *writer)
{
    return writer->peak;
}

static int list_gap(struct mc_sample_writer *writer, struct mc_gap gap, struct mc_error *err)
{
    char path[PATH_MAX + 8], line[128];
    snprintf(path, sizeof path, "%s.gaps", writer->path);
    int size = snprintf(line, sizeof line, "%s%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n",
                        writer->gaps ? "" : GAPS_HEADING, mc_sample_writer_position(writer),
                        gap.position, gap.missing);
    int rc = writer->gaps ? 0 : mc_output_open(path, &writer->gaps, err);
    return rc ?: mc_output_write(writer->gaps, line, (size_t)size, err);
}

int mc_sample_writer_mark_gap(struct mc_sample_writer *writer, struct mc_gap gap,
                              struct mc_error *err)
{
    if (!writer->failure.code && writer->encoder->mark_gap)
        writer->encoder->mark_gap(writer, gap, &writer->failure);
    else if (!writer->failure.code && !mc_output_is_direct(writer->output))
        list_gap(writer, gap, &writer->failure);
    return status(writer, err);
}

/* The list of an earlier run would belie the file that takes its file's place. */
static void remove_old_gaps(const struct mc_sample_writer *writer)
{
    char path[PATH_MAX + 8], start[sizeof GAPS_HEADING] = "";
    struct stat info;
    snprintf(path, sizeof path, "%s.gaps", writer->path);
    FILE *file = !lstat(path, &info) && S_ISREG(info.st_mode) ? fopen(path, "re") : NULL;
    if (file && fgets(start, sizeof start, file) && strcmp(start, GAPS_HEADING) == 0)
        unlink(path);
    if (file)
        fclose(file);
}

static int publish(struct mc_sample_writer *writer, struct mc_error *err)
{
    bool is_direct = mc_output_is_direct(writer->output);
    int rc = writer->gaps ? mc_output_commit(writer->gaps, err) : 0;
    if (!rc) {
        rc = mc_output_commit(writer->output, err);
        writer->output = NULL;
    }
    if (!rc && !is_direct && !writer->gaps)
        remove_old_gaps(writer);
    writer->gaps = NULL;
    return rc;
}

int mc_sample_writer_commit(struct mc_sample_writer *writer, struct mc_dims dims,
                            const struct mc_dims *like, struct mc_error *err)
{
    writer->dims = dims = mc_dims_fit(dims, writer->count);
    if (like && like->rank > 2 && dims.rank == 2 &&
        dims.sizes[0] * like->sizes[like->rank - 1] == like->sizes[0] * mc_dims_slice(like)) {
        writer->dims = *like;
        writer->dims.sizes[like->rank - 1] = dims.sizes[1];
    }
    if (begin(writer) && writer->encoder->finish)
        writer->encoder->finish(writer, &writer->failure);
    int rc = status(writer, err);
    if (!rc && writer->output)
        rc = publish(writer, err);
    mc_sample_writer_discard(writer);
    return rc;
}

void mc_sample_writer_discard(struct mc_sample_writer *writer)
{
    if (writer) {
        if (writer->context)
            writer->encoder->release(writer->context);
        mc_output_discard(writer->output);
        mc_output_discard(writer->gaps);
        free(writer);
    }
}
