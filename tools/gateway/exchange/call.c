#include "tools/gateway/exchange/call.h"

#include "shm/base/json.h"
#include "shm/base/value.h"

#include <inttypes.h>

uint64_t gw_function_batch(const json_t *function)
{
    const json_t *port;
    size_t i, inputs = 0, shaped = 0;
    json_array_foreach (json_object_get(function, "ports"), i, port) {
        inputs += !mc_json_flag(port, "output");
        shaped += !mc_json_flag(port, "output") && json_object_get(port, "shape");
    }
    return inputs && shaped == inputs ? mc_json_count(function, "batch") : 0;
}

bool gw_port_takes(const json_t *port, enum mc_type type)
{
    const json_t *name;
    size_t i;
    json_array_foreach (json_object_get(port, "types"), i, name)
        if (strcmp(json_string_value(name), mc_type_name(type)) == 0)
            return true;
    return false;
}

/* Many clients ask for version 1 of any model. */
static int check_version(struct gw_exchange *exchange, const char *loaded)
{
    const char *asked = exchange->request.version;
    size_t own_bytes = strlen(loaded) - strlen(strrchr(loaded, '+') ?: "");
    if (!asked || strcmp(asked, "1") == 0 || strcmp(asked, loaded) == 0 ||
        (strlen(asked) == own_bytes && strncmp(asked, loaded, own_bytes) == 0))
        return 0;
    return mc_fail(&exchange->err, MC_ERR_NOT_FOUND,
                   "%s is at version %s, not %.100s; ask for that one, or for none",
                   exchange->request.subject, loaded, asked);
}

int gw_call_find_function(struct gw_exchange *exchange, const struct mc_queue *queue)
{
    struct gw_call *call = &exchange->call;
    struct mc_nearest nearest = {.word = exchange->request.subject};
    int rc = gw_lease_catalog(exchange->lease, queue, &call->catalog, &exchange->err);
    if (rc)
        return rc;
    if ((call->function = json_object_get(call->catalog->functions, nearest.word)))
        return check_version(exchange, mc_json_text(call->function, "version"));
    const char *name;
    const json_t *function;
    json_object_foreach (call->catalog->functions, name, function)
        mc_nearest_offer(&nearest, name);
    return mc_fail(&exchange->err, MC_ERR_NOT_FOUND, "there is no function '%.100s'%s",
                   nearest.word, mc_nearest_hint(&nearest).text);
}

/* Other calls end by themselves, so this one waits its turn behind them. */
static int take_place(struct gw_exchange *exchange)
{
    uint64_t deadline_ns =
        mc_time_after(exchange->call.began_ns, exchange->gateway->settings.client_timeout_ns);
    for (;;) {
        int rc = gw_work_create(exchange->account, exchange->lease, GW_CALL, &exchange->work,
                                &exchange->err);
        if (rc != MC_ERR_FULL || mc_clock_ns() >= deadline_ns ||
            !gw_account_await_place(exchange->account, GW_SLICE_NS) ||
            (rc = gw_exchange_check_wanted(exchange, 0)))
            return rc;
    }
}

static int take_queue(struct gw_exchange *exchange)
{
    struct gw_work *work = exchange->work;
    work->queue = gw_spares_take(&exchange->account->spares, exchange->lease);
    /* Measuring would be a noticeable part of a small call. */
    int rc = work->queue && exchange->request.body_bytes < MC_MIB
                 ? 0
                 : gw_exchange_measure_pool(exchange);
    if (rc || work->queue)
        return rc;
    struct mc_option_list options = {0};
    return gw_exchange_label_queue(exchange, exchange->account->tenant->max_memory, &options)
               ?: mc_queue_open(work->lease->client, options.items, &work->queue, &exchange->err);
}

static int open_task(struct gw_exchange *exchange)
{
    int rc = take_place(exchange) ?: take_queue(exchange);
    if (rc || (rc = gw_call_find_function(exchange, exchange->work->queue)))
        return rc;
    return mc_task_create(exchange->work->queue, exchange->request.subject, exchange->work->steps,
                          &exchange->err);
}

int gw_call_open(struct gw_exchange *exchange)
{
    const struct gw_request *request = &exchange->request;
    exchange->call = (struct gw_call){.began_ns = mc_clock_ns(), MC_NEVER, .rows = 1};
    int rc = gw_exchange_with_daemon(exchange, open_task);
    for (uint32_t i = 0; !rc && i < request->field_count; i++) {
        const struct gw_field *at = &request->fields[i];
        if (at->kind == GW_PARAM || at->kind == GW_TERM)
            rc = (at->kind == GW_PARAM ? mc_task_set_param : mc_task_set)(
                exchange->work->steps[0], at->name, at->value, &exchange->err);
    }
    return rc;
}

const json_t *gw_call_port(struct gw_exchange *exchange, const char *name, bool is_output)
{
    const json_t *port;
    char known[GW_PORTS_MAX * 34] = "";
    size_t i, used = 0;
    json_array_foreach (json_object_get(exchange->call.function, "ports"), i, port) {
        if (mc_json_flag(port, "output") != is_output)
            continue;
        if (!name || strcmp(mc_json_text(port, "name"), name) == 0)
            return port;
        used += sprintf(known + used, "%s%.31s", used ? ", " : "", mc_json_text(port, "name"));
    }
    mc_error_set(&exchange->err, MC_ERR_INVALID, "%s has no %s '%.100s'%s%s",
                 exchange->request.subject, is_output ? "output" : "input", name ?: "",
                 used ? "; use " : " or any other", known);
    return NULL;
}

/* Take the rows off the front of an array that has one dimension more than its port. */
static int split_rows(struct gw_exchange *exchange, const json_t *port, struct gw_array *array)
{
    struct gw_call *call = &exchange->call;
    bool is_stacked = gw_function_batch(call->function) &&
                      array->rank == json_array_size(json_object_get(port, "shape")) + 1;
    uint64_t rows = is_stacked ? array->shape[0] : 1;
    if (!rows || rows > GW_ROWS_MAX)
        return mc_fail(&exchange->err, MC_ERR_INVALID,
                       "input '%s' is a batch of %" PRIu64 "; send 1 to %d at a time",
                       mc_json_text(port, "name"), rows, GW_ROWS_MAX);
    if (call->input_count && rows != call->rows)
        return mc_fail(&exchange->err, MC_ERR_INVALID,
                       "input '%s' is a batch of %" PRIu64 ", and '%s' one of %u; a batch has one "
                       "dimension more than its port, as [3,1] for three single numbers",
                       mc_json_text(port, "name"), rows, call->inputs[0], call->rows);
    call->is_stacked |= is_stacked;
    call->rows = rows;
    array->length /= rows;
    if (is_stacked)
        memmove(array->shape, array->shape + 1, --array->rank * sizeof *array->shape);
    return 0;
}

int gw_call_add_input(struct gw_exchange *exchange, const json_t *port,
                      const struct gw_array *array)
{
    struct gw_call *call = &exchange->call;
    const char *name = mc_json_text(port, "name");
    for (uint32_t i = 0; i < call->input_count; i++)
        if (call->inputs[i] == name)
            return mc_fail(&exchange->err, MC_ERR_INVALID, "input '%s' is given twice", name);
    struct gw_array row = *array;
    struct gw_cost cost = {0};
    int rc = split_rows(exchange, port, &row);
    gw_cost_add(&cost, row.length * mc_type_size(row.type), call->rows);
    if (rc || (rc = gw_work_charge(exchange->work, cost, &exchange->err)))
        return rc;
    call->inputs[call->input_count++] = name;
    struct mc_legend legend = port == gw_call_port(exchange, NULL, false) ? exchange->request.legend
                                                                          : (struct mc_legend){0};
    for (uint32_t i = 0; !rc && i < call->rows; i++)
        if (!(rc = gw_exchange_add_part(exchange, &row)))
            rc = mc_buffer_set_legend(exchange->parts[exchange->part_count - 1], &legend,
                                      &exchange->err);
    return rc;
}

void gw_call_take_rows(struct gw_exchange *exchange, void *rows[GW_ROWS_MAX])
{
    for (uint32_t i = 0; i < exchange->call.rows; i++)
        rows[i] = mc_buffer_data(exchange->parts[exchange->part_count - exchange->call.rows + i]);
    exchange->body.part = exchange->part_count;
    exchange->body.part_bytes = 0;
}

static int list_outputs(struct gw_exchange *exchange)
{
    struct gw_inference *inference = &exchange->call.inference;
    bool has_wishes = inference->wish_count;
    const json_t *port;
    size_t i;
    json_array_foreach (json_object_get(exchange->call.function, "ports"), i, port) {
        const char *name = mc_json_text(port, "name");
        if (!mc_json_flag(port, "output"))
            continue;
        if (!gw_work_add_output(exchange->work, "1", name))
            return mc_fail_memory(&exchange->err);
        if (!has_wishes && !mc_json_flag(port, "optional"))
            inference->wishes[inference->wish_count++] =
                (struct gw_wish){name, .is_binary = inference->is_binary};
    }
    int rc = 0;
    for (i = 0; !rc && has_wishes && i < inference->wish_count; i++)
        rc = gw_call_port(exchange, inference->wishes[i].name, true)
                 ? mc_task_want(exchange->work->steps[0], inference->wishes[i].name, &exchange->err)
                 : MC_ERR_INVALID;
    return rc;
}

/* All rows have outputs of the first one's size, which is charged for all. */
static int submit_row(struct gw_exchange *exchange, uint32_t row)
{
    const struct gw_call *call = &exchange->call;
    struct gw_work *work = exchange->work;
    int rc = 0;
    for (uint32_t i = 0; !rc && i < call->input_count; i++)
        rc = mc_task_bind(work->steps[0], call->inputs[i], exchange->parts[i * call->rows + row],
                          &exchange->err);
    if (rc || (!row && !work->id && (rc = gw_exchange_reserve(exchange, call->rows))))
        return rc;
    work->further_ids = row;
    return mc_task_submit(work->steps[0], &work->rows[row], GW_ROOM_WAIT_NS, row ? NULL : &work->id,
                          &exchange->err);
}

static int prepare(struct gw_exchange *exchange)
{
    const char *priority;
    int rc = gw_exchange_choose_priority(exchange, &priority) ?: list_outputs(exchange);
    if (!rc && priority)
        rc = mc_task_set(exchange->work->steps[0], "priority", priority, &exchange->err);
    return rc;
}

/* The library's own wait spins for a result that is about to come, which spares two wake-ups. */
static int await_rows(struct gw_exchange *exchange)
{
    const struct gw_call *call = &exchange->call;
    int rc = 0;
    for (uint32_t taken = 0; !rc && taken < call->rows;) {
        uint64_t now_ns = mc_clock_ns();
        if (now_ns >= call->deadline_ns)
            return mc_fail(&exchange->err, MC_ERR_TIMEOUT, "the request's timeout of %s has passed",
                           mc_text_duration(call->deadline_ns - call->began_ns).text);
        struct mc_queue *queue = exchange->work->queue;
        struct mc_result *result = gw_vigil_keep(&exchange->gateway->vigil, queue);
        if (!result)
            rc = mc_queue_wait(queue, mc_min(GW_SLICE_NS, call->deadline_ns - now_ns), &result,
                               &exchange->err);
        if (rc == MC_ERR_AGAIN) {
            rc = gw_exchange_check_wanted(exchange, 0);
        } else if (!rc) {
            *(struct mc_result **)mc_result_tag(result) = result;
            taken++;
        }
    }
    return rc;
}

static bool are_alike(const struct mc_buffer *first, const struct mc_buffer *other)
{
    uint64_t its[MC_RANK_MAX] = {0}, others[MC_RANK_MAX] = {0};
    return mc_buffer_shape(first, its) == mc_buffer_shape(other, others) &&
           mc_buffer_type(first) == mc_buffer_type(other) && memcmp(its, others, sizeof its) == 0;
}

static int check_row(struct gw_exchange *exchange, uint32_t row)
{
    const struct gw_inference *inference = &exchange->call.inference;
    const struct mc_result *result = exchange->work->rows[row];
    if (mc_result_status(result))
        return mc_fail(&exchange->err, mc_result_status(result), "%s", mc_result_message(result));
    for (uint32_t i = 0; i < inference->wish_count; i++) {
        const char *name = inference->wishes[i].name;
        const struct mc_buffer *output = gw_call_output(exchange, name, row);
        if (!output)
            return mc_fail(&exchange->err, MC_ERR_CHANGED, "a swap removed the output '%s'", name);
        if (!are_alike(gw_call_output(exchange, name, 0), output))
            return mc_fail(&exchange->err, MC_ERR_INVALID,
                           "output '%s' has another shape than in row 0; send one at a time", name);
    }
    return check_version(exchange, mc_result_version(result));
}

/* A task that was stacked with others had a part of their one execution. */
static double executions_of(const struct gw_exchange *exchange, const struct mc_result *result)
{
    json_t *report = mc_json_count(exchange->call.function, "batch")
                         ? json_loads(mc_result_report(result), 0, NULL)
                         : NULL;
    uint64_t tasks = mc_max(mc_json_count(report, "batch"), 1);
    json_decref(report);
    return 1 / (double)tasks;
}

static void count(struct gw_exchange *exchange, bool is_ok)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct gw_tally tally = {
        .latest_ms = now.tv_sec * 1000 + now.tv_nsec / MC_MS, .failed = !is_ok, .ok = is_ok};
    *(is_ok ? &tally.ok_ns : &tally.failed_ns) = mc_clock_ns() - exchange->call.began_ns;
    for (; is_ok && tally.tasks < exchange->call.rows; tally.tasks++) {
        const struct mc_result *result = exchange->work->rows[tally.tasks];
        tally.wait_ns = mc_max(tally.wait_ns, mc_result_wait_ns(result));
        tally.run_ns = mc_max(tally.run_ns, mc_result_run_ns(result));
        tally.executions += executions_of(exchange, result);
    }
    gw_tallies_count(&exchange->account->tallies, exchange->request.subject, &tally);
}

static int run_rows(struct gw_exchange *exchange)
{
    int rc = 0;
    for (uint32_t row = 0; !rc && row < exchange->call.rows; row++) {
        mc_result_release(exchange->work->rows[row]);
        exchange->work->rows[row] = NULL;
        rc = submit_row(exchange, row);
    }
    if (rc)
        return rc;
    gw_work_publish(exchange->work); /* for its tenant to list and cancel */
    rc = await_rows(exchange);
    gw_work_withdraw(exchange->work);
    return rc;
}

/* Whether all rows succeeded, but a swap came between them. */
static bool is_split(const struct gw_exchange *exchange)
{
    struct mc_result *const *rows = exchange->work->rows;
    bool differs = false;
    for (uint32_t row = 0; row < exchange->call.rows; row++) {
        if (mc_result_status(rows[row]))
            return false;
        differs |= strcmp(mc_result_version(rows[row]), mc_result_version(rows[0])) != 0;
    }
    return differs;
}

static bool may_run_again(const struct gw_request *request)
{
    bool may = true;
    for (uint32_t i = 0; i < request->field_count; i++)
        if (request->fields[i].kind == GW_TERM && strcmp(request->fields[i].name, "restart") == 0)
            mc_value_boolean("restart", request->fields[i].value, &may, NULL);
    return may;
}

/* An answer names one version, so that one must have made all of it. */
static int run_in_one_version(struct gw_exchange *exchange)
{
    enum { TRIES_MAX = 4 };
    int rc = run_rows(exchange);
    for (int tries = 1; !rc && is_split(exchange); tries++)
        rc = tries < TRIES_MAX && may_run_again(&exchange->request)
                 ? run_rows(exchange)
                 : mc_fail(&exchange->err, MC_ERR_CHANGED,
                           "a swap came between the request's rows; send it again");
    return rc;
}

int gw_call_run(struct gw_exchange *exchange)
{
    int rc = prepare(exchange) ?: run_in_one_version(exchange);
    for (uint32_t row = 0; !rc && row < exchange->call.rows; row++)
        if ((rc = check_row(exchange, row)) && exchange->call.rows > 1)
            mc_error_prefix(&exchange->err, "row %u", row);
    if (!rc)
        exchange->work->finished = true;
    count(exchange, !rc);
    return rc;
}

uint32_t gw_call_shape(const struct gw_exchange *exchange, const char *name,
                       uint64_t shape[MC_RANK_MAX + 2])
{
    bool is_stacked = exchange->call.is_stacked;
    shape[0] = exchange->call.rows;
    return is_stacked + mc_buffer_shape(gw_call_output(exchange, name, 0), shape + is_stacked);
}

int gw_call_send_output(struct gw_exchange *exchange, const char *name)
{
    int rc = 0;
    for (uint32_t row = 0; !rc && row < exchange->call.rows; row++) {
        const struct mc_buffer *output = gw_call_output(exchange, name, row);
        rc = gw_reply_add(exchange, mc_buffer_data(output), gw_array_bytes(output));
    }
    return rc;
}
