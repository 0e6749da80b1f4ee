/* The names of a job's outputs. */
#include "tools/cli/job.h"

#include <string.h>

int cli_job_output(const struct cli_job *job, const struct cli_binding *output, uint64_t index,
                   char path[PATH_MAX], struct mc_error *err)
{
    return cli_path_expand(output->entry->value, cli_job_input(job, index), index, path, err);
}

bool cli_job_takes_stdout(const struct cli_job *job)
{
    for (size_t i = 0; i < job->output_count; i++)
        if (cli_path_is_stdout(job->outputs[i].entry->value))
            return true;
    return false;
}

/* `owners` maps each path to the input that it is, or that gives it. */
static int claim(const struct cli_job *job, const struct cli_binding *output, uint64_t index,
                 json_t *owners, struct mc_error *err)
{
    char path[PATH_MAX];
    const char *input = cli_job_input(job, index);
    int rc = cli_job_output(job, output, index, path, err);
    if (rc || strcmp(path, "/dev/null") == 0 || (rc = cli_path_check_target(path, input, err)))
        return rc;
    const char *owner = json_string_value(json_object_get(owners, path));
    if (owner && !*owner)
        return mc_fail(err, MC_ERR_INVALID, "%s is an input; write to another file", path);
    if (owner && input && strcmp(owner, input) != 0)
        return mc_fail(err, MC_ERR_INVALID, "%s and %s would both be written to %s; put %s in it",
                       owner, input, path,
                       strstr(output->entry->value, "{name}") ? "{index}" : "{name}");
    if (owner)
        return mc_fail(err, MC_ERR_INVALID, "%s would be written twice; put {index} in it", path);
    return json_object_set_new_nocheck(owners, path, json_string_nocheck(input ? input : "a task"))
               ? mc_fail_memory(err)
               : 0;
}

int cli_job_check_outputs(const struct cli_job *job, struct mc_error *err)
{
    json_t *owners = json_object();
    for (size_t i = 0; job->output_count && i < job->inputs.count; i++)
        if (!cli_path_is_standard(job->inputs.items[i]))
            json_object_set_new_nocheck(owners, job->inputs.items[i], json_string(""));
    /* After each input and one more task, only {index} changes. */
    uint64_t telling = mc_min(job->total, mc_max(job->inputs.count, 1) + 1);
    int rc = 0;
    for (size_t i = 0; !rc && i < job->output_count; i++) {
        const struct cli_binding *output = &job->outputs[i];
        for (uint64_t index = 0; !rc && index < telling; index++)
            rc = mc_ini_blame(claim(job, output, index, owners, err), output->entry->place, err);
    }
    json_decref(owners);
    return rc;
}
