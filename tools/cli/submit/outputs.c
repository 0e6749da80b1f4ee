/* A job's output files: their names, and what is written to them. */
#include "tools/cli/submit/job.h"

#include "tools/formats/colors.h"
#include "tools/formats/input/scan.h"
#include "tools/formats/output.h"

#include <string.h>

/* So many outputs beyond one for each input are checked beforehand; the rest as they are due. */
enum { REPEATS_CHECKED = 1 << 17 };

static int remember(json_t *files, const char *key, const char *text, struct mc_error *err)
{
    return json_object_set_new_nocheck(files, key, json_string_nocheck(text)) ? mc_fail_memory(err)
                                                                              : 0;
}

/* A terminal or a socket has no key, and goes by its name. */
static void identify(const char *path, char key[MC_OUTPUT_KEY_BYTES])
{
    if (!mc_output_key(path, key))
        snprintf(key, MC_OUTPUT_KEY_BYTES, "name %s", cli_path_is_stdout(path) ? "-" : path);
}

bool cli_job_takes_stdout(const struct cli_job *job)
{
    for (size_t i = 0; i < job->output_count; i++)
        if (cli_path_is_stdout(job->outputs[i].entry->value))
            return true;
    return false;
}

static bool ends_in(const char *path, const char *endings)
{
    return mc_span_is(mc_span_ending(mc_span_of(path)), endings);
}

bool cli_job_makes_sound(const struct cli_job *job)
{
    for (const struct cli_binding *at = job->outputs; at < job->outputs + job->output_count; at++)
        if (ends_in(at->entry->value, MC_AUDIO_ENDINGS) &&
            (!cli_port_is(&at->at.port, "raw") || !cli_port_takes(&at->at.port, MC_U8) ||
             (json_array_size(at->at.port.types) > 1 && ends_in(at->entry->value, "wav"))))
            return true;
    return false;
}

/* Bytes that a function makes, or passes on from a file of the same ending, are in its format. */
static bool has_own_format(const struct cli_job *job, const struct cli_port *port, const char *path,
                           const char *input)
{
    if (!cli_port_is(port, "raw") || !cli_port_takes(port, MC_U8))
        return false;
    struct mc_span ending = mc_span_ending(mc_span_of(path));
    return json_array_size(port->types) == 1 ||
           (input && !job->input.at.options.format && !mc_span_is(ending, "wav") &&
            mc_span_is(mc_span_ending(mc_span_of(input)), ending.at));
}

static int check_ending(const struct cli_job *job, const struct cli_port *port, const char *path,
                        const char *input, struct mc_error *err)
{
    if (cli_port_is(port, "colors") && !job->file.stream)
        return cli_path_check_ending(path, CLI_COLORS_ENDINGS, err);
    enum mc_type type = mc_sample_type_of_ending(path);
    if (type && !cli_port_takes(port, type))
        return mc_fail(err, MC_ERR_INVALID, "%s: the samples are %s; end the name so, or in .npy",
                       path, cli_join(port->types, " or ").text);
    const char *written = ends_in(path, "mp3|opus|m4a|aac") ? MC_AUDIO_ENDINGS : MC_SAMPLES_ENDINGS;
    return type || has_own_format(job, port, path, input)
               ? 0
               : cli_path_check_ending(path, written, err);
}

int cli_job_check_type(const struct cli_binding *output, enum mc_type type, struct mc_error *err)
{
    const char *path = output->entry->value;
    bool may_be_bytes =
        type == MC_U8 && cli_port_is(&output->at.port, "raw") && !mc_path_names_samples(path);
    return may_be_bytes
               ? 0
               : mc_ini_blame(mc_sample_writer_check(path, type, err), output->entry->place, err);
}

/* `owners` maps each output's key to the input that gives it, or to "". */
static int claim_file(const struct cli_job *job, const char *pattern, const char *path,
                      uint64_t index, json_t *owners, struct mc_error *err)
{
    char key[MC_OUTPUT_KEY_BYTES];
    const char *input = cli_job_input(job, index);
    int rc = cli_path_check_target(path, job->read_files, err);
    if (rc)
        return rc;
    identify(path, key);
    const char *owner = json_string_value(json_object_get(owners, key));
    if (!owner)
        return remember(owners, key, input ? input : "", err);
    if (input && *owner && strcmp(owner, input) != 0)
        return mc_fail(err, MC_ERR_INVALID, "%s and %s would both be written to %s; put %s in it",
                       owner, input, path, strstr(pattern, "{name}") ? "{index}" : "{name}");
    return mc_fail(err, MC_ERR_INVALID, "%s would be written twice; %s",
                   cli_path_is_standard(path) ? "standard output" : path,
                   index ? "put {index} in it" : "give each output a file of its own");
}

static int claim(const struct cli_job *job, const struct cli_binding *output, uint64_t index,
                 json_t *owners, struct mc_error *err)
{
    char path[PATH_MAX], twin[PATH_MAX];
    const char *input = cli_job_input(job, index), *pattern = output->entry->value;
    int rc = cli_path_expand(pattern, input, index, path, err);
    if (rc || (rc = claim_file(job, pattern, path, index, owners, err)) ||
        (rc = check_ending(job, &output->at.port, path, input, err)))
        return rc;
    return mc_sigmf_twin(path, twin) ? claim_file(job, pattern, twin, index, owners, err) : 0;
}

int cli_job_check_outputs(struct cli_job *job, struct mc_error *err)
{
    char key[MC_OUTPUT_KEY_BYTES];
    identify("-", key);
    json_t *owners = json_object();
    int rc = cli_job_takes_stdout(job) ? 0 : remember(owners, key, "the summary", err);
    uint64_t checked = mc_min(job->total, job->inputs.count + REPEATS_CHECKED);
    for (size_t i = 0; !rc && i < job->output_count; i++) {
        const struct cli_binding *output = &job->outputs[i];
        bool kept = strcmp(output->entry->value, "/dev/null") != 0;
        for (uint64_t index = 0; kept && !rc && index < checked; index++)
            rc = mc_ini_blame(claim(job, output, index, owners, err), output->entry->place, err);
    }
    json_decref(owners);
    return rc;
}

/* Colours go by the names of their own step's graph, or else by those of the task's. */
static int write_colors(const struct cli_job *job, size_t step, const struct mc_graph *graph,
                        const struct cli_array *colors, struct mc_error *err)
{
    for (size_t i = 0; (step || !graph->offsets) && i < job->shared_count; i++)
        if (job->shared[i].at.step == step && job->shared[i].loaded.graph.offsets)
            graph = &job->shared[i].loaded.graph;
    int32_t count = (int32_t)colors->length;
    bool named = count == graph->rows || count == graph->columns;
    return mc_colors_write(job->output, named ? graph->names : NULL, colors->data, count, err);
}

static int open_writer(const struct cli_job *job, struct cli_binding *output, uint64_t index,
                       enum mc_type type, struct mc_error *err)
{
    const char *path = job->output;
    if (job->pipes_sound && cli_path_is_stdout(path))
        return mc_sample_writer_open_wav(path, type, &output->writer, err);
    if (type == MC_U8 && !ends_in(path, "npy") && !mc_path_names_samples(path) &&
        has_own_format(job, &output->at.port, path, cli_job_input(job, index)))
        return mc_sample_writer_open_bytes(path, &output->writer, err);
    return mc_sample_writer_open(path, type, &output->writer, err);
}

static int add_samples(struct cli_job *job, struct cli_binding *output,
                       const struct cli_array *array, const struct cli_result *result,
                       struct mc_error *err)
{
    /* A step that keeps something back gives less than a slice at first. */
    if (array->length ? array->dims.rank > output->dims.rank || !output->dims.sizes[0]
                      : !output->dims.rank)
        output->dims = array->dims;
    if (array->legend.rate != 0 || array->dims.sizes[0] == job->input_steps)
        output->rate = array->legend.rate != 0 ? array->legend.rate : job->input_rate;
    mc_sample_writer_describe(output->writer, output->dims, output->rate, job->bits);
    mc_sample_writer_label(output->writer, array->legend);
    struct mc_gap gap = {result->position - result->missing, result->missing, job->input_rate};
    job->output_position = mc_sample_writer_position(output->writer);
    job->output_rate = output->rate;
    return (gap.missing ? mc_sample_writer_mark_gap(output->writer, gap, err) : 0)
               ?: mc_sample_writer_write(output->writer, array->data, array->length, err);
}

static int write_output(struct cli_job *job, struct cli_binding *output, uint64_t index,
                        const struct cli_result *result, const struct cli_input *own,
                        struct mc_error *err)
{
    const struct cli_array *array = &result->outputs[output->item];
    if (!array->type)
        return mc_fail(err, MC_ERR_FAILED, "the task gave no '%s'", output->at.port.spec->name);
    if (!output->writer) {
        char *path = job->output;
        int rc = cli_path_expand(output->entry->value, cli_job_input(job, index), index, path, err);
        if (rc || (rc = cli_path_check_target(path, job->read_files, err)) ||
            (rc = cli_path_make_folders(path, err)))
            return rc;
        if (own && cli_port_is(&output->at.port, "colors") && array->type == MC_I32 &&
            array->length <= INT32_MAX)
            return write_colors(job, output->at.step, &own->graph, array, err);
        if ((rc = open_writer(job, output, index, array->type, err)))
            return rc;
        output->dims = (struct mc_dims){0};
        output->rate = 0;
    }
    return add_samples(job, output, array, result, err);
}

int cli_job_write(struct cli_job *job, uint64_t index, const struct cli_result *result,
                  const struct cli_input *own, struct mc_error *err)
{
    int rc = 0;
    if (own)
        cli_job_note_input(job, own->arrays);
    /* Step by step, and backwards in each, so that the last step's first is the one reported. */
    for (size_t step = 0; step < job->file.step_count; step++) {
        for (size_t i = job->output_count; i-- > 0;) {
            if (job->outputs[i].at.step != step || (rc && !job->outputs[i].writer))
                continue;
            int own_rc = write_output(job, &job->outputs[i], index, result, own, rc ? NULL : err);
            rc = rc ?: own_rc;
        }
    }
    return rc;
}

bool cli_job_is_writing(const struct cli_job *job)
{
    size_t count = 0;
    while (count < job->output_count && job->outputs[count].writer)
        count++;
    return count == job->output_count;
}

void cli_job_note_input(struct cli_job *job, const struct cli_array *input)
{
    job->input_rate = input->legend.rate;
    job->input_steps = mc_dims_fit(input->dims, input->length).sizes[0];
}

int cli_job_commit(struct cli_job *job, int rc, const struct mc_dims *like, struct mc_error *err)
{
    bool keeps_all = !rc && cli_interrupted();
    for (struct cli_binding *output = job->outputs; output < job->outputs + job->output_count;
         output++) {
        double peak = output->writer ? mc_sample_writer_peak(output->writer) : 0;
        if ((rc && !keeps_all) || !output->writer) {
            mc_sample_writer_discard(output->writer);
        } else {
            int own_rc =
                mc_sample_writer_commit(output->writer, output->dims, like, rc ? NULL : err);
            if (!own_rc && peak > 1.001)
                cli_note("%s: the sound reaches %.3g, and is clipped at 1; lower the level",
                         job->output_count > 1 ? output->entry->value : job->output, peak);
            rc = rc ?: own_rc;
        }
        output->writer = NULL;
    }
    return rc;
}
