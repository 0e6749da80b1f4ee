/* The plugin interface. A plugin is a shared library that defines mc_plugin_entry and links nothing
 * of manycore. Every table starts with its size and grows only at its end, so a plugin keeps
 * loading in later releases. Lists are lists of pointers, ended by NULL. See docs/plugins.md. */
#ifndef MANYCORE_PLUGIN_H
#define MANYCORE_PLUGIN_H

#include <manycore/error.h>
#include <manycore/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MC_PLUGIN_ABI 1

#ifdef __CUDACC__
#define MC_ANYWHERE __host__ __device__
#else
#define MC_ANYWHERE
#endif

/* Sizes are declared as formulas, such as "in / decimate + 1", which the host evaluates before a
 * task starts and rounds up. A formula holds numbers, + - * / ( ), the comparisons < > ==, min(a,
 * b), max(a, b), floor(a) and names. An input port's name is its length in elements, PORT.bytes and
 * PORT.width are what they say, and PORT.channels is the product of all its dimensions but the
 * first; all are 0 for an absent port. A parameter's name is its value (a choice's index; a text
 * has none). NULL means 0. */

enum mc_port_kind {
    MC_KIND_RAW,
    MC_KIND_SAMPLES,
    MC_KIND_GRAPH, /* two ports in a row: a CSR's offsets, then its neighbours, both from 0 */
    MC_KIND_COLORS,
};

enum { MC_PORT_OUTPUT = 1 << 0, MC_PORT_OPTIONAL = 1 << 1 };

#define MC_TYPE_BIT(type) (UINT32_C(1) << (type))
/* The types that this header knows, so that a built plugin is never given a later one. */
#define MC_ANY_TYPE (MC_TYPE_BIT(MC_BOOL + 1) - MC_TYPE_BIT(MC_U8))

/* Unless a flow says otherwise, a step's first input takes the first output of the step before. */
struct mc_port {
    uint32_t size;
    uint32_t flags;
    const char *name;
    const char *help;
    uint32_t kind;
    /* MC_TYPE_BIT()s. An output that lists several takes the first input's type if that is listed,
     * else the first listed that is real or complex as that input is. */
    uint32_t types;
    const char *max_length; /* outputs: a formula for the most elements */
    const char *width;      /* a formula for the elements in a row; NULL or 0 for one dimension */
    /* Outputs: a formula for PORT.channels, by which later steps are sized. Without it, the output
     * is taken to differ from the first input only in its first and its last dimension. */
    const char *channels;
    /* Outputs: a formula that picks one of `types`, counting from 1 in the order of enum mc_type.
     * Any other result leaves the choice to the first input. */
    const char *type_number;
};

enum mc_param_type {
    MC_PARAM_INTEGER,
    MC_PARAM_REAL,
    MC_PARAM_BOOLEAN,
    MC_PARAM_CHOICE,
    MC_PARAM_TEXT
};

struct mc_param {
    uint32_t size;
    uint32_t type;
    const char *name;
    const char *help;
    const char *default_value; /* as a user would type it */
    double min, max;           /* numbers only; both 0 for no limit */
    const char *choices;       /* choices only: "hann|hamming" */
};

/* A checked parameter. A boolean is 0 or 1 and a choice is its index, both in `integer`. */
union mc_value {
    int64_t integer;
    double real;
    const char *text; /* in host memory, until the body returns */
};

/* What stands at a port during one call. A body never writes to an input. */
struct mc_array {
    uint32_t size;
    uint32_t type;
    void *data; /* device memory in a CUDA body, aligned to 256 bytes; NULL if the port is absent */
    /* Elements. An output's starts as its max_length, and the body lowers it to the truth. */
    uint64_t length;
    uint64_t width; /* the body may change an output's */
    /* Outputs: where a kernel or a CPU body stores a length that depends on the data, no greater
     * than `length`. No other step can take such an output. */
    uint64_t *device_length;
    /* An input's dimensions, of which `width` is the last if there are two or more. An output's
     * rank starts as 0. A body may set its rank and shape, in place of its length and width. If it
     * does not, an output with as many rows as the first input keeps that input's other dimensions.
     */
    uint64_t rank;
    uint64_t shape[MC_RANK_MAX];
    struct mc_legend legend; /* an output's starts empty, and the body may fill it in */
};

/* The stop flag. Pass it to kernels by value, and read it only through mc_stop_requested(). */
struct mc_stop {
    const uint32_t *flag;
    uint32_t *seen;
    uint32_t ticket;
};

/* True when the task should return as soon as it can. Once this has said so, the host discards the
 * outputs and state. Host code passes call->stop, and kernels call->device_stop. */
MC_ANYWHERE static inline bool mc_stop_requested(struct mc_stop stop)
{
#ifdef __CUDA_ARCH__
    if (*(const volatile uint32_t *)stop.flag != stop.ticket)
        return false;
    *(volatile uint32_t *)stop.seen = 1;
#else
    if (__atomic_load_n(stop.flag, __ATOMIC_RELAXED) != stop.ticket)
        return false;
    __atomic_store_n(stop.seen, 1, __ATOMIC_RELAXED);
#endif
    return true;
}

struct mc_call;
struct mc_grid;

/* Launches a plugin's kernel for scripts, and gives a cudaError_t. */
typedef int mc_grid_launcher(const struct mc_grid *grid, void *stream);

/* Services. Thread: the one that runs the body, before it returns. */
struct mc_host {
    uint32_t size;
    /* Word the task's failure and give back `code`: `return call->host->fail(call, ...)`. Use
     * MC_ERR_INVALID, NO_MEMORY, IO, NOT_FOUND, TOO_LARGE, UNSUPPORTED, DEVICE or FAILED; the task
     * ends as MC_ERR_FAILED for any other. */
    MC_PRINTF(3) int (*fail)(const struct mc_call *call, int code, const char *format, ...);
    /* Add a field to the result's report, a JSON object of at most 16 KiB. The formatted text is
     * taken as JSON if it parses, and as a string if not. */
    MC_PRINTF(3)
    void (*report)(const struct mc_call *call, const char *name, const char *format, ...);
    /* Run work(arg, begin, end, worker) over [0, count) in pieces of `grain`, handed out in rising
     * order, and return when all are done. `worker` is below call->threads and is unique among the
     * pieces that run at once. Under load one thread may do all of it, so no piece may wait for a
     * later one. */
    void (*parallel_for)(const struct mc_call *call, uint64_t count, uint64_t grain,
                         void (*work)(void *arg, uint64_t begin, uint64_t end, uint32_t worker),
                         void *arg);
    /* Say how far long work has got, for the list of tasks: the share that is done, from 0 to 1,
     * and up to 100 bytes of text. It costs no more than the formatting. */
    MC_PRINTF(3) void (*progress)(const struct mc_call *call, double done, const char *format, ...);
    /* For manycore/entries.cuh. `post` takes a call of a device entry, or gives false if that needs
     * a launch of its own. `stream` gives the call's stream, with all that was posted put on it. */
    bool (*post)(const struct mc_call *call, mc_grid_launcher *launcher, uint32_t entry,
                 uint64_t blocks, const void *arguments, uint64_t size_bytes);
    void *(*stream)(const struct mc_call *call);
};

enum { MC_CALL_LAST_BATCH = 1 << 0 };
enum { MC_NOTE_BYTES = 512 };

/* One step of a task or of a batch. A task is a pipeline's first and last batch in one.
 * The struct is borrowed until the body returns, and the memory that it points to until the work
 * on its stream ends. */
struct mc_call {
    uint32_t size;
    uint32_t flags;
    const struct mc_host *host;
    struct mc_array *const *ports; /* in the order declared */
    const union mc_value *params;  /* in the order declared */
    void *stream;                  /* a cudaStream_t for all of the work; NULL in a CPU body */
    void *context;                 /* what `open` made for this slot */
    void *scratch;                 /* device memory (host memory in a CPU body), not cleared */
    uint64_t scratch_bytes;
    void *pinned; /* host memory that the device can address too, not cleared */
    uint64_t pinned_bytes;
    void *state; /* device memory that lasts from batch to batch, zero at first */
    uint64_t state_bytes;
    void *host_state;  /* the same in host memory, for the body's host code alone; no pointers */
    uint64_t sequence; /* the batch's number, from 0 */
    uint64_t time_ns;  /* the time that its source gave it */
    struct mc_stop stop;
    struct mc_stop device_stop;
    int32_t *device_status;   /* a kernel fails the task by storing a code, as for `fail` */
    uint32_t threads;         /* the most that parallel_for uses */
    uint32_t multiprocessors; /* SMs that this stream may use; others' work may occupy them */
    /* The gap just before this batch, in steps along the first axis of this step's input, as the
     * size formulas of the steps before it tell. */
    uint64_t missing;
    /* For fusing two steps of a whole task. `next` names this plugin's function that runs next, if
     * that alone sees the first output, as its first input. The body may then leave the elements
     * unwritten, and say in `note_out` how to make them: MC_NOTE_BYTES of host memory, zero at
     * first, which that function gets as `note_in`. All three are NULL otherwise. */
    const char *next;
    void *note_out;
    const void *note_in;
};

enum {
    /* The CUDA body runs on its slot's own thread, and may wait for its stream or call any CUDA
     * library. Without this it shares a launcher thread, so it only enqueues and returns. */
    MC_FUNCTION_BLOCKING = 1 << 0,
    /* Small payloads may stay in the client's memory, which the client can change at any moment.
     * Not for inputs that serve as indices, nor for outputs that are read back. */
    MC_FUNCTION_MAPPED = 1 << 1,
    /* Reserved: it says that the CUDA body's work may be captured in a CUDA graph, and has no
       effect. */
    MC_FUNCTION_CAPTURABLE = 1 << 2,
    /* A large task's first input may be cut along its first axis and come as a pipeline's batches
     * do, so that copies overlap. Their outputs, joined along that axis, must be the whole's, with
     * no use of `device_length`. A task is left whole if an output's width depends on the cut. */
    MC_FUNCTION_SLICEABLE = 1 << 3,
    /* The CUDA body works through device entries, and takes any stream from mc_stream_of(): see
     * manycore/entries.cuh. Small calls then share a launch, or need none. A batch that only
     * enqueues may get another stream than its `context` has seen. */
    MC_FUNCTION_ENTRIES = 1 << 4,
};

/* Bodies return 0, MC_ERR_STOPPED, or what `fail` returned. They run on many slots at once. They
 * never print, exit, or call cudaFree or cudaDeviceSynchronize, which wait for everyone's kernels.
 */
struct mc_function {
    uint32_t size;
    uint32_t flags;
    const char *name;
    const char *help;
    const struct mc_port *const *ports;
    const struct mc_param *const *params;

    int (*cuda)(const struct mc_call *call); /* either may be NULL */
    int (*cpu)(const struct mc_call *call);  /* runs on the slot's own thread */

    const char *scratch_bytes;     /* formula, for the CUDA body */
    const char *cpu_scratch_bytes; /* formula, for the CPU body */
    const char *pinned_bytes;      /* formula */
    const char *state_bytes;       /* formula; in a pipeline it must not grow after the opening */
    uint32_t host_state_bytes;
    uint32_t state_version; /* raise it when the state's layout changes, so no pipeline crosses */

    /* Optional: make and free plans and handles. `open` runs on a slot's own thread before the
     * function's first call there. The context then serves every user of that slot, one call at a
     * time, so it holds no one's data. `close` runs when the executor retires. */
    int (*open)(const struct mc_call *call, void **context_out);
    void (*close)(void *context);

    /* Optional, for MC_FUNCTION_MAPPED functions with no scratch, pinned memory, state or `open`:
     * serve 2 to max_batch small tasks or batches of one user, which share a stream, in one launch.
     * If it fails, they all do. */
    int (*cuda_batch)(const struct mc_call *const *calls, uint32_t count);
    uint32_t max_batch;
    uint32_t reserved; /* 0; in place of padding, so that `size` tells of any later field */

    /* Optional, with MC_FUNCTION_BLOCKING: a formula that is 0 for the calls that only enqueue.
     * Such a task may share the launcher thread, which saves waking its slot's, and so may `open`.
     */
    const char *blocks;
};

struct mc_plugin {
    uint32_t size;
    uint32_t abi;     /* MC_PLUGIN_ABI */
    const char *name; /* like every name here: 1 to 31 of a-z, 0-9 and _, a letter first */
    const char *version;
    const char *help;
    const struct mc_function *const *functions;
};

MC_EXPORT extern const struct mc_plugin mc_plugin_entry;

#ifdef __cplusplus
}
#endif
#endif
