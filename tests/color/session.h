/* color.graph, through the test's daemon. */
#ifndef MC_TESTS_COLOR_SESSION_H
#define MC_TESTS_COLOR_SESSION_H

#include "tests/color/pattern.h"
#include "tests/support/work.h"

/* Start the daemon, as test_daemon_start() does, and load the plugin. */
void session_start(const char *settings);

struct coloring {
    int32_t *colors;
    int32_t vertices;
    int32_t count; /* as reported */
    json_t *report;
};

/* Bind a new buffer, and give its data. */
void *session_bind(struct mc_task *task, const char *port, enum mc_type type, uint64_t length);

/* A task on the test's queue, with the pattern bound. A row's entries keep their order. */
struct mc_task *session_task(const struct pattern *pattern, enum mc_type offset_type,
                             const char *settings);

/* Takes over a result that is a success. */
struct coloring session_take(struct mc_result *result);

/* Submit the task and wait. */
struct coloring session_run(struct mc_task *task);

/* All of that. */
struct coloring session_color(const struct pattern *pattern, enum mc_type offset_type,
                              const char *settings);

void coloring_free(struct coloring *coloring);
uint64_t coloring_digest(const struct coloring *coloring);

#endif
