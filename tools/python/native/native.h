/* manycore._native: libmanycore for the Python package. _native.pyi describes its interface.
 *
 * Every call that may wait releases the GIL. No Python code runs, and no Python object is made or
 * freed, while a queue's lock is held, and nobody waits for that lock with the GIL. */
#ifndef MC_PYTHON_NATIVE_H
#define MC_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#include "manycore/client.h"
#include "shm/base/list.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { TEXTS_MAX = 128 };
/* Copying so little costs next to nothing, and so does holding it while waiting for more. */
enum { SMALL_BYTES = 4096 };
#define POOL_PARTS (UINT64_C(1) << 40)

extern PyType_Spec connection_spec, queue_spec, pipeline_spec, ticket_spec, buffer_spec;
extern PyTypeObject *connection_type, *pipeline_type, *ticket_type, *buffer_type;

/* Counts the forks that led to this process. An object of another count is the parent's. */
extern unsigned native_generation;

/* Raise the package's exception for a code. Gives NULL. */
PyObject *native_raise(int code, const char *message);

/* The end of a tp_dealloc. */
void native_free(PyObject *object);

PyObject *native_integers(const int64_t *values, uint32_t count);
/* An item of a tuple as a string, borrowed, or as NULL for None. Quicker than PyArg_Parse(). */
bool native_text(PyObject *tuple, Py_ssize_t index, const char **text_out);
/* The strings of a tuple, borrowed from it and ended by NULL. A converter for "O&". */
int texts_convert(PyObject *tuple, void *texts /* const char *[TEXTS_MAX + 1] */);

/* Its fields belong to the GIL, but for the atomic ones. */
struct connection {
    PyObject base;
    struct mc_client *client;
    unsigned generation;
    uint32_t users; /* open queues and calls under way; the last one out of a closed one ends it */
    bool closed;
    bool detaches; /* at its end, arrays move out of the pool */
    /* In parts of POOL_PARTS: what its outputs hold of the pool, and the most that they may. */
    _Atomic uint64_t lent, lent_max;
};

/* The sum of `lent` over the process's open connections, since a user's clients share a pool. */
extern _Atomic uint64_t native_lent;

/* False, with an exception, if it is closed or inherited. */
bool connection_enter(struct connection *connection);
void connection_leave(struct connection *connection);

/* An array's memory, in the pool, on the heap or on the device. */
struct buffer {
    PyObject base;
    struct connection *connection;
    struct mc_buffer *pooled; /* or NULL */
    void *data;               /* NULL until it is filled, on the device, and for a promise */
    PyObject *owner;          /* an array whose memory `data` is, or NULL */
    uint64_t size_bytes, shape[MC_RANK_MAX];
    uint32_t rank;
    enum mc_type type;
    struct mc_legend legend; /* an output's */
    _Atomic uint64_t lent;   /* its part of the connection's count; set last, for an output */
    struct mc_link link;     /* listed until an array points at `data`; belongs to the GIL */
};

/* One with no connection is for the heap. */
struct buffer *buffer_create(struct connection *connection);
/* Take a reference to `source`. An output is copied instead once outputs hold much of the pool:
 * results that wait, or that the program keeps, must leave room for the next task. Needs no GIL. */
void buffer_fill(struct buffer *buffer, struct mc_buffer *source, bool is_output);
/* Keep its memory where it is from now on. False, with an exception, if it has none on the host. */
bool buffer_pin(struct buffer *buffer);
/* Move out of the pool the outputs that no array points at yet. True if others still hold some. */
PyObject *buffer_recall(PyObject *module, PyObject *unused);

/* legend.c. Gives the Buffer that an array is the whole of, borrowed from the array, or NULL. A
 * part of an output has other axes, so its legend is the unit alone. */
const struct buffer *legend_find(PyObject *array, const Py_buffer *view,
                                 struct mc_legend *legend_out);
PyObject *legend_read(PyObject *module, PyObject *array);
PyObject *legend_pass_on(PyObject *module, PyObject *args);

/* array.c. `dtypes` maps element types to NumPy's. An array keeps its Buffer alive. */
bool array_import(void);
PyObject *array_create(struct buffer *buffer, PyObject *dtypes);

/* device.c: the methods of a Buffer on the device, and the reading of a DLPack capsule. */
PyObject *device_map(PyObject *self, PyObject *unused);
PyObject *device_copy(PyObject *self, PyObject *args);
PyObject *device_lend(PyObject *self, PyObject *args);
PyObject *device_latest(PyObject *self, PyObject *unused);
PyObject *device_read_capsule(PyObject *module, PyObject *capsule);

/* One submission or batch, and then how it ended. */
struct ticket {
    PyVarObject base;    /* its size counts the outputs */
    struct mc_link link; /* in its queue's lists, which hold a reference; under its lock */
    PyObject *watcher;   /* this and `claimed` belong to the GIL */
    bool claimed;
    PyObject *names; /* keeps the outputs' names alive */
    uint64_t id;

    /* The rest is written once, before this is set. */
    _Atomic bool done;
    int status;
    char *message; /* this and `report` are NULL if empty */
    char *report;
    char version[64];
    uint32_t attempts;
    uint64_t wait_ns, run_ns, sequence, time_ns, dropped, position, missing;
    struct output {
        const char *name; /* for mc_result_output() */
        struct buffer *buffer;
    } outputs[];
};

/* `names` is a tuple of the outputs to keep. */
struct ticket *ticket_create(struct connection *connection, PyObject *names);
/* Neither needs the GIL. The first releases the result. */
void ticket_finish(struct ticket *ticket, struct mc_result *result);
void ticket_fail(struct ticket *ticket, int code, const char *message);
PyObject *ticket_harvest(PyObject *module, PyObject *args);

PyObject *graph_is_small(PyObject *module, PyObject *args);
PyObject *graph_read(PyObject *module, PyObject *args);
PyObject *samples_open(PyObject *module, PyObject *args);
PyObject *samples_read(PyObject *module, PyObject *args);
PyObject *samples_end(PyObject *module, PyObject *capsule);
PyObject *samples_write(PyObject *module, PyObject *args);
PyObject *derivative_derive(PyObject *module, PyObject *args);
PyObject *derivative_recover(PyObject *module, PyObject *args);

#endif
