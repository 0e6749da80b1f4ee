/* Pool memory as the base of NumPy arrays, and arrays as the inputs of tasks. */
#include "tools/python/native/native.h"

/* From a view to its array, and from that to the Buffer. */
enum { BASES_MAX = 3 };

struct buffer {
    PyObject base;
    struct mc_buffer *buffer;
    uint64_t owner; /* its connection's serial */
};

PyObject *buffer_wrap(struct mc_buffer *buffer, uint64_t owner)
{
    struct buffer *object = native_allocate(buffer_type);
    if (!object)
        return NULL;
    object->buffer = mc_buffer_acquire(buffer);
    object->owner = owner;
    return Py_BuildValue("(NiK)", object, (int)mc_buffer_type(buffer),
                         (unsigned long long)mc_buffer_width(buffer));
}

static void destroy(PyObject *self)
{
    mc_buffer_release(((struct buffer *)self)->buffer);
    native_free(self);
}

static int expose(PyObject *self, Py_buffer *view, int flags)
{
    const struct mc_buffer *buffer = ((struct buffer *)self)->buffer;
    uint64_t bytes = mc_buffer_length(buffer) * mc_type_size(mc_buffer_type(buffer));
    return PyBuffer_FillInfo(view, self, mc_buffer_data(buffer), (Py_ssize_t)bytes, 0, flags);
}

static PyObject *make_resident(PyObject *self, PyObject *unused)
{
    (void)unused;
    mc_buffer_make_resident(((struct buffer *)self)->buffer);
    return Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {{"make_resident", make_resident, METH_NOARGS, NULL}, {0}};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, destroy}, {Py_bf_getbuffer, expose}, {Py_tp_methods, methods}, {0}};

PyType_Spec buffer_spec = {"manycore._native.Buffer", sizeof(struct buffer), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};

/* The Buffer that an array's memory belongs to, borrowed from the array, or NULL. */
static const struct buffer *find_base(PyObject *array)
{
    static PyObject *name;
    if (!name && !(name = PyUnicode_InternFromString("base")))
        array = NULL;
    for (int i = 0; i < BASES_MAX && array && array != Py_None; i++) {
        array = PyObject_GetAttr(array, name);
        Py_XDECREF(array);
        if (array && Py_TYPE(array) == buffer_type)
            return (struct buffer *)array;
    }
    PyErr_Clear();
    return NULL;
}

static bool is_whole(const struct input *input, const struct mc_buffer *buffer)
{
    return mc_buffer_data(buffer) == input->view.buf && mc_buffer_type(buffer) == input->type &&
           mc_buffer_length(buffer) == input->length && mc_buffer_width(buffer) == input->width;
}

static bool read_input(struct input *input, PyObject *tuple, const struct connection *connection)
{
    PyObject *array;
    int type;
    unsigned long long width;
    if (!PyArg_ParseTuple(tuple, "sOiK", &input->port, &array, &type, &width))
        return false;
    if (!mc_type_size(type))
        return native_raise(MC_ERR_INVALID, "no such element type");
    if (PyObject_GetBuffer(array, &input->view, PyBUF_SIMPLE) < 0)
        return false;
    input->type = type;
    input->length = (uint64_t)input->view.len / mc_type_size(type);
    input->width = width;
    const struct buffer *base = find_base(array);
    bool pooled = base && base->owner == connection->serial && is_whole(input, base->buffer);
    input->pooled = pooled ? base->buffer : NULL;
    return true;
}

bool inputs_read(struct inputs *inputs, PyObject *tuple, const struct connection *connection)
{
    inputs->count = 0;
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > PORTS_MAX)
        return native_raise(MC_ERR_INVALID, "too many inputs");
    for (Py_ssize_t i = 0; i < count; i++, inputs->count++)
        if (!read_input(&inputs->items[i], PyTuple_GetItem(tuple, i), connection))
            return false;
    return count >= 0;
}

void inputs_release(struct inputs *inputs)
{
    while (inputs->count)
        PyBuffer_Release(&inputs->items[--inputs->count].view);
}

int input_copy(const struct input *input, struct mc_buffer *buffer, struct mc_error *err)
{
    if (input->length)
        memcpy(mc_buffer_data(buffer), input->view.buf, input->length * mc_type_size(input->type));
    return mc_buffer_reshape(buffer, input->length, input->width, err);
}
