/* The command of `manycore run`, in a process group of its own.
 *
 * A keeper stands between: it is the command's parent, and lets the group go on when this process
 * dies. Without it the kernel would answer a paused group that lost its parent with SIGHUP. */
#ifndef MC_CLI_RUN_CHILD_H
#define MC_CLI_RUN_CHILD_H

#include "manycore/error.h"

#include <signal.h>
#include <stdbool.h>

struct run_child {
    pid_t group;  /* and the command's id */
    int keeper;   /* carries the command's wait statuses; -1 if the keeper has died */
    int terminal; /* or -1 */
    bool wants_terminal;
    bool is_paused;
};

/* All signals are blocked; the command gets `mask`. */
int run_child_start(struct run_child *child, char **command, const sigset_t *mask,
                    struct mc_error *err);

/* While the command is paused, the terminal is ours, so that Ctrl-C is heard. */
void run_child_pause(struct run_child *child, bool pauses);
bool run_child_has_terminal(const struct run_child *child);
bool run_is_in_foreground(const struct run_child *child);

/* The command's next stop or its end, as waitpid() gives it. False if there is none now. */
bool run_child_take_status(struct run_child *child, int *status_out);

/* It has ended. What is left of its group goes on. */
void run_child_release(struct run_child *child);

#endif
