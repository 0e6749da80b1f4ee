/* SigMF recordings: metadata in JSON beside the samples, or both in a tar archive. */
#include "shm/base/json.h"
#include "shm/base/terms.h"
#include "shm/base/value.h"
#include "tools/formats/input/load.h"
#include "tools/formats/input/tar.h"
#include "tools/formats/samples/source.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define META "sigmf-meta"
#define DATA "sigmf-data"

struct recording {
    struct mc_source *source;
    struct mc_sample_layout *layout;
    struct mc_job job; /* holds the metadata's text, and words what is wrong with it */
    json_t *json;
    char dataset[PATH_MAX];
};

/* The samples of a dataset that has a header before some of its captures. */
struct stretches {
    size_t count, next;
    struct stretch {
        uint64_t at, size_bytes;
    } items[];
};

bool mc_sigmf_twin(const char *path, char twin[PATH_MAX])
{
    struct mc_span ending = mc_span_ending(mc_span_of(path));
    int which = mc_span_index(ending, META "|" DATA);
    if (which < 0)
        return false;
    bool shouts = ending.end[-1] == 'A';
    snprintf(twin, PATH_MAX, "%.*s%s", (int)(ending.end - path) - 4, path,
             which ? (shouts ? "META" : "meta") : (shouts ? "DATA" : "data"));
    return true;
}

/* An absent field leaves the value alone. Some recorders put numbers in quotes. */
static int read_number(struct recording *recording, const json_t *object, const char *key,
                       double least, double *value)
{
    const json_t *field = json_object_get(object, key);
    if (!field || json_is_null(field))
        return 0;
    *value = json_is_number(field) ? json_number_value(field) : NAN;
    if (json_is_string(field))
        mc_value_real(key, json_string_value(field), least, 0x1p53, value, NULL);
    bool is_count = !mc_span_is(mc_span_of(key), "core:sample_rate|manycore:spacing");
    if (*value >= least && *value <= 0x1p53 && (!is_count || *value == floor(*value)))
        return 0;
    return mc_job_fail_line(&recording->job, 0, "%s must be a %snumber from %g", key,
                            is_count ? "whole " : "", least);
}

static int read_word(struct recording *recording, const json_t *global, const char *key,
                     const char *choices, uint32_t *value)
{
    struct mc_error cause;
    if (!json_object_get(global, key) ||
        !mc_value_choice(key, mc_json_text(global, key), choices, value, &cause))
        return 0;
    mc_text_make_printable(cause.message);
    return mc_job_fail_line(&recording->job, 0, "%.300s", cause.message);
}

static int read_legend(struct recording *recording, const json_t *global)
{
    struct mc_samples_info *info = &recording->layout->info;
    int rc = read_word(recording, global, "manycore:unit", MC_UNIT_CHOICES, &info->unit);
    if (!rc)
        rc = read_word(recording, global, "manycore:columns", MC_COLUMNS_CHOICES, &info->columns);
    return rc ?: read_number(recording, global, "manycore:spacing", 0, &info->spacing);
}

static int read_global(struct recording *recording, const json_t *global)
{
    struct mc_sample_layout *layout = recording->layout;
    const char *datatype = json_string_value(json_object_get(global, "core:datatype"));
    if (!datatype)
        return mc_job_fail_line(&recording->job, 0, "its \"global\" object has no core:datatype");
    if (!(layout->coding = mc_coding_of_datatype(datatype)).kind)
        return mc_job_fail_line(&recording->job, 0,
                                "core:datatype is '%s', which is none of SigMF's, such as cf32_le, "
                                "ci16_le or cu8",
                                mc_span_excerpt(mc_span_of(datatype)).text);
    double channels = 1;
    int rc = read_number(recording, global, "core:sample_rate", 0, &layout->info.rate)
                 ?: read_number(recording, global, "core:num_channels", 1, &channels);
    layout->info.format = "sigmf";
    layout->info.type = mc_coding_type(layout->coding);
    layout->info.width = !rc && channels > 1 ? (uint64_t)channels : 0;
    return rc ?: read_legend(recording, global);
}

/* The frequency that all captures have, or 0: they are read as one. */
static double common_frequency(const json_t *captures)
{
    double common = 0;
    for (size_t i = 0; i < json_array_size(captures); i++) {
        const json_t *field = json_object_get(json_array_get(captures, i), "core:frequency");
        double own = json_number_value(field);
        if (json_is_string(field))
            mc_value_real("core:frequency", json_string_value(field), -0x1p53, 0x1p53, &own, NULL);
        if (i && own != common)
            return 0;
        common = own;
    }
    return common;
}

/* Parse the job's text, and name the dataset that belongs to the metadata at `path`. */
static int read_metadata(struct recording *recording, const char *path)
{
    struct mc_job *job = &recording->job;
    json_error_t fault;
    int rc = mc_load_decode(job);
    if (rc)
        return rc;
    if (!(recording->json = json_loadb(job->text.at, mc_span_size(job->text),
                                       JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &fault))) {
        mc_text_make_printable(fault.text);
        return mc_job_fail_line(job, fault.line > 0 ? fault.line : 0, "it is not JSON: %s",
                                fault.text);
    }
    const json_t *global = json_object_get(recording->json, "global");
    const char *name = json_string_value(json_object_get(global, "core:dataset"));
    const char *slash = strrchr(path, '/');
    if (name && (strchr(name, '/') || mc_span_is(mc_span_ending(mc_span_of(name)), META)))
        return mc_job_fail_line(job, 0,
                                "core:dataset must name a file of samples in the same folder");
    if (name && *name)
        snprintf(recording->dataset, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path,
                 name);
    else
        mc_sigmf_twin(path, recording->dataset);
    recording->layout->info.center = common_frequency(json_object_get(recording->json, "captures"));
    return read_global(recording, global);
}

static int refuse_missing(struct recording *recording)
{
    const json_t *global = json_object_get(recording->json, "global");
    mc_text_make_printable(recording->dataset);
    return mc_job_refuse(
        &recording->job, MC_ERR_NOT_FOUND, 0, "its samples, %.400s, are missing%s",
        recording->dataset,
        json_is_true(json_object_get(global, "core:metadata_only")) ? "; it is metadata only" : "");
}

static ssize_t read_stretches(struct mc_source *source, char *data, size_t size_bytes)
{
    struct stretches *all = source->context;
    while (all->next < all->count && !all->items[all->next].size_bytes)
        all->next++;
    if (all->next == all->count)
        return 0;
    struct stretch *stretch = &all->items[all->next];
    ssize_t got =
        pread(source->fd, data, mc_min(size_bytes, stretch->size_bytes), (off_t)stretch->at);
    stretch->at += got > 0 ? (size_t)got : 0;
    stretch->size_bytes -= got > 0 ? (size_t)got : 0;
    return got;
}

/* Cut each capture's header out of the last stretch. One that starts past the end is ignored. */
static int cut_headers(struct recording *recording, const json_t *captures, double first,
                       struct stretches *all)
{
    const struct mc_sample_layout *layout = recording->layout;
    double size = (double)mc_coding_size(layout->coding) * (double)mc_max(layout->info.width, 1);
    double before = 0;
    for (size_t i = 0; i < json_array_size(captures); i++) {
        const json_t *capture = json_array_get(captures, i);
        double header = 0, start = 0;
        int rc = read_number(recording, capture, "core:header_bytes", 0, &header);
        if (!rc && header != 0)
            rc = read_number(recording, capture, "core:sample_start", 0, &start);
        if (rc)
            return rc;
        struct stretch *last = &all->items[all->count - 1];
        start -= start >= first ? first : 0;
        double kept = (start - before) * size;
        if (header == 0 || kept >= (double)last->size_bytes)
            continue;
        if (kept < 0 || kept + header > (double)last->size_bytes)
            return mc_job_fail_line(&recording->job, 0, "capture %zu %s", i,
                                    kept < 0 ? "starts before the one above it"
                                             : "has a header that reaches past the samples' end");
        uint64_t used = (uint64_t)(kept + header);
        all->items[all->count++] = (struct stretch){last->at + used, last->size_bytes - used};
        last->size_bytes = (uint64_t)kept;
        before = start;
    }
    return 0;
}

/* Have the source give the samples among these bytes of its file. */
static int frame_dataset(struct recording *recording, uint64_t at, uint64_t size_bytes)
{
    struct mc_source *source = recording->source;
    const json_t *global = json_object_get(recording->json, "global");
    const json_t *captures = json_object_get(recording->json, "captures");
    double trailing = 0, first = 0;
    int rc = read_number(recording, global, "core:trailing_bytes", 0, &trailing)
                 ?: read_number(recording, global, "core:offset", 0, &first);
    if (!rc && trailing > (double)size_bytes)
        rc = mc_job_fail_line(&recording->job, 0,
                              "core:trailing_bytes is more than the dataset has");
    struct stretches *all =
        rc ? NULL : malloc(sizeof *all + (json_array_size(captures) + 1) * sizeof *all->items);
    if (!all)
        return rc ?: mc_job_refuse(&recording->job, MC_ERR_NO_MEMORY, 0, "out of memory");
    *all = (struct stretches){.count = 1};
    all->items[0] = (struct stretch){at, size_bytes - (uint64_t)trailing};
    rc = cut_headers(recording, captures, first, all);
    uint64_t total = 0;
    for (size_t i = 0; i < all->count; i++)
        total += all->items[i].size_bytes;
    mc_source_seek(source, all->items[all->count - 1].at, total);
    if (total == all->items[all->count - 1].size_bytes) {
        free(all);
    } else {
        source->read = read_stretches;
        source->context = all;
        source->release = free;
    }
    return rc;
}

static int read_pair(struct recording *recording, const char *meta)
{
    struct mc_source *source = recording->source;
    struct mc_error cause;
    int rc = mc_load_file(&recording->job, meta) ?: read_metadata(recording, meta);
    if (rc)
        return rc;
    if ((rc = mc_source_open(source, recording->dataset, &cause)))
        return rc == MC_ERR_NOT_FOUND ? refuse_missing(recording)
                                      : mc_job_refuse(&recording->job, rc, 0, "%s", cause.message);
    /* A FIFO holds nothing but samples. */
    return source->left_bytes == MC_SAMPLES_UNKNOWN
               ? 0
               : frame_dataset(recording, 0, source->left_bytes);
}

int mc_sigmf_read_pair(struct mc_source *source, const char *path, struct mc_sample_layout *layout,
                       struct mc_error *err)
{
    char twin[PATH_MAX];
    mc_sigmf_twin(path, twin);
    const char *meta = mc_span_is(mc_span_ending(mc_span_of(path)), META) ? path : twin;
    struct recording recording = {source, .layout = layout};
    mc_job_begin(&recording.job, meta, NULL);
    int rc = read_pair(&recording, meta);
    json_decref(recording.json);
    return mc_job_end(&recording.job, rc, err);
}

/* macOS adds a hidden twin of each file. */
static bool is_metadata(const char *name)
{
    const char *slash = strrchr(name, '/');
    return mc_span_is(mc_span_ending(mc_span_of(name)), META) && *(slash ? slash + 1 : name) != '.';
}

static int find_metadata(struct mc_job *job, struct mc_tar tar, struct mc_tar_member *meta)
{
    meta->name[0] = '\0';
    for (struct mc_tar_member member; mc_tar_next(&tar, &member);) {
        if (is_metadata(member.name) && meta->name[0])
            return mc_job_fail_line(job, 0,
                                    "the archive holds both %.300s and %.300s; unpack it with tar "
                                    "-xf, and name their .sigmf-meta files",
                                    meta->name, member.name);
        if (is_metadata(member.name))
            *meta = member;
    }
    if (tar.fault)
        return mc_job_fail_line(job, 0, "the tar archive is %s", tar.fault);
    return meta->name[0]
               ? 0
               : mc_job_fail_line(job, 0, "the tar archive holds no SigMF recording; unpack it");
}

static int read_archive(struct recording *recording)
{
    struct mc_source *source = recording->source;
    struct mc_job *job = &recording->job;
    uint64_t end = (uint64_t)source->opened.st_size;
    struct mc_tar tar = {.fd = source->fd, .at = end - source->left_bytes, .end = end};
    struct mc_tar_member member;
    int rc = find_metadata(job, tar, &member);
    char *text = rc ? NULL : mc_job_alloc(job, member.size_bytes + 1, 1);
    if (!text)
        return rc ?: MC_ERR_NO_MEMORY;
    ssize_t got = pread(tar.fd, text, member.size_bytes, (off_t)member.at);
    mc_job_set_text(job, text, got > 0 ? (size_t)got : 0);
    if ((rc = read_metadata(recording, member.name)))
        return rc;
    while (mc_tar_next(&tar, &member))
        if (strcmp(member.name, recording->dataset) == 0)
            return frame_dataset(recording, member.at, member.size_bytes);
    return refuse_missing(recording);
}

int mc_sigmf_read_archive(struct mc_source *source, struct mc_sample_layout *layout,
                          struct mc_error *err)
{
    if (mc_load_compression(source->peeked))
        return mc_source_check_raw(source, err) ?: mc_source_fail(source, err, "it is no archive");
    /* The metadata may come last. */
    int rc = source->left_bytes == MC_SAMPLES_UNKNOWN ? mc_source_spool(source, err) : 0;
    if (rc)
        return rc;
    struct recording recording = {source, .layout = layout};
    mc_job_begin(&recording.job, source->name, NULL);
    rc = read_archive(&recording);
    json_decref(recording.json);
    return mc_job_end(&recording.job, rc, err);
}
