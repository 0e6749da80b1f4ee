/* What the parts of `manycore submit` share. */
#ifndef MC_CLI_SUBMIT_H
#define MC_CLI_SUBMIT_H

#include "tools/cli/job.h"
#include "tools/cli/tally.h"

struct cli_submission {
    struct cli *cli;
    struct cli_job job;
    struct cli_tally tally;
    struct cli_link *link;
    struct cli_channel *channel;
    uint64_t reconnect_ns; /* how long to look for a new daemon; 0 not to */
};

/* Both tally each task's end. They fail, with cli->err, only if the rest cannot run. */
int cli_submit_tasks(struct cli_submission *submission);
int cli_submit_pipelines(struct cli_submission *submission);

/* Open the first pipeline, if its type can be told without reading a pipe, and push nothing. */
int cli_submit_try_pipeline(struct cli_submission *submission, struct mc_error *err);

/* For --check: what only the daemon or an input's header can tell. In submit_check.c. */
int cli_submit_rehearse(struct cli_submission *submission, struct mc_error *err);

/* Open the channel in place of any other, and bring the shared inputs to it. */
int cli_submit_open(struct cli_submission *submission, struct mc_error *err);

/* Whether a status means that the daemon has gone. */
bool cli_submit_is_lost(int status);

/* Close the channel, and link to a new daemon in the time allowed. */
int cli_submit_reconnect(struct cli_submission *submission, struct mc_error *err);

#endif
