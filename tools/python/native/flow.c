/* Puts a flow together from Python's orders, for a task and a pipeline alike. */
#include "tools/python/native/channel.h"

#include "shm/base/fail.h"

static bool read_view(struct order *order, PyObject *array, const struct connection *connection)
{
    if (Py_TYPE(array) == buffer_type) {
        order->own = (struct buffer *)array;
        order->pooled = order->own->pooled;
        order->view.ndim = (int)order->own->rank;
        order->view.shape = (Py_ssize_t *)order->own->shape;
        return true;
    }
    if (PyObject_GetBuffer(array, &order->view, PyBUF_ND) < 0)
        return false;
    order->length = (uint64_t)(order->view.len / order->view.itemsize);
    const struct buffer *base = legend_find(array, &order->view, &order->legend);
    /* Never an output: its user may write to it, and cannot know whether it lies in the pool. */
    if (base && base->type == order->type && base->connection == connection && !base->lent)
        order->pooled = base->pooled;
    return true;
}

static bool read_order(struct order *order, PyObject *tuple, const struct connection *connection)
{
    Py_ssize_t size = PyTuple_Size(tuple);
    if (!native_text(tuple, 0, &order->verb) || !native_text(tuple, 2, &order->key) ||
        (size == 4 && !native_text(tuple, 3, &order->text)))
        return false;
    order->step = PyLong_AsLong(PyTuple_GetItem(tuple, 1));
    if (size < 5)
        return true;
    order->type = PyLong_AsLong(PyTuple_GetItem(tuple, 4));
    if (!read_view(order, PyTuple_GetItem(tuple, 3), connection))
        return false;
    if (size > 5)
        order->legend.rate = PyFloat_AsDouble(PyTuple_GetItem(tuple, 5));
    return size == 5 || !PyErr_Occurred();
}

bool flow_run(PyObject *self, PyObject *list, channel_action *action, struct call *call)
{
    struct channel *channel = (struct channel *)self;
    Py_ssize_t count = PyList_Size(list);
    if (count < 0 || !(call->orders = PyMem_Calloc((size_t)count, sizeof *call->orders)))
        return count >= 0 && PyErr_NoMemory();
    call->end = call->orders + count;
    bool fine = true;
    for (Py_ssize_t i = 0; fine && i < count; i++)
        fine = read_order(&call->orders[i], PyList_GetItem(list, i), channel->connection);
    fine = fine && channel_run(channel, action, call);
    for (struct order *order = call->orders; order < call->end; order++) {
        PyBuffer_Release(&order->view);
        mc_buffer_release(order->copy);
    }
    PyMem_Free(call->orders);
    return fine;
}

int order_fill(const struct order *order, struct mc_buffer *buffer, struct mc_error *err)
{
    const Py_buffer *view = &order->view;
    int code = view->ndim > 1
                   ? mc_buffer_set_shape(buffer, view->ndim, (const uint64_t *)view->shape, err)
                   : 0;
    if (!code && view->len)
        memcpy(mc_buffer_data(buffer), view->buf, (size_t)view->len);
    return code ?: mc_buffer_set_legend(buffer, &order->legend, err);
}

/* A task that had it as its `out` may have left it with another shape. A promise has none yet. */
static int place_own(struct order *order, struct mc_error *err)
{
    const struct buffer *own = order->own;
    int code = own->rank ? mc_buffer_set_shape(own->pooled, own->rank, own->shape, err) : 0;
    if (code || !order->legend.rate)
        return code;
    order->has_lent_rate = true;
    order->own_rate = mc_buffer_rate(own->pooled);
    return mc_buffer_set_rate(own->pooled, order->legend.rate, err);
}

void flow_restore_rates(struct call *call)
{
    for (struct order *order = call->orders; order < call->end; order++) {
        if (order->has_lent_rate)
            mc_buffer_set_rate(order->pooled, order->own_rate, NULL);
        order->has_lent_rate = false;
    }
}

int order_place(struct order *order, struct mc_queue *queue, struct mc_error *err)
{
    if (order->own)
        return place_own(order, err);
    if (order->pooled)
        return mc_buffer_rate(order->pooled) == order->legend.rate
                   ? 0
                   : mc_buffer_set_rate(order->pooled, order->legend.rate, err);
    return mc_buffer_create(queue, order->type, order->length, SLICE_NS, &order->copy, err)
               ?: order_fill(order, order->pooled = order->copy, err);
}

static int add_step(struct channel *channel, const char *function, struct mc_error *err)
{
    struct mc_task *step;
    int code = channel->pipeline     ? mc_pipeline_add(channel->pipeline, function, &step, err)
               : channel->step_count ? mc_task_add(channel->steps[0], function, &step, err)
                                     : mc_task_create(channel->queue, function, &step, err);
    if (!code)
        channel->steps[channel->step_count++] = step;
    return code;
}

static int obey(struct channel *channel, struct order *order, struct mc_error *err)
{
    if (order->step >= channel->step_count)
        return add_step(channel, order->key, err);
    struct mc_task *step = channel->steps[order->step];
    switch (*order->verb) {
    case 's':
        return mc_task_set(step, order->key, order->text, err);
    case 'p':
        return mc_task_set_param(step, order->key, order->text, err);
    case 'l':
        return mc_task_link(step, order->key, order->text, err);
    case 'w':
        return mc_task_want(step, order->key, err);
    case 'o':
        return mc_task_bind(step, order->key, order->pooled, err);
    case 'b':
        /* A task gets room for its large inputs and its outputs at once, or for none. */
        if (!order->pooled && !channel->pipeline && order->view.len > SMALL_BYTES)
            return mc_task_declare(step, order->key, order->type, order->length, err);
        return order_place(order, channel->queue, err)
                   ?: mc_task_bind(step, order->key, order->pooled, err);
    default: /* "add", when a pipeline is tried again */
        return 0;
    }
}

int flow_build(struct channel *channel, struct call *call, struct mc_error *err)
{
    /* Links come last, as they may name a later step. */
    for (int linking = 0; linking < 2; linking++)
        for (struct order *order = call->orders; order < call->end; order++) {
            bool is_due =
                (*order->verb == 'l') == linking && (!channel->is_built || order_binds(order));
            int code = is_due ? obey(channel, order, err) : 0;
            if (code && (order->step || channel->step_count > 1))
                mc_error_prefix(err, "step %u", order->step + 1);
            if (code)
                return code;
        }
    return 0;
}
