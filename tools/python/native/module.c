#include "tools/python/native/native.h"

#define TYPE_TEXT(name, text, size) text " "

PyTypeObject *connection_type, *pipeline_type, *ticket_type, *buffer_type;
unsigned native_generation;

PyObject *native_raise(int code, const char *message)
{
    PyObject *errors = PyImport_ImportModule("manycore._errors");
    PyObject *error =
        errors ? PyObject_CallMethod(errors, "from_name", "sy", mc_error_name(code), message)
               : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(errors);
    return NULL;
}

void native_free(PyObject *object)
{
    PyObject *type = (PyObject *)Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

bool native_text(PyObject *tuple, Py_ssize_t index, const char **text_out)
{
    PyObject *item = PyTuple_GetItem(tuple, index);
    Py_ssize_t size = 0;
    *text_out = item && item != Py_None ? PyUnicode_AsUTF8AndSize(item, &size) : NULL;
    if (*text_out ? strlen(*text_out) == (size_t)size : item == Py_None)
        return true;
    PyErr_Clear();
    return native_raise(MC_ERR_INVALID, "a name or a value must be Unicode text without a NUL");
}

int texts_convert(PyObject *tuple, void *texts)
{
    const char **items = texts;
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0 || count > TEXTS_MAX)
        return count >= 0 && native_raise(MC_ERR_INVALID, "too many options");
    for (Py_ssize_t i = 0; i < count; i++)
        if (!native_text(tuple, i, &items[i]))
            return 0;
    items[count] = NULL;
    return 1;
}

static void count_fork(void)
{
    native_generation++;
    native_lent = 0;
}

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {{"read_graph", graph_read, METH_VARARGS, NULL},
                                      {"is_small_graph", graph_is_small, METH_VARARGS, NULL},
                                      {"open_samples", samples_open, METH_VARARGS, NULL},
                                      {"read_samples", samples_read, METH_VARARGS, NULL},
                                      {"end_samples", samples_end, METH_O, NULL},
                                      {"write_samples", samples_write, METH_VARARGS, NULL},
                                      {"legend", legend_read, METH_O, NULL},
                                      {"pass_legend_on", legend_pass_on, METH_VARARGS, NULL},
                                      {"derive", derivative_derive, METH_VARARGS, NULL},
                                      {"recover", derivative_recover, METH_VARARGS, NULL},
                                      {"read_capsule", device_read_capsule, METH_O, NULL},
                                      {"harvest", ticket_harvest, METH_VARARGS, NULL},
                                      {"recall", buffer_recall, METH_NOARGS, NULL},
                                      {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "manycore._native",
                                     .m_size = -1, .m_methods = functions};
    if (pthread_atfork(NULL, NULL, count_fork) != 0)
        return PyErr_NoMemory();
    PyObject *module = array_import() ? PyModule_Create(&definition) : NULL;
    if (!module || !(connection_type = add_type(module, &connection_spec)) ||
        !(pipeline_type = add_type(module, &pipeline_spec)) || !add_type(module, &queue_spec) ||
        !(ticket_type = add_type(module, &ticket_spec)) ||
        !(buffer_type = add_type(module, &buffer_spec)) ||
        PyModule_AddStringConstant(module, "version", mc_version()) < 0 ||
        PyModule_AddStringConstant(module, "type_names", MC_TYPES(TYPE_TEXT)) < 0)
        Py_CLEAR(module);
    return module;
}
