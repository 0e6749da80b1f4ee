#include "shm/client/relay/remote/wording.h"

#include "shm/base/terms.h"
#include "shm/base/value.h"

#include <inttypes.h>
#include <string.h>

struct query {
    struct mc_transfer *transfer;
    const struct mc_lane *lane;
    const struct mc_parcel *parcel;
};

static void add_choice(struct mc_transfer *transfer, const char *key, const char *choices,
                       uint32_t index)
{
    char word[32];
    if (index && mc_value_choice_name(choices, index, word, sizeof word))
        mc_transfer_field(transfer, "", key, word);
}

static void add_real(struct mc_transfer *transfer, const char *key, double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.17g", value);
    if (value != 0)
        mc_transfer_field(transfer, "", key, text);
}

/* Only the first array of a task's or a batch's body has a legend. */
static void add_array(const struct query *query, uint32_t port, bool is_in_body)
{
    struct mc_transfer *transfer = query->transfer;
    struct mc_request *request = &transfer->request;
    const struct mc_form *form = &query->parcel->forms[port];
    for (uint32_t i = 0; i < form->rank; i++)
        mc_transfer_append(transfer, "%s%" PRIu64, i ? "x" : "", form->shape[i]);
    if (is_in_body)
        request->parts[request->part_count++] = mc_parcel_bytes(query->lane, query->parcel, port);
    if (request->part_count > 1 || mc_parcel_is(query->parcel, MC_SUBMIT_OPENING))
        return;
    add_real(transfer, "rate", form->legend.rate);
    add_real(transfer, "spacing", form->legend.spacing);
    add_real(transfer, "center", form->legend.center);
    add_choice(transfer, "unit", MC_UNIT_CHOICES, form->legend.unit);
    add_choice(transfer, "columns", MC_COLUMNS_CHOICES, form->legend.columns);
}

static int add_word(void *context, const struct mc_word *word, struct mc_error *err)
{
    const struct query *query = context;
    struct mc_transfer *transfer = query->transfer;
    const char *type =
        word->value ? NULL : mc_type_name(mc_parcel_port(query->parcel, word->port)->type);
    bool is_batch = mc_parcel_is(query->parcel, MC_SUBMIT_BATCH);
    (void)err;
    if (word->kind == MC_WORD_STEP && is_batch) {
        mc_transfer_append(transfer, "&step=%u", word->step);
    } else if (word->kind == MC_WORD_OUTPUT) {
        mc_transfer_field(transfer, "", "output", word->name);
    } else if (word->kind == MC_WORD_INPUT) {
        mc_transfer_field(transfer, "input.", word->name, type);
        mc_transfer_append(transfer, ":");
        add_array(query, word->port, true);
    } else if (word->kind == MC_WORD_BATCH) {
        if (!is_batch)
            mc_transfer_field(transfer, "", "type", type);
        mc_transfer_field(transfer, "", "shape", "");
        add_array(query, word->port, is_batch);
    } else {
        mc_transfer_field(transfer,
                          word->kind == MC_WORD_PARAM  ? "param."
                          : word->kind == MC_WORD_LINK ? "input."
                                                       : "",
                          word->name, word->value);
    }
    return 0;
}

void mc_wording_add_parcel(struct mc_transfer *transfer, const struct mc_lane *lane,
                           const struct mc_parcel *parcel)
{
    unsigned kinds =
        mc_parcel_is(parcel, MC_SUBMIT_BATCH) ? MC_WORD_STEP | MC_WORD_PARAM | MC_WORD_BATCH : ~0U;
    mc_parcel_spell(parcel, kinds, add_word, &(struct query){transfer, lane, parcel}, NULL);
}

static double real_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

int mc_wording_read_output(const struct mc_reply *reply, struct mc_parcel *parcel, uint32_t port,
                           struct mc_error *err)
{
    const json_t *header = reply->result, *shape = json_object_get(header, "shape");
    enum mc_type type = mc_type_from_name(mc_json_text(header, "type"));
    struct mc_form form = {json_array_size(shape), .legend = {.rate = real_of(header, "rate"),
                                                              real_of(header, "spacing"),
                                                              .center = real_of(header, "center")}};
    for (uint32_t i = 0; i < mc_min(form.rank, MC_RANK_MAX); i++)
        form.shape[i] = (uint64_t)json_integer_value(json_array_get(shape, i));
    mc_value_choice("", mc_json_text(header, "unit"), MC_UNIT_CHOICES, &form.legend.unit, NULL);
    mc_value_choice("", mc_json_text(header, "columns"), MC_COLUMNS_CHOICES, &form.legend.columns,
                    NULL);
    uint64_t length = mc_shape_length(form.rank, form.shape);
    if (!type || length == UINT64_MAX || reply->size_bytes != length * mc_type_size(type) ||
        mc_legend_check(&form.legend, NULL))
        return mc_fail(err, MC_ERR_PROTOCOL, "the gateway's output is not what its header says");
    return mc_parcel_shape(parcel, port, type, &form, err);
}

static uint64_t span_of(const json_t *ending, const char *key)
{
    double span_ns = real_of(ending, key) * MC_MS + 0.5;
    return span_ns > 0 && span_ns < 0x1p63 ? (uint64_t)span_ns : 0;
}

void mc_wording_report(struct mc_lane *lane, struct mc_parcel *parcel, const json_t *ending)
{
    struct mc_outcome outcome = {.status = mc_error_from_name(mc_json_text(ending, "status")),
                                 .wait_ns = span_of(ending, "wait_ms"),
                                 .run_ns = span_of(ending, "run_ms"),
                                 .attempts = mc_json_count(ending, "attempts")};
    const json_t *fields = json_object_get(ending, "report");
    char *report = json_is_object(fields) ? json_dumps(fields, JSON_COMPACT) : NULL;
    mc_text_copy(outcome.version, sizeof outcome.version, mc_json_text(ending, "version"));
    mc_lane_report(lane, parcel, outcome, mc_json_text(ending, "message"),
                   report && strlen(report) <= MC_REPORT_MAX ? report : "");
    free(report);
}
