#include "shm/client/result.h"

#include "shm/base/fail.h"
#include "shm/client/queue.h"
#include "shm/client/relay/relay.h"

#include <stdlib.h>
#include <string.h>

static const char empty_report[] = "{}";

void mc_ledger_init(struct mc_ledger *ledger)
{
    *ledger = (struct mc_ledger){0};
    mc_list_init(&ledger->spare);
    mc_list_init(&ledger->sent);
    mc_list_init(&ledger->ready);
}

static void empty(struct mc_result *result)
{
    for (uint32_t i = 0; i < result->outline->port_count; i++)
        mc_buffer_drop(&result->buffers[i]);
    mc_outline_release(result->outline);
    result->outline = NULL;
}

/* Its outputs are made, or never will be. */
static void leave_outputs(struct mc_result *result, int status, const char *message)
{
    for (uint32_t i = 0; i < result->outline->port_count; i++) {
        struct mc_buffer *buffer = result->buffers[i];
        if (!buffer || atomic_load_explicit(&buffer->maker, memory_order_relaxed) != result)
            continue;
        if (status && buffer->is_promised && (buffer->failure = malloc(sizeof *buffer->failure)))
            mc_error_inherit(buffer->failure, result->id, status, message);
        else if (status && buffer->is_promised)
            buffer->failure = &mc_unknown_failure;
        /* Release: pairs with the loads by other queues' threads, which then read its shape. */
        atomic_store_explicit(&buffer->maker, NULL, memory_order_release);
    }
}

void mc_ledger_free(struct mc_ledger *ledger)
{
    MC_LIST_EACH (struct mc_result, result, &ledger->sent, link)
        leave_outputs(result, MC_ERR_CANCELLED, "its queue was closed");
    for (uint32_t i = 0; i < ledger->count; i++) {
        if (ledger->all[i]->outline)
            empty(ledger->all[i]);
        free(ledger->all[i]->bytes);
        free(ledger->all[i]->buffers);
        free(ledger->all[i]);
    }
    free(ledger->all);
}

static struct mc_result *add_spare(struct mc_queue *queue)
{
    struct mc_ledger *ledger = &queue->ledger;
    if (ledger->count == ledger->capacity) {
        uint32_t capacity = 2 * ledger->capacity + 16;
        struct mc_result **all = reallocarray(ledger->all, capacity, sizeof *all);
        if (!all)
            return NULL;
        ledger->all = all;
        ledger->capacity = capacity;
    }
    struct mc_result *result = malloc(sizeof *result);
    if (!result)
        return NULL;
    *result = (struct mc_result){.queue = queue, .cookie = ledger->count};
    mc_list_append(&ledger->spare, &result->link);
    return ledger->all[ledger->count++] = result;
}

struct mc_result *mc_result_next(struct mc_queue *queue, uint32_t port_count)
{
    struct mc_result *result =
        MC_LIST_FIRST(&queue->ledger.spare, struct mc_result, link) ?: add_spare(queue);
    if (!result || port_count <= result->buffer_count)
        return result;
    free(result->buffers);
    result->buffers = calloc(port_count, sizeof *result->buffers);
    result->buffer_count = result->buffers ? port_count : 0;
    return result->buffers ? result : NULL;
}

bool mc_result_reserve_bytes(struct mc_result *result, size_t size_bytes)
{
    if (size_bytes <= result->capacity_bytes)
        return true;
    size_bytes = mc_round_up(size_bytes, MC_CACHE_LINE);
    char *bytes = realloc(result->bytes, size_bytes);
    if (!bytes)
        return false;
    result->bytes = bytes;
    result->capacity_bytes = size_bytes;
    return true;
}

void mc_result_accept(struct mc_result *result, struct mc_outline *outline)
{
    struct mc_ledger *ledger = &result->queue->ledger;
    mc_list_remove(&result->link);
    result->outline = outline;
    outline->references++;
    result->holds_memory = false;
    for (uint32_t i = 0; i < outline->port_count; i++)
        result->holds_memory |= result->buffers[i] != NULL;
    ledger->holders += result->holds_memory;
    ledger->unfinished++;
}

void mc_result_mark_sent(struct mc_result *result)
{
    mc_list_remove(&result->link);
    mc_list_append(&result->queue->ledger.sent, &result->link);
    result->sent = true;
}

/* Of the buffers, only the outputs of a success stay. */
static void make_ready(struct mc_result *result)
{
    struct mc_ledger *ledger = &result->queue->ledger;
    const struct mc_outline *outline = result->outline;
    leave_outputs(result, result->outcome.status, result->message);
    ledger->holders -= result->holds_memory;
    result->holds_memory = false;
    for (uint32_t i = 0; i < outline->port_count; i++) {
        if (result->outcome.status < 0 || !outline->ports[i].output)
            mc_buffer_drop(&result->buffers[i]);
        result->holds_memory |= result->buffers[i] != NULL;
    }
    ledger->holders += result->holds_memory;
    ledger->unfinished--;
    ledger->finished++;
    result->sent = false;
    mc_list_remove(&result->link);
    mc_list_append(&ledger->ready, &result->link);
}

static void keep_texts(struct mc_result *result, const char *message, const char *report)
{
    result->message = "";
    result->report = empty_report;
    if (!*message && !*report)
        return;
    size_t message_bytes = strlen(message) + 1, report_bytes = strlen(report) + 1;
    if (!mc_result_reserve_bytes(result, message_bytes + report_bytes)) {
        result->outcome.status = MC_ERR_NO_MEMORY;
        result->message = "out of memory for the result's texts";
        return;
    }
    result->message = memcpy(result->bytes, message, message_bytes);
    if (*report)
        result->report = memcpy(result->bytes + message_bytes, report, report_bytes);
}

static void set_shapes(struct mc_result *result, const uint64_t *words, const uint64_t *end)
{
    for (uint32_t i = 0; i < result->outline->port_count; i++) {
        if (!result->outline->ports[i].output || !result->buffers[i])
            continue;
        struct mc_form form;
        uint32_t used = mc_form_read(words, end - words, &form);
        if (!used || mc_buffer_set_shape(result->buffers[i], form.rank, form.shape, NULL) < 0) {
            result->outcome.status = MC_ERR_PROTOCOL;
            result->message = "manycored gave an output a shape that does not fit it";
            return;
        }
        result->buffers[i]->legend = form.legend;
        words += used;
    }
}

/* The executor knows steps only by number, and starts a message with "step N, ". */
static const char *name_step(const struct mc_outline *outline, const char *message,
                             struct mc_error *named)
{
    char *rest = NULL;
    uint64_t number = strncmp(message, "step ", 5) == 0 ? strtoull(message + 5, &rest, 10) : 0;
    if (!number || number > outline->step_count || *rest != ',' || !outline->steps[number - 1].name)
        return message;
    mc_error_set(named, MC_ERR_FAILED, "step %s%s", outline->steps[number - 1].name, rest);
    return named->message;
}

void mc_result_finish(struct mc_result *result, const struct mc_outcome *outcome)
{
    const uint64_t *shapes = (const uint64_t *)(outcome + 1);
    const char *message = (const char *)(shapes + outcome->shape_words);
    result->outcome = *outcome;
    result->outcome.version[MC_VERSION_MAX - 1] = '\0';
    struct mc_error named;
    keep_texts(result, outcome->status ? name_step(result->outline, message, &named) : message,
               message + strlen(message) + 1);
    if (result->outcome.status == 0)
        set_shapes(result, shapes, shapes + outcome->shape_words);
    make_ready(result);
}

void mc_result_fail(struct mc_result *result, const struct mc_error *cause)
{
    result->outcome = (struct mc_outcome){.status = cause->code};
    keep_texts(result, cause->message, "");
    make_ready(result);
}

void mc_result_abandon(struct mc_result *result)
{
    struct mc_ledger *ledger = &result->queue->ledger;
    empty(result);
    ledger->holders -= result->holds_memory;
    ledger->unfinished--;
    mc_list_remove(&result->link);
    mc_list_append(ledger->spare.next, &result->link);
}

struct mc_result *mc_ledger_take(struct mc_ledger *ledger)
{
    struct mc_result *result = MC_LIST_FIRST(&ledger->ready, struct mc_result, link);
    if (result) {
        mc_list_remove(&result->link);
        ledger->taken++;
    }
    return result;
}

void mc_result_release(struct mc_result *result)
{
    if (!result || mc_client_is_inherited(result->queue->client))
        return;
    struct mc_ledger *ledger = &result->queue->ledger;
    empty(result);
    ledger->holders -= result->holds_memory;
    ledger->finished--;
    ledger->taken--;
    /* At the front, where the next submission finds it still in the cache. */
    mc_list_append(ledger->spare.next, &result->link);
}

struct mc_buffer *mc_result_output(const struct mc_result *result, const char *port)
{
    const struct mc_outline *outline = result->outline;
    const struct mc_signature *signature = outline->steps[outline->step_count - 1].entry->signature;
    bool is_link = port && port[0] == '@';
    int index = is_link ? mc_outline_find(outline, port, NULL)
                : port  ? mc_signature_find_port(signature, port, NULL)
                        : signature->first_output;
    return index < 0
               ? NULL
               : result
                     ->buffers[index +
                               (is_link ? 0 : outline->steps[outline->step_count - 1].first_port)];
}

/* The task is most often the latest. */
static const struct mc_result *find_in(const struct mc_link *list, uint64_t id)
{
    for (const struct mc_link *link = list->previous; link != list; link = link->previous)
        if (MC_CONTAINER(link, struct mc_result, link)->id == id)
            return MC_CONTAINER(link, struct mc_result, link);
    return NULL;
}

int mc_queue_output(struct mc_queue *queue, uint64_t id, const char *port,
                    struct mc_buffer **buffer_out, struct mc_error *err)
{
    int rc = mc_queue_check(queue, err);
    if (rc < 0)
        return rc;
    const struct mc_result *result =
        find_in(&queue->ledger.sent, id) ?: find_in(&queue->ledger.ready, id);
    if (!result)
        return mc_fail(err, MC_ERR_NOT_FOUND,
                       "task %ju is not of this queue, or its result has been taken",
                       (uintmax_t)id);
    if (!result->sent && result->outcome.status) {
        mc_error_inherit(err, id, result->outcome.status, result->message);
        return result->outcome.status;
    }
    struct mc_buffer *buffer = mc_result_output(result, port);
    if (!buffer || (result->sent && buffer->maker != result))
        return mc_fail(err, MC_ERR_INVALID, "task %ju gives no output %.100s", (uintmax_t)id,
                       port ?: "at all");
    buffer->is_promised = true;
    *buffer_out = mc_buffer_acquire(buffer);
    return 0;
}

bool mc_queue_uses(const struct mc_queue *queue, const struct mc_buffer *buffer)
{
    if (mc_client_is_inherited(queue->client) || buffer->references == 1)
        return false;
    MC_LIST_EACH (const struct mc_result, result, &queue->ledger.sent, link)
        for (uint32_t i = 0; i < result->outline->port_count; i++)
            if (result->buffers[i] == buffer)
                return true;
    return false;
}

int mc_result_status(const struct mc_result *result)
{
    return result->outcome.status;
}

const char *mc_result_message(const struct mc_result *result)
{
    return result->message;
}

uint64_t mc_result_id(const struct mc_result *result)
{
    return result->id;
}

uint64_t mc_result_daemon_id(const struct mc_result *result)
{
    const struct mc_client *client = result->queue->client;
    if (!client->relay || mc_client_is_inherited(client))
        return result->id;
    return result->queue->feed ? mc_relay_daemon_id(client->relay, result->id)
                               : result->outcome.daemon_id;
}

void *mc_result_tag(const struct mc_result *result)
{
    return result->tag;
}

const char *mc_result_report(const struct mc_result *result)
{
    return result->report;
}

uint32_t mc_result_attempts(const struct mc_result *result)
{
    return result->outcome.attempts;
}

uint64_t mc_result_wait_ns(const struct mc_result *result)
{
    return result->outcome.wait_ns;
}

uint64_t mc_result_run_ns(const struct mc_result *result)
{
    return result->outcome.run_ns;
}

const char *mc_result_version(const struct mc_result *result)
{
    return result->outcome.version;
}

uint64_t mc_result_sequence(const struct mc_result *result)
{
    return result->sequence;
}

uint64_t mc_result_time_ns(const struct mc_result *result)
{
    return result->time_ns;
}

uint64_t mc_result_dropped(const struct mc_result *result)
{
    return result->dropped;
}

uint64_t mc_result_position(const struct mc_result *result)
{
    return result->position;
}

uint64_t mc_result_missing(const struct mc_result *result)
{
    return result->missing;
}
