/* Calling a step's body, and the services that it gets. */
#include "daemon/executor/run/culprit.h"
#include "daemon/executor/run/pass.h"
#include "shm/base/fail.h"

#include <string.h>

MC_PRINTF(3) static int fail(const struct mc_call *call, int code, const char *format, ...)
{
    struct mc_error *error = &mc_pass_of(call)->ending.error;
    va_list args;
    va_start(args, format);
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
    return error->code = code;
}

MC_PRINTF(3)
static void report(const struct mc_call *call, const char *name, const char *format, ...)
{
    char text[MC_REPORT_MAX]; /* whatever is cut off here is too long for a report */
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    mc_ending_report(&mc_pass_of(call)->ending, name, text);
}

static void parallel_for(const struct mc_call *call, uint64_t count, uint64_t grain,
                         mc_crew_work *work, void *arg)
{
    const struct mc_slot *slot = mc_pass_of(call)->slot;
    mc_crew_run(slot->crew, slot->stream->index, count, grain, work, arg);
}

MC_PRINTF(3) static void progress(const struct mc_call *call, double done, const char *format, ...)
{
    const struct mc_pass *pass = mc_pass_of(call);
    struct mc_progress *progress =
        &pass->executor->uplink.page->progress[pass->slot->stream->index];
    atomic_exchange(&progress->job, 0); /* no write below passes it */
    progress->done = done;
    va_list args;
    va_start(args, format);
    vsnprintf(progress->text, sizeof progress->text, format, args);
    va_end(args);
    /* Release: pairs with the first load in the control unit's add_progress(). */
    atomic_store_explicit(&progress->job, pass->command.job + 1, memory_order_release);
}

static void *stream_of(const struct mc_call *call)
{
    struct mc_pass *pass = mc_pass_of(call);
    mc_scripts_flush(pass->scripts);
    if (pass->uncleared >> pass->step & 1)
        pass->slot->backend->clear(pass->stream, call->state, call->state_bytes);
    pass->uncleared &= ~(UINT32_C(1) << pass->step);
    return pass->stream->handle;
}

static bool post(const struct mc_call *call, mc_grid_launcher *launcher, uint32_t entry,
                 uint64_t blocks, const void *arguments, uint64_t size_bytes)
{
    struct mc_pass *pass = mc_pass_of(call);
    struct mc_author author = {pass->member, pass->step};
    if (!pass->scripts || !pass->signature->has_entries)
        return false;
    if (pass->uncleared >> pass->step & 1) {
        struct mc_clearing clearing = {call->state, call->state_bytes};
        if (call->state_bytes > MC_MEMBER_DEVICE_BYTES ||
            !mc_scripts_post(pass->scripts, author, launcher, MC_OP_CLEAR, 1, &clearing,
                             sizeof clearing))
            return false;
        pass->uncleared &= ~(UINT32_C(1) << pass->step);
    }
    return mc_scripts_post(pass->scripts, author, launcher, entry, blocks, arguments, size_bytes);
}

static const struct mc_host host = {sizeof host, fail, report,   parallel_for,
                                    progress,    post, stream_of};

static const struct mc_step *step_of(const struct mc_pass *pass)
{
    return &mc_flow_steps(pass->flow)[pass->step];
}

/* A link has only a bound until its source has been called, so the step is planned again now. A
 * batch's needs have yet to be held against those of its build. */
static int follow_links(struct mc_pass *pass)
{
    const struct mc_step *step = step_of(pass);
    struct mc_payload *bounds = pass->planned;
    struct mc_payload ports[MC_PORTS_MAX];
    uint64_t channels[MC_PORTS_MAX];
    for (uint32_t i = 0; i < step->port_count; i++) {
        struct mc_array *array = &pass->arrays[step->first_port + i];
        ports[i] = bounds[i];
        if (ports[i].marks & MC_LINKED) {
            *array = pass->arrays[ports[i].source];
            array->device_length = NULL;
            bounds[i].length = array->length;
            ports[i] = (struct mc_payload){
                .type = array->type, .length = array->length, .width = array->width};
        }
        channels[i] =
            ports[i].marks & MC_WRITTEN ? 0 : mc_shape_channels(array->rank, array->shape);
    }
    struct mc_needs needs;
    int rc = mc_signature_plan(pass->signature, ports, channels,
                               mc_flow_params(pass->flow) + step->first_param, &needs,
                               &pass->ending.error);
    if (rc == 0)
        rc = mc_step_check_room(pass->signature, ports, &needs, bounds,
                                &pass->base->plan.steps[pass->step].needs, &pass->ending.error);
    for (uint32_t i = 0; rc == 0 && i < step->port_count; i++)
        if (bounds[i].marks & MC_WRITTEN)
            bounds[i] = ports[i];
    return rc;
}

static void prepare_outputs(struct mc_pass *pass, uint32_t first_port)
{
    struct mc_array *array = &pass->arrays[first_port];
    union mc_cell *cells = &pass->signals->cells[pass->flow->step_count + first_port];
    for (uint32_t i = 0, count = pass->signature->port_count; i < count; i++, array++) {
        if (!pass->signature->ports[i].output)
            continue;
        array->length = pass->planned[i].length;
        array->width = pass->planned[i].width;
        array->device_length = &cells[i].length;
        array->rank = 0;
        array->legend = (struct mc_legend){0};
    }
}

/* The pass owns its flow, and calls each step once, so texts become pointers in place. */
static const union mc_value *prepare_params(const struct mc_pass *pass)
{
    const struct mc_signature *signature = pass->signature;
    union mc_number *params = mc_flow_params(pass->flow) + step_of(pass)->first_param;
    for (uint32_t rest = signature->text_params; rest; rest &= rest - 1) {
        uint32_t i = __builtin_ctz(rest);
        params[i].text =
            mc_flow_text(pass->flow, params[i].integer) ?: signature->params[i].initial_text;
    }
    return (const union mc_value *)params;
}

static void prepare_call(struct mc_pass *pass)
{
    const struct mc_slot *slot = pass->slot;
    const struct mc_step_plan *plan = &pass->base->plan.steps[pass->step];
    const struct mc_needs *needs = &plan->needs;
    unsigned char *device = pass->base->memory[MC_DEVICE_MEMORY];
    unsigned char *pinned = pass->base->memory[MC_PINNED_MEMORY];
    uint64_t bank_at = pass->bank * mc_round_up(needs->pinned_bytes, MC_ALIGNMENT);
    bool is_batch = mc_pass_kind(pass) == MC_COMMAND_BATCH;
    prepare_outputs(pass, step_of(pass)->first_port);
    pass->call = (struct mc_call){
        .size = sizeof(struct mc_call),
        .flags = pass->is_last ? MC_CALL_LAST_BATCH : 0,
        .host = &host,
        .ports = pass->ports + step_of(pass)->first_port,
        .params = prepare_params(pass),
        .stream = pass->stream->handle,
        .context = mc_pass_routine(pass, pass->step)->contexts[slot->stream->index],
        .scratch = needs->scratch_bytes ? device + plan->scratch_at : NULL,
        .scratch_bytes = needs->scratch_bytes,
        .pinned = needs->pinned_bytes ? pinned + plan->pinned_at + bank_at : NULL,
        .pinned_bytes = needs->pinned_bytes,
        .state = needs->state_bytes ? device + plan->state_at : NULL,
        .state_bytes = needs->state_bytes,
        .host_state = plan->signature->host_state_bytes ? pinned + plan->host_state_at : NULL,
        .sequence = pass->sequence,
        .time_ns = is_batch ? pass->command.time_ns : pass->ending.start_ns,
        .stop = {&slot->stop_flag, pass->stop_seen, slot->ticket},
        .device_stop = {slot->stream->stop_flag ?: &slot->stop_flag, pass->stop_seen, slot->ticket},
        .device_status = &pass->signals->cells[pass->step].status,
        .threads = mc_crew_threads(slot->crew),
        .multiprocessors = slot->stream->multiprocessors,
        .missing = pass->missing ? pass->missing[pass->step] : 0,
    };
}

/* Make an output's length, width and shape agree, and hold them against its room. */
static void settle_output(struct mc_pass *pass, uint32_t own)
{
    const struct mc_signature *signature = pass->signature;
    const struct mc_payload *planned = &pass->planned[own];
    struct mc_array *array = pass->call.ports[own];
    if (array->rank) {
        array->length = mc_shape_length(array->rank, array->shape);
        array->width =
            array->rank > 1 && array->rank <= MC_RANK_MAX ? array->shape[array->rank - 1] : 0;
    } else {
        mc_array_infer_shape(
            array, signature->first_input < 0 ? NULL : pass->call.ports[signature->first_input]);
    }
    if (planned->type != MC_NO_TYPE && array->length > planned->length)
        mc_ending_fail(&pass->ending, MC_ERR_FAILED,
                       "%s gave %ju elements at port %s, whose max_length is %ju", signature->name,
                       (uintmax_t)array->length, signature->ports[own].name,
                       (uintmax_t)planned->length);
    struct mc_error flaw;
    if (!mc_legend_is_empty(&array->legend) && mc_legend_check(&array->legend, &flaw) < 0)
        mc_ending_fail(&pass->ending, MC_ERR_FAILED, "%s gave port %s the legend %.200s",
                       signature->name, signature->ports[own].name, flaw.message);
}

static void conclude(struct mc_pass *pass, int rc)
{
    struct mc_ending *ending = &pass->ending;
    const struct mc_signature *signature = pass->signature;
    for (uint32_t i = 0; rc == 0 && i < signature->port_count; i++)
        if (signature->ports[i].output)
            settle_output(pass, i);
    if (rc == MC_ERR_STOPPED && mc_slot_is_stopped(pass->slot))
        mc_ending_stop(ending);
    else if (rc == MC_ERR_STOPPED)
        mc_ending_fail(ending, MC_ERR_FAILED, "%s stopped without being told to", signature->name);
    else if (rc && ending->error.code == rc)
        ending->status = mc_ending_admit_code(rc);
    else if (rc)
        mc_ending_fail(ending, mc_ending_admit_code(rc), "%s returned %d (%s) and gave no cause",
                       signature->name, rc, mc_error_name(rc));
    if (rc && rc != MC_ERR_STOPPED && pass->flow->step_count > 1)
        mc_error_prefix(&ending->error, "step %u, %s", pass->step + 1, signature->name);
    if (!pass->slot->backend->asynchronous)
        mc_pass_absorb_step(pass, pass->step);
}

static int open_context(struct mc_routine *routine, struct mc_pass *pass)
{
    uint32_t slot = pass->slot->stream->index;
    if (!routine->table.open || routine->opened[slot])
        return 0;
    void *context = NULL;
    int rc = routine->table.open(&pass->call, &context);
    if (rc == 0) {
        routine->opened[slot] = true;
        pass->call.context = routine->contexts[slot] = context;
    }
    return rc;
}

/* Whether any has been given a cause of failure. */
static bool has_cause(const struct mc_call *const *calls, uint32_t count)
{
    while (count && !mc_pass_of(calls[count - 1])->ending.error.code)
        count--;
    return count > 0;
}

/* Gives the body's code, or that of a failure which it overlooked. */
static int run_body(const struct mc_call *const *calls, uint32_t count)
{
    struct mc_pass *first = mc_pass_of(calls[0]);
    struct mc_routine *routine = mc_pass_routine(first, first->step);
    const struct mc_backend *backend = first->slot->backend;
    if (backend->asynchronous)
        backend->enter_body(routine->signature->name);
    mc_culprit_enter(step_of(first)->function);
    int rc = open_context(routine, first);
    if (rc == 0 && count == 1)
        rc = routine->body(calls[0]);
    else if (rc == 0)
        rc = (routine->hosted ? routine->hosted->stack : routine->table.cuda_batch)(calls, count);
    mc_culprit_leave();
    if (!backend->asynchronous)
        return rc;
    int overlooked = backend->leave_body(rc ? NULL : &first->ending.error);
    /* A task that has only met another's fault must not end with it. */
    if (rc || overlooked || (routine->hosted && has_cause(calls, count)))
        backend->check(first->slot->stream);
    return rc ? rc : overlooked;
}

/* All of a group fail if its launch does. The tasks of a stack can also fail one by one. */
static void launch(const struct mc_call *const *calls, uint32_t count, bool is_stack)
{
    int rc = run_body(calls, count);
    const struct mc_error *cause = NULL;
    for (uint32_t i = 0; rc && !cause && i < count; i++)
        if (mc_pass_of(calls[i])->ending.error.code == rc)
            cause = &mc_pass_of(calls[i])->ending.error;
    for (uint32_t i = 0; cause && i < count; i++)
        if (mc_pass_of(calls[i])->ending.error.code != rc)
            mc_pass_of(calls[i])->ending.error = *cause;
    for (uint32_t i = 0; i < count; i++)
        conclude(mc_pass_of(calls[i]),
                 rc || !is_stack ? rc : mc_pass_of(calls[i])->ending.error.code);
}

void mc_pass_call(struct mc_pass *const *passes, uint32_t count, uint32_t step,
                  struct mc_slot *slot, struct mc_stream *stream)
{
    const struct mc_call *calls[MC_GROUP_MAX];
    uint32_t ready = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct mc_pass *pass = passes[i];
        pass->slot = slot;
        pass->stream = stream;
        pass->step = step;
        pass->signature = pass->base->plan.steps[step].signature;
        pass->planned = mc_flow_ports(pass->flow) + step_of(pass)->first_port;
        /* One launch serves a group, so a stop cuts all of it short. */
        pass->stop_seen = passes[0]->stop_seen;
        if (!pass->ending.status && mc_slot_is_stopped(slot))
            mc_ending_stop(&pass->ending);
        if (!pass->ending.status && (pass->is_part || pass->base->plan.has_links))
            pass->ending.status = follow_links(pass);
        if (pass->ending.status)
            continue;
        prepare_call(pass);
        if (pass->notes)
            mc_pass_offer_notes(pass);
        if (!pass->signature->has_entries)
            stream_of(&pass->call);
        calls[ready++] = &pass->call;
    }
    bool is_stack = count > 1 && passes[0]->signature->batch;
    bool has_batch_entry = slot->backend->asynchronous && !passes[0]->signature->has_entries;
    uint32_t together = has_batch_entry || is_stack ? ready : 1;
    for (uint32_t i = 0; i < ready; i += together)
        launch(calls + i, together, is_stack);
}
