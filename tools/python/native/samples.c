/* Files of samples, read and written by tools/formats. */
#include "tools/python/native/native.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "tools/formats/samples.h"

#define READER "manycore.reader"

static void close_reader(PyObject *capsule)
{
    mc_sample_reader_close(PyCapsule_GetPointer(capsule, READER));
}

static PyObject *raise_unless_signalled(const struct mc_error *err)
{
    return PyErr_Occurred() || PyErr_CheckSignals() < 0 ? NULL
                                                        : native_raise(err->code, err->message);
}

PyObject *samples_open(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct mc_sample_options options = {0};
    struct mc_sample_reader *reader;
    struct mc_error err;
    const char *path;
    unsigned long long latency_ns;
    if (!PyArg_ParseTuple(args, "yzzzzzK", &path, &options.format, &options.rate, &options.channels,
                          &options.skip, &options.full_scale, &latency_ns))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    int code = mc_sample_reader_open(path, &options, &reader, &err);
    PyEval_RestoreThread(thread);
    if (code)
        return raise_unless_signalled(&err);
    const struct mc_samples_info *info = mc_sample_reader_info(reader);
    uint64_t slice = mc_max(mc_dims_slice(&info->dims), 1);
    /* NumPy cannot compute with complex integers. */
    if (info->type == MC_CI8 || info->type == MC_CI16)
        mc_sample_reader_convert(reader, MC_CF32);
    if (latency_ns)
        mc_sample_reader_go_live(reader, slice, latency_ns, NULL);
    PyObject *capsule = PyCapsule_New(reader, READER, close_reader);
    if (!capsule)
        mc_sample_reader_close(reader);
    return Py_BuildValue("NK", capsule, (unsigned long long)slice);
}

PyObject *samples_end(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    struct mc_sample_reader *reader = PyCapsule_GetPointer(capsule, READER);
    if (!reader)
        return NULL;
    mc_sample_reader_end(reader);
    Py_RETURN_NONE;
}

/* Add up to `most` elements to the buffer's `*count`. */
static bool read_more(struct mc_sample_reader *reader, struct buffer *buffer, uint64_t most,
                      uint64_t *count)
{
    size_t size = mc_type_size(buffer->type);
    char *data = reallocarray(buffer->data, *count + most + 1, size);
    if (!data)
        return PyErr_NoMemory();
    buffer->data = data;
    struct mc_error err;
    uint64_t got = 0;
    int code;
    do {
        PyThreadState *thread = PyEval_SaveThread();
        code = mc_sample_reader_read(reader, data + *count * size, most, &got, &err);
        PyEval_RestoreThread(thread);
    } while (PyErr_CheckSignals() == 0 && code == MC_ERR_AGAIN);
    *count += got;
    return code ? raise_unless_signalled(&err) != NULL : !PyErr_Occurred();
}

PyObject *samples_read(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *capsule;
    unsigned long long most;
    struct mc_sample_reader *reader;
    struct buffer *buffer;
    if (!PyArg_ParseTuple(args, "OK", &capsule, &most) ||
        !(reader = PyCapsule_GetPointer(capsule, READER)) || !(buffer = buffer_create(NULL)))
        return NULL;
    const struct mc_samples_info *info = mc_sample_reader_info(reader);
    uint64_t count = 0;
    bool well;
    buffer->type = info->type;
    /* All of it grows with what arrives, since the header of a pipe may promise anything. */
    do
        well = read_more(reader, buffer, most ?: mc_min(mc_max(count, MC_MIB), info->count - count),
                         &count);
    while (well && !(most && count) && !mc_sample_reader_has_ended(reader));
    if (!well) {
        Py_DECREF(&buffer->base);
        return NULL;
    }
    struct mc_dims dims = mc_dims_fit(info->dims, count);
    buffer->size_bytes = count * mc_type_size(info->type);
    buffer->data = realloc(buffer->data, buffer->size_bytes + 1) ?: buffer->data;
    buffer->legend = mc_samples_legend(info);
    buffer->rank = dims.rank;
    memcpy(buffer->shape, dims.sizes, sizeof buffer->shape);
    return &buffer->base;
}

/* Sound that is louder than this was never scaled, and would be a square wave at full volume. */
enum { PEAK_MAX = 50 };

static int save(const char *path, enum mc_type type, const Py_buffer *view, double rate,
                struct mc_legend legend, uint32_t bits, double *peak_out, struct mc_error *err)
{
    struct mc_sample_writer *writer;
    struct mc_dims dims = {.rank = (uint32_t)view->ndim};
    if (view->ndim > MC_RANK_MAX)
        return mc_fail(err, MC_ERR_INVALID, "the array has %d dimensions; use up to %d", view->ndim,
                       MC_RANK_MAX);
    for (int i = 0; i < view->ndim; i++)
        dims.sizes[i] = (uint64_t)view->shape[i];
    int code = mc_sample_writer_open(path, type, &writer, err);
    if (code)
        return code;
    mc_sample_writer_describe(writer, dims, rate, bits);
    mc_sample_writer_label(writer, legend);
    mc_sample_writer_write(writer, view->buf, (uint64_t)(view->len / view->itemsize), NULL);
    *peak_out = mc_sample_writer_peak(writer);
    if (*peak_out <= PEAK_MAX)
        return mc_sample_writer_commit(writer, dims, NULL, err);
    mc_sample_writer_discard(writer);
    return mc_fail(err, MC_ERR_INVALID,
                   "%s: the sound reaches %.5g, and 1 is full scale; scale it, or read the "
                   "recording with full_scale=True",
                   path, *peak_out);
}

PyObject *samples_write(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *path;
    PyObject *array;
    Py_buffer view;
    struct mc_error err;
    int type, bits;
    double rate, peak = 0;
    if (!PyArg_ParseTuple(args, "yOidi", &path, &array, &type, &rate, &bits) ||
        PyObject_GetBuffer(array, &view, PyBUF_ND) < 0)
        return NULL;
    struct mc_legend legend;
    legend_find(array, &view, &legend);
    PyThreadState *thread = PyEval_SaveThread();
    int code = save(path, type, &view, rate, legend, (uint32_t)bits, &peak, &err);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&view);
    return code ? native_raise(code, err.message) : PyFloat_FromDouble(peak);
}
