/* Device arrays, and DLPack's capsules both ways. */
#include "tools/python/native/native.h"

#include <dlpack/dlpack.h>

#define CAPSULE_NAME "dltensor"

/* Its borrower may end it on any thread, so it holds no Python object. */
struct loan {
    DLManagedTensor tensor;
    int64_t shape[MC_RANK_MAX], strides[MC_RANK_MAX];
};

static bool map(const struct buffer *buffer, void **data_out, int *gpu_out)
{
    struct mc_error err;
    PyThreadState *thread = PyEval_SaveThread();
    int code = mc_buffer_map(buffer->pooled, data_out, gpu_out, &err);
    PyEval_RestoreThread(thread);
    return !code || native_raise(code, err.message);
}

PyObject *device_map(PyObject *self, PyObject *Py_UNUSED(unused))
{
    void *data;
    int gpu;
    return map((struct buffer *)self, &data, &gpu)
               ? Py_BuildValue("Ni", PyLong_FromVoidPtr(data), gpu)
               : NULL;
}

static int as_pointer(PyObject *number, void *pointer)
{
    *(void **)pointer = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

PyObject *device_copy(PyObject *self, PyObject *args)
{
    struct mc_buffer *pooled = ((struct buffer *)self)->pooled;
    struct mc_error err;
    void *theirs, *stream;
    int writes;
    if (!PyArg_ParseTuple(args, "O&O&p", as_pointer, &theirs, as_pointer, &stream, &writes))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    int code = writes ? mc_buffer_write(pooled, theirs, stream, &err)
                      : mc_buffer_read(pooled, theirs, stream, &err);
    PyEval_RestoreThread(thread);
    return code ? native_raise(code, err.message) : Py_NewRef(Py_None);
}

PyObject *device_latest(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const struct mc_buffer *pooled = ((struct buffer *)self)->pooled;
    uint64_t shape[MC_RANK_MAX];
    uint32_t rank = mc_buffer_shape(pooled, shape);
    struct mc_legend legend = mc_buffer_legend(pooled);
    return Py_BuildValue("N(ddII)", native_integers((int64_t *)shape, rank), legend.rate,
                         legend.spacing, legend.unit, legend.columns);
}

static void end_loan(DLManagedTensor *tensor)
{
    mc_buffer_release(tensor->manager_ctx);
    free(tensor);
}

/* A borrower renames the capsule, and then ends the loan itself. */
static void destroy_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, CAPSULE_NAME))
        end_loan(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

PyObject *device_lend(PyObject *self, PyObject *args)
{
    const struct buffer *buffer = (struct buffer *)self;
    DLTensor tensor = {.dtype.lanes = 1};
    int gpu;
    if (!PyArg_ParseTuple(args, "bbi", &tensor.dtype.code, &tensor.dtype.bits, &tensor.ndim) ||
        !map(buffer, &tensor.data, &gpu))
        return NULL;
    struct loan *loan = malloc(sizeof *loan);
    if (!loan)
        return PyErr_NoMemory();
    tensor.ndim = tensor.ndim ? (int)buffer->rank : 0;
    for (int64_t i = tensor.ndim, stride = 1; i-- > 0; stride *= loan->shape[i] ?: 1) {
        loan->shape[i] = (int64_t)buffer->shape[i];
        loan->strides[i] = stride;
    }
    tensor.device = (DLDevice){gpu < 0 ? kDLCPU : kDLCUDA, gpu < 0 ? 0 : gpu};
    tensor.shape = loan->shape;
    tensor.strides = loan->strides;
    loan->tensor = (DLManagedTensor){tensor, mc_buffer_acquire(buffer->pooled), end_loan};
    PyObject *capsule = PyCapsule_New(loan, CAPSULE_NAME, destroy_capsule);
    if (!capsule)
        end_loan(&loan->tensor);
    return capsule;
}

/* The capsule keeps its name, and so its own destructor ends the loan. */
PyObject *device_read_capsule(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const DLTensor *tensor = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (!tensor)
        return NULL;
    return Py_BuildValue("N(ii)NN", PyLong_FromVoidPtr((char *)tensor->data + tensor->byte_offset),
                         tensor->dtype.code, tensor->dtype.lanes == 1 ? tensor->dtype.bits : 0,
                         native_integers(tensor->shape, tensor->ndim),
                         native_integers(tensor->strides, tensor->strides ? tensor->ndim : 0));
}
