/* What users can say of an input. */
#include "shm/base/value.h"
#include "tools/formats/samples/source.h"

#include <float.h>

#define TYPE_WORD(name, text, size) "|" text
#define CONTAINERS "auto|wav|audio|sigmf|npy|text"

static int read_format(const char *text, struct mc_sample_settings *settings, struct mc_error *err)
{
    uint32_t choice = 0;
    if ((settings->coding = mc_coding_named(text)).kind)
        return 0;
    int rc = mc_value_choice("format", text, CONTAINERS "|cu8" MC_TYPES(TYPE_WORD), &choice, err);
    settings->container = choice;
    return rc;
}

/* 2400000, 2.4e6, 2.4M or 2.4 MHz. */
static int read_rate(const char *text, double *rate_out, struct mc_error *err)
{
    static const double factors[] = {1, 1e3, 1e3, 1e6, 1e9};
    struct mc_text number = mc_text_before(text, " kKMGHhSs");
    const char *unit = text + strlen(number.text), *prefixes = " kKMG";
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;
    if (mc_value_real("", number.text, DBL_MIN, 1e15, rate_out, NULL) ||
        !mc_span_is(mc_span_of(unit + (prefix != NULL)), "|Hz|S/s|sps"))
        return mc_fail(err, MC_ERR_INVALID,
                       "rate = %.200s; use the samples in a second, such as 48000 or 2.4M", text);
    *rate_out *= factors[prefix ? prefix - prefixes : 0];
    return 0;
}

static int read_skip(const char *text, struct mc_sample_settings *settings, struct mc_error *err)
{
    int64_t count;
    if (mc_parse_integer(mc_span_of(text), &count) && count >= 0) {
        settings->skip_samples = (uint64_t)count;
        return 0;
    }
    if (*text && text[strlen(text) - 1] == 'B'
            ? !mc_value_size("", text, &settings->skip_bytes, NULL)
            : !mc_value_duration("", text, &settings->skip_ns, NULL) &&
                  settings->skip_ns < UINT64_MAX)
        return 0;
    return mc_fail(err, MC_ERR_INVALID,
                   "skip = %.200s; use a count of samples, a time such as 1.5s, or the bytes of a "
                   "header, such as 512B",
                   text);
}

static int read_full_scale(const char *text, double *scale_out, struct mc_error *err)
{
    bool wanted;
    if (!mc_value_boolean("", text, &wanted, NULL))
        *scale_out = -wanted;
    else if (mc_value_real("", text, FLT_MIN, FLT_MAX, scale_out, NULL))
        return mc_fail(
            err, MC_ERR_INVALID,
            "full_scale = %.200s; use yes, no, or the value that becomes 1, such as 2048", text);
    return 0;
}

int mc_sample_settings_read(const struct mc_sample_options *options,
                            struct mc_sample_settings *settings, struct mc_error *err)
{
    int64_t channels = 0;
    *settings = (struct mc_sample_settings){0};
    int rc = read_format(options->format ?: "auto", settings, err)
                 ?: read_skip(options->skip ?: "0", settings, err)
                        ?: read_full_scale(options->full_scale ?: "no", &settings->full_scale, err);
    if (!rc && options->rate)
        rc = read_rate(options->rate, &settings->rate, err);
    if (!rc && options->channels)
        rc = mc_value_integer("channels", options->channels, 1, INT32_MAX, &channels, err);
    settings->channels = (uint64_t)channels;
    return rc;
}

int mc_sample_options_check(const struct mc_sample_options *options, struct mc_error *err)
{
    return mc_sample_settings_read(options, &(struct mc_sample_settings){0}, err);
}

enum mc_type mc_sample_type_of_format(const char *format)
{
    struct mc_coding coding = mc_coding_named(format ?: "");
    return coding.kind ? mc_coding_type(coding) : MC_NO_TYPE;
}
