/* Graph files, read by tools/formats into arrays that Python supplies. */
#include "tools/python/native/native.h"

#include "tools/formats/graph.h"

struct reading {
    PyThreadState *thread; /* saved while the reader works */
    PyObject *allocate;
    PyObject *arrays[2];
    Py_buffer views[2];
    bool raised;
};

static bool go_on(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)stage, (void)done, (void)total;
    struct reading *reading = context;
    PyEval_RestoreThread(reading->thread);
    reading->raised = reading->raised || PyErr_CheckSignals() < 0;
    reading->thread = PyEval_SaveThread();
    return !reading->raised;
}

static int allocate(void *context, enum mc_graph_array which, enum mc_type type, uint64_t count,
                    void **data_out, struct mc_error *err)
{
    struct reading *reading = context;
    PyEval_RestoreThread(reading->thread);
    PyObject *array = reading->arrays[which] =
        PyObject_CallFunction(reading->allocate, "Ki", (unsigned long long)count, (int)type);
    reading->raised = !array || PyObject_GetBuffer(array, &reading->views[which], PyBUF_WRITABLE);
    reading->thread = PyEval_SaveThread();
    *data_out = reading->views[which].buf;
    return reading->raised ? mc_fail(err, MC_ERR_NO_MEMORY, "no array for the graph") : 0;
}

static PyObject *list_names(const struct mc_graph *graph)
{
    PyObject *names = PyList_New(graph->rows);
    for (int32_t vertex = 0; names && vertex < graph->rows; vertex++) {
        struct mc_name_buffer buffer;
        const char *text = mc_names_get(graph->names, vertex, &buffer);
        PyObject *name = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
        if (!name || PyList_SetItem(names, vertex, name) < 0)
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *read_file(struct reading *reading, const char *path,
                           const struct mc_graph_options *options, bool with_names)
{
    struct mc_graph graph;
    struct mc_error err;
    reading->thread = PyEval_SaveThread();
    int code = mc_graph_read(path, options, &graph, &err);
    PyEval_RestoreThread(reading->thread);
    PyObject *answer = NULL;
    if (!code && !reading->raised)
        answer = Py_BuildValue("(OOiN)", reading->arrays[0], reading->arrays[1], graph.columns,
                               with_names && graph.names ? list_names(&graph) : Py_NewRef(Py_None));
    mc_graph_release(&graph);
    return code && !reading->raised ? native_raise(code, err.message) : answer;
}

PyObject *graph_read(PyObject *module, PyObject *args)
{
    (void)module;
    struct reading reading = {0};
    struct mc_graph_options options = {
        .progress = go_on, .allocate = allocate, .context = &reading};
    const char *path;
    int rectangular, with_names;
    if (!PyArg_ParseTuple(args, "yzzzppO", &path, &options.format, &options.header, &options.fields,
                          &rectangular, &with_names, &reading.allocate))
        return NULL;
    options.rectangular = rectangular;
    PyObject *answer = read_file(&reading, path, &options, with_names);
    for (size_t i = 0; i < 2; i++) {
        PyBuffer_Release(&reading.views[i]);
        Py_XDECREF(reading.arrays[i]);
    }
    return answer;
}
