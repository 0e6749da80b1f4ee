/* Pool memory as the base of NumPy arrays. */
#include "tools/python/native/native.h"

_Atomic uint64_t native_lent;
static struct mc_link movable = {&movable, &movable};

struct buffer *buffer_create(struct connection *connection)
{
    struct buffer *buffer = (struct buffer *)PyType_GenericAlloc(buffer_type, 0);
    if (buffer) {
        buffer->connection = (struct connection *)Py_XNewRef((PyObject *)connection);
        mc_list_append(&movable, &buffer->link);
    }
    return buffer;
}

static bool copy_out(struct buffer *buffer, const struct mc_buffer *source)
{
    void *copy = malloc(buffer->size_bytes + 1);
    if (copy)
        buffer->data = memcpy(copy, mc_buffer_data(source), buffer->size_bytes);
    return copy;
}

void buffer_fill(struct buffer *buffer, struct mc_buffer *source, bool is_output)
{
    struct connection *connection = buffer->connection;
    buffer->type = mc_buffer_type(source);
    buffer->rank = mc_buffer_shape(source, buffer->shape);
    buffer->legend = mc_buffer_legend(source);
    buffer->size_bytes = mc_buffer_length(source) * mc_type_size(buffer->type);
    if (mc_buffer_is_on_device(source)) {
        buffer->pooled = mc_buffer_acquire(source);
        return;
    }
    uint64_t parts = is_output ? 1 + (uint64_t)(mc_buffer_share(source) * POOL_PARTS) : 0;
    /* In the pool, a small output would keep a whole node in use, and its user could change it
     * under a task that takes it. */
    bool stays =
        !is_output || (buffer->size_bytes > SMALL_BYTES && mc_buffer_references(source) == 1 &&
                       native_lent + parts <= connection->lent_max);
    if (!stays && copy_out(buffer, source))
        return;
    buffer->pooled = mc_buffer_acquire(source);
    buffer->data = mc_buffer_data(source);
    native_lent += parts;
    connection->lent += parts;
    buffer->lent = parts;
}

static void leave_pool(struct buffer *buffer)
{
    struct connection *connection = buffer->connection;
    if (connection->client && connection->generation == native_generation)
        native_lent -= buffer->lent;
    connection->lent -= buffer->lent;
    mc_buffer_release(buffer->pooled);
    buffer->pooled = NULL;
    buffer->lent = 0;
}

PyObject *buffer_recall(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    MC_LIST_EACH (struct buffer, buffer, &movable, link)
        if (buffer->lent && copy_out(buffer, buffer->pooled))
            leave_pool(buffer);
    return PyBool_FromLong(native_lent != 0);
}

static void destroy(PyObject *self)
{
    struct buffer *buffer = (struct buffer *)self;
    mc_list_remove(&buffer->link);
    if (buffer->pooled)
        leave_pool(buffer);
    else if (!buffer->owner)
        free(buffer->data);
    Py_XDECREF(buffer->owner);
    Py_XDECREF((PyObject *)buffer->connection);
    native_free(self);
}

bool buffer_pin(struct buffer *buffer)
{
    if (buffer->data)
        mc_list_remove(&buffer->link);
    else
        PyErr_SetString(PyExc_BufferError, "its memory is not on the host");
    return buffer->data != NULL;
}

static int expose(PyObject *self, Py_buffer *view, int flags)
{
    struct buffer *buffer = (struct buffer *)self;
    if (!buffer_pin(buffer))
        return -1;
    return PyBuffer_FillInfo(view, self, buffer->data, (Py_ssize_t)buffer->size_bytes, 0, flags);
}

PyObject *native_integers(const int64_t *values, uint32_t count)
{
    PyObject *tuple = PyTuple_New(count);
    for (uint32_t i = 0; tuple && i < count; i++) {
        PyObject *value = PyLong_FromLongLong(values[i]);
        if (!value || PyTuple_SetItem(tuple, i, value) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *form(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const struct buffer *buffer = (struct buffer *)self;
    return Py_BuildValue("iN", (int)buffer->type,
                         native_integers((const int64_t *)buffer->shape, buffer->rank));
}

static PyObject *as_array(PyObject *self, PyObject *dtypes)
{
    return array_create((struct buffer *)self, dtypes);
}

static PyObject *make_resident(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct mc_buffer *pooled = ((struct buffer *)self)->pooled;
    if (pooled)
        mc_buffer_make_resident(pooled);
    return Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {{"form", form, METH_NOARGS, NULL},
                                {"as_array", as_array, METH_O, NULL},
                                {"make_resident", make_resident, METH_NOARGS, NULL},
                                {"map", device_map, METH_NOARGS, NULL},
                                {"copy", device_copy, METH_VARARGS, NULL},
                                {"lend", device_lend, METH_VARARGS, NULL},
                                {"latest", device_latest, METH_NOARGS, NULL},
                                {0}};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, destroy}, {Py_bf_getbuffer, expose}, {Py_tp_methods, methods}, {0}};

PyType_Spec buffer_spec = {"manycore._native.Buffer", sizeof(struct buffer), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
