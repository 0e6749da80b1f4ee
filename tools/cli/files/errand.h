/* A thread that does one read or write at a time, so that a quiet source holds up no results, and
 * a stalled reader no source. */
#ifndef MC_CLI_ERRAND_H
#define MC_CLI_ERRAND_H

#include "manycore/error.h"

struct cli_errand;

/* It is called again for as long as it gives MC_ERR_AGAIN. */
typedef int cli_errand_work(void *context, struct mc_error *err);

int cli_errand_create(cli_errand_work *work, void *context, struct cli_errand **errand_out,
                      struct mc_error *err);

/* What the work uses is the errand's until it has been taken back. */
void cli_errand_start(struct cli_errand *errand);

/* How the work ended, or MC_ERR_AGAIN; the descriptor is readable once it has. */
int cli_errand_take(struct cli_errand *errand, struct mc_error *err);
int cli_errand_fd(const struct cli_errand *errand);

/* Cut short the call that the work waits in, as a signal does. */
void cli_errand_nudge(struct cli_errand *errand);

/* Nudges until the work returns. Accepts NULL. */
void cli_errand_destroy(struct cli_errand *errand);

#endif
