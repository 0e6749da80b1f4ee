#include "tools/cli/submit/job.h"

#include "shm/base/value.h"

#include <stdlib.h>
#include <unistd.h>

static int protect_recording(json_t *read_files, const char *path, struct mc_error *err)
{
    char twin[PATH_MAX];
    if (!mc_sigmf_twin(path, twin))
        return 0;
    struct mc_sample_reader *reader = NULL;
    if (cli_path_is_regular(path) && (cli_path_is_regular(twin) || access(twin, F_OK)))
        mc_sample_reader_open(path, &(struct mc_sample_options){0}, &reader, NULL);
    const char *paths[] = {twin, reader ? mc_sample_reader_info(reader)->name : NULL};
    int rc = cli_paths_protect(read_files, paths, MC_COUNT(paths), err);
    mc_sample_reader_close(reader);
    return rc;
}

int cli_job_protect(const struct cli_job *job, const char *const *paths, size_t count,
                    struct mc_error *err)
{
    int rc = cli_paths_protect(job->read_files, paths, count, err);
    for (size_t i = 0; !rc && i < count; i++)
        rc = protect_recording(job->read_files, paths[i], err);
    return rc;
}

static int find_inputs(struct cli_job *job, struct mc_error *err)
{
    const struct mc_ini_entry *input = job->input.entry = mc_ini_entry(job->file.task, "input");
    uint64_t repeats = job->file.stream ? 1 : mc_max(job->file.count, 1);
    job->total = repeats;
    if (!input)
        return 0;
    int rc = cli_paths_match(input->value, job->file.input_folder_bytes, &job->inputs, err)
                 ?: cli_job_protect(job, job->inputs.items, job->inputs.count, err);
    job->stdin_readers = cli_path_drains_stdin(input->value);
    if (!rc && repeats > 1 && job->stdin_readers)
        rc = mc_fail(err, MC_ERR_INVALID,
                     "standard input serves one task; to share it, write input.PORT = -");
    if (!rc && __builtin_mul_overflow(repeats, job->inputs.count, &job->total))
        rc = mc_fail(err, MC_ERR_INVALID, "too many tasks; lower the count");
    return mc_ini_blame(rc, input->place, err);
}

int cli_job_read(struct cli_job *job, const char *path, const char *const *overrides,
                 json_t *read_files, struct mc_error *err)
{
    *job = (struct cli_job){.read_files = read_files};
    int rc = mc_taskfile_read(path, NULL, 0, &(struct mc_taskfile_overrides){"--set ", overrides},
                              &job->file, err);
    if (rc)
        return rc;
    job->shared = calloc(job->file.item_count + 1, sizeof *job->shared);
    job->outputs = calloc(job->file.item_count + 1, sizeof *job->outputs);
    return job->shared && job->outputs ? find_inputs(job, err) : mc_fail_memory(err);
}

void cli_job_free(struct cli_job *job)
{
    for (size_t i = 0; i < job->shared_count; i++)
        cli_input_release(&job->shared[i].loaded);
    for (size_t i = 0; i < job->file.step_count; i++)
        mc_signature_destroy(job->signatures[i]);
    free(job->shared);
    free(job->outputs);
    cli_paths_free(&job->inputs);
    mc_taskfile_free(&job->file);
}

const char *cli_job_input(const struct cli_job *job, uint64_t index)
{
    return job->inputs.count ? job->inputs.items[index % job->inputs.count] : NULL;
}

static int load_shared(struct cli_job *job, struct cli_binding *binding,
                       const struct cli_supply *supply, struct mc_error *err)
{
    struct cli_input *input = &binding->loaded;
    const char *path = binding->entry->value;
    int rc = input->count ? 0 : cli_input_read(input, path, &binding->at, supply, err);
    binding->type = input->arrays[0].type;
    for (size_t i = 0; i < input->count; i++) {
        input->arrays[i].resident = !job->file.stream && job->total > 1;
        job->arrays[job->array_count++] = &input->arrays[i];
    }
    return mc_ini_blame(rc, binding->entry->place, err);
}

int cli_job_load_shared(struct cli_job *job, const struct cli_supply *supply, struct mc_error *err)
{
    int rc = 0;
    job->array_count = 0;
    for (size_t i = 0; !rc && i < job->shared_count; i++)
        rc = load_shared(job, &job->shared[i], supply, err);
    return rc;
}

struct cli_array *const *cli_job_arrays(struct cli_job *job, struct cli_input *own)
{
    size_t used = job->array_count;
    for (size_t i = 0; own && i < own->count; i++)
        job->arrays[used++] = &own->arrays[i];
    job->arrays[used] = NULL;
    return job->arrays;
}
