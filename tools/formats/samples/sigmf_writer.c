/* SigMF outputs: a pair of files, or an archive. A gap starts a new capture. */
#include "shm/base/terms.h"
#include "shm/base/value.h"
#include "tools/formats/input/tar.h"
#include "tools/formats/samples/writer.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

static struct mc_text datatype_of(enum mc_type type)
{
    struct mc_coding coding = mc_coding_of(type);
    struct mc_text datatype;
    snprintf(datatype.text, sizeof datatype.text, "%s%s%s", coding.is_complex ? "" : "r",
             mc_type_name(type == MC_BOOL ? MC_U8 : type), coding.bytes > 1 ? "_le" : "");
    return datatype;
}

static int check_sigmf(const char *path, enum mc_type type, struct mc_error *err)
{
    if (type != MC_F16 && mc_coding_of_datatype(datatype_of(type).text).kind)
        return 0;
    return mc_fail(err, MC_ERR_INVALID, "%s: SigMF has no %s; end the name in .%s", path,
                   mc_type_name(type), type == MC_BF16 ? "bf16" : "npy");
}

static bool is_archive(const struct mc_sample_writer *writer)
{
    return mc_span_is(mc_span_ending(mc_span_of(writer->path)), "sigmf");
}

static int begin_sigmf(struct mc_sample_writer *writer, struct mc_error *err)
{
    static const char header[MC_TAR_BLOCK];
    if (is_archive(writer) && mc_output_is_direct(writer->output))
        return mc_fail(err, MC_ERR_INVALID, "%s: an archive does not go to a pipe", writer->path);
    return is_archive(writer) ? mc_output_write(writer->output, header, sizeof header, err) : 0;
}

/* The context is the captures, or NULL while there is only the first. */
static json_t *captures_of(struct mc_sample_writer *writer)
{
    return writer->context = writer->context ?: json_pack("[{si}]", "core:sample_start", 0);
}

static int mark_gap(struct mc_sample_writer *writer, struct mc_gap gap, struct mc_error *err)
{
    json_t *captures = captures_of(writer);
    size_t last = json_array_size(captures) - 1;
    const json_t *before = json_array_get(captures, last);
    json_int_t start = (json_int_t)mc_sample_writer_position(writer);
    json_int_t earlier = json_integer_value(json_object_get(before, "core:sample_start"));
    json_int_t lost = json_integer_value(json_object_get(before, "core:global_index")) - earlier;
    json_t *capture =
        json_pack("{sI sI sI}", "core:sample_start", start, "manycore:position",
                  (json_int_t)gap.position, "manycore:missing", (json_int_t)gap.missing);
    if (gap.rate != 0 && writer->rate != 0)
        json_object_set_new(
            capture, "core:global_index",
            json_integer(start + lost + llround((double)gap.missing * writer->rate / gap.rate)));
    /* Two gaps with no sample between are one. */
    if (start == earlier && json_object_get(before, "manycore:missing")) {
        json_object_set(capture, "manycore:position", json_object_get(before, "manycore:position"));
        json_integer_set(json_object_get(capture, "manycore:missing"),
                         (json_int_t)gap.missing +
                             json_integer_value(json_object_get(before, "manycore:missing")));
    }
    return (start == earlier ? json_array_set_new(captures, last, capture)
                             : json_array_append_new(captures, capture))
               ? mc_fail_memory(err)
               : 0;
}

static void set_word(json_t *global, const char *key, const char *choices, uint32_t index)
{
    char word[32];
    if (mc_value_choice_name(choices, index, word, sizeof word))
        json_object_set_new(global, key, json_string(word));
}

/* SigMF itself knows only channels of amplitudes. Gives whether there was more to say. */
static bool add_legend(json_t *global, const struct mc_legend *legend)
{
    size_t before = json_object_size(global);
    if (legend->unit > MC_UNIT_AMPLITUDE)
        set_word(global, "manycore:unit", MC_UNIT_CHOICES, legend->unit);
    if (legend->columns > MC_COLUMNS_CHANNELS)
        set_word(global, "manycore:columns", MC_COLUMNS_CHOICES, legend->columns);
    if (legend->spacing != 0)
        json_object_set_new(global, "manycore:spacing", json_real(legend->spacing));
    return json_object_size(global) > before;
}

static char *format_metadata(struct mc_sample_writer *writer)
{
    json_t *global =
        json_pack("{ss ss sI ss}", "core:datatype", datatype_of(writer->type).text, "core:version",
                  "1.2.0", "core:num_channels", (json_int_t)mc_max(mc_dims_slice(&writer->dims), 1),
                  "core:recorder", "manycore");
    if (writer->rate != 0)
        json_object_set_new(global, "core:sample_rate", json_real(writer->rate));
    struct mc_legend legend = writer->legend;
    /* More dimensions become one of channels, along which the columns start again and again. */
    if (writer->dims.rank != 2)
        legend = (struct mc_legend){.unit = legend.unit, .center = legend.center};
    if (add_legend(global, &legend) || writer->context)
        json_object_set_new(
            global, "core:extensions",
            json_pack("[{ss ss sb}]", "name", "manycore", "version", "1.0.0", "optional", true));
    json_t *captures = captures_of(writer);
    for (size_t i = 0; legend.center != 0 && i < json_array_size(captures); i++)
        json_object_set_new(json_array_get(captures, i), "core:frequency",
                            json_real(legend.center));
    json_t *all = json_pack("{so sO s[]}", "global", global, "captures", captures, "annotations");
    char *text = json_dumps(all, JSON_INDENT(4));
    json_decref(all);
    return text;
}

static int finish_archive(struct mc_sample_writer *writer, const char *metadata,
                          struct mc_error *err)
{
    static const char zeros[3 * MC_TAR_BLOCK];
    const char *slash = strrchr(writer->path, '/'), *own = slash ? slash + 1 : writer->path;
    char stem[80], name[100], header[MC_TAR_BLOCK];
    snprintf(stem, sizeof stem, "%.*s", (int)(strlen(own) - strlen(".sigmf")), own);
    if (!*stem || *stem == '.' || strlen(own) >= sizeof stem)
        strcpy(stem, "recording");
    uint64_t data_bytes = writer->count * mc_type_size(writer->type), size = strlen(metadata);
    snprintf(name, sizeof name, "%s.sigmf-data", stem);
    mc_tar_format_header(header, stem, name, data_bytes);
    /* After a failure, every later write fails in the same way. */
    mc_output_patch(writer->output, 0, header, sizeof header, NULL);
    mc_output_write(writer->output, zeros, -data_bytes % MC_TAR_BLOCK, NULL);
    snprintf(name, sizeof name, "%s.sigmf-meta", stem);
    mc_tar_format_header(header, stem, name, size);
    mc_output_write(writer->output, header, sizeof header, NULL);
    mc_output_write(writer->output, metadata, size, NULL);
    return mc_output_write(writer->output, zeros, -size % MC_TAR_BLOCK + 2 * MC_TAR_BLOCK, err);
}

/* The metadata is written before the samples take their name, and takes its own after them. */
static int finish_pair(struct mc_sample_writer *writer, const char *metadata, struct mc_error *err)
{
    char path[PATH_MAX];
    struct mc_output *output = NULL;
    mc_sigmf_twin(writer->path, path);
    int rc = mc_output_open(path, &output, err)
                 ?: mc_output_write(output, metadata, strlen(metadata), err) ?: mc_output_flush(output, err);
    if (!rc) {
        rc = mc_output_commit(writer->output, err);
        writer->output = NULL;
    }
    if (!rc)
        return mc_output_commit(output, err);
    mc_output_discard(output);
    return rc;
}

static int finish_sigmf(struct mc_sample_writer *writer, struct mc_error *err)
{
    char *metadata = format_metadata(writer);
    int rc = metadata ? (is_archive(writer) ? finish_archive : finish_pair)(writer, metadata, err)
                      : mc_fail_memory(err);
    free(metadata);
    return rc;
}

static void release_captures(void *captures)
{
    json_decref(captures);
}

const struct mc_encoder mc_sigmf_encoder = {"sigmf|sigmf-meta|sigmf-data",
                                            check_sigmf,
                                            begin_sigmf,
                                            mc_encoder_put_raw,
                                            mark_gap,
                                            finish_sigmf,
                                            release_captures};
