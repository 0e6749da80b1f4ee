/* manycore submit --check: as much of a run as can be tried without starting a task. */
#include "tools/cli/submit.h"

#include "tools/cli/function.h"
#include "tools/cli/source.h"

/* Creating a pipeline checks its priority and costs the daemon nothing, so it serves tasks too. */
static int check_priority(struct cli_submission *submission, struct mc_error *err)
{
    const struct mc_ini_entry *priority = mc_ini_entry(submission->job.file.task, "priority");
    if (!priority)
        return 0;
    json_t *settings = json_pack("{ss}", "priority", priority->value);
    if (!settings)
        return mc_fail_memory(err);
    struct cli_channel *channel = NULL;
    int rc = submission->link->ops->open_channel(submission->link, true, settings, &channel, err);
    cli_channel_close(&channel);
    json_decref(settings);
    return mc_ini_blame(rc, priority->place, err);
}

static int check_header(const struct cli_binding *input, const char *path, struct mc_error *err)
{
    if (cli_port_is(input->port, "graph") || !cli_path_is_regular(path))
        return 0;
    struct cli_source source;
    int rc = cli_source_open(&source, path, input->options.format, input->port, err);
    cli_source_close(&source);
    return mc_ini_blame(rc, input->entry->place, err);
}

int cli_submit_rehearse(struct cli_submission *submission, struct mc_error *err)
{
    const struct cli_job *job = &submission->job;
    int rc = check_priority(submission, err);
    for (size_t i = 0; !rc && i < job->inputs.count; i++)
        rc = check_header(&job->input, job->inputs.items[i], err);
    bool needs_pipe = false;
    for (const struct cli_step *step = job->steps; step < job->steps + job->file.step_count;
         step++) {
        for (size_t i = 0; !rc && i < step->shared_count; i++) {
            const char *path = step->shared[i].entry->value;
            rc = check_header(&step->shared[i], path, err);
            needs_pipe |= !cli_path_is_regular(path);
        }
    }
    if (rc || !job->file.stream || needs_pipe)
        return rc;
    return mc_ini_blame(cli_submit_try_pipeline(submission, err), job->path, err);
}
