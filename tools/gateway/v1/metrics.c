/* /metrics: the status that the asking tenant may see, in Prometheus's text format. */
#include "tools/gateway/v1/v1.h"

#include "shm/base/json.h"
#include "shm/base/value.h"

#include <string.h>

/* How a metric comes from what stands at `place` in the status (or from the status itself). */
enum form {
    FIELD,  /* its field `key` */
    KEYS,   /* a sample for each of its keys */
    ITEMS,  /* the field `key` of each item, labelled by its field `label`, or else by its index */
    CHOICE, /* 1 for that word of `key` which it is, and 0 for the others */
};

static const struct metric {
    const char *name;
    enum form form;
    const char *place, *key, *label, *help;
} metrics[] = {
    {"uptime_seconds", FIELD, NULL, "uptime_s", NULL, "Time since the daemon started."},
    {"state", CHOICE, "state", "ready|recovering|stopping", "state", "The daemon's state."},
    {"mode", CHOICE, "mode", MC_MODE_CHOICES, "mode", "The current mode."},
    {"switches_total", FIELD, NULL, "switches", NULL, "Changes of mode."},
    {"handovers_total", FIELD, NULL, "handovers", NULL, "Changes of executor."},
    {"stops_total", FIELD, NULL, "stops", NULL, "Tasks that were told to stop."},
    {"kills_total", FIELD, NULL, "kills", NULL, "Executors that were killed."},
    {"crashes_total", FIELD, NULL, "crashes", NULL, "Executors that crashed."},
    {"tasks_submitted_total", FIELD, "tasks", "submitted", NULL, "Tasks accepted."},
    {"tasks_ok_total", FIELD, "tasks", "ok", NULL, "Tasks that ended with their result."},
    {"tasks_failed_total", FIELD, "tasks", "failed", NULL, "Tasks that ended with an error."},
    {"tasks_requeued_total", FIELD, "tasks", "requeued", NULL, "Tasks that were queued again."},
    {"batches_total", FIELD, "tasks", "batches", NULL, "Batches through pipelines."},
    {"batches_dropped_total", FIELD, "tasks", "dropped", NULL, "Batches dropped at an overrun."},
    {"tasks_waiting", KEYS, "waiting", NULL, "priority", "Tasks and pipelines that wait."},
    {"slot_valid", ITEMS, "slots", "valid", "slot", "Whether the mode uses the slot."},
    {"slot_busy", ITEMS, "slots", "busy", "slot", "Whether the slot runs something."},
    {"slot_busy_seconds_total", ITEMS, "slots", "busy_s", "slot", "The slot's measured busy time."},
    {"device_memory_capacity_bytes", FIELD, "device_memory", "total_bytes", NULL,
     "Device memory for tasks."},
    {"device_memory_used_bytes", FIELD, "device_memory", "used_bytes", NULL,
     "Device memory that is allotted."},
    {"device_memory_resident_bytes", FIELD, "device_memory", "resident_bytes", NULL,
     "Device memory that resident buffers hold."},
    {"pool_size_bytes", ITEMS, "pools", "size_bytes", "user", "The size of a user's pool."},
    {"pool_max_bytes", ITEMS, "pools", "max_bytes", "user", "The cap on a user's pool."},
    {"pool_leased_bytes", ITEMS, "pools", "leased_bytes", "user", "What queues hold of a pool."},
    {"pool_slides_total", ITEMS, "pools", "slides", "user", "Runs moved from queue to queue."},
    {"clients", FIELD, NULL, "clients", NULL, "Clients that are connected to the daemon."},
    {"queues", FIELD, NULL, "queues", NULL, "Queues that are open."},
};

static const struct metric own_metrics[] = {
    {"up", FIELD, NULL, "up", NULL, "Whether the gateway reaches the daemon."},
    {"gateway_connections", FIELD, NULL, "connections", NULL, "Connections that are open."},
    {"gateway_responses_total", KEYS, "codes", NULL, "code",
     "Responses, by the class of their status."},
    {"gateway_tenant_tasks", ITEMS, "tenants", "tasks", "tenant",
     "The tasks and pipelines that a tenant holds."},
    {"gateway_tenant_memory_bytes", ITEMS, "tenants", "bytes", "tenant",
     "What a tenant holds of its max_memory."},
};

/* Each of these is a metric for each list of the status's `usage` whose lines have its key. */
static const struct {
    const char *name, *key, *help;
} counters[] = {
    {"tasks_total", "tasks", "Tasks, pipelines and guests that have ended."},
    {"batches_total", "batches", "Batches through pipelines."},
    {"failed_total", "failed", "Tasks and batches that ended with an error."},
    {"busy_seconds_total", "busy_s", "Time at work, in which tasks side by side each count."},
    {"gpu_seconds_total", "gpu_s", "The part of the GPU's time that shares are measured by."},
    {"weight", "weight", "The weight of its share."},
};

static const char *type_of(const char *name)
{
    return strstr(name, "_total") ? "counter" : "gauge";
}

static void print_head(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP manycore_%s %s\n# TYPE manycore_%s %s\n", name, help, name, type);
}

static void print_label(FILE *out, const char *label, const char *text)
{
    fprintf(out, "%s=\"", label);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', out);
        fputc((unsigned char)*text < ' ' ? '?' : *text, out);
    }
    fputc('"', out);
}

static void print_sample(FILE *out, const char *name, const char *label, const char *text,
                         double value)
{
    fprintf(out, "manycore_%s", name);
    if (label) {
        fputc('{', out);
        print_label(out, label, text);
        fputc('}', out);
    }
    fprintf(out, " %.15g\n", value);
}

static double number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_true(value) ? 1 : json_number_value(value);
}

static void print_items(FILE *out, const struct metric *metric, const json_t *items)
{
    const json_t *item;
    size_t i;
    json_array_foreach (items, i, item) {
        char index[24];
        snprintf(index, sizeof index, "%zu", i);
        const char *text = mc_json_text(item, metric->label);
        print_sample(out, metric->name, metric->label, *text ? text : index,
                     number(item, metric->key));
    }
}

static void print_metric(FILE *out, const struct metric *metric, json_t *status)
{
    json_t *place = metric->place ? json_object_get(status, metric->place) : status, *value;
    const char *key;
    char word[32];
    print_head(out, metric->name, type_of(metric->name), metric->help);
    if (metric->form == FIELD)
        print_sample(out, metric->name, NULL, NULL, number(place, metric->key));
    else if (metric->form == ITEMS)
        print_items(out, metric, place);
    else if (metric->form == CHOICE)
        for (uint32_t i = 0; mc_value_choice_name(metric->key, i, word, sizeof word); i++)
            print_sample(out, metric->name, metric->label, word,
                         strcmp(word, mc_json_text(status, metric->place)) == 0);
    else
        json_object_foreach (place, key, value)
            print_sample(out, metric->name, metric->label, key, json_number_value(value));
}

static void print_latency(FILE *out, const json_t *latency)
{
    print_head(out, "task_latency_seconds", "histogram", "Time from submission to result.");
    const json_t *bucket;
    size_t i;
    json_array_foreach (json_object_get(latency, "buckets"), i, bucket) {
        char bound[32];
        snprintf(bound, sizeof bound, "%.9g", number(bucket, "le_s"));
        print_sample(out, "task_latency_seconds_bucket", "le", bound, number(bucket, "count"));
    }
    print_sample(out, "task_latency_seconds_bucket", "le", "+Inf", number(latency, "count"));
    print_sample(out, "task_latency_seconds_sum", NULL, NULL, number(latency, "sum_s"));
    print_sample(out, "task_latency_seconds_count", NULL, NULL, number(latency, "count"));
}

static void print_line(FILE *out, const char *name, const json_t *line, const char *key)
{
    static const char *const labels[] = {"user", "tenant", "function"};
    fprintf(out, "manycore_%s", name);
    for (size_t i = 0, count = 0; i < MC_COUNT(labels); i++) {
        if (!json_object_get(line, labels[i]))
            continue;
        fputc(count++ ? ',' : '{', out);
        print_label(out, labels[i], mc_json_text(line, labels[i]));
    }
    fprintf(out, "} %.15g\n", number(line, key));
}

/* The daemon bounds each list, and so the labels. */
static void print_usage(FILE *out, const char *kind, const json_t *lines)
{
    for (size_t i = 0, j; i < MC_COUNT(counters); i++) {
        if (!json_object_get(json_array_get(lines, 0), counters[i].key))
            continue;
        char name[64];
        const json_t *line;
        snprintf(name, sizeof name, "%s_%s", kind, counters[i].name);
        print_head(out, name, type_of(name), counters[i].help);
        json_array_foreach (lines, j, line)
            print_line(out, name, line, counters[i].key);
    }
}

static void print_daemon(FILE *out, json_t *status)
{
    static const char *const labels[] = {"version", "backend", "device"};
    print_head(out, "info", "gauge", "The daemon's version, back end and device.");
    for (size_t i = 0; i < MC_COUNT(labels); i++) {
        fputs(i ? "," : "manycore_info{", out);
        print_label(out, labels[i], mc_json_text(status, labels[i]));
    }
    fputs("} 1\n", out);
    for (size_t i = 0; i < MC_COUNT(metrics); i++)
        print_metric(out, &metrics[i], status);
    print_latency(out, json_object_get(status, "latency"));
    const json_t *usage = json_object_get(status, "usage");
    print_usage(out, "user", json_object_get(usage, "users"));
    print_usage(out, "tenant", json_object_get(usage, "tenants"));
    print_usage(out, "function", json_object_get(usage, "functions"));
}

static void print_gateway(FILE *out, const struct gw_exchange *exchange)
{
    const struct gw_gateway *gateway = exchange->gateway;
    json_t *tenants = json_array();
    for (size_t i = 0; i < gateway->registry.count; i++) {
        const struct gw_account *at = &gateway->registry.accounts[i];
        if (at == exchange->account || exchange->account->tenant->admin)
            json_array_append_new(tenants,
                                  json_pack("{ss sf sf}", "tenant", at->tenant->name, "tasks",
                                            (double)at->count, "bytes", (double)at->bytes));
    }
    json_t *own = json_pack("{sb sf so s{sf sf sf}}", "up", exchange->reply.json != NULL,
                            "connections", (double)gateway->peers.count, "tenants", tenants,
                            "codes", "2xx", (double)gateway->replies[2], "4xx",
                            (double)gateway->replies[4], "5xx", (double)gateway->replies[5]);
    for (size_t i = 0; i < MC_COUNT(own_metrics); i++)
        print_metric(out, &own_metrics[i], own);
    json_decref(own);
}

int gw_metrics(struct gw_exchange *exchange)
{
    struct gw_reply *reply = &exchange->reply;
    size_t size_bytes;
    gw_exchange_with_daemon(exchange, gw_status);
    FILE *out = open_memstream(&reply->text, &size_bytes);
    if (!out)
        return mc_fail_memory(&exchange->err);
    if (reply->json)
        print_daemon(out, reply->json);
    print_gateway(out, exchange);
    json_decref(reply->json);
    reply->json = NULL;
    bool failed = ferror(out);
    return fclose(out) || failed ? mc_fail_memory(&exchange->err) : 0;
}
