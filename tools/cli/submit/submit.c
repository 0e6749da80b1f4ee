/* manycore submit: its command line, and the way to the daemon. */
#include "tools/cli/submit/submit.h"

#include "shm/base/value.h"

#include <string.h>

enum { FEW_TASKS = 16, SLICE_MAX = 1 << 24 };
#define DEFAULT_LATENCY_NS (40 * MC_MS)

struct options {
    const char *check, *verbose;
};

int cli_submit_prepare(struct cli_submission *submission, const char *path)
{
    struct cli *cli = submission->cli;
    struct cli_job *job = &submission->job;
    mc_list_init(&submission->sent);
    int rc = cli_paths_protect(cli->read_files, &path, 1, &cli->err)
                 ?: cli_job_read(job, path, cli->words, cli->read_files, &cli->err);
    if (!rc && !(rc = cli_peer_open(cli, CLI_OR_PRIVATE, &submission->peer)))
        rc = cli_job_check(job, submission->peer, &cli->err);
    return rc == MC_ERR_INVALID && strncmp(cli->err.message, "--set ", 6) == 0 ? CLI_USAGE : rc;
}

void cli_submit_free(struct cli_submission *submission)
{
    cli_progress_clear();
    cli_channel_close(&submission->channel);
    cli_job_free(&submission->job);
    cli_peer_close(submission->peer);
}

int cli_submit_open(struct cli_submission *submission, bool lossless, struct mc_error *err)
{
    struct cli_job *job = &submission->job;
    cli_channel_close(&submission->channel);
    int rc = cli_channel_open(submission->peer, &job->file, lossless, &submission->channel, err);
    struct cli_supply supply = cli_submit_supply(submission);
    return rc ? rc : cli_job_load_shared(job, &supply, err);
}

/* Batches of zeros have the form that the keys would give to a file of them. */
static int open_zeros(const struct cli_inlet *inlet, struct mc_sample_reader **reader_out,
                      struct mc_error *err)
{
    struct cli_inlet zeros = *inlet;
    zeros.samples.skip = NULL;
    zeros.needs_rate = false;
    if (!mc_sample_type_of_format(zeros.options.format))
        zeros.options.format = mc_type_name(
            cli_port_takes(&zeros.port, MC_F32) ? MC_F32 : __builtin_ctz(zeros.port.spec->types));
    return cli_inlet_open(&zeros, "/dev/zero", reader_out, err);
}

/* Steps take a batch's first axis for time, so only a vast slice of a plain array is cut in rows.
 */
static uint64_t unit_of(const struct mc_samples_info *info, uint64_t batch)
{
    uint64_t slice = mc_dims_slice(&info->dims);
    return slice && (slice <= mc_max(batch, SLICE_MAX) || info->rate != 0) ? slice
                                                                           : mc_max(info->width, 1);
}

int cli_submit_start(struct cli_submission *submission, const char *path,
                     struct mc_sample_reader **reader_out, struct cli_array *whole,
                     struct mc_error *err)
{
    struct cli_job *job = &submission->job;
    struct cli_channel *channel = submission->channel;
    int rc = path ? cli_inlet_open(&job->input.at, path, reader_out, err)
                  : open_zeros(&job->input.at, reader_out, err);
    if (rc)
        return rc;
    const struct mc_samples_info *info = mc_sample_reader_info(*reader_out);
    uint64_t unit = unit_of(info, job->file.batch);
    *whole = (struct cli_array){info->type, mc_max(job->file.batch / unit, 1) * unit, info->dims,
                                .legend = mc_samples_legend(info)};
    if (path && !cli_path_reads_file(path)) {
        uint64_t latency_ns = DEFAULT_LATENCY_NS;
        mc_value_timeout("", mc_taskfile_value(&job->file, "latency") ?: "", &latency_ns, NULL);
        mc_sample_reader_go_live(*reader_out, unit, latency_ns, cli_interrupted);
    }
    return cli_job_plan(job, whole->type, err)
               ?: cli_channel_start(channel, cli_job_arrays(job, NULL), whole, err);
}

int cli_submit_conclude(struct cli_submission *submission, struct cli_ending ending, int rc,
                        const struct mc_dims *like, struct mc_error *err)
{
    struct cli_job *job = &submission->job;
    if (rc && cli_interrupted())
        rc = mc_fail(err, MC_ERR_CANCELLED, "cancelled");
    if ((rc = cli_job_commit(job, rc, like, err)) && !ending.result.status) {
        ending.result.status = rc;
        ending.result.message = err->message;
    }
    ending.input = cli_job_input(job, ending.index);
    ending.output = job->output;
    ending.rate = job->output_rate;
    cli_tally_add(&submission->tally, &ending);
    job->output_rate = 0;
    return ending.result.status;
}

/* Open the first pipeline, if its types can be told without reading a pipe, and push nothing. */
static int try_pipeline(struct cli_submission *submission, struct mc_error *err)
{
    const struct cli_job *job = &submission->job;
    const char *path = cli_job_input(job, 0), *format = job->input.at.options.format;
    bool is_pipe = path && !cli_path_is_regular(path);
    bool needs_pipe = is_pipe && !mc_sample_type_of_format(format);
    for (size_t i = 0; i < job->shared_count; i++)
        needs_pipe |= !cli_path_is_regular(job->shared[i].entry->value);
    struct mc_sample_reader *reader = NULL;
    int rc = 0;
    if (!needs_pipe && !(rc = cli_submit_open(submission, false, err)))
        rc = cli_submit_start(submission, is_pipe ? NULL : path, &reader, &(struct cli_array){0},
                              err);
    mc_sample_reader_close(reader);
    return rc && !strstr(err->message, job->file.path) ? mc_ini_blame(rc, job->file.path, err) : rc;
}

/* For --check: as much of a run as can be tried without starting a task. */
static int rehearse(struct cli_submission *submission, struct mc_error *err)
{
    struct cli_job *job = &submission->job;
    int rc = cli_channel_open(submission->peer, &job->file, false, &submission->channel, err);
    enum mc_type type;
    for (size_t i = 0; !rc && i < job->inputs.count; i++)
        if (!(rc = cli_job_peek(&job->input, job->inputs.items[i], &type, err)) && type)
            rc = cli_job_plan(job, type, err);
    if (rc || job->file.stream)
        return rc ?: try_pipeline(submission, err);
    return cli_channel_start(submission->channel, job->arrays, NULL, err);
}

static int run(struct cli_submission *submission, const struct options *options)
{
    struct cli *cli = submission->cli;
    struct cli_job *job = &submission->job;
    submission->tally = (struct cli_tally){.out = cli_job_takes_stdout(job) ? stderr : stdout,
                                           .json = cli->json,
                                           .verbose = options->verbose || job->total <= FEW_TASKS,
                                           .pipelines = job->file.stream,
                                           .total = job->total,
                                           .began_ns = mc_clock_ns()};
    cli_peer_announce(cli, submission->peer);
    cli_interrupt_catch();
    int rc = job->file.stream ? cli_submit_pipelines(submission) : cli_submit_tasks(submission);
    if (rc && !cli_interrupted())
        cli_note("%s", cli->err.message);
    return cli_tally_finish(&submission->tally);
}

static int check_and_run(struct cli_submission *submission, const struct options *options)
{
    struct cli *cli = submission->cli;
    const struct cli_job *job = &submission->job;
    if (cli->reconnect &&
        mc_value_duration("--reconnect", cli->reconnect, &(uint64_t){0}, &cli->err))
        return CLI_USAGE;
    int rc = cli_submit_prepare(submission, cli->operands.words[0]);
    if (rc || !options->check)
        return rc ?: run(submission, options);
    if (!(rc = rehearse(submission, &cli->err)))
        cli_say(cli->json,
                json_pack("{ss sI}", "status", "ok", job->file.stream ? "pipelines" : "tasks",
                          (json_int_t)job->total),
                "%s is in order: %ju %s%s", job->file.path, (uintmax_t)job->total,
                job->file.stream ? "pipeline" : "task", cli_plural(job->total));
    return rc;
}

int cli_submit(struct cli *cli)
{
    struct options options = {0};
    const struct mc_flag rows[] = {
        {"set", "SECTION.KEY=VALUE",
         "override a key of [task], [params] or a step, or with no value remove it; may repeat",
         .value = cli->words, .repeats = true},
        {"check", NULL, "check the file against the daemon, and run nothing",
         .value = &options.check},
        {"reconnect", "TIME",
         "if the daemon goes, wait this long (60s) for another, and finish what was unfinished",
         .value = &cli->reconnect, .implied = "60s"},
        {"verbose", NULL, "print a line for each task, even if they are many",
         .value = &options.verbose, .letter = 'v'},
        {0},
    };
    struct cli_submission submission = {.cli = cli};
    int rc = cli_parse(cli, rows) ?: check_and_run(&submission, &options);
    cli_submit_free(&submission);
    return rc;
}
