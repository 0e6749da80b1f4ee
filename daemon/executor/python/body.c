/* A call of a Python function: its graph is replayed, or its runner is called. */
#include "daemon/executor/python/python.h"

#include "shm/base/fail.h"

#include <string.h>

static struct mc_python_function *function_of(const struct mc_call *call)
{
    const struct mc_pass *pass = mc_pass_of(call);
    return MC_CONTAINER(mc_pass_routine(pass, pass->step)->hosted, struct mc_python_function,
                        hosted);
}

static bool ends_pipeline(const struct mc_call *call)
{
    const struct mc_pass *pass = mc_pass_of(call);
    return mc_pass_kind(pass) == MC_COMMAND_BATCH && pass->signature->first_input >= 0 &&
           call->ports[pass->signature->first_input]->length == 0 &&
           !(function_of(call)->takes_last && call->flags & MC_CALL_LAST_BATCH);
}

/* False if the call has its outcome already. */
static bool admit(const struct mc_python_function *function, const struct mc_call *call)
{
    bool is_empty = ends_pipeline(call);
    for (uint32_t i = 0; i < function->port_count; i++) {
        struct mc_array *array = call->ports[i];
        if (is_empty && mc_python_is_output(function, i))
            array->length = 0;
        if (function->ports[i].keeps_rate)
            array->legend.rate = call->ports[0]->legend.rate;
        if (!is_empty && !mc_python_is_output(function, i) && array->type != MC_NO_TYPE &&
            mc_python_fit(call, &function->ports[i], array, &(struct mc_dimensions){0}) < 0)
            return false;
    }
    return !is_empty;
}

/* The stream that copies from or to the address, or NULL where the host can reach it. */
static struct mc_stream *mover_for(const struct mc_call *call, const void *address)
{
    const struct mc_pass *pass = mc_pass_of(call);
    const struct mc_pool *pool = pass->base->pool;
    bool in_pool = (uintptr_t)address - (uintptr_t)pool->base < pool->reserved_bytes;
    return in_pool || !pass->slot->backend->asynchronous ? NULL : pass->slot->stream;
}

static PyObject *pack_size(const struct mc_python_function *function, const struct mc_call *call,
                           uint32_t port)
{
    const struct mc_array *array = call->ports[port];
    struct mc_dimensions fitted;
    if (mc_python_is_output(function, port) || array->type == MC_NO_TYPE)
        return PyLong_FromUnsignedLongLong(array->length);
    mc_python_fit(call, &function->ports[port], array, &fitted);
    PyObject *shape = PyTuple_New(fitted.rank);
    for (uint32_t i = 0; shape && i < fitted.rank; i++)
        PyTuple_SetItem(shape, i, PyLong_FromLongLong(fitted.sizes[i]));
    return shape;
}

static PyObject *pack_ports(const struct mc_python_function *function, const struct mc_call *call)
{
    PyObject *ports = PyTuple_New(function->port_count);
    for (uint32_t i = 0; ports && i < function->port_count; i++) {
        void *data = call->ports[i]->data;
        PyTuple_SetItem(ports, i,
                        Py_BuildValue("NNIN", PyLong_FromVoidPtr(data),
                                      PyLong_FromVoidPtr(mover_for(call, data)),
                                      call->ports[i]->type, pack_size(function, call, i)));
    }
    return ports;
}

static PyObject *pack_param(uint32_t type, union mc_value value)
{
    if (type == MC_PARAM_TEXT)
        return PyUnicode_DecodeUTF8(value.text, (Py_ssize_t)strlen(value.text), "surrogateescape");
    if (type == MC_PARAM_REAL)
        return PyFloat_FromDouble(value.real);
    return type == MC_PARAM_BOOLEAN ? PyBool_FromLong(value.integer)
                                    : PyLong_FromLongLong(value.integer);
}

/* As the runner's `Call`. */
static PyObject *pack_call(const struct mc_python_function *function, const struct mc_call *call)
{
    PyObject *params = PyTuple_New(function->param_count);
    for (uint32_t i = 0; params && i < function->param_count; i++)
        PyTuple_SetItem(params, i, pack_param(function->params[i].type, call->params[i]));
    return Py_BuildValue(
        "NN(NNKN)N", pack_ports(function, call), params, PyLong_FromVoidPtr(call->state),
        PyLong_FromVoidPtr(mover_for(call, call->state)), (unsigned long long)call->state_bytes,
        PyLong_FromVoidPtr(call->host_state), PyBool_FromLong(call->flags & MC_CALL_LAST_BATCH));
}

static void set_shape(const struct mc_call *call, const struct mc_python_port *port,
                      struct mc_array *array, PyObject *shape)
{
    array->rank = mc_min(PyTuple_Size(shape), MC_RANK_MAX);
    for (uint32_t i = 0; i < array->rank; i++)
        array->shape[i] = PyLong_AsUnsignedLongLong(PyTuple_GetItem(shape, i));
    const struct mc_array *like = port->like < 0 ? NULL : call->ports[port->like];
    if (like && array->rank == 1 && array->shape[0] == like->length) {
        array->rank = like->rank;
        memcpy(array->shape, like->shape, sizeof array->shape);
    }
    /* Its axes are taken to be the input's, but only the body knows what its numbers measure. */
    if (like && array->rank == like->rank &&
        memcmp(array->shape, like->shape, array->rank * sizeof *array->shape) == 0) {
        array->legend = like->legend;
        array->legend.unit = MC_UNIT_UNKNOWN;
        array->legend.center = 0;
    }
}

/* The runner's `Outcome`. */
static void unpack(const struct mc_python_function *function, const struct mc_call *call,
                   PyObject *outcome)
{
    PyObject *shapes;
    const char *error, *message;
    unsigned rows;
    if (!PyArg_ParseTuple(outcome, "OIss", &shapes, &rows, &error, &message))
        return;
    if (*error) {
        call->host->fail(call, mc_error_from_name(error), "%s", message);
        return;
    }
    for (uint32_t i = 0, next = 0; i < function->port_count; i++)
        if (mc_python_is_output(function, i))
            set_shape(call, &function->ports[i], call->ports[i], PyList_GetItem(shapes, next++));
    if (function->is_batched)
        call->host->report(call, "batch", "%u", rows);
}

static int interpret(const struct mc_python_function *function, const struct mc_call *const *calls,
                     uint32_t count)
{
    mc_python_enter(calls[0]);
    PyObject *list = PyList_New(count), *outcomes = NULL;
    for (uint32_t i = 0; list && i < count; i++)
        PyList_SetItem(list, i, pack_call(function, calls[i]));
    if (!PyErr_Occurred())
        outcomes = PyObject_CallFunction(function->runner, "NO",
                                         PyLong_FromVoidPtr(calls[0]->stream), list);
    for (uint32_t i = 0; outcomes && i < count && !PyErr_Occurred(); i++)
        unpack(function, calls[i], PyList_GetItem(outcomes, i));
    struct mc_error err;
    int rc = PyErr_Occurred() ? mc_python_fail(MC_ERR_FAILED, &err) : 0;
    Py_XDECREF(outcomes);
    Py_XDECREF(list);
    mc_python_leave(calls[0]);
    if (rc < 0 && mc_stop_requested(calls[0]->stop))
        return MC_ERR_STOPPED;
    return rc < 0 ? calls[0]->host->fail(calls[0], rc, "%s", err.message) : 0;
}

/* A graph is recorded with these. */
static bool has_defaults(const struct mc_call *call)
{
    const struct mc_signature *signature = mc_pass_of(call)->signature;
    bool same = true;
    for (uint32_t i = 0; same && i < signature->param_count; i++) {
        const struct mc_param_spec *spec = &signature->params[i];
        same = spec->kind == MC_TEXT ? strcmp(call->params[i].text, spec->initial_text) == 0
                                     : call->params[i].integer == spec->initial.integer;
    }
    return same;
}

int mc_python_run_stack(const struct mc_call *const *calls, uint32_t count)
{
    const struct mc_python_function *function = function_of(calls[0]);
    const struct mc_call *replayed[MC_GROUP_MAX], *interpreted[MC_GROUP_MAX];
    uint32_t replays = 0, others = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!admit(function, calls[i]))
            continue;
        if (function->replay && has_defaults(calls[i]))
            replayed[replays++] = calls[i];
        else
            interpreted[others++] = calls[i];
    }
    int rc = 0;
#ifdef MC_HAVE_CUDA
    if (replays)
        rc = mc_replay_run(function->replay, replayed, replays);
#else
    (void)replayed;
#endif
    return rc == 0 && others ? interpret(function, interpreted, others) : rc;
}

int mc_python_run(const struct mc_call *call)
{
    return mc_python_run_stack(&call, 1) ?: mc_pass_of(call)->ending.error.code;
}
