/* Tasks, each a pass on one slot, and groups of them. Thread: the loop. */
#ifndef MC_EXECUTOR_TASK_H
#define MC_EXECUTOR_TASK_H

#include "daemon/executor/slots/executor.h"

struct mc_tasks;

/* NULL without memory. Free it with free(). */
struct mc_tasks *mc_tasks_create(struct mc_executor *executor);

/* Take an MC_COMMAND_TASK. True if it started, and false if more of its group are to come. */
bool mc_tasks_take(struct mc_tasks *tasks, const struct mc_order *order, bool is_alone);

/* Report those that have ended; false if none has. */
bool mc_tasks_poll(struct mc_tasks *tasks);

/* A bit for each slot that holds a task. */
uint32_t mc_tasks_slots(const struct mc_tasks *tasks);

/* loop.c: the executor's loop: it takes commands, starts work, reports what has ended, and rests.
 */
/* Returns once it has been told to quit and nothing is running, or if it cannot go on. */
int mc_loop_run(struct mc_executor *executor, struct mc_error *err);

/* serve.c: set up, run the loop and close, for the control unit at MC_EXECUTOR_SOCKET. `import` is
 * NULL outside Python. A failure ends the process. */
void mc_serve(mc_importer *import);

#endif
