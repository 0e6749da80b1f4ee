/* The executor as a module of a Python interpreter, which runs the plugins that are written in
 * Python beside all others. The package's _host.py imports a plugin and describes it; this room
 * makes tables of that, and takes the calls back to the package's _runner.py. */
#ifndef MC_EXECUTOR_PYTHON_H
#define MC_EXECUTOR_PYTHON_H

#include <Python.h>

#include "daemon/executor/run/pass.h"

struct mc_dimensions {
    uint32_t rank;
    int64_t sizes[MC_RANK_MAX];
};

struct mc_python_port {
    struct mc_port table;
    struct mc_dimensions declared; /* -1 for a size that is free, and rank 0 for any shape */
    int like;                      /* of an output: the input whose shape it keeps, or -1 */
    bool flattens;                 /* of an input: it takes any shape, as one row */
    bool keeps_rate;               /* of an output: its first axis is that of the first input */
};

/* It lasts as long as the process. */
struct mc_python_function {
    struct mc_hosted hosted;
    PyObject *runner;
    struct mc_replay *replay; /* NULL unless it is captured */
    bool takes_last;          /* a pipeline's last batch, which is empty */
    bool is_batched;
    uint32_t port_count, param_count;
    struct mc_python_port ports[MC_PORTS_MAX];
    struct mc_param params[MC_PARAMS_MAX];
    const struct mc_port *port_list[MC_PORTS_MAX + 1];
    const struct mc_param *param_list[MC_PARAMS_MAX + 1];
};

static inline bool mc_python_is_output(const struct mc_python_function *function, uint32_t port)
{
    return function->ports[port].table.flags & MC_PORT_OUTPUT;
}

/* tables.c: `description` is kept. `runners` is a list, with one for each function. Needs the GIL.
 */
int mc_python_make_tables(json_t *description, PyObject *runners,
                          const struct mc_plugin **entry_out, struct mc_error *err);
struct mc_dimensions mc_python_read_dimensions(const json_t *list);

/* shapes.c: the shape in which a body gets an input, or a failure of the call. */
int mc_python_fit(const struct mc_call *call, const struct mc_python_port *port,
                  const struct mc_array *array, struct mc_dimensions *fitted);

/* body.c: the entries of every Python function. */
int mc_python_run(const struct mc_call *call);
int mc_python_run_stack(const struct mc_call *const *calls, uint32_t count);

/* watch.c: the interpreter's lock, and what ends a body that will not return. */
/* Needs the GIL. A body that holds it for `hang_ns` ends the process. */
int mc_python_start_watch(PyObject *interruption, uint64_t hang_ns, struct mc_error *err);
/* Take the GIL for a call, and give it back. In between, a stop raises `interruption`. */
void mc_python_enter(const struct mc_call *call);
void mc_python_leave(const struct mc_call *call);

/* module.c: word the pending exception, and clear it. Needs the GIL. */
int mc_python_fail(int code, struct mc_error *err);

/* cuda_replay.c: a captured body's graphs. None of this touches the interpreter. */
int mc_replay_create(const json_t *recording, const struct mc_python_function *function,
                     struct mc_replay **replay_out, struct mc_error *err);
/* Enqueue one graph for calls whose inputs fit. Thread: any. Blocks: no. */
int mc_replay_run(struct mc_replay *replay, const struct mc_call *const *calls, uint32_t count);
/* A stream that no other graph is captured on, or NULL. */
void *mc_replay_create_stream(void);

#endif
