/* Clients at work in the background, a thread and a connection each. They copy data of many sizes
 * through the daemon and check every byte. */
#ifndef MC_TESTS_CREW_H
#define MC_TESTS_CREW_H

#include "tests/support/work.h"

/* One more piece of work for each round, on the worker's thread and its idle queue. */
typedef int test_chore(struct mc_queue *queue, struct mc_error *err);

struct test_crew;

/* Each copy also takes `ms` on the device. `chore` may be NULL. */
struct test_crew *test_crew_start(uint32_t count, const char *ms, test_chore *chore);
/* Until each worker has finished a round that began after this call. */
void test_crew_await_progress(struct test_crew *crew);
/* Fails if any task did, or gave wrong bytes. Gives the number that ran more than once. */
uint64_t test_crew_stop(struct test_crew *crew);

#endif
