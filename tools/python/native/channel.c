#include "tools/python/native/channel.h"

#include <sys/eventfd.h>
#include <unistd.h>

#define STALL_NS (5 * SLICE_NS)

static bool is_inherited(const struct channel *channel)
{
    return channel->connection->generation != native_generation;
}

void channel_rouse(struct channel *channel)
{
    if (channel->wake_fd < 0)
        return;
    if (!channel->open && !channel->watched && !channel->asleep) {
        close(channel->wake_fd);
        channel->wake_fd = -1;
    } else if (channel->watched || PyList_Size(channel->ready) || !channel->open) {
        eventfd_write(channel->wake_fd, 1);
    }
}

static void retire(struct channel *channel, struct ticket *ticket)
{
    mc_list_remove(&ticket->link);
    mc_list_append(&channel->finished, &ticket->link);
}

int channel_collect(struct channel *channel, uint64_t timeout_ns)
{
    struct mc_result *result;
    int code = mc_queue_wait(channel->queue, timeout_ns, &result, NULL);
    if (!code) {
        struct ticket *ticket = mc_result_tag(result);
        ticket_finish(ticket, result);
        retire(channel, ticket);
    }
    return code;
}

int channel_make_room(struct channel *channel, int code)
{
    return code == MC_ERR_FULL && channel_collect(channel, SLICE_NS) != MC_ERR_END ? MC_ERR_AGAIN
                                                                                   : code;
}

/* With the GIL: pass on the watchers of tickets that have ended, and let go of the tickets. */
static void settle(struct channel *channel, struct mc_link *finished)
{
    MC_LIST_EACH (struct ticket, ticket, finished, link) {
        mc_list_remove(&ticket->link);
        if (ticket->watcher) {
            channel->watched--;
            if (PyList_Append(channel->ready, ticket->watcher) < 0)
                PyErr_WriteUnraisable(ticket->watcher);
            Py_CLEAR(ticket->watcher);
        }
        Py_DECREF((PyObject *)ticket);
    }
}

static int run_locked(struct channel *channel, channel_action *action, struct call *call,
                      struct mc_link *finished, struct mc_error *err)
{
    channel->contenders++;
    pthread_mutex_lock(&channel->turnstile);
    pthread_mutex_lock(&channel->lock);
    pthread_mutex_unlock(&channel->turnstile);
    channel->contenders--;
    int code = channel->queue ? action(channel, call, err)
               : channel->is_lost
                   ? mc_fail(err, MC_ERR_DISCONNECTED, "manycored did not answer")
                   : mc_fail(err, MC_ERR_INVALID, "the client or pipeline is closed");
    MC_LIST_EACH (struct ticket, ticket, &channel->finished, link) {
        mc_list_remove(&ticket->link);
        mc_list_append(finished, &ticket->link);
    }
    pthread_mutex_unlock(&channel->lock);
    return code;
}

int channel_try(struct channel *channel, channel_action *action, struct call *call,
                struct mc_error *err)
{
    if (is_inherited(channel))
        return mc_fail(err, MC_ERR_FORKED, "this belongs to the parent process");
    struct mc_link finished;
    mc_list_init(&finished);
    PyThreadState *thread = PyEval_SaveThread();
    int code = run_locked(channel, action, call, &finished, err);
    PyEval_RestoreThread(thread);
    settle(channel, &finished);
    return code;
}

struct stall {
    uint64_t next_ns; /* of the next look */
    long looks;       /* since the daemon was last seen at work */
};

/* False with an exception. */
static bool may_wait_on(struct channel *channel, struct stall *stall)
{
    if (PyErr_CheckSignals() < 0)
        return false;
    if (stall->next_ns && mc_clock_ns() >= stall->next_ns) {
        PyObject *link = PyImport_ImportModule("manycore._link");
        double idle_s = (double)++stall->looks * STALL_NS / MC_SECOND;
        PyObject *busy =
            link ? PyObject_CallMethod(link, "stalled", "Od", channel->connection, idle_s) : NULL;
        *stall = (struct stall){.looks = busy == Py_True ? 0 : stall->looks};
        Py_XDECREF(busy);
        Py_XDECREF(link);
    }
    stall->next_ns = stall->next_ns ?: mc_clock_ns() + STALL_NS;
    return !PyErr_Occurred();
}

bool channel_run(struct channel *channel, channel_action *action, struct call *call)
{
    struct stall stall = {0};
    struct mc_error err;
    int code;
    do {
        code = channel_try(channel, action, call, &err);
        /* Any call may have disarmed the descriptor that the pump sleeps on. */
        if (code != MC_ERR_FORKED)
            channel_rouse(channel);
    } while (code == MC_ERR_AGAIN && may_wait_on(channel, &stall));
    if (code && code != MC_ERR_AGAIN)
        native_raise(code, err.message);
    return code == 0;
}

static void open_channel(struct channel *channel, const char **options, bool is_pipeline)
{
    struct mc_client *client = channel->connection->client;
    struct mc_error err;
    PyThreadState *thread = PyEval_SaveThread();
    int code = is_pipeline ? mc_pipeline_create(client, options, &channel->pipeline, &err)
                           : mc_queue_open(client, options, &channel->queue, &err);
    PyEval_RestoreThread(thread);
    channel->open = code == 0;
    if (code) {
        connection_leave(channel->connection);
        native_raise(code, err.message);
    } else if (is_pipeline) {
        channel->queue = mc_pipeline_queue(channel->pipeline);
    }
}

PyObject *channel_create(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    PyObject *connection;
    const char *options[TEXTS_MAX + 1];
    struct channel *channel = NULL;
    if (!PyArg_ParseTuple(args, "O!O&", connection_type, &connection, texts_convert, options) ||
        !(channel = (struct channel *)PyType_GenericAlloc(type, 0)))
        return NULL;
    channel->connection = (struct connection *)Py_NewRef(connection);
    pthread_mutex_init(&channel->turnstile, NULL);
    pthread_mutex_init(&channel->lock, NULL);
    mc_list_init(&channel->unfinished);
    mc_list_init(&channel->finished);
    if ((channel->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        PyErr_SetFromErrno(PyExc_OSError);
    else if ((channel->ready = PyList_New(0)) && connection_enter(channel->connection))
        open_channel(channel, options, type == pipeline_type);
    if (channel->open)
        return &channel->base;
    Py_DECREF(&channel->base);
    return NULL;
}

/* What has ended already keeps its result. */
static int shut(struct channel *channel, struct call *call, struct mc_error *Py_UNUSED(err))
{
    while (!channel->pipeline && channel_collect(channel, 0) == 0)
        continue;
    if (channel->pipeline) {
        mc_pipeline_close(channel->pipeline);
    } else {
        send_forget(channel);
        mc_queue_close(channel->queue);
    }
    channel->queue = NULL;
    channel->is_lost = call->message;
    MC_LIST_EACH (struct ticket, ticket, &channel->unfinished, link) {
        ticket_fail(ticket, call->message ? MC_ERR_UNRESPONSIVE : MC_ERR_CANCELLED,
                    call->message ?: "the client was closed");
        retire(channel, ticket);
    }
    return 0;
}

PyObject *channel_close(PyObject *self, PyObject *message)
{
    struct channel *channel = (struct channel *)self;
    struct call call = {.message = message ? PyUnicode_AsUTF8AndSize(message, NULL) : NULL};
    if (channel->open && channel_try(channel, shut, &call, NULL) == 0) {
        channel->open = false;
        channel_rouse(channel);
        connection_leave(channel->connection);
    }
    return Py_NewRef(Py_None);
}

void channel_destroy(PyObject *self)
{
    struct channel *channel = (struct channel *)self;
    Py_DECREF(channel_close(self, NULL));
    if (channel->wake_fd >= 0)
        close(channel->wake_fd);
    Py_XDECREF(channel->ready);
    Py_DECREF(&channel->connection->base);
    native_free(self);
}
