/* Buffers as NumPy arrays. Calling numpy.ndarray() would take as long as a small task does. */
#include "tools/python/native/native.h"

/* Places in NumPy's table of its C interface, which are the same in versions 1 and 2. With them,
 * the package builds without NumPy's headers. */
enum { ARRAY_TYPE = 2, DTYPE_TYPE = 3, NEW_FROM_DESCR = 94, SET_BASE_OBJECT = 282 };
enum { WRITEABLE = 0x400 };

static struct {
    PyTypeObject *array_type, *dtype_type;
    /* These steal `dtype` and `base`, even if they fail. */
    PyObject *(*create)(PyTypeObject *type, PyObject *dtype, int rank, const Py_ssize_t *shape,
                        const Py_ssize_t *strides, void *data, int flags, PyObject *like);
    int (*set_base)(PyObject *array, PyObject *base);
} numpy;

bool array_import(void)
{
    PyObject *module = PyImport_ImportModule("numpy._core._multiarray_umath");
    if (!module && PyErr_ExceptionMatches(PyExc_ModuleNotFoundError)) {
        PyErr_Clear();
        module = PyImport_ImportModule("numpy.core._multiarray_umath");
    }
    PyObject *capsule = module ? PyObject_GetAttrString(module, "_ARRAY_API") : NULL;
    void **table = capsule ? (void **)PyCapsule_GetPointer(capsule, NULL) : NULL;
    if (table) {
        numpy.array_type = table[ARRAY_TYPE];
        numpy.dtype_type = table[DTYPE_TYPE];
        *(void **)&numpy.create = table[NEW_FROM_DESCR];
        *(void **)&numpy.set_base = table[SET_BASE_OBJECT];
    }
    Py_XDECREF(capsule);
    Py_XDECREF(module);
    return table != NULL;
}

PyObject *array_create(struct buffer *buffer, PyObject *dtypes)
{
    PyObject *code = buffer_pin(buffer) ? PyLong_FromLong(buffer->type) : NULL;
    PyObject *dtype = code ? PyObject_GetItem(dtypes, code) : NULL;
    Py_XDECREF(code);
    if (dtype && !PyObject_TypeCheck(dtype, numpy.dtype_type)) {
        PyErr_SetString(PyExc_TypeError, "an output's type is no dtype");
        Py_CLEAR(dtype);
    }
    PyObject *array =
        dtype ? numpy.create(numpy.array_type, dtype, (int)buffer->rank,
                             (const Py_ssize_t *)buffer->shape, NULL, buffer->data, WRITEABLE, NULL)
              : NULL;
    if (array && numpy.set_base(array, Py_NewRef(&buffer->base)) < 0)
        Py_CLEAR(array);
    return array;
}
