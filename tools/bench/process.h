/* Child processes. Each is killed if the thread that started it ends. */
#ifndef MC_BENCH_PROCESS_H
#define MC_BENCH_PROCESS_H

#include "manycore/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Start the program at the path argv[0]. `fd` (or -1) becomes its standard input and output. */
int bench_process_start(const char *const *argv, int fd, pid_t *pid_out, struct mc_error *err);

/* Reap the child if it ends within the time. */
bool bench_process_wait(pid_t pid, uint64_t timeout_ns);

/* SIGTERM, then after some seconds SIGKILL; reaps the child. */
void bench_process_stop(pid_t pid);

void bench_sleep_until(uint64_t time_ns);
void bench_sleep(uint64_t span_ns);

#endif
