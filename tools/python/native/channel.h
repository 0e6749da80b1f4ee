/* What a Queue and a Pipeline share: a handle for one thread at a time, made safe for many. */
#ifndef MC_PYTHON_CHANNEL_H
#define MC_PYTHON_CHANNEL_H

#include "tools/python/native/native.h"

#include "shm/base/clock.h"
#include "shm/flow/flow.h"

/* The longest that a call waits before it looks for Ctrl-C and lets other threads in. */
#define SLICE_NS (50 * MC_MS)

/* All that a task's orders say but for their arrays, and the catalogue that it was made under. */
struct gist {
    uint32_t catalog;
    uint32_t size_bytes; /* 0 if they say too much, and then it is like no other */
    char bytes[504];
};

struct channel {
    PyObject base;
    struct connection *connection;
    int wake_fd; /* tells the thread in Queue.pump() to look again */
    _Atomic uint32_t contenders;
    /* Held by the thread that is next for the lock. Without it, one that waits slice after slice
     * takes the lock again before a sleeper wakes. */
    pthread_mutex_t turnstile;

    /* These belong to the GIL. */
    bool open;
    bool asleep;      /* Queue.pump() polls `wake_fd` */
    uint32_t watched; /* unsettled tickets with a watcher */
    PyObject *ready;  /* a list of the watchers of those that have ended */

    pthread_mutex_t lock;   /* guards the rest */
    struct mc_queue *queue; /* NULL once it is closed */
    bool is_lost;           /* it was closed because the daemon did not answer */
    struct mc_pipeline *pipeline;
    struct mc_task *steps[MC_STEPS_MAX]; /* of the pipeline, or of the latest task */
    size_t step_count;
    bool is_built;             /* that task lacks only its arrays */
    struct gist gist;          /* of that task */
    _Atomic uint64_t id;       /* of the pipeline, once it is open; read without the lock */
    struct mc_link unfinished; /* tickets */
    struct mc_link finished;   /* tickets that the lock's holder will settle */
};

/* One of the orders that _native.pyi describes. The strings are borrowed from it. */
struct order {
    const char *verb, *key, *text;
    unsigned step;
    enum mc_type type; /* this and the rest are for "bind" */
    Py_buffer view;
    uint64_t length;
    struct mc_legend legend;
    struct mc_buffer *pooled; /* borrowed: what holds the array already, if anything */
    const struct buffer *own; /* borrowed: a device array or a promise, in place of a `view` */
    struct mc_buffer *copy;   /* kept from try to try, so that the array is copied once */
    bool has_lent_rate;       /* `own` has the legend's rate for now, in place of `own_rate` */
    double own_rate;
};

static inline bool order_binds(const struct order *order)
{
    return *order->verb == 'b' || *order->verb == 'o';
}

/* The arguments of an action, each of which uses a few of them. */
struct call {
    struct order *orders, *end;
    struct ticket *ticket;
    struct rows *rows;
    struct buffer *buffer;
    unsigned long long length, time_ns, patience_ns;
    int on_device;
    int fd; /* the queue's, from the pump's action */
    const char *message;
};

/* Runs with the lock and without the GIL. */
typedef int channel_action(struct channel *channel, struct call *call, struct mc_error *err);

/* The tp_new of both, whose arguments are a Connection and a tuple of options. */
PyObject *channel_create(PyTypeObject *type, PyObject *args, PyObject *keywords);
void channel_destroy(PyObject *self);
/* With a message, what is unfinished ends as MC_ERR_UNRESPONSIVE. */
PyObject *channel_close(PyObject *self, PyObject *message);

/* Run an action once, and give its code. Raises nothing. */
int channel_try(struct channel *channel, channel_action *action, struct call *call,
                struct mc_error *err);

/* Run an action for as long as it gives MC_ERR_AGAIN. False with an exception, from the action,
 * from a signal's handler or from _link.stalled(), which looks into a long wait. */
bool channel_run(struct channel *channel, channel_action *action, struct call *call);

/* Have Queue.pump() look at the queue, if a watcher waits or has something to hear. Once it
 * will sleep no more, close `wake_fd` instead: a future may keep a closed channel for long. */
void channel_rouse(struct channel *channel);

/* For an action on a Queue: take one result into its ticket. */
int channel_collect(struct channel *channel, uint64_t timeout_ns);

/* For an action on a Queue that has failed: MC_ERR_AGAIN in place of MC_ERR_FULL while a task is
 * unfinished. A result that nobody wants any more frees its memory once its ticket is settled. */
int channel_make_room(struct channel *channel, int code);

/* send.c: two methods of a Queue. And, with its lock, the end of the task that it keeps. */
PyObject *send_one(PyObject *self, PyObject *args);
PyObject *send_rows(PyObject *self, PyObject *args);
void send_forget(struct channel *channel);

/* Read a list of orders into `call`, and channel_run() an action on that. */
bool flow_run(PyObject *self, PyObject *list, channel_action *action, struct call *call);
/* Carry out the orders on the channel's steps. A task's large arrays are only declared, and one
 * that is built already only gets its arrays. */
channel_action flow_build;

/* Copy an order's array into a buffer of its length; or see to it that it is `pooled`. */
int order_fill(const struct order *order, struct mc_buffer *buffer, struct mc_error *err);
int order_place(struct order *order, struct mc_queue *queue, struct mc_error *err);
/* After a submission or a push: a rate that was given for it does not stay with a device array. */
void flow_restore_rates(struct call *call);

#endif
