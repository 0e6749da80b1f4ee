/* One client process: episodes of tasks or of a pipeline, each checked to the byte. */
#include "tests/chaos/chaos.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TASKS_MAX = 16384 };

struct episode {
    struct worker *worker;
    struct mc_queue *queue;
    bool may_time_out, may_be_preempted, crashes, branches;
    uint64_t seed;
    uint32_t count, unfinished;
    struct entry {
        uint64_t id, length, seed;
        bool ended;
        bool is_kept; /* on the device, so that only a later task shows its values */
        bool has_failed;
        const struct entry *maker;
    } entries[TASKS_MAX];
};

static struct mc_error err;

#define MUST(condition) ((condition) ? (void)0 : complain(__LINE__, #condition))

_Noreturn static void complain(int line, const char *condition)
{
    fprintf(stderr, "worker.c:%d: not true: %s (last error: %s)\n", line, condition, err.message);
    _exit(EXIT_FAILURE);
}

static uint64_t roll(struct worker *worker, uint64_t bound)
{
    return chaos_random(&worker->random, bound);
}

/* Such a client's work passes through the library's relay, and cannot stay on the device. */
static bool reconnects(const struct worker *worker)
{
    return worker->index >= WORKERS - RECONNECTING_WORKERS;
}

static const char *any_priority(struct worker *worker)
{
    static const char *const priorities[] = {"low",    "normal", "normal", "normal",
                                             "normal", "high",   "high",   "urgent"};
    return priorities[roll(worker, MC_COUNT(priorities))];
}

/* Anything may be cancelled by the administrator, or lose its executor three times. */
static bool enter_result(const struct episode *episode, const struct mc_result *result)
{
    struct ledger *ledger = episode->worker->ledger;
    int status = mc_result_status(result);
    mc_error_set(&err, status, "%s: %s", mc_error_name(status), mc_result_message(result));
    MUST(status == MC_OK || status == MC_ERR_CANCELLED ||
         (status == MC_ERR_TIMEOUT && episode->may_time_out) ||
         (status == MC_ERR_PREEMPTED && episode->may_be_preempted) ||
         (status == MC_ERR_QUARANTINED && episode->crashes) ||
         (status == MC_ERR_CRASHED &&
          (episode->crashes || strstr(mc_result_message(result), "on each of 3 tries"))));
    MUST(status == MC_OK ? !episode->crashes : mc_result_message(result)[0]);
    ledger->ended[-status]++;
    ledger->relayed += status == MC_OK && reconnects(episode->worker);
    ledger->retried += status == MC_OK && mc_result_attempts(result) > 1;
    ledger->crashes_dealt += status == MC_ERR_CRASHED && episode->crashes;
    return status == MC_OK;
}

static void take_result(struct episode *episode)
{
    struct mc_result *result;
    MUST(mc_queue_wait(episode->queue, MC_FOREVER, &result, &err) == 0);
    struct entry *entry = mc_result_tag(result);
    MUST(entry >= episode->entries && entry < episode->entries + episode->count);
    MUST(!entry->ended && entry->id == mc_result_id(result));
    entry->ended = true;
    episode->unfinished--;
    entry->has_failed = !enter_result(episode, result);
    episode->worker->ledger->chained += !entry->has_failed && entry->maker;
    MUST(entry->has_failed || !entry->maker || (entry->maker->ended && !entry->maker->has_failed));
    if (!entry->has_failed && !entry->is_kept) {
        MUST(test_holds(mc_result_output(result, "out"), entry->length, entry->seed));
        MUST(!episode->branches ||
             test_holds(mc_result_output(result, "@3"), entry->length, entry->seed));
    }
    mc_result_release(result);
}

/* False if the call must be made again, now that a result has been taken to make room. */
static bool succeeded(struct episode *episode, int rc)
{
    if (rc == 0)
        return true;
    MUST(rc == MC_ERR_FULL || rc == MC_ERR_AGAIN);
    if (episode->unfinished)
        take_result(episode);
    return false;
}

static void submit(struct episode *episode, struct mc_task *task, uint64_t length, uint64_t seed)
{
    struct entry *entry = &episode->entries[episode->count];
    *entry = (struct entry){.length = length, .seed = seed};
    while (!succeeded(episode, mc_task_submit(task, entry, episode->unfinished ? 0 : MC_SECOND,
                                              &entry->id, &err)))
        continue;
    episode->count++;
    episode->unfinished++;
    episode->worker->ledger->accepted++;
}

static void submit_fresh(struct episode *episode, struct mc_task *task, uint64_t length)
{
    uint64_t seed = episode->seed + episode->count;
    MUST(mc_task_declare(task, "in", MC_U32, length, &err) == 0);
    while (!succeeded(episode, mc_task_reserve(task, MC_SECOND, &err)))
        continue;
    test_fill(mc_task_buffer(task, "in"), seed);
    submit(episode, task, length, seed);
}

static struct mc_task *create_task(struct episode *episode, const char *function)
{
    struct worker *worker = episode->worker;
    struct mc_task *task;
    MUST(mc_task_create(episode->queue, function, &task, &err) == 0);
    MUST(mc_task_set(task, "priority", any_priority(worker), &err) == 0);
    return task;
}

static bool takes_entries(struct worker *worker)
{
    return worker->ledger->entries_only || roll(worker, 2);
}

static void send_flood(struct episode *episode)
{
    struct mc_task *task =
        create_task(episode, takes_entries(episode->worker) ? "probe.shift" : "probe.copy");
    for (uint64_t count = 1 + roll(episode->worker, TASKS_MAX); count; count--)
        submit_fresh(episode, task, 1 + roll(episode->worker, 128));
    mc_task_destroy(task);
}

static void send_large(struct episode *episode)
{
    struct mc_task *task = create_task(episode, "probe.copy");
    MUST(mc_task_set(task, "mode", roll(episode->worker, 2) ? "single" : "multi", &err) == 0);
    for (uint64_t count = 1 + roll(episode->worker, 6); count; count--)
        submit_fresh(episode, task, 1 + roll(episode->worker, 2 * MC_MIB));
    mc_task_destroy(task);
}

static void send_resident(struct episode *episode)
{
    struct mc_task *task = create_task(episode, "probe.copy");
    struct mc_buffer *input;
    uint64_t length = 1 + roll(episode->worker, 100000);
    while (!succeeded(episode,
                      mc_buffer_create(episode->queue, MC_U32, length, MC_SECOND, &input, &err)))
        continue;
    test_fill(input, episode->seed);
    mc_buffer_make_resident(input);
    MUST(mc_task_bind(task, "in", input, &err) == 0);
    mc_buffer_release(input);
    for (uint64_t count = 1 + roll(episode->worker, 40); count; count--)
        submit(episode, task, length, episode->seed);
    mc_task_destroy(task);
}

static void send_hogs(struct episode *episode)
{
    static const char *const spans[] = {"0.1", "2", "10", "60", "300"};
    struct worker *worker = episode->worker;
    struct mc_task *task =
        create_task(episode, takes_entries(worker) ? "probe.shift" : "probe.spin");
    episode->may_time_out = roll(worker, 5) == 0;
    episode->may_be_preempted = roll(worker, 5) == 0;
    MUST(mc_task_want(task, "out", &err) == 0);
    MUST(!episode->may_time_out || mc_task_set(task, "timeout", "20ms", &err) == 0);
    MUST(!episode->may_be_preempted || mc_task_set(task, "restart", "no", &err) == 0);
    MUST(roll(worker, 5) || mc_task_set(task, "preempt", "equal", &err) == 0);
    MUST(roll(worker, 5) || mc_task_set(task, "slots", "2", &err) == 0);
    for (uint64_t count = 1 + roll(worker, 6); count; count--) {
        MUST(mc_task_set(task, "mode", roll(worker, 4) ? "multi" : "single", &err) == 0);
        MUST(mc_task_set_param(task, "ms", spans[roll(worker, 1 + roll(worker, 5))], &err) == 0);
        MUST(mc_task_set_param(task, "stoppable", roll(worker, 3) ? "yes" : "no", &err) == 0);
        submit_fresh(episode, task, 1 + roll(worker, worker->ledger->entries_only ? 1024 : 4096));
    }
    mc_task_destroy(task);
}

/* The first step feeds two branches, and each gives an output. */
static void send_flows(struct episode *episode)
{
    struct mc_task *task = create_task(episode, "probe.copy"), *slow, *side, *last;
    episode->branches = true;
    MUST(mc_task_add(task, "probe.spin", &slow, &err) == 0);
    MUST(mc_task_add(task, "probe.copy", &side, &err) == 0);
    MUST(mc_task_add(task, "probe.copy", &last, &err) == 0);
    MUST(mc_task_link(side, NULL, "@1", &err) == 0 && mc_task_want(side, NULL, &err) == 0);
    MUST(mc_task_link(last, NULL, "@2", &err) == 0);
    MUST(mc_task_set_param(slow, "ms", roll(episode->worker, 2) ? "0" : "5", &err) == 0);
    MUST(mc_task_set(task, "mode", roll(episode->worker, 4) ? "multi" : "single", &err) == 0);
    for (uint64_t count = 1 + roll(episode->worker, 12); count; count--)
        submit_fresh(episode, task, 1 + roll(episode->worker, 400000));
    mc_task_destroy(task);
}

/* Each task takes the output of one of the last few, on the host or the device, made or not. */
static void send_chain(struct episode *episode)
{
    static const char *const functions[] = {"probe.copy", "probe.shift", "probe.spin"};
    struct worker *worker = episode->worker;
    struct {
        struct mc_buffer *buffer;
        const struct entry *maker;
    } links[3] = {0};
    uint64_t length = 1 + roll(worker, roll(worker, 3) ? 1000 : 200000);
    while (!succeeded(episode, mc_buffer_create(episode->queue, MC_U32, length, MC_SECOND,
                                                &links[0].buffer, &err)))
        continue;
    test_fill(links[0].buffer, episode->seed);
    for (uint64_t i = 1, count = 2 + roll(worker, 60); i <= count; i++) {
        struct mc_task *task = create_task(episode, functions[roll(worker, MC_COUNT(functions))]);
        uint64_t from = (i - 1 - roll(worker, mc_min(i, MC_COUNT(links)))) % MC_COUNT(links),
                 to = i % MC_COUNT(links);
        bool is_kept = i < count && !reconnects(worker) && roll(worker, 4);
        MUST(mc_task_bind(task, "in", links[from].buffer, &err) == 0 &&
             mc_task_want(task, "out", &err) == 0);
        MUST(mc_task_set(task, "keep", is_kept ? "device" : "host", &err) == 0);
        MUST(mc_task_set(task, "mode", roll(worker, 8) ? "multi" : "single", &err) == 0);
        submit(episode, task, length, episode->seed);
        mc_task_destroy(task);
        struct entry *entry = &episode->entries[episode->count - 1];
        entry->is_kept = is_kept;
        entry->maker = links[from].maker;
        mc_buffer_release(links[to].buffer);
        links[to].buffer = NULL;
        links[to].maker = entry;
        if (mc_queue_output(episode->queue, entry->id, "out", &links[to].buffer, &err) < 0) {
            MUST(strstr(err.message, "an input depends on task"));
            break;
        }
    }
    for (size_t i = 0; i < MC_COUNT(links); i++)
        mc_buffer_release(links[i].buffer);
}

static void send_crash(struct episode *episode)
{
    struct mc_task *task = create_task(episode, "probe.crash");
    episode->crashes = true;
    MUST(mc_task_set_param(task, "kind", roll(episode->worker, 2) ? "host" : "exit", &err) == 0);
    submit(episode, task, 0, 0);
    mc_task_destroy(task);
}

static void run_tasks(struct episode *episode)
{
    struct worker *worker = episode->worker;
    uint64_t dice = roll(worker, 100);
    if (worker->ledger->entries_only)
        dice = dice < 80 ? 20 : 72;
    (dice < 20   ? send_chain
     : dice < 35 ? send_flood
     : dice < 48 ? send_flows
     : dice < 60 ? send_large
     : dice < 72 ? send_resident
     : dice < 99 ? send_hogs
                 : send_crash)(episode);
    if (roll(worker, 10) == 0) {
        uint64_t id = roll(worker, 4) ? episode->entries[roll(worker, episode->count)].id : 0;
        int rc = mc_queue_cancel(episode->queue, id, &err);
        MUST(rc == 0 || rc == MC_ERR_NOT_FOUND);
    }
    while (episode->unfinished)
        take_result(episode);
    struct mc_result *extra;
    MUST(mc_queue_wait(episode->queue, 0, &extra, &err) == MC_ERR_END);
}

struct flow {
    struct mc_pipeline *pipeline;
    uint64_t length;
    uint32_t total;
    uint32_t shifts; /* steps of probe.shift, in place of the sum */
    bool failed;
};

/* The output is a running sum, so a batch that is lost, doubled or misplaced spoils the rest. */
static void pull(struct episode *episode, struct flow *flow)
{
    struct mc_result *result;
    MUST(mc_pipeline_pull(flow->pipeline, MC_FOREVER, &result, &err) == 0);
    uint64_t sequence = episode->count - episode->unfinished--;
    MUST(mc_result_sequence(result) == sequence);
    if (enter_result(episode, result)) {
        struct mc_buffer *output = mc_result_output(result, NULL);
        MUST(!flow->failed && output && mc_buffer_length(output) == flow->length);
        const uint32_t *sums = mc_buffer_data(output);
        uint32_t shifted = flow->shifts * flow->length * sequence;
        for (uint64_t i = 0; i < flow->length; i++) {
            uint32_t number = test_pattern_at(episode->seed + sequence, i);
            MUST(sums[i] == (flow->shifts ? number + shifted : (flow->total += number)));
        }
    } else {
        flow->failed = true;
    }
    mc_result_release(result);
}

static int push(struct episode *episode, struct flow *flow)
{
    struct mc_buffer *batch;
    uint64_t timeout_ns = episode->unfinished ? 0 : MC_SECOND;
    int rc = mc_buffer_create(mc_pipeline_queue(flow->pipeline), MC_U32, flow->length, timeout_ns,
                              &batch, &err);
    if (rc < 0)
        return rc;
    test_fill(batch, episode->seed + episode->count);
    rc = mc_pipeline_push(flow->pipeline, batch, 0, timeout_ns, &err);
    mc_buffer_release(batch);
    episode->count += rc == 0;
    episode->unfinished += rc == 0;
    episode->worker->ledger->accepted += rc == 0;
    return rc;
}

static void run_pipeline(struct episode *episode, struct mc_client *client)
{
    struct worker *worker = episode->worker;
    struct flow flow = {.length = 1 + roll(worker, roll(worker, 4) ? 2000 : 100000)};
    char priority[32];
    snprintf(priority, sizeof priority, "priority=%s", any_priority(worker));
    MUST(mc_pipeline_create(client, OPTIONS(priority), &flow.pipeline, &err) == 0);
    flow.shifts = takes_entries(worker) ? 1 + roll(worker, 3) : 0;
    for (uint32_t i = 0; i < mc_max(flow.shifts, 1); i++)
        MUST(mc_pipeline_add(flow.pipeline, flow.shifts ? "probe.shift" : "probe.sum", NULL,
                             &err) == 0);
    for (uint64_t steps = roll(worker, 3); steps; steps--)
        MUST(mc_pipeline_add(flow.pipeline, "probe.copy", NULL, &err) == 0);
    int rc = mc_pipeline_open(flow.pipeline, MC_U32, flow.length, &err);
    for (uint64_t wanted = 1 + roll(worker, 200); rc == 0 && episode->count < wanted;) {
        rc = push(episode, &flow);
        if (rc == MC_ERR_FULL || rc == MC_ERR_AGAIN) {
            rc = 0;
            if (episode->unfinished)
                pull(episode, &flow);
        }
    }
    while (episode->unfinished)
        pull(episode, &flow);
    MUST(rc == 0 || flow.failed || (rc == MC_ERR_FULL && episode->count == 0));
    mc_pipeline_close(flow.pipeline);
}

int chaos_work(void *arg)
{
    static struct episode episode;
    struct worker *worker = arg;
    struct mc_client *client;
    struct mc_queue *queue;
    char tenant[32];
    snprintf(tenant, sizeof tenant, "tenant=%u", worker->index % 3);
    const char *reconnect = reconnects(worker) ? "reconnect=60s" : NULL;
    MUST(mc_client_open(OPTIONS(test_daemon.socket_option, reconnect), &client, &err) == 0);
    MUST(mc_queue_open(client, OPTIONS(tenant), &queue, &err) == 0);
    while (!worker->ledger->wind_down) {
        memset(&episode, 0, offsetof(struct episode, entries));
        episode.worker = worker;
        episode.queue = queue;
        episode.seed = roll(worker, INT32_MAX);
        if (roll(worker, worker->ledger->entries_only ? 60 : 6) == 0)
            run_pipeline(&episode, client);
        else
            run_tasks(&episode);
    }
    mc_queue_close(queue);
    mc_client_close(client);
    return 0;
}
