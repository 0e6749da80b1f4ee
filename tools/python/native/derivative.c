/* shm/derive, with a Python function as its colourer. Its results go to Python as bytes. */
#include "tools/python/native/native.h"

#include "shm/derive/derivative.h"

static PyObject *bytes_of(const void *data, int64_t count, size_t size)
{
    return PyBytes_FromStringAndSize(data, (Py_ssize_t)(count * size));
}

static PyObject *offsets_of(const struct mc_pattern *pattern)
{
    return bytes_of(pattern->offsets, (int64_t)pattern->rows + 1, sizeof(int32_t));
}

static PyObject *indices_of(const struct mc_pattern *pattern)
{
    return bytes_of(pattern->indices, mc_pattern_entries(pattern), sizeof(int32_t));
}

struct deriving {
    PyThreadState *thread; /* saved while shm/derive works */
    PyObject *color;
};

/* An exception stays set, and is raised in place of the error. */
static int ask_python(void *context, const struct mc_pattern *pattern, const char *partial,
                      const char *kind, int32_t *colors, struct mc_error *err)
{
    struct deriving *deriving = context;
    int64_t count = strcmp(partial, "columns") == 0 ? pattern->columns : pattern->rows;
    Py_buffer view = {0};
    PyEval_RestoreThread(deriving->thread);
    PyObject *answer = PyObject_CallFunction(deriving->color, "NNiss", offsets_of(pattern),
                                             indices_of(pattern), pattern->columns, partial, kind);
    bool fits = answer && PyObject_GetBuffer(answer, &view, PyBUF_SIMPLE) == 0 &&
                view.len == count * (int64_t)sizeof *colors;
    if (fits && count > 0)
        memcpy(colors, view.buf, view.len);
    PyBuffer_Release(&view);
    Py_XDECREF(answer);
    deriving->thread = PyEval_SaveThread();
    return fits ? 0
                : mc_fail(err, MC_ERR_INVALID, "color.graph did not give %jd colours",
                          (intmax_t)count);
}

static PyObject *describe(const struct mc_pattern *pattern, const struct mc_derivative *derivative)
{
    const struct mc_recovery *recovery = &derivative->recovery;
    return Py_BuildValue(
        "((NN)(NN)(ii)(NNL))", offsets_of(pattern), indices_of(pattern),
        bytes_of(derivative->colors[MC_FORWARD], pattern->columns, sizeof(int32_t)),
        bytes_of(derivative->colors[MC_REVERSE], pattern->rows, sizeof(int32_t)),
        derivative->counts[MC_FORWARD], derivative->counts[MC_REVERSE],
        bytes_of(recovery->cells, recovery->entries, sizeof *recovery->cells),
        bytes_of(recovery->steps, recovery->step_count, sizeof *recovery->steps),
        (long long)recovery->subtractions);
}

static int copy_pattern(const Py_buffer *offsets, const Py_buffer *indices, int columns,
                        struct mc_pattern *pattern, struct mc_error *err)
{
    struct mc_csr csr = {(int32_t)(offsets->len / sizeof(int64_t)) - 1,
                         columns,
                         offsets->buf,
                         MC_I64,
                         indices->buf,
                         0};
    int64_t count = indices->len / (int64_t)sizeof(int32_t);
    if (csr.rows < 0 || mc_csr_offset(&csr, csr.rows) != count)
        return mc_fail(err, MC_ERR_INVALID, "the offsets must end at the count of indices, %jd",
                       (intmax_t)count);
    return mc_pattern_copy(&csr, pattern, err);
}

PyObject *derivative_derive(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct deriving deriving;
    struct mc_colorer colorer = {.color = ask_python, &deriving};
    struct mc_pattern pattern = {0};
    struct mc_derivative derivative = {0};
    struct mc_error err;
    Py_buffer offsets, indices;
    int columns, is_hessian;
    if (!PyArg_ParseTuple(args, "y*y*ipzzO", &offsets, &indices, &columns, &is_hessian,
                          &colorer.partial, &colorer.kind, &deriving.color))
        return NULL;
    deriving.thread = PyEval_SaveThread();
    int code = copy_pattern(&offsets, &indices, columns, &pattern, &err);
    if (code == 0)
        code = is_hessian ? mc_derive_hessian(&pattern, true, &colorer, &derivative, &err)
                          : mc_derive_jacobian(&pattern, &colorer, &derivative, &err);
    PyEval_RestoreThread(deriving.thread);
    PyObject *answer = code == 0 ? describe(&pattern, &derivative) : NULL;
    mc_derive_free(&derivative);
    mc_pattern_free(&pattern);
    PyBuffer_Release(&offsets);
    PyBuffer_Release(&indices);
    return code && !PyErr_Occurred() ? native_raise(code, err.message) : answer;
}

static int view_products(PyObject *array, void *view)
{
    if (array)
        return PyObject_GetBuffer(array, view, PyBUF_STRIDES) == 0 ? Py_CLEANUP_SUPPORTED : 0;
    PyBuffer_Release(view);
    return 1;
}

PyObject *derivative_recover(PyObject *Py_UNUSED(module), PyObject *args)
{
    Py_buffer views[5], *cells = views + 2, *steps = views + 3, *values = views + 4;
    long long subtractions;
    int type;
    if (!PyArg_ParseTuple(args, "y*y*LiO&O&w*", cells, steps, &subtractions, &type, view_products,
                          &views[MC_FORWARD], view_products, &views[MC_REVERSE], values))
        return NULL;
    struct mc_recovery recovery = {cells->buf, steps->buf, cells->len / sizeof *recovery.cells,
                                   steps->len / sizeof *recovery.steps, subtractions};
    struct mc_products products[MC_DIRECTIONS];
    for (int side = 0; side < MC_DIRECTIONS; side++)
        products[side] =
            (struct mc_products){views[side].buf, views[side].strides[0], views[side].strides[1]};
    struct mc_error err;
    PyThreadState *thread = PyEval_SaveThread();
    int code = mc_recover(&recovery, type, products, values->buf, &err);
    PyEval_RestoreThread(thread);
    for (size_t i = 0; i < sizeof views / sizeof *views; i++)
        PyBuffer_Release(&views[i]);
    return code ? native_raise(code, err.message) : Py_NewRef(Py_None);
}
