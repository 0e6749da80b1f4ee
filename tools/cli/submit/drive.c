/* What the loops that drive tasks and pipelines share: outlasting a daemon, and ending. */
#include "tools/cli/submit/submit.h"

/* Close the channel, and connect to a new daemon in the time allowed. */
static int reconnect(struct cli_submission *submission, struct mc_error *err)
{
    struct cli cli = *submission->cli;
    enum cli_reach reach = submission->peer->is_private ? CLI_OR_PRIVATE : CLI_SHARED_ONLY;
    uint64_t deadline_ns = mc_time_after(mc_clock_ns(), submission->reconnect_ns);
    struct cli_peer *peer = NULL;
    cli_channel_close(&submission->channel);
    cli_note("the daemon is gone; reconnecting");
    do {
        /* First, so that a daemon that is still stopping is not asked in a tight loop. */
        cli_sleep(CLI_PATIENCE_NS);
        if (cli_interrupted())
            return mc_fail(err, MC_ERR_CANCELLED, "cancelled");
    } while (cli_peer_open(&cli, reach, &peer) && mc_clock_ns() < deadline_ns);
    if (!peer)
        return mc_fail(err, MC_ERR_DISCONNECTED, "no daemon came back within %s: %.800s",
                       mc_text_duration(submission->reconnect_ns).text, cli.err.message);
    cli_peer_close(submission->peer);
    submission->peer = peer;
    cli_note("reconnected");
    return 0;
}

int cli_submit_persist(struct cli_submission *submission,
                       int (*attempt)(void *context, struct mc_error *err), void *context,
                       struct mc_error *err)
{
    int rc = attempt(context, err);
    while (submission->lost && submission->reconnect_ns && !(rc = reconnect(submission, err))) {
        submission->daemon++;
        rc = attempt(context, err);
    }
    return rc;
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
