#include "tools/python/native/channel.h"

/* A pull holds the lock for no longer than this, since another thread may want to push. */
#define PULL_SLICE_NS (2 * MC_MS)

static int open_pipeline(struct channel *channel, void *options, struct mc_error *err)
{
    int code = mc_pipeline_create(channel->connection->client, ((struct texts *)options)->items,
                                  &channel->pipeline, err);
    if (!code)
        channel->queue = mc_pipeline_queue(channel->pipeline);
    return code;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    return channel_create(type, args, open_pipeline);
}

/* A reference to the input's own buffer, or to a copy. It may be set after a failure too. */
static int take_input(struct channel *channel, const struct input *input,
                      struct mc_buffer **buffer_out, struct mc_error *err)
{
    if (input->pooled) {
        *buffer_out = mc_buffer_acquire(input->pooled);
        return 0;
    }
    int code =
        mc_buffer_create(channel->queue, input->type, input->length, SLICE_NS, buffer_out, err);
    return code ? code : input_copy(input, *buffer_out, err);
}

static int add_step(struct channel *channel, void *function, struct mc_error *err)
{
    struct mc_task *step;
    int code = mc_pipeline_add(channel->pipeline, function, &step, err);
    if (!code)
        channel->steps[channel->step_count++] = step;
    return code;
}

static PyObject *add(PyObject *self, PyObject *args)
{
    char *function;
    if (!PyArg_ParseTuple(args, "s", &function) ||
        !channel_run((struct channel *)self, add_step, function))
        return NULL;
    return Py_NewRef(Py_None);
}

struct change {
    unsigned step;
    struct texts params;
    struct inputs inputs;
};

static int change_step(struct channel *channel, void *argument, struct mc_error *err)
{
    const struct change *change = argument;
    if (change->step >= channel->step_count)
        return mc_fail(err, MC_ERR_INVALID, "there is no step %u", change->step);
    struct mc_task *step = channel->steps[change->step];
    int code = channel_set_params(step, &change->params, err);
    for (size_t i = 0; !code && i < change->inputs.count; i++) {
        struct mc_buffer *buffer = NULL;
        if (!(code = take_input(channel, &change->inputs.items[i], &buffer, err)))
            code = mc_task_bind(step, change->inputs.items[i].port, buffer, err);
        if (buffer)
            mc_buffer_release(buffer);
    }
    return code;
}

static PyObject *set(PyObject *self, PyObject *args)
{
    struct channel *channel = (struct channel *)self;
    struct change change;
    PyObject *inputs;
    if (!PyArg_ParseTuple(args, "IO&O", &change.step, texts_convert, &change.params, &inputs))
        return NULL;
    bool done = inputs_read(&change.inputs, inputs, channel->connection) &&
                channel_run(channel, change_step, &change);
    inputs_release(&change.inputs);
    return done ? Py_NewRef(Py_None) : NULL;
}

struct shape {
    int type;
    unsigned long long max_length;
    uint64_t id; /* of the pipeline, once it is open */
};

static int start_steps(struct channel *channel, void *argument, struct mc_error *err)
{
    struct shape *shape = argument;
    int code = mc_pipeline_open(channel->pipeline, shape->type, shape->max_length, err);
    shape->id = mc_pipeline_id(channel->pipeline);
    return code;
}

static PyObject *start(PyObject *self, PyObject *args)
{
    struct shape shape;
    if (!PyArg_ParseTuple(args, "iK", &shape.type, &shape.max_length) ||
        !channel_run((struct channel *)self, start_steps, &shape))
        return NULL;
    return PyLong_FromUnsignedLongLong(shape.id);
}

struct delivery {
    struct inputs inputs; /* the batch, or none to finish */
    unsigned long long time_ns;
    struct mc_buffer *buffer; /* kept from try to try, so that the batch is copied once */
};

static int deliver(struct channel *channel, void *argument, struct mc_error *err)
{
    struct delivery *delivery = argument;
    if (!delivery->inputs.count)
        return mc_pipeline_finish(channel->pipeline, SLICE_NS, err);
    int code =
        delivery->buffer ? 0 : take_input(channel, delivery->inputs.items, &delivery->buffer, err);
    if (code)
        return code;
    return mc_pipeline_push(channel->pipeline, delivery->buffer, delivery->time_ns, SLICE_NS, err);
}

static PyObject *push(PyObject *self, PyObject *args)
{
    struct channel *channel = (struct channel *)self;
    struct delivery delivery;
    PyObject *inputs;
    delivery.buffer = NULL;
    if (!PyArg_ParseTuple(args, "OK", &inputs, &delivery.time_ns))
        return NULL;
    bool done = inputs_read(&delivery.inputs, inputs, channel->connection) &&
                channel_run(channel, deliver, &delivery);
    inputs_release(&delivery.inputs);
    if (delivery.buffer)
        mc_buffer_release(delivery.buffer);
    return done ? Py_NewRef(Py_None) : NULL;
}

struct receipt {
    struct ticket *ticket;
    int patient;
};

static int receive(struct channel *channel, void *argument, struct mc_error *err)
{
    const struct receipt *receipt = argument;
    struct mc_result *result;
    int code =
        mc_pipeline_pull(channel->pipeline, receipt->patient ? PULL_SLICE_NS : 0, &result, err);
    if (!code) {
        receipt->ticket->id = mc_result_id(result);
        ticket_finish(receipt->ticket, result);
    }
    return code == MC_ERR_AGAIN ? 0 : code;
}

static PyObject *pull(PyObject *self, PyObject *args)
{
    struct channel *channel = (struct channel *)self;
    struct receipt receipt;
    if (!PyArg_ParseTuple(args, "p", &receipt.patient) ||
        !(receipt.ticket = ticket_create(channel->connection, NULL)))
        return NULL;
    bool fine = channel_run(channel, receive, &receipt);
    if (receipt.ticket->done)
        return &receipt.ticket->base;
    Py_DECREF(&receipt.ticket->base);
    return fine ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef methods[] = {
    {"add", add, METH_VARARGS, NULL},
    {"set", set, METH_VARARGS, NULL},
    {"start", start, METH_VARARGS, NULL},
    {"push", push, METH_VARARGS, NULL},
    {"pull", pull, METH_VARARGS, NULL},
    {"close", channel_close, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_dealloc, channel_destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec pipeline_spec = {"manycore._native.Pipeline", sizeof(struct channel), 0,
                             Py_TPFLAGS_DEFAULT, slots};
