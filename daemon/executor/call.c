#include "daemon/executor/call.h"

static const struct mc_invocation *invocation_of(const struct mc_call *call)
{
    return MC_CONTAINER(call, const struct mc_invocation, call);
}

MC_PRINTF(3) static int fail(const struct mc_call *call, int code, const char *format, ...)
{
    struct mc_error *error = &invocation_of(call)->result->error;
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
    mc_result_report(invocation_of(call)->result, name, text);
}

static void parallel_for(const struct mc_call *call, uint64_t count, uint64_t grain,
                         mc_crew_work *work, void *arg)
{
    const struct mc_slot *slot = invocation_of(call)->slot;
    mc_crew_run(slot->crew, slot->stream->index, count, grain, work, arg);
}

static const struct mc_host host = {sizeof host, fail, report, parallel_for};

static void prepare_ports(struct mc_invocation *invocation, struct mc_signals *signals)
{
    const struct mc_signature *signature = invocation->routine->signature;
    for (uint32_t i = 0; i < signature->port_count; i++) {
        const struct mc_payload *payload = &invocation->planned[i];
        signals->lengths[i] = MC_NO_LENGTH;
        invocation->ports[i] = &invocation->arrays[i];
        invocation->arrays[i] = (struct mc_array){
            .size = sizeof(struct mc_array),
            .type = payload->type,
            .length = payload->length,
            .width = payload->width,
            .device_length = signature->ports[i].output ? &signals->lengths[i] : NULL,
        };
    }
}

void mc_invocation_prepare(struct mc_invocation *invocation, const union mc_number *params,
                           struct mc_signals *signals)
{
    const struct mc_slot *slot = invocation->slot;
    const struct mc_stream *stream = slot->stream;
    prepare_ports(invocation, signals);
    invocation->call = (struct mc_call){
        .size = sizeof(struct mc_call),
        .host = &host,
        .ports = invocation->ports,
        .params = (const union mc_value *)params,
        .stream = stream->handle,
        .context = invocation->routine->contexts[stream->index],
        .stop = {&slot->stop_flag, &signals->stop_seen, slot->ticket},
        .device_stop = {stream->stop_flag ? stream->stop_flag : &slot->stop_flag,
                        &signals->stop_seen, slot->ticket},
        .device_status = &signals->status,
        .threads = mc_crew_threads(slot->crew),
        .multiprocessors = stream->multiprocessors,
    };
}

static void enter(const struct mc_invocation *invocation)
{
    if (invocation->slot->backend->asynchronous)
        invocation->slot->backend->enter_body(invocation->routine->signature->name);
}

/* Gives the body's code, or that of a failure which it overlooked. */
static int leave(const struct mc_invocation *invocation, int rc)
{
    const struct mc_slot *slot = invocation->slot;
    if (!slot->backend->asynchronous)
        return rc;
    int overlooked = slot->backend->leave_body(rc ? NULL : &invocation->result->error);
    /* A task that has only met another's fault must not end with it. */
    if (rc || overlooked)
        slot->backend->check(slot->stream);
    return rc ? rc : overlooked;
}

static void check_lengths(const struct mc_invocation *invocation)
{
    const struct mc_signature *signature = invocation->routine->signature;
    for (uint32_t i = 0; i < signature->port_count; i++) {
        const struct mc_payload *planned = &invocation->planned[i];
        if (signature->ports[i].output && planned->type != MC_NO_TYPE &&
            invocation->arrays[i].length > planned->length)
            mc_result_fail(invocation->result, MC_ERR_FAILED,
                           "%s gave %ju elements at port %s, whose max_length is %ju",
                           signature->name, (uintmax_t)invocation->arrays[i].length,
                           signature->ports[i].name, (uintmax_t)planned->length);
    }
}

static void conclude(const struct mc_invocation *invocation, int rc)
{
    struct mc_result *result = invocation->result;
    const char *name = invocation->routine->signature->name;
    if (rc == 0)
        check_lengths(invocation);
    else if (rc == MC_ERR_STOPPED && mc_slot_is_stopped(invocation->slot))
        mc_result_stop(result);
    else if (rc == MC_ERR_STOPPED)
        mc_result_fail(result, MC_ERR_FAILED, "%s stopped without being told to", name);
    else if (result->error.code == rc)
        result->status = mc_result_admit_code(rc);
    else
        mc_result_fail(result, mc_result_admit_code(rc), "%s returned %d (%s) and gave no cause",
                       name, rc, mc_error_name(rc));
}

static int open_context(struct mc_invocation *invocation)
{
    struct mc_routine *routine = invocation->routine;
    uint32_t slot = invocation->slot->stream->index;
    if (!routine->table.open || routine->opened[slot])
        return 0;
    void *context = NULL;
    int rc = routine->table.open(&invocation->call, &context);
    if (rc == 0) {
        routine->opened[slot] = true;
        invocation->call.context = routine->contexts[slot] = context;
    }
    return rc;
}

void mc_invocation_run(struct mc_invocation *invocation)
{
    enter(invocation);
    int rc = open_context(invocation);
    if (rc == 0)
        rc = invocation->routine->body(&invocation->call);
    conclude(invocation, leave(invocation, rc));
}

void mc_invocation_run_group(struct mc_invocation *const *invocations, uint32_t count)
{
    const struct mc_invocation *first = invocations[0];
    const struct mc_call *calls[MC_GROUP_MAX];
    for (uint32_t i = 0; i < count; i++)
        calls[i] = &invocations[i]->call;
    enter(first);
    int rc = leave(first, first->routine->table.cuda_batch(calls, count));
    const struct mc_error *cause = NULL;
    for (uint32_t i = 0; rc && !cause && i < count; i++)
        if (invocations[i]->result->error.code == rc)
            cause = &invocations[i]->result->error;
    for (uint32_t i = 0; i < count; i++) {
        if (cause && invocations[i]->result->error.code != rc)
            invocations[i]->result->error = *cause;
        conclude(invocations[i], rc);
    }
}

uint64_t mc_invocation_output_bytes(const struct mc_invocation *invocation, uint32_t port)
{
    const struct mc_array *array = &invocation->arrays[port];
    uint64_t length = invocation->result->status ? 0 : array->length;
    /* A kernel has yet to store its length. The rest of the output is this user's own memory. */
    if (!invocation->slot->backend->asynchronous)
        length = mc_min(length, *array->device_length);
    return length * mc_type_size(invocation->planned[port].type);
}
