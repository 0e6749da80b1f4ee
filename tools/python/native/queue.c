/* Queue. Whichever thread holds the lock takes results for all, and leaves them in their tickets,
 * so a thread that waits for its own small task needs no other thread. */
#include "tools/python/native/channel.h"

#include <poll.h>
#include <sys/eventfd.h>

/* A wait lasts this long at most, after which a result's way through the pump's thread adds a
 * hundredth or so. It notices another thread within the shorter time. */
#define BRIEF_NS (10 * MC_MS)
#define GLANCE_NS (100 * MC_US)
enum { QUIET_MS = 1000 };

static int wait_briefly(struct channel *channel, struct call *call, struct mc_error *Py_UNUSED(err))
{
    uint64_t end_ns = call->patience_ns ? mc_clock_ns() + call->patience_ns : 0;
    while (!call->ticket->done) {
        int code = channel_collect(channel, end_ns ? GLANCE_NS : 0);
        if (code && (code != MC_ERR_AGAIN || channel->contenders || mc_clock_ns() >= end_ns))
            break;
    }
    return 0;
}

static PyObject *wait_for(PyObject *self, PyObject *args)
{
    struct call call;
    PyObject *timeout;
    if (!PyArg_ParseTuple(args, "O!O", ticket_type, &call.ticket, &timeout))
        return NULL;
    double ns = timeout == Py_None ? BRIEF_NS : PyFloat_AsDouble(timeout) * MC_SECOND;
    if (ns < 0 && PyErr_Occurred())
        return NULL;
    call.patience_ns = ns >= BRIEF_NS ? BRIEF_NS : ns > 0 ? (uint64_t)ns : 0;
    if (!call.ticket->done && !channel_run((struct channel *)self, wait_briefly, &call)) {
        if (!call.ticket->done)
            return NULL;
        PyErr_Clear(); /* another thread has closed the queue, which ends every ticket */
    }
    return PyBool_FromLong(call.ticket->done);
}

/* A ticket that ends after the look at `done` is settled later, as that takes the GIL. */
static PyObject *watch(PyObject *self, PyObject *args)
{
    struct channel *channel = (struct channel *)self;
    struct ticket *ticket;
    PyObject *watcher;
    if (!PyArg_ParseTuple(args, "O!O", ticket_type, &ticket, &watcher))
        return NULL;
    bool done = ticket->done, first = !ticket->claimed;
    if (!done && channel->connection->generation != native_generation)
        return native_raise(MC_ERR_FORKED, "this task belongs to the parent process");
    ticket->claimed = true;
    if (first && !done) {
        ticket->watcher = Py_NewRef(watcher);
        if (channel->watched++ == 0)
            channel_rouse(channel);
    }
    return PyBool_FromLong(first && done);
}

static int collect_all(struct channel *channel, struct call *call, struct mc_error *Py_UNUSED(err))
{
    while (channel_collect(channel, 0) == 0)
        continue;
    call->fd = mc_queue_fd(channel->queue);
    return 0;
}

static PyObject *collect(PyObject *self, PyObject *Py_UNUSED(unused))
{
    if (channel_try((struct channel *)self, collect_all, &(struct call){0}, NULL) == 0)
        channel_rouse((struct channel *)self);
    return Py_NewRef(Py_None);
}

static void sleep_on(int wake_fd, int queue_fd)
{
    struct pollfd fds[] = {{.fd = wake_fd, .events = POLLIN}, {.fd = queue_fd, .events = POLLIN}};
    PyThreadState *thread = PyEval_SaveThread();
    poll(fds, 2, queue_fd < 0 ? -1 : QUIET_MS);
    eventfd_read(wake_fd, &(eventfd_t){0});
    PyEval_RestoreThread(thread);
}

static PyObject *pump(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct channel *channel = (struct channel *)self;
    if (channel->connection->generation != native_generation)
        return PyList_New(0);
    for (uint64_t end_ns = mc_clock_ns() + QUIET_MS * MC_MS;;) {
        struct call call = {.fd = -1};
        if (channel->watched)
            channel_try(channel, collect_all, &call, NULL);
        if (PyList_Size(channel->ready) || (!channel->open && !channel->watched))
            break;
        if (channel->watched && mc_clock_ns() >= end_ns)
            return Py_NewRef(Py_None);
        channel->asleep = true;
        sleep_on(channel->wake_fd, channel->watched ? call.fd : -1);
        channel->asleep = false;
        if (call.fd < 0)
            end_ns = mc_clock_ns() + QUIET_MS * MC_MS;
        if (!channel->open && !channel->watched)
            channel_rouse(channel);
    }
    PyObject *fresh = PyList_New(0), *ready = channel->ready;
    if (fresh)
        channel->ready = fresh;
    return fresh ? ready : NULL;
}

static int send_cancel(struct channel *channel, struct call *call, struct mc_error *err)
{
    return call->ticket->done ? 0 : mc_queue_cancel(channel->queue, call->ticket->id, err);
}

static PyObject *cancel(PyObject *self, PyObject *args)
{
    struct call call;
    bool done = PyArg_ParseTuple(args, "O!", ticket_type, &call.ticket) &&
                (call.ticket->done || channel_run((struct channel *)self, send_cancel, &call));
    return done ? Py_NewRef(Py_None) : NULL;
}

/* The Buffer says already what type and shape it is to have. */
static int take_buffer(struct channel *channel, struct call *call, struct mc_error *err)
{
    struct buffer *buffer = call->buffer;
    struct mc_buffer *taken;
    int code = (call->on_device ? mc_buffer_create_on_device : mc_buffer_create)(
        channel->queue, buffer->type, call->length, SLICE_NS, &taken, err);
    if (code)
        return channel_make_room(channel, code);
    code = mc_buffer_set_shape(taken, buffer->rank, buffer->shape, err);
    buffer_fill(buffer, taken, false);
    mc_buffer_release(taken);
    return code;
}

static PyObject *allocate(PyObject *self, PyObject *args)
{
    struct channel *channel = (struct channel *)self;
    struct call call = {.buffer = buffer_create(channel->connection)};
    PyObject *shape;
    if (call.buffer &&
        PyArg_ParseTuple(args, "IKOp", &call.buffer->type, &call.length, &shape, &call.on_device)) {
        call.buffer->rank = PyList_Size(shape);
        for (uint32_t i = 0; i < call.buffer->rank && i < MC_RANK_MAX; i++)
            call.buffer->shape[i] = PyLong_AsUnsignedLongLong(PyList_GetItem(shape, i));
    }
    if (PyErr_Occurred() || !channel_run(channel, take_buffer, &call))
        Py_CLEAR(call.buffer);
    return (PyObject *)call.buffer;
}

static int take_promise(struct channel *channel, struct call *call, struct mc_error *Py_UNUSED(err))
{
    struct buffer *buffer = call->buffer;
    const struct ticket *ticket = call->ticket;
    if (!ticket->done &&
        mc_queue_output(channel->queue, ticket->id, ticket->outputs[call->length].name,
                        &buffer->pooled, NULL) == 0)
        buffer->type = mc_buffer_type(buffer->pooled);
    return 0;
}

static PyObject *promise(PyObject *self, PyObject *args)
{
    struct channel *channel = (struct channel *)self;
    struct call call;
    if (!PyArg_ParseTuple(args, "O!K", ticket_type, &call.ticket, &call.length))
        return NULL;
    if (call.ticket->done || call.length >= (uint64_t)call.ticket->base.ob_size)
        return Py_NewRef(Py_None);
    if ((call.buffer = buffer_create(channel->connection)) &&
        channel_run(channel, take_promise, &call) && call.buffer->pooled)
        return (PyObject *)call.buffer;
    Py_XDECREF((PyObject *)call.buffer);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"promise", promise, METH_VARARGS, NULL},       {"submit", send_one, METH_VARARGS, NULL},
    {"submit_rows", send_rows, METH_VARARGS, NULL}, {"wait", wait_for, METH_VARARGS, NULL},
    {"watch", watch, METH_VARARGS, NULL},           {"pump", pump, METH_NOARGS, NULL},
    {"cancel", cancel, METH_VARARGS, NULL},         {"allocate", allocate, METH_VARARGS, NULL},
    {"close", channel_close, METH_NOARGS, NULL},    {"give_up", channel_close, METH_O, NULL},
    {"collect", collect, METH_NOARGS, NULL},        {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, channel_create}, {Py_tp_dealloc, channel_destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec queue_spec = {"manycore._native.Queue", sizeof(struct channel), 0, Py_TPFLAGS_DEFAULT,
                          slots};
