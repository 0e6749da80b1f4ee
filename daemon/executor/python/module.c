/* What Python sees of the executor. The package's _frameworks.py has the types of these calls. */
#include "daemon/executor/python/python.h"

#include "daemon/executor/run/task.h"
#include "shm/base/fail.h"

#include <string.h>

/* executor.py's load(), and the exception that stops a body. */
static PyObject *load, *stopped;

int mc_python_fail(int code, struct mc_error *err)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *text = PyObject_Str(value);
    const char *message = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    mc_error_set(err, code, "%s", message && *message ? message : "Python raised an exception");
    PyErr_Clear();
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    return code;
}

static int read_answer(PyObject *answer, const struct mc_plugin **entry_out, struct mc_error *err)
{
    const char *text;
    PyObject *runners;
    json_error_t flaw;
    if (!answer || !PyArg_ParseTuple(answer, "sO!", &text, &PyList_Type, &runners))
        return mc_python_fail(MC_ERR_INVALID, err);
    json_t *description = json_loads(text, 0, &flaw);
    if (!description)
        return mc_fail(err, MC_ERR_INVALID, "a name or a text of it is unfit: %s", flaw.text);
    return mc_python_make_tables(description, runners, entry_out, err);
}

static int import(const struct mc_device *device, int fd, const json_t *request,
                  const struct mc_plugin **entry_out, struct mc_error *err)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *answer = PyObject_CallFunction(load, "iss", fd, mc_json_text(request, "path"),
                                             device->backend->name);
    int rc = read_answer(answer, entry_out, err);
    if (rc == 0)
        rc = mc_python_start_watch(stopped, mc_json_count(request, "hang_ns"), err);
    Py_XDECREF(answer);
    PyGILState_Release(state);
    return rc;
}

static PyObject *serve(PyObject *module, PyObject *loader)
{
    (void)module;
    load = Py_NewRef(loader);
    PyThreadState *state = PyEval_SaveThread();
    mc_serve(import);
    PyEval_RestoreThread(state);
    return Py_NewRef(Py_None);
}

/* A body that waits always has its slot's own stream, which is the mover. */
static PyObject *copy(PyObject *args, const char *format, bool is_read)
{
    unsigned long long address, mover;
    Py_buffer view;
    if (!PyArg_ParseTuple(args, format, &address, &mover, &view))
        return NULL;
    void *port = (void *)(uintptr_t)address;
    void *to = is_read ? view.buf : port, *from = is_read ? port : view.buf;
    /* Taking the GIL back can cost a whole switch interval, so a short copy keeps it. */
    PyThreadState *state = mover || view.len > (Py_ssize_t)MC_MIB ? PyEval_SaveThread() : NULL;
    if (view.len && mover) {
        struct mc_stream *stream = (struct mc_stream *)(uintptr_t)mover;
        stream->device->backend->copy_and_wait(stream, to, from, view.len);
    } else if (view.len) {
        memcpy(to, from, view.len);
    }
    if (state)
        PyEval_RestoreThread(state);
    PyBuffer_Release(&view);
    return Py_NewRef(Py_None);
}

static PyObject *read_port(PyObject *module, PyObject *args)
{
    (void)module;
    return copy(args, "KKw*", true);
}

static PyObject *write_port(PyObject *module, PyObject *args)
{
    (void)module;
    return copy(args, "KKy*", false);
}

#ifdef MC_HAVE_CUDA
static PyObject *create_stream(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    void *stream = mc_replay_create_stream();
    return stream ? PyLong_FromVoidPtr(stream) : PyErr_NoMemory();
}
#endif

PyMODINIT_FUNC PyInit_executor(void)
{
    static PyMethodDef functions[] = {{"serve", serve, METH_O, NULL},
                                      {"read", read_port, METH_VARARGS, NULL},
                                      {"write", write_port, METH_VARARGS, NULL},
#ifdef MC_HAVE_CUDA
                                      {"create_stream", create_stream, METH_NOARGS, NULL},
#endif
                                      {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "executor", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    stopped = module ? PyErr_NewException("executor.Stopped", PyExc_BaseException, NULL) : NULL;
    if (!stopped || PyModule_AddObjectRef(module, "Stopped", stopped) < 0)
        Py_CLEAR(module);
    return module;
}
