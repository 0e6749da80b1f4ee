/* What the parts of `manycore submit` share, with each other and with `manycore bench --task`. */
#ifndef MC_CLI_SUBMIT_H
#define MC_CLI_SUBMIT_H

#include "shm/base/list.h"
#include "tools/cli/submit/job.h"

struct cli_ending {
    uint64_t index;
    const char *input, *output; /* or NULL and "" */
    struct cli_result result;   /* id 0 if the daemon never had it; a pipeline's are sums */
    uint64_t batches;
    double rate;  /* of the output, or 0 */
    json_t *gaps; /* of a pipeline, the first ones; or NULL */
};

/* How the tasks ended: a line for each, and a summary. */
struct cli_tally {
    FILE *out;
    bool json, verbose, pipelines;
    uint64_t total, ok, failed, cancelled;
    uint64_t dropped, missing;
    uint64_t began_ns;
    json_t *failed_inputs; /* their names, as keys */
};

void cli_tally_add(struct cli_tally *tally, const struct cli_ending *ending);
void cli_tally_show_progress(const struct cli_tally *tally);

/* Print the summary and free the tally. Returns CLI_FAILED unless everything succeeded. */
int cli_tally_finish(struct cli_tally *tally);

struct cli_submission {
    struct cli *cli;
    struct cli_job job;
    struct cli_tally tally;
    struct cli_peer *peer;
    struct cli_channel *channel;
    /* Of tasks. */
    struct mc_link sent;
    uint64_t next; /* the first index that has no task yet */
    bool lost;     /* the daemon has gone */
};

/* Read the task file with the overrides in cli->words, connect, and check one against the other.
 * Free it even after a failure. */
int cli_submit_prepare(struct cli_submission *submission, const char *path);
void cli_submit_free(struct cli_submission *submission);

/* Open the channel in place of any other, and bring the shared inputs to it. */
int cli_submit_open(struct cli_submission *submission, bool lossless, struct mc_error *err);

/* Arrays of the open channel, with a wait for room, during which tasks may end. */
struct cli_supply cli_submit_supply(struct cli_submission *submission);

/* Open a pipeline on that channel, for a file or, with a NULL `path`, for zeros. `whole` gets the
 * type, length and shape of a whole batch. The caller closes the reader, which starts as NULL. */
int cli_submit_start(struct cli_submission *submission, const char *path,
                     struct mc_sample_reader **reader_out, struct cli_array *whole,
                     struct mc_error *err);

/* Both tally each task's end. They fail, with cli->err, only if the rest cannot run. */
int cli_submit_tasks(struct cli_submission *work);
int cli_submit_pipelines(struct cli_submission *submission);

/* Commit the outputs of a task or a pipeline, unless `rc` says that they failed, and tally its
 * end. `like` is as for cli_job_commit(). Gives its status. */
int cli_submit_conclude(struct cli_submission *submission, struct cli_ending ending, int rc,
                        const struct mc_dims *like, struct mc_error *err);

#endif
