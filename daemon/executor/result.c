#include "daemon/executor/result.h"

#include "shm/base/text.h"

#include <string.h>

/* What is kept back of a report for its braces and the mark of truncation. */
enum { REPORT_MARGIN = 32 };

void mc_result_fail(struct mc_result *result, int code, const char *format, ...)
{
    if (result->status)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(result->error.message, sizeof result->error.message, format, args);
    va_end(args);
    result->status = result->error.code = code;
}

void mc_result_stop(struct mc_result *result)
{
    result->status = mc_fail(&result->error, MC_ERR_STOPPED, "it was told to stop");
}

int mc_result_admit_code(int code)
{
    static const int allowed[] = {MC_ERR_INVALID,   MC_ERR_NO_MEMORY, MC_ERR_IO,
                                  MC_ERR_NOT_FOUND, MC_ERR_TOO_LARGE, MC_ERR_UNSUPPORTED,
                                  MC_ERR_DEVICE};
    for (size_t i = 0; i < MC_COUNT(allowed); i++)
        if (code == allowed[i])
            return code;
    return MC_ERR_FAILED;
}

void mc_result_absorb(struct mc_result *result, const struct mc_signals *signals,
                      const char *function)
{
    int status = signals->status;
    if (signals->stop_seen)
        mc_result_stop(result);
    else if (status)
        mc_result_fail(result, mc_result_admit_code(status),
                       "%s failed on the device with status %d (%s)", function, status,
                       mc_error_name(status));
}

uint64_t mc_result_length(struct mc_result *result, const struct mc_signature *signature,
                          uint32_t port, uint64_t length, uint64_t stored)
{
    if (stored != MC_NO_LENGTH && stored > length)
        mc_result_fail(result, MC_ERR_FAILED,
                       "%s stored a device_length of %ju at port %s, which holds %ju elements",
                       signature->name, (uintmax_t)stored, signature->ports[port].name,
                       (uintmax_t)length);
    return result->status ? 0 : mc_min(length, stored);
}

static size_t dumped_bytes(const json_t *json)
{
    return json_dumpb(json, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
}

void mc_result_report(struct mc_result *result, const char *name, const char *text)
{
    if (!result->report)
        result->report = json_object();
    json_t *key = mc_json_printable(name), *value = json_loads(text, JSON_DECODE_ANY, NULL);
    if (!value)
        value = mc_json_printable(text);
    const json_t *old = json_object_get(result->report, json_string_value(key));
    size_t size_bytes = result->report_bytes + dumped_bytes(value);
    size_bytes = old ? size_bytes - dumped_bytes(old) : size_bytes + dumped_bytes(key) + 2;
    if (size_bytes <= MC_REPORT_MAX - REPORT_MARGIN &&
        json_object_set(result->report, json_string_value(key), value) == 0)
        result->report_bytes = size_bytes;
    else if (!json_object_get(result->report, "truncated"))
        json_object_set_new(result->report, "truncated", json_true());
    json_decref(key);
    json_decref(value);
}

/* The message and the report, each ended by a zero. */
static size_t write_texts(struct mc_result *result, char texts[MC_TEXT_MAX])
{
    size_t used = 0;
    if (result->status) {
        mc_text_make_printable(result->error.message);
        used = stpcpy(texts, result->error.message) - texts;
    }
    texts[used++] = '\0';
    if (result->report) {
        size_t size = json_dumpb(result->report, texts + used, MC_REPORT_MAX, JSON_COMPACT);
        used += size <= MC_REPORT_MAX ? size : 0;
        json_decref(result->report);
        result->report = NULL;
    }
    texts[used++] = '\0';
    return used;
}

void mc_result_send(struct mc_result *result, struct mc_uplink *uplink, uint64_t job,
                    uint64_t now_ns, const struct mc_extent *extents, uint32_t port_count)
{
    char texts[MC_TEXT_MAX];
    struct mc_event event = {.record.kind = MC_EVENT_DONE,
                             .job = job,
                             .start_ns = result->start_ns,
                             .end_ns = now_ns,
                             .status = result->status,
                             .port_count = port_count};
    struct iovec parts[] = {{&event, sizeof event},
                            {(void *)extents, port_count * sizeof *extents},
                            {texts, write_texts(result, texts)}};
    mc_uplink_send(uplink, parts, MC_COUNT(parts));
}
