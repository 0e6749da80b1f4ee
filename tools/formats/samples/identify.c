/* Telling an input's format, and holding what it says against what the user does. */
#include "tools/formats/input/tar.h"
#include "tools/formats/samples/source.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

enum { SOUND_RATE_MAX = 192000 };

struct input {
    struct mc_source *source;
    struct mc_sample_layout *layout;
    const struct mc_sample_settings *settings;
    enum mc_type fallback;
    bool wants_bytes; /* format = u8 */
};

static bool ends_in(const char *path, const char *endings)
{
    return mc_span_is(mc_span_ending(mc_span_of(path)), endings);
}

static struct mc_coding paired(struct mc_coding coding)
{
    coding.is_complex = true;
    return coding;
}

static int check_raw(const struct input *input, struct mc_coding named, struct mc_error *err)
{
    struct mc_source *source = input->source;
    struct mc_coding coding = input->layout->coding;
    int rc = input->settings->skip_bytes ? 0 : mc_source_check_raw(source, err);
    if (!rc && !named.kind && !input->fallback)
        return mc_source_check_coding(source, coding, err);
    if (rc || !named.kind || mc_coding_is_like(coding, named) ||
        mc_coding_is_like(coding, paired(named)))
        return rc;
    return mc_source_fail(source, err,
                          "its name says %s, but format = %s; drop format, or rename the file",
                          mc_coding_name(named).text, mc_coding_name(coding).text);
}

static int choose_raw(const struct input *input, struct mc_error *err)
{
    struct mc_source *source = input->source;
    struct mc_coding named = mc_coding_of_ending(source->name), *coding = &input->layout->coding;
    *coding = input->settings->coding.kind       ? input->settings->coding
              : named.kind                       ? named
              : ends_in(source->name, "wav|npy") ? (struct mc_coding){0}
                                                 : mc_coding_of(input->fallback);
    int rc = check_raw(input, named, err);
    input->layout->info.format = rc ? "bytes" : "raw";
    bool takes_bytes = input->wants_bytes || (!named.kind && mc_coding_is_plain(*coding, MC_U8));
    if (rc && !takes_bytes)
        return rc;
    if (!coding->kind)
        return mc_source_fail(source, err,
                              "%s; for raw samples, set format to their type, such as f32, ci16 "
                              "or, from an RTL-SDR, cu8",
                              mc_span_is_empty(source->peeked) ? "it is empty"
                              : ends_in(source->name, "sigmf-data")
                                  ? "its .sigmf-meta is missing"
                                  : "it does not say what it holds");
    input->layout->info.type = mc_coding_type(*coding);
    return 0;
}

/* libsndfile reads the encodings that are not plain numbers, but only from a file. */
static int read_wav(struct mc_source *source, struct mc_sample_layout *layout, struct mc_error *err)
{
    uint64_t size = source->left_bytes;
    int rc = mc_wav_read_header(source, layout, err);
    if (rc != MC_ERR_UNSUPPORTED)
        return rc;
    source->left_bytes = size;
    struct mc_error cause;
    if ((rc = mc_audio_read_header(source, layout, &cause)) && err) {
        err->code = rc;
        if (strstr(cause.message, "is cut off"))
            *err = cause;
    }
    layout->info.format = "wav";
    return rc;
}

/* NULL for raw samples. */
static mc_header_reader *choose_reader(const struct input *input)
{
    const struct mc_source *source = input->source;
    int asked = input->settings->container;
    bool stays_bytes = input->wants_bytes || input->fallback == MC_U8;
    if (mc_wav_matches(source->peeked))
        return read_wav;
    if (mc_npy_matches(source->peeked))
        return mc_npy_read_header;
    if (asked == MC_AUDIO || (!stays_bytes && mc_audio_matches(source)))
        return mc_audio_read_header;
    if (asked == MC_SIGMF || (mc_tar_matches(source->peeked) && !input->wants_bytes &&
                              (!stays_bytes || ends_in(source->name, "sigmf"))))
        return mc_sigmf_read_archive;
    struct mc_coding coding = input->settings->coding;
    bool may_be_text = !asked && !stays_bytes &&
                       (!coding.kind || (coding.is_complex && coding.kind == MC_FLOAT)) &&
                       !mc_path_names_samples(source->name) &&
                       !ends_in(source->name, "wav|npy|sigmf-collection");
    if (asked == MC_TABLE ||
        (may_be_text &&
         (ends_in(source->name, "txt|text|csv|tsv|tab|asc|taps|fcf") || mc_source_is_text(source))))
        return mc_text_read_header;
    return NULL;
}

static int check_container(const struct input *input, struct mc_error *err)
{
    static const char *const names[] = {"auto", "wav", "audio", "sigmf", "npy", "text"};
    const char *asked = names[input->settings->container], *found = input->layout->info.format;
    if (input->settings->container == MC_AUDIO)
        asked = "wav|audio";
    if (!input->settings->container || (found && mc_span_is(mc_span_of(found), asked)))
        return 0;
    return mc_source_fail(input->source, err,
                          "format = %s, but it does not start as such a file does", asked);
}

/* A coding in `format` must be the file's, or that of its two columns as I and Q. */
static int reconcile(const struct input *input, struct mc_error *err)
{
    struct mc_sample_layout *layout = input->layout;
    struct mc_samples_info *info = &layout->info;
    struct mc_coding asked = input->settings->coding;
    bool is_sigmf = strcmp(info->format, "sigmf") == 0;
    struct mc_coding held = is_sigmf ? layout->coding : mc_coding_of(info->type);
    /* Numbers in text have no size of their own. */
    if (strcmp(info->format, "text") == 0 && asked.is_complex)
        asked = paired(held);
    bool pairs =
        info->width == 2 && info->dims.rank <= 2 && !held.is_complex && held.kind <= MC_FLOAT;
    if (pairs && asked.is_complex &&
        (mc_coding_is_like(asked, paired(held)) ||
         mc_coding_is_like(asked, paired(layout->coding)))) {
        layout->coding.is_complex = true;
        info->type = mc_coding_type(paired(held));
        info->count /= info->count == MC_SAMPLES_UNKNOWN ? 1 : 2;
        info->width = info->dims.rank = 0;
        return 0;
    }
    if (input->wants_bytes && info->type == MC_BOOL) {
        info->type = MC_U8;
        return 0;
    }
    if (!asked.kind ||
        (mc_coding_is_like(asked, held) && asked.big_endian <= layout->coding.big_endian))
        return 0;
    return mc_source_fail(
        input->source, err, "it holds %s samples%s%s, but format = %s%s", mc_coding_name(held).text,
        pairs ? ", or as I and Q " : "", pairs ? mc_coding_name(paired(held)).text : "",
        mc_coding_name(input->settings->coding).text, asked.big_endian ? "_be" : "");
}

static int read_header(const struct input *input, const char *path, struct mc_error *err)
{
    struct mc_source *source = input->source;
    const struct mc_sample_settings *settings = input->settings;
    char twin[PATH_MAX];
    if (mc_sigmf_twin(path, twin) && !input->wants_bytes && !settings->skip_bytes &&
        (ends_in(path, "sigmf-meta") || access(twin, F_OK) == 0 || settings->container == MC_SIGMF))
        return mc_sigmf_read_pair(source, path, input->layout, err) ?: check_container(input, err) ?: reconcile(input, err);
    uint64_t skipped = 0;
    int rc = mc_source_open(source, path, err);
    if (rc || (settings->skip_bytes &&
               (rc = mc_source_skip(source, settings->skip_bytes, &skipped, err))))
        return rc;
    if (skipped < settings->skip_bytes)
        return mc_source_fail(source, err, "it has only %" PRIu64 " bytes; lower skip", skipped);
    mc_header_reader *read = skipped ? NULL : choose_reader(input);
    if (!read)
        return check_container(input, err) ?: choose_raw(input, err);
    return read(source, input->layout, err) ?: check_container(input, err) ?: reconcile(input, err);
}

/* Receivers save I and Q as stereo, and steps would go on with those as two real channels. */
static int check_stereo(const struct input *input, struct mc_error *err)
{
    const struct mc_samples_info *info = &input->layout->info;
    if (info->width != 2 || !mc_span_is(mc_span_of(info->format), "wav|audio") ||
        input->settings->channels || input->settings->coding.kind ||
        (!input->layout->is_from_radio && info->rate <= SOUND_RATE_MAX))
        return 0;
    return mc_source_fail(input->source, err,
                          "its two channels may be a radio's I and Q; if so, set format = %s, and "
                          "if not, channels = 2",
                          mc_coding_name(paired(mc_coding_of(info->type))).text);
}

static int apply_rate(const struct input *input, struct mc_error *err)
{
    struct mc_samples_info *info = &input->layout->info;
    double rate = input->settings->rate;
    /* A WAV header has only whole numbers. */
    if (rate != 0 && info->rate != 0 && fabs(rate - info->rate) > fmin(0.5, rate * 1e-3))
        return mc_source_fail(input->source, err,
                              "it records a rate of %.15g, but rate = %.15g; drop rate", info->rate,
                              rate);
    info->rate = rate != 0 ? rate : info->rate;
    return 0;
}

static int apply_channels(const struct input *input, struct mc_error *err)
{
    struct mc_samples_info *info = &input->layout->info;
    uint64_t channels = input->settings->channels;
    if (channels && (info->is_recording || info->width) && channels != mc_max(info->width, 1))
        return mc_source_fail(
            input->source, err, "it has %" PRIu64 " %s, but channels = %" PRIu64 "; drop channels",
            mc_max(info->width, 1), info->is_recording ? "channel(s)" : "column(s)", channels);
    if (channels > 1 && !info->width) {
        if (info->count != MC_SAMPLES_UNKNOWN && info->count % channels)
            return mc_source_fail(input->source, err,
                                  "its %" PRIu64 " samples do not split into %" PRIu64 " channels",
                                  info->count, channels);
        info->width = channels;
        info->dims.rank = 0;
    }
    if (info->width && !info->dims.rank)
        info->dims = (struct mc_dims){2, {0, info->width}};
    info->has_channels = info->width && (channels || info->is_recording);
    return 0;
}

static void apply_full_scale(struct mc_sample_layout *layout, double scale)
{
    struct mc_coding *coding = &layout->coding;
    bool was_wide = coding->kind == MC_FLOAT && coding->bytes > 4;
    if (scale > 0)
        coding->full = scale * (coding->full != 0 ? coding->full : 1);
    else if (scale < 0 && coding->kind <= MC_SIGNED)
        *coding = mc_coding_at_full_scale(*coding);
    else
        return;
    layout->info.type =
        coding->is_complex ? (was_wide ? MC_CF64 : MC_CF32) : (was_wide ? MC_F64 : MC_F32);
}

int mc_source_identify(struct mc_source *source, const char *path, enum mc_type fallback,
                       const struct mc_sample_settings *settings, struct mc_sample_layout *layout,
                       struct mc_error *err)
{
    struct input input = {source, layout, settings, fallback,
                          mc_coding_is_plain(settings->coding, MC_U8)};
    layout->info.count = MC_SAMPLES_UNKNOWN;
    int rc = read_header(&input, path, err) ?: check_stereo(&input, err);
    if (rc)
        return rc;
    layout->info.is_recording = mc_span_is(mc_span_of(layout->info.format), "wav|audio|sigmf");
    apply_full_scale(layout, settings->full_scale);
    return apply_rate(&input, err) ?: apply_channels(&input, err);
}
