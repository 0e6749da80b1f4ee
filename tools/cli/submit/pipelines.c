/* manycore submit, in stream mode: a pipeline for each input in turn, in constant memory. */
#include "tools/cli/files/errand.h"
#include "tools/cli/submit/submit.h"

#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>

/* Where the next batch is. */
enum stage { NEEDED, FILLING, READY, LAST, FINISHED };

/* So many gaps get a note as they come, and so many a place in the JSON line. */
enum { GAPS_NOTED = 10, GAPS_LISTED = 10000 };

/* The pass over the input. */
struct pass {
    struct mc_sample_reader *reader;
    struct cli_errand *feeder; /* fills `batch`; NULL for batches of zeros */
    struct cli_errand *scribe; /* writes `result`, if a stalled reader must not stop the pushes */
    struct cli_array whole;    /* the form of a whole batch */
    enum stage stage;
    bool is_empty, is_writing;
    atomic_bool is_busy; /* a batch has not been written yet */
    struct cli_array batch;
    uint64_t filled; /* the feeder's */
    struct cli_result result;
    uint64_t pushed, answered; /* answered: pulled or dropped */
    uint64_t length;           /* of all that was pushed */
};

struct stream {
    struct cli_submission *submission;
    struct cli_job *job;
    struct pass pass;
    struct mc_dims cut;         /* the input's shape, if batches are shorter than its slices */
    uint64_t delivered;         /* the first batch whose result has not been written */
    bool is_live, is_finishing; /* after Ctrl-C, a live source ends as if it had run dry */
    struct cli_ending ending;
    struct mc_text version;
};

/* A short batch would only wait behind others, and use up the depth sooner, so it goes on filling
 * while they are under way. */
static int fill_batch(void *context, struct mc_error *err)
{
    struct pass *pass = context;
    struct cli_array *batch = &pass->batch;
    uint64_t count;
    int rc = mc_sample_reader_read(pass->reader,
                                   (char *)batch->data + pass->filled * mc_type_size(batch->type),
                                   batch->length - pass->filled, &count, err);
    pass->filled += count;
    if (rc || (pass->filled < batch->length && !mc_sample_reader_has_ended(pass->reader) &&
               (!pass->filled || atomic_load(&pass->is_busy))))
        return rc ?: MC_ERR_AGAIN;
    batch->length = pass->filled;
    pass->filled = 0;
    return 0;
}

static int write_result(void *context, struct mc_error *err)
{
    struct stream *stream = context;
    return cli_job_write(stream->job, stream->ending.index, &stream->pass.result, NULL, err);
}

static bool overruns_by(const struct stream *stream, const char *policy)
{
    return strcmp(mc_taskfile_value(&stream->job->file, "overrun") ?: "block", policy) == 0;
}

/* A file is no live source: it loses nothing by waiting, and would outrun every pipeline. */
static int start(struct stream *stream, struct mc_error *err)
{
    struct pass *pass = &stream->pass;
    const char *path = stream->ending.input;
    int rc = cli_submit_open(stream->submission, path && !stream->is_live, err)
                 ?: cli_submit_start(stream->submission, path, &pass->reader, &pass->whole, err);
    if (pass->whole.length < mc_dims_slice(&pass->whole.dims))
        stream->cut = pass->whole.dims;
    /* Only a source that cannot wait has another policy, and its recording cannot be made again. */
    if (!rc && stream->is_live && !overruns_by(stream, "block"))
        mc_sample_reader_allow_cut(pass->reader);
    if (!rc && stream->is_live && overruns_by(stream, "drop-oldest"))
        rc = cli_errand_create(write_result, stream, &pass->scribe, err);
    if (!rc)
        stream->ending.result.id = mc_pipeline_id(stream->submission->channel->flow.pipeline);
    return rc || !path ? rc : cli_errand_create(fill_batch, pass, &pass->feeder, err);
}

/* What is left of `count` whole batches, which short ones from a live source add up to. */
static uint64_t length_allowed(const struct stream *stream)
{
    const struct pass *pass = &stream->pass;
    uint64_t most = stream->job->file.count
                        ?: pass->feeder ? UINT64_MAX
                                        : 1,
             whole = mc_max(pass->whole.length, 1);
    uint64_t left = most - pass->length / whole;
    return left > 1 ? whole : left * (whole - pass->length % whole);
}

static int obtain_batch(struct stream *stream, uint64_t timeout_ns, struct mc_error *err)
{
    struct pass *pass = &stream->pass;
    struct cli_channel *channel = stream->submission->channel;
    int rc = cli_channel_create_array(channel, pass->whole.type, length_allowed(stream), timeout_ns,
                                      &pass->batch, err);
    if (rc)
        return rc;
    pass->batch.dims = pass->whole.dims;
    pass->batch.legend = pass->whole.legend;
    pass->stage = pass->feeder ? FILLING : READY;
    if (pass->feeder)
        cli_errand_start(pass->feeder);
    else
        memset(pass->batch.data, 0, pass->whole.length * mc_type_size(pass->whole.type));
    return 0;
}

static int take_batch(struct stream *stream, struct mc_error *err)
{
    struct pass *pass = &stream->pass;
    int rc = cli_errand_take(pass->feeder, err);
    pass->stage = rc ? FILLING : READY;
    return rc;
}

static int push_batch(struct stream *stream, uint64_t timeout_ns, struct mc_error *err)
{
    struct pass *pass = &stream->pass;
    struct cli_channel *channel = stream->submission->channel;
    struct cli_array *batch = &pass->batch;
    uint64_t length = batch->length;
    /* An empty array goes through too, since the steps make their outputs' forms of its own. */
    pass->is_empty = !length && !pass->pushed;
    bool goes = length || (pass->is_empty && (batch->dims.rank > 1 || batch->legend.rate != 0));
    int rc = goes ? cli_channel_send(channel, &batch, NULL, timeout_ns, err) : 0;
    if (rc)
        return rc;
    if (!pass->pushed)
        cli_job_note_input(stream->job, batch);
    pass->pushed += goes;
    pass->length += length;
    cli_array_release(batch);
    bool ran_dry = length < pass->whole.length && mc_sample_reader_has_ended(pass->reader);
    pass->stage = ran_dry || !length_allowed(stream) ? LAST : NEEDED;
    return 0;
}

/* Move the next batch on by one stage. Only with nothing to pull is it worth waiting here. */
static int advance(struct stream *stream, struct mc_error *err)
{
    struct pass *pass = &stream->pass;
    struct cli_channel *channel = stream->submission->channel;
    struct cli_array *none = NULL;
    bool idle = pass->answered == pass->pushed && !pass->is_writing;
    atomic_store(&pass->is_busy, !idle);
    uint64_t timeout_ns = idle ? CLI_PATIENCE_NS : 0;
    int rc = MC_ERR_AGAIN;
    if (pass->stage == NEEDED)
        rc = obtain_batch(stream, timeout_ns, err);
    else if (pass->stage == FILLING)
        rc = take_batch(stream, err);
    else if (pass->stage == READY)
        rc = push_batch(stream, timeout_ns, err);
    else if (pass->stage == LAST && !(rc = cli_channel_send(channel, &none, NULL, timeout_ns, err)))
        pass->stage = FINISHED;
    return rc == MC_ERR_FULL && !idle ? MC_ERR_AGAIN : rc;
}

/* Add the result to the pipeline's sums. Gives whether it is to be written. */
static bool account(struct stream *stream, const struct cli_result *result)
{
    struct cli_result *sum = &stream->ending.result;
    sum->attempts = (uint32_t)mc_max(sum->attempts, result->attempts);
    sum->id = result->id;
    if (!stream->delivered)
        sum->wait_ns = result->wait_ns;
    sum->run_ns += result->run_ns;
    if (result->status)
        return false;
    stream->delivered = result->sequence + 1;
    stream->ending.batches += result->sequence < stream->pass.pushed && !stream->pass.is_empty;
    sum->dropped += result->dropped;
    sum->missing += result->missing;
    mc_text_copy(stream->version.text, sizeof stream->version.text, result->version);
    return true;
}

static void report_gap(struct stream *stream, const struct cli_result *result)
{
    uint64_t first = result->position - result->missing, place = stream->job->output_position;
    json_t *gaps = stream->ending.gaps = stream->ending.gaps ?: json_array();
    if (json_array_size(gaps) < GAPS_NOTED)
        cli_note("%" PRIu64 " samples are missing, from sample %" PRIu64
                 " of the input, at %" PRIu64 " in the output",
                 result->missing, first, place);
    if (json_array_size(gaps) < GAPS_LISTED)
        json_array_append_new(gaps,
                              json_pack("{sI sI sI}", "output", (json_int_t)place, "input",
                                        (json_int_t)first, "missing", (json_int_t)result->missing));
}

/* Let go of a result, whose writing ended so. After Ctrl-C the other outputs go on without one that
 * has failed, and its writer tells of that at the commit. */
static int end_writing(struct stream *stream, int rc)
{
    struct cli_channel *channel = stream->submission->channel;
    if (stream->pass.result.missing)
        report_gap(stream, &stream->pass.result);
    stream->pass.is_writing = false;
    cli_channel_drop(channel);
    return cli_interrupted() && cli_job_is_writing(stream->job) ? 0 : rc;
}

static int pull(struct stream *stream, uint64_t timeout_ns, struct mc_error *err)
{
    struct pass *pass = &stream->pass;
    int rc;
    if (pass->is_writing) {
        poll(&(struct pollfd){cli_errand_fd(pass->scribe), POLLIN, 0}, 1,
             (int)(timeout_ns / MC_MS));
        return (rc = cli_errand_take(pass->scribe, err)) == MC_ERR_AGAIN ? rc
                                                                         : end_writing(stream, rc);
    }
    if ((rc = cli_channel_wait(stream->submission->channel, timeout_ns, &pass->result, err)))
        return rc;
    pass->answered = pass->result.sequence + 1;
    if (!account(stream, &pass->result))
        return mc_fail(err, pass->result.status, "%s", pass->result.message);
    if (!pass->scribe)
        return end_writing(stream, write_result(stream, err));
    pass->is_writing = true;
    cli_errand_start(pass->scribe);
    return 0;
}

/* Nothing could move: wait for a result or its writing or, if the source is being read, for that
 * too. A source that must not be held up gets another try for room soon. */
static int rest(struct stream *stream, struct mc_error *err)
{
    struct pass *pass = &stream->pass;
    struct cli_channel *channel = stream->submission->channel;
    if (pass->stage != FILLING)
        return pull(stream, pass->scribe && pass->stage < LAST ? MC_MS : CLI_PATIENCE_NS, err);
    int fd = pass->is_writing ? cli_errand_fd(pass->scribe) : mc_queue_fd(channel->flow.queue);
    struct pollfd fds[] = {{cli_errand_fd(pass->feeder), POLLIN, 0}, {fd, POLLIN, 0}};
    poll(fds, MC_COUNT(fds), (int)(CLI_PATIENCE_NS / MC_MS));
    return MC_ERR_AGAIN;
}

static void show_progress(const struct stream *stream)
{
    const struct pass *pass = &stream->pass;
    uint64_t total = mc_sample_reader_info(pass->reader)->count;
    total = total == MC_SAMPLES_UNKNOWN ? stream->job->file.count : total / pass->whole.length + 1;
    cli_progress(pass->answered, total, "%" PRIu64 " batches, %" PRIu64 " dropped  %s",
                 stream->ending.batches, stream->ending.result.dropped,
                 stream->ending.input ? stream->ending.input : "");
}

/* A push or a read has failed. Earlier results still count, and so does their cause. */
static int salvage(struct stream *stream, int rc, struct mc_error *err)
{
    struct mc_error cause;
    while ((stream->pass.answered < stream->pass.pushed || stream->pass.is_writing) &&
           !cli_interrupted()) {
        int pulled = pull(stream, CLI_PATIENCE_NS, &cause);
        if (pulled == MC_ERR_END)
            break;
        if (pulled && pulled != MC_ERR_AGAIN) {
            *err = cause;
            return pulled;
        }
    }
    return rc;
}

/* Ctrl-C cancels, unless the source is live: then only a reader that takes nothing is given up. */
static bool goes_on(struct stream *stream)
{
    if (!cli_interrupted() || !stream->is_live)
        return !cli_interrupted();
    if (stream->pass.is_writing)
        cli_errand_nudge(stream->pass.scribe);
    else
        cli_interrupt_defer();
    if (!stream->is_finishing)
        cli_note("finishing the output; another Ctrl-C gives it up");
    return stream->is_finishing = true;
}

static int flow(struct stream *stream, struct mc_error *err)
{
    while (goes_on(stream)) {
        show_progress(stream);
        int pushed = advance(stream, err);
        if (pushed && pushed != MC_ERR_AGAIN)
            return salvage(stream, cli_peer_waited(stream->submission->peer, pushed, err), err);
        int pulled = pull(stream, 0, err);
        if (pushed && pulled == MC_ERR_AGAIN)
            pulled = rest(stream, err);
        if (pulled && pulled != MC_ERR_AGAIN)
            return pulled == MC_ERR_END ? 0 : pulled;
    }
    return MC_ERR_CANCELLED;
}

static int run_pass(struct stream *stream, struct mc_error *err)
{
    int rc = start(stream, err) ?: flow(stream, err);
    cli_errand_destroy(stream->pass.feeder);
    cli_errand_destroy(stream->pass.scribe);
    mc_sample_reader_close(stream->pass.reader);
    cli_array_release(&stream->pass.batch);
    cli_channel_close(&stream->submission->channel);
    return rc;
}

static int run_stream(struct cli_submission *submission, uint64_t index)
{
    const char *input = cli_job_input(&submission->job, index);
    struct stream stream = {submission, &submission->job, .ending = {index, .input = input},
                            .is_live = input && !cli_path_reads_file(input)};
    struct mc_error err;
    stream.ending.result.version = stream.version.text;
    int rc = run_pass(&stream, &err);
    /* A recording cannot be made again, so what was written stays even if finishing fails. */
    if (rc && stream.is_live && cli_interrupted() && stream.delivered) {
        stream.ending.result.status = rc;
        stream.ending.result.message = err.message;
        rc = 0;
    }
    rc = cli_submit_conclude(submission, stream.ending, rc, &stream.cut, &err);
    fflush(submission->tally.out);
    json_decref(stream.ending.gaps);
    return rc;
}

int cli_submit_pipelines(struct cli_submission *submission)
{
    for (uint64_t i = 0; i < submission->job.total && !cli_interrupted(); i++) {
        int rc = run_stream(submission, i);
        if (cli_peer_is_lost(rc) || rc == MC_ERR_UNRESPONSIVE)
            break;
    }
    return 0;
}
