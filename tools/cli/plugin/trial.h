/* One call of a function with its default parameters and made-up inputs, for `plugin check`. */
#ifndef MC_CLI_PLUGIN_TRIAL_H
#define MC_CLI_PLUGIN_TRIAL_H

#include "tools/cli/peer/peer.h"

struct cli_trial {
    /* Set by the caller; all else starts as zeros. */
    struct cli_peer *peer;
    struct mc_queue *queue;
    const struct mc_signature *signature;
    const char *timeout;
    uint64_t length;    /* of each input that declares no shape; raised to make whole rows */
    unsigned char fill; /* what outputs, and a margin after them, hold before the call */

    enum { CLI_NUMBERS, CLI_OFFSETS, CLI_NEIGHBORS } contents[MC_PORTS_MAX];
    struct mc_payload ports[MC_PORTS_MAX];
    struct mc_buffer *buffers[MC_PORTS_MAX];
    struct mc_result *result;
};

/* Whether any input has a size that `length` decides. */
bool cli_trial_is_sized(const struct mc_signature *signature);

/* After 0 there is a result. Release the trial whatever this returns. */
int cli_trial_run(struct cli_trial *trial, struct mc_error *err);
void cli_trial_release(struct cli_trial *trial);

enum cli_flaw {
    CLI_CHANGED,   /* an input */
    CLI_OVERRUN,   /* the margin after an output */
    CLI_UNWRITTEN, /* an element still holds the fill of each trial, which differ */
    CLI_DIFFERENT, /* outputs, by more than floating-point rounding */
};

/* The first port with that flaw, or NULL. Both trials have succeeded. */
const char *cli_trial_find(const struct cli_trial *a, const struct cli_trial *b,
                           enum cli_flaw flaw);

#endif
