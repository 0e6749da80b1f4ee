/* Graph files, read by tools/formats into arrays that Python supplies. */
#include "tools/python/native/native.h"

#include "shm/base/value.h"
#include "shm/derive/small_graph.h"
#include "tools/formats/graph.h"
#include "tools/formats/graph/numbering.h"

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

static PyObject *list_names(const struct mc_graph *graph, enum mc_graph_side side)
{
    int32_t larger = graph->rows > graph->columns ? graph->rows : graph->columns;
    int32_t count = !side ? larger : side == MC_GRAPH_ROWS ? graph->rows : graph->columns;
    PyObject *names = PyList_New(count);
    for (int32_t vertex = 0; names && vertex < count; vertex++) {
        struct mc_name_buffer buffer;
        const char *text = mc_names_get(graph->names, vertex, &buffer);
        PyObject *name = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
        if (!name || PyList_SetItem(names, vertex, name) < 0)
            Py_CLEAR(names);
    }
    return names;
}

/* Whether a side's vertices are other than the first ones of both sides together. */
static bool is_renumbered(const struct mc_graph *graph, enum mc_graph_side side)
{
    int32_t last = (side == MC_GRAPH_ROWS ? graph->rows : graph->columns) - 1;
    return graph->names && graph->names->whole && last >= 0 && graph->names->values[last] != last;
}

PyObject *graph_is_small(PyObject *Py_UNUSED(module), PyObject *args)
{
    unsigned long long entries;
    const char *algorithm, *passes;
    if (!PyArg_ParseTuple(args, "Kzz", &entries, &algorithm, &passes))
        return NULL;
    return PyBool_FromLong(mc_graph_is_small(entries, algorithm, passes));
}

PyObject *graph_read(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct reading reading = {0};
    struct mc_graph_options options = {
        .progress = go_on, .allocate = allocate, .context = &reading, .takes_preset = true};
    const char *path, *partial;
    struct mc_graph graph;
    struct mc_error err;
    int rectangular, with_names;
    if (!PyArg_ParseTuple(args, "yzzzsppO", &path, &options.format, &options.header,
                          &options.fields, &partial, &rectangular, &with_names, &reading.allocate))
        return NULL;
    if (mc_value_choice("partial", partial, "none|rows|columns", &options.side, &err))
        return native_raise(err.code, err.message);
    options.rectangular = rectangular || options.side;
    reading.thread = PyEval_SaveThread();
    int code = mc_graph_read(path, &options, &graph, &err);
    PyEval_RestoreThread(reading.thread);
    PyObject *answer = NULL;
    if (!code && !reading.raised)
        answer = Py_BuildValue("(OOiNNy#i)", reading.arrays[0], reading.arrays[1], graph.columns,
                               with_names ? list_names(&graph, options.side) : Py_NewRef(Py_None),
                               PyBool_FromLong(is_renumbered(&graph, options.side)), graph.preset,
                               (Py_ssize_t)(graph.rows * sizeof *graph.preset), graph.color_limit);
    mc_graph_release(&graph);
    for (size_t i = 0; i < 2; i++) {
        PyBuffer_Release(&reading.views[i]);
        Py_XDECREF(reading.arrays[i]);
    }
    return code && !reading.raised ? native_raise(code, err.message) : answer;
}
