/* Which function a fatal signal came in, so that the other steps of its flow are not blamed. */
#ifndef MC_EXECUTOR_CULPRIT_H
#define MC_EXECUTOR_CULPRIT_H

#include "shm/wire/executor.h"

/* Note it in the page from now on. The signal then does what it would have done. */
void mc_culprit_watch(struct mc_executor_page *page);

/* Around each body, on its thread. */
void mc_culprit_enter(uint32_t function);
void mc_culprit_leave(void);

#endif
