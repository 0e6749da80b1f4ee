/* An array's legend, which lies in the Buffer that is its base. */
#include "tools/python/native/native.h"

/* From a view to its array, and from that to the Buffer. */
enum { BASES_MAX = 3 };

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

const struct buffer *legend_find(PyObject *array, const Py_buffer *view,
                                 struct mc_legend *legend_out)
{
    const struct buffer *base = find_base(array);
    *legend_out = (struct mc_legend){0};
    if (!base || mc_type_size(base->type) != (size_t)view->itemsize)
        return NULL;
    bool is_whole =
        base->data == view->buf && base->size_bytes == (uint64_t)view->len &&
        base->rank == (uint32_t)(view->ndim ?: 1) && PyBuffer_IsContiguous(view, 'C') &&
        (base->rank == 1 || !memcmp(base->shape, view->shape, base->rank * sizeof *base->shape));
    *legend_out = is_whole ? base->legend : (struct mc_legend){.unit = base->legend.unit};
    return is_whole ? base : NULL;
}

/* False with an exception. */
static bool legend_of(PyObject *array, struct mc_legend *legend_out)
{
    Py_buffer view;
    if (PyObject_GetBuffer(array, &view, PyBUF_STRIDES) < 0)
        return false;
    legend_find(array, &view, legend_out);
    PyBuffer_Release(&view);
    return true;
}

PyObject *legend_read(PyObject *Py_UNUSED(module), PyObject *array)
{
    struct mc_legend legend;
    return legend_of(array, &legend)
               ? Py_BuildValue("ddII", legend.rate, legend.spacing, legend.unit, legend.columns)
               : NULL;
}

PyObject *legend_pass_on(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *source, *copy;
    unsigned type;
    struct mc_legend legend;
    Py_buffer view;
    if (!PyArg_ParseTuple(args, "OOI", &source, &copy, &type) || !legend_of(source, &legend) ||
        PyObject_GetBuffer(copy, &view, PyBUF_ND) < 0)
        return NULL;
    struct buffer *buffer = NULL;
    if (view.ndim > MC_RANK_MAX)
        native_raise(MC_ERR_INVALID, "an array has up to eight dimensions");
    else if ((buffer = buffer_create(NULL))) {
        buffer->owner = Py_NewRef(copy);
        buffer->data = view.buf;
        buffer->size_bytes = (uint64_t)view.len;
        buffer->type = type;
        buffer->legend = legend;
        for (; buffer->rank < (uint32_t)view.ndim; buffer->rank++)
            buffer->shape[buffer->rank] = (uint64_t)view.shape[buffer->rank];
    }
    PyBuffer_Release(&view);
    return (PyObject *)buffer;
}
