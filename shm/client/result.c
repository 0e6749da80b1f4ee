#include "shm/client/result.h"

#include "shm/client/queue.h"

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
    for (uint32_t i = 0; i < result->entry->signature->port_count; i++)
        mc_buffer_drop(&result->buffers[i]);
    mc_entry_release(result->entry);
    result->entry = NULL;
}

void mc_ledger_free(struct mc_ledger *ledger)
{
    for (uint32_t i = 0; i < ledger->count; i++) {
        if (ledger->all[i]->entry)
            empty(ledger->all[i]);
        free(ledger->all[i]->bytes);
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

struct mc_result *mc_result_next(struct mc_queue *queue)
{
    struct mc_result *result = MC_LIST_FIRST(&queue->ledger.spare, struct mc_result, link);
    return result ? result : add_spare(queue);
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

void mc_result_accept(struct mc_result *result, struct mc_entry *entry)
{
    struct mc_ledger *ledger = &result->queue->ledger;
    mc_list_remove(&result->link);
    result->entry = entry;
    entry->references++;
    result->holds_memory = false;
    for (uint32_t i = 0; i < entry->signature->port_count; i++)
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
    const struct mc_signature *signature = result->entry->signature;
    ledger->holders -= result->holds_memory;
    result->holds_memory = false;
    for (uint32_t i = 0; i < signature->port_count; i++) {
        if (result->outcome.status < 0 || !signature->ports[i].output)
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

static void set_extent(struct mc_buffer *output, const struct mc_extent *extent)
{
    output->length = mc_min(extent->length, output->capacity);
    output->width = extent->width;
}

/* A batch has two ports, in and out, and its output stands at the last step's first output. */
static void set_extents(struct mc_result *result, const struct mc_extent *extents, uint32_t count)
{
    const struct mc_signature *signature = result->entry->signature;
    if (result->queue->feed) {
        if (count == 2)
            set_extent(result->buffers[signature->first_output], &extents[1]);
        return;
    }
    for (uint32_t i = 0; i < mc_min(count, signature->port_count); i++)
        if (signature->ports[i].output && result->buffers[i])
            set_extent(result->buffers[i], &extents[i]);
}

void mc_result_finish(struct mc_result *result, const struct mc_outcome *outcome)
{
    const struct mc_extent *extents = (const struct mc_extent *)(outcome + 1);
    const char *message = (const char *)(extents + outcome->port_count);
    result->outcome = *outcome;
    result->outcome.version[MC_VERSION_MAX - 1] = '\0';
    keep_texts(result, message, message + strlen(message) + 1);
    if (result->outcome.status == 0)
        set_extents(result, extents, outcome->port_count);
    make_ready(result);
}

void mc_result_fail(struct mc_result *result, const struct mc_error *cause)
{
    result->outcome = (struct mc_outcome){.status = cause->code};
    keep_texts(result, cause->message, "");
    make_ready(result);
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
    const struct mc_signature *signature = result->entry->signature;
    int index = port ? mc_signature_find_port(signature, port, NULL) : signature->first_output;
    return index < 0 ? NULL : result->buffers[index];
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
