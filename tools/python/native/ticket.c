#include "tools/python/native/native.h"

#include "shm/base/fail.h"

struct ticket *ticket_create(struct connection *connection, PyObject *names)
{
    Py_ssize_t count = PyTuple_Size(names);
    struct ticket *ticket =
        count < 0 ? NULL : (struct ticket *)PyType_GenericAlloc(ticket_type, count);
    if (!ticket)
        return NULL;
    mc_list_init(&ticket->link);
    ticket->names = Py_NewRef(names);
    for (Py_ssize_t i = 0; ticket && i < count; i++)
        if (!native_text(names, i, &ticket->outputs[i].name) ||
            !(ticket->outputs[i].buffer = buffer_create(connection)))
            Py_CLEAR(ticket);
    return ticket;
}

void ticket_fail(struct ticket *ticket, int code, const char *message)
{
    ticket->status = code;
    ticket->message = *message ? strdup(message) : NULL;
    /* Release: pairs with the loads of `done`, after which the fields are read. */
    atomic_store_explicit(&ticket->done, true, memory_order_release);
}

void ticket_finish(struct ticket *ticket, struct mc_result *result)
{
    const char *report = mc_result_report(result);
    ticket->report = strcmp(report, "{}") != 0 ? strdup(report) : NULL;
    strncpy(ticket->version, mc_result_version(result), sizeof ticket->version - 1);
    ticket->attempts = mc_result_attempts(result);
    ticket->wait_ns = mc_result_wait_ns(result);
    ticket->run_ns = mc_result_run_ns(result);
    ticket->sequence = mc_result_sequence(result);
    ticket->time_ns = mc_result_time_ns(result);
    ticket->dropped = mc_result_dropped(result);
    ticket->position = mc_result_position(result);
    ticket->missing = mc_result_missing(result);
    for (Py_ssize_t i = 0; i < ticket->base.ob_size; i++) {
        struct mc_buffer *output = mc_result_output(result, ticket->outputs[i].name);
        if (output)
            buffer_fill(ticket->outputs[i].buffer, output, true);
    }
    ticket_fail(ticket, mc_result_status(result), mc_result_message(result));
    mc_result_release(result);
}

static void destroy(PyObject *self)
{
    struct ticket *ticket = (struct ticket *)self;
    for (Py_ssize_t i = 0; i < ticket->base.ob_size; i++)
        Py_XDECREF((PyObject *)ticket->outputs[i].buffer);
    free(ticket->message);
    free(ticket->report);
    Py_DECREF(ticket->names);
    Py_XDECREF(ticket->watcher);
    native_free(self);
}

/* False with an exception. */
static bool has_outputs(const struct ticket *ticket)
{
    if (!ticket->done)
        return native_raise(MC_ERR_AGAIN, "the task has not ended");
    if (ticket->status)
        return native_raise(ticket->status, ticket->message ? ticket->message : "");
    for (Py_ssize_t i = 0; i < ticket->base.ob_size; i++)
        if (!ticket->outputs[i].buffer->data && !ticket->outputs[i].buffer->pooled)
            return native_raise(MC_ERR_CHANGED, "the function has lost an output");
    return true;
}

static PyObject *outputs(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct ticket *ticket = (struct ticket *)self;
    PyObject *tuple = has_outputs(ticket) ? PyTuple_New(ticket->base.ob_size) : NULL;
    for (Py_ssize_t i = 0; tuple && i < ticket->base.ob_size; i++)
        PyTuple_SetItem(tuple, i, Py_NewRef(&ticket->outputs[i].buffer->base));
    return tuple;
}

static PyObject *value(PyObject *self, PyObject *dtypes)
{
    struct ticket *ticket = (struct ticket *)self;
    Py_ssize_t count = ticket->base.ob_size;
    if (!has_outputs(ticket))
        return NULL;
    if (count < 2)
        return count ? array_create(ticket->outputs[0].buffer, dtypes) : Py_NewRef(Py_None);
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++) {
        PyObject *array = array_create(ticket->outputs[i].buffer, dtypes);
        if (!array || PyTuple_SetItem(tuple, i, array) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static bool has_succeeded(PyObject *object)
{
    const struct ticket *ticket = (struct ticket *)object;
    return Py_TYPE(object) == ticket_type && ticket->done && !ticket->status;
}

PyObject *ticket_harvest(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *tickets, *dtypes;
    Py_ssize_t most, count = 0;
    if (!PyArg_ParseTuple(args, "O!nO", &PyList_Type, &tickets, &most, &dtypes))
        return NULL;
    while (count < most && count < PyList_Size(tickets) &&
           has_succeeded(PyList_GetItem(tickets, count)))
        count++;
    PyObject *values = PyList_GetSlice(tickets, 0, count);
    for (Py_ssize_t i = 0; values && i < count; i++) {
        PyObject *each = value(PyList_GetItem(values, i), dtypes);
        if (!each || PyList_SetItem(values, i, each) < 0)
            Py_CLEAR(values);
    }
    if (values && PyList_SetSlice(tickets, 0, count, NULL) < 0)
        Py_CLEAR(values);
    return values;
}

static PyObject *heir(PyObject *self, PyObject *args)
{
    const struct ticket *ticket = (struct ticket *)self;
    int is_cancelled = false;
    if (!PyArg_ParseTuple(args, "|p", &is_cancelled))
        return NULL;
    struct mc_error cause;
    if (ticket->done && ticket->status)
        mc_error_inherit(&cause, ticket->id, ticket->status, ticket->message ?: "");
    else if (is_cancelled)
        mc_error_inherit(&cause, ticket->id, MC_ERR_CANCELLED, "cancelled");
    else
        return Py_NewRef(Py_None);
    PyObject *none = PyTuple_New(0);
    struct ticket *next = none ? ticket_create(NULL, none) : NULL;
    Py_XDECREF(none);
    if (next)
        ticket_fail(next, cause.code, cause.message);
    return (PyObject *)next;
}

#define MEMBER(name, type)                                                                         \
    {                                                                                              \
#name, type, offsetof(struct ticket, name), READONLY, NULL                                 \
    }
static PyMemberDef members[] = {MEMBER(names, T_OBJECT),
                                MEMBER(id, T_ULONGLONG),
                                MEMBER(attempts, T_UINT),
                                MEMBER(wait_ns, T_ULONGLONG),
                                MEMBER(run_ns, T_ULONGLONG),
                                MEMBER(version, T_STRING_INPLACE),
                                MEMBER(report, T_STRING),
                                MEMBER(sequence, T_ULONGLONG),
                                MEMBER(time_ns, T_ULONGLONG),
                                MEMBER(dropped, T_ULONGLONG),
                                MEMBER(position, T_ULONGLONG),
                                MEMBER(missing, T_ULONGLONG),
                                {0}};

static PyMethodDef methods[] = {{"outputs", outputs, METH_NOARGS, NULL},
                                {"value", value, METH_O, NULL},
                                {"heir", heir, METH_VARARGS, NULL},
                                {0}};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {Py_tp_members, members}, {0}};

PyType_Spec ticket_spec = {"manycore._native.Ticket", sizeof(struct ticket), sizeof(struct output),
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
