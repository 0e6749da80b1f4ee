/* The lists of tasks and of plugins. */
#include "daemon/control/reports/reports.h"
#include "daemon/control/work/usage.h"
#include "shm/wire/channel.h"

#include <inttypes.h>
#include <string.h>

enum { TASKS_SHOWN = 1000 };

json_t *report_job_name(const struct job *job)
{
    struct job_facts facts;
    job_describe(job, &facts);
    return json_string(facts.name);
}

static bool is_running(const struct job *job)
{
    return job->stay && job->stay->slots;
}

static const char *state_of(const struct job *job)
{
    if (is_running(job))
        return job->stay->stop_ns == MC_NEVER ? "running" : "stopping";
    return job->state == JOB_IDLE && (job->is_guest || job->pipeline) ? "idle" : "waiting";
}

/* The token is read on both sides of the copy, so that no text of another task gets in. */
static void add_progress(json_t *entry, const struct stay *stay)
{
    struct mc_progress *shared = &child_of(stay->executor)->page->progress[stay->first_slot];
    char text[sizeof shared->text + 1] = "";
    uint64_t job = core_token(stay, 0) + 1;
    if (stay->job_count != 1 || atomic_load(&shared->job) != job)
        return;
    double done = shared->done;
    memcpy(text, shared->text, sizeof shared->text);
    if (atomic_fetch_add(&shared->job, 0) == job)
        json_object_update_new(entry, json_pack("{sf so}", "done",
                                                done > 1   ? 1
                                                : done > 0 ? done
                                                           : 0,
                                                "progress", mc_json_printable(text)));
}

static void add_job(json_t *list, const struct job *job)
{
    struct job_facts facts;
    if (json_array_size(list) == TASKS_SHOWN)
        return;
    job_describe(job, &facts);
    const struct shell *shell = facts.client->roster->shell;
    json_t *entry =
        json_pack("{sI ss ss so si ss ss si sf ss}", "id", job->id, "function", facts.name, "user",
                  facts.client->user->name, "tenant", mc_json_printable(facts.tenant->label), "pid",
                  facts.client->who.pid, "mode", mc_mode_name(job->terms.mode), "priority",
                  mc_priority_name(job->terms.priority), "attempts", job->attempts, "age_ms",
                  1e3 * seconds(shell_now(shell) - facts.submitted_ns), "state", state_of(job));
    if (!is_running(job) && job->state != JOB_IDLE)
        json_object_set_new(entry, "waits_for", json_string(core_explain(&shell->core, job)));
    if (!job->is_guest && waits_find_maker(work_of(job)))
        json_object_set_new(entry, "waits_for",
                            json_sprintf("task %" PRIu64, waits_find_maker(work_of(job))));
    if (is_running(job) && !job->is_guest)
        add_progress(entry, job->stay);
    json_array_append_new(list, entry);
}

static bool is_shown(const struct client *client, const struct user *only,
                     const struct account *account)
{
    return client_may_see(client, account) && (!only || account == &only->account);
}

json_t *report_tasks(const struct client *client, const struct user *only)
{
    json_t *list = json_array();
    uint64_t total = 0;
    CORE_EACH_STAY (stay, &client->roster->shell->core)
        for (uint32_t i = 0; i < stay->job_count; i++)
            if (stay->jobs[i] && is_shown(client, only, stay->jobs[i]->account))
                add_job(list, stay->jobs[i]);
    MC_LIST_EACH (const struct guest, guest, &client->roster->guests, link) {
        bool counts = !guest->has_ended && is_shown(client, only, guest->job.account);
        total += counts;
        if (counts && !is_running(&guest->job))
            add_job(list, &guest->job);
    }
    MC_LIST_EACH (const struct queue, queue, &client->roster->queues, link) {
        if (!is_shown(client, only, &queue->client->user->account))
            continue;
        total += queue->job_count;
        MC_LIST_EACH (const struct work, work, &queue->jobs, link) {
            if (json_array_size(list) == TASKS_SHOWN)
                break;
            if (!is_running(&work->job))
                add_job(list, &work->job);
        }
    }
    return json_pack("{so sI}", "tasks", list, "total", total);
}

static uint32_t count_running(const struct core *core, const struct function *function)
{
    uint32_t count = 0;
    CORE_EACH_STAY (stay, core) {
        for (uint32_t i = 0; stay->executor && i < stay->job_count; i++)
            for (uint32_t step = 0;
                 stay->jobs[i] && step < work_of(stay->jobs[i])->flow->step_count; step++)
                count += work_of(stay->jobs[i])->functions[step]->current == function;
    }
    return count;
}

json_t *report_function(const struct roster *roster, const struct function *function)
{
    json_t *json = json_copy(function->signature->json);
    json_object_update_new(json, json_pack("{sI si sI}", "calls", function->calls, "running",
                                           count_running(&roster->shell->core, function), "crashes",
                                           function->crashes));
    return json;
}

json_t *report_plugin(const struct roster *roster, const struct library *library)
{
    char hash[17];
    snprintf(hash, sizeof hash, "%016" PRIx64, library->hash);
    json_t *functions = json_array();
    for (uint32_t i = 0; i < library->function_count; i++)
        json_array_append_new(functions, report_function(roster, library->functions[i]));
    json_t *json = json_copy(library->json);
    json_object_update_new(json, json_pack("{ss so sb so}", "hash", hash, "path",
                                           mc_json_printable(library->path), "temporary",
                                           library->temporary, "functions", functions));
    return json;
}

json_t *report_plugins(const struct client *client)
{
    const struct catalog *catalog = &client->roster->fleet->catalog;
    json_t *list = json_array();
    for (uint32_t i = 0; i < catalog->serving.count; i++)
        json_array_append_new(list, report_plugin(client->roster, catalog->serving.libraries[i]));
    return json_pack("{so sO}", "plugins", list, "refused", catalog->refused);
}
