/* The two engines, and a run: one colouring on one of them. */
#ifndef COLOR_ENGINE_H
#define COLOR_ENGINE_H

#include "steps/all.h"

#ifdef __cplusplus
extern "C" {
#endif

struct color_run;

/* Calls take effect in order, but perhaps only when one of them waits. A failure, or the
 * stop flag, sets the run's status, after which no call does anything. */
struct color_engine {
    bool on_host;
    void (*launch)(struct color_run *run, enum color_step step, const void *arguments,
                   const struct color_work *work);
    void (*fill)(struct color_run *run, void *to, int byte, uint64_t bytes);
    /* To the engine's memory, from there or from host memory, which is free again on return. */
    void (*copy)(struct color_run *run, void *to, const void *from, uint64_t bytes);
    /* To host memory. It waits, and gives the run's status. */
    int (*fetch)(struct color_run *run, void *to, const void *from, uint64_t bytes);
    /* Wait, and give the run's status. Steps that saw the stop flag may have done nothing. If
     * `last`, the clock stops at the end of the work, until the job's `done_event` is cleared
     * again. */
    int (*wait)(struct color_run *run, bool last);
    /* Turn int64_t (if `wide`) or int32_t values into their running sums. */
    void (*scan)(struct color_run *run, void *values, int64_t count, bool wide);
    /* Sort by the bits from `low_bit` up to `end_bit`, and keep the order of ties. */
    void (*sort)(struct color_run *run, uint64_t *values, int32_t count, int low_bit, int end_bit);
    void (*start_clock)(struct color_run *run);
    /* Wait, and give the milliseconds since the start. */
    double (*stop_clock)(struct color_run *run);
    int (*fast)(const struct color_job *job);
};

extern const struct color_engine color_cpu_engine, color_cuda_engine;

/* A CUDA body's pinned memory begins with this much for the engine's own use. */
enum { COLOR_MAILBOX_BYTES = 4096, COLOR_WAVES = 33 };

struct color_run {
    struct color_job job;
    const struct color_engine *engine;
    int status;
    struct color_reach reach;
    int32_t vertices;         /* those to colour */
    int32_t owned;            /* the first so many are given out; the others are ghosts */
    int32_t preset_colors;    /* the highest preset, plus 1 */
    int64_t total_weight;     /* of them all */
    int64_t peak_weight;      /* two arcs away */
    int64_t widest_net;       /* the most members of one net, or up to twice that */
    bool walks_rows;          /* in the checks, since the graph is large and its rows are short */
    bool has_few_diagonals;   /* as a grid or a band has */
    bool may_have_dense_rows; /* or columns, which would hide that */
    struct color_list list;
    struct color_arena whole; /* all the scratch but the waves and what stands in for ghosts */
    struct color_arena spare; /* all the scratch but the waves and the reach's offsets */
    struct color_wave
        *waves;             /* COLOR_WAVES, in the engine's memory; the first is the current one */
    struct color_wave wave; /* the current one, as last read */
    struct color_run *mirror; /* see color_mirror() */
    uint64_t clock_ns;
    void *clock_events[2];
};

/* Scratch. If there is too little, the run fails. */
void *color_allocate(struct color_run *run, uint64_t count, size_t element_bytes);

/* Host memory, for free(). If there is too little, the run fails. */
void *color_allocate_host(struct color_run *run, uint64_t count, size_t element_bytes);
void color_fail_host_memory(struct color_run *run, uint64_t bytes);

/* Keep the first failure. */
void color_set_status(struct color_run *run, int status);
__attribute__((format(printf, 3, 4))) void color_fail(struct color_run *run, int code,
                                                      const char *format, ...);

/* For work on the host: whether the run has failed, or does so now because of the stop flag. */
bool color_must_end(struct color_run *run);

/* Start the current wave anew. */
void color_clear(struct color_run *run);

/* Run a step on the items 0 to count - 1. It adds to the current wave. */
void color_each(struct color_run *run, enum color_step step, const void *arguments, int64_t count);

/* Wait, and bring `wave` up to date. Gives the run's status. */
int color_read(struct color_run *run);

/* Those three in one. */
int color_tally(struct color_run *run, enum color_step step, const void *arguments, int64_t count);

/* The items of a step that walks over all of a graph's arcs. */
int64_t color_pieces(const struct color_run *run, const struct color_graph *graph);

/* Make every vertex the current wave. */
void color_enlist_all(struct color_run *run);

/* Run a step that enlists nothing on each vertex of the current wave. */
void color_teams(struct color_run *run, enum color_step step, const void *arguments);

struct color_flood {
    enum color_step step;
    const void *arguments;
    uint32_t *wave_count; /* rises with each launch; it may be one of the arguments */
    uint32_t wave_limit;
    uint64_t peak_limit; /* a peak above it ends the flood, as an empty wave does */
    int64_t vertices;    /* rises by those worked on */
    uint64_t peak;
};

/* Run a step on the current wave, then on the wave that it enlists, and so on. True once a wave is
 * empty; false if the count passes the limit or the run fails. */
bool color_flood(struct color_run *run, struct color_flood *flood);

/* 0 if the run has failed. */
int32_t color_count(struct color_run *run, const int32_t *colors);
int64_t color_fetch_offset(struct color_run *run, const struct color_graph *graph, int64_t index);

/* A run on the CPU engine with a copy of the reach and the preset, for work that turns out too deep
 * for the GPU. It has a list, room for its `job.colors`, and scratch for two more such arrays. It
 * is made once and the task frees it. NULL if the run fails. */
struct color_run *color_mirror(struct color_run *run);

/* Take over the mirror's status, and copy its `job.colors`. */
void color_take_from_mirror(struct color_run *run, void *to);

#ifdef __cplusplus
}
#endif
#endif
