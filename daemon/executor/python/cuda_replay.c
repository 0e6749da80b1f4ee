/* A graph works on the buffers that it was captured with. So a body is captured several times, in
 * *sets*: each has buffers of its own, and a graph for each of a few numbers of rows. A call takes
 * a set, copies its inputs in, launches the smallest graph that holds them, and copies its outputs
 * out. The set's event orders the calls that take it, whatever their streams. */
#include "daemon/executor/python/python.h"

#include "daemon/executor/backend/cuda_device.h"
#include "daemon/executor/python/cuda_rows.h"
#include "shm/base/fail.h"

#include <assert.h>
#include <string.h>

enum { SETS_MAX = 8, GRAPHS_MAX = 16 };
static_assert((int)MC_ROWS_MAX == MC_GROUP_MAX, "a stack moves in one launch");
/* A port's rows move by a kernel up to this size each, and else by the copy engines. */
#define SHORT_ROW_BYTES (64 * MC_KIB)

struct graph {
    cudaGraphExec_t launch;
    uint32_t rows;
    unsigned char *buffers[MC_PORTS_MAX];
};

struct set {
    cudaEvent_t released;
    uint64_t taken;                  /* the turn */
    struct graph graphs[GRAPHS_MAX]; /* by rising rows */
};

struct mc_replay {
    const struct mc_python_function *function;
    struct mc_dimensions shapes[MC_PORTS_MAX]; /* of one row */
    pthread_mutex_t lock;                      /* for the sets, while a call enqueues */
    uint64_t turns;
    uint32_t set_count;
    struct set sets[SETS_MAX];
};

void *mc_replay_create_stream(void)
{
    cudaStream_t stream;
    return cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) ? NULL : stream;
}

static void *address_in(const json_t *number)
{
    return (void *)(uintptr_t)json_integer_value(number);
}

/* A graph's first launch uploads it and loads its kernels, which must not fall on a task. */
static cudaError_t read_set(const json_t *graphs, uint32_t port_count, struct set *set)
{
    cudaError_t cause = cudaEventCreateWithFlags(&set->released, cudaEventDisableTiming);
    for (size_t i = 0; !cause && i < mc_min(json_array_size(graphs), GRAPHS_MAX); i++) {
        const json_t *json = json_array_get(graphs, i);
        struct graph *graph = &set->graphs[i];
        graph->launch = address_in(json_object_get(json, "graph"));
        graph->rows = mc_json_count(json, "rows");
        for (uint32_t port = 0; port < port_count; port++)
            graph->buffers[port] =
                address_in(json_array_get(json_object_get(json, "buffers"), port));
        cause = cudaGraphLaunch(graph->launch, NULL);
    }
    return cause ?: cudaStreamSynchronize(NULL);
}

int mc_replay_create(const json_t *recording, const struct mc_python_function *function,
                     struct mc_replay **replay_out, struct mc_error *err)
{
    const json_t *sets = json_object_get(recording, "sets");
    struct mc_replay *replay = calloc(1, sizeof *replay);
    if (!replay)
        return mc_fail_memory(err);
    replay->function = function;
    replay->set_count = mc_min(json_array_size(sets), SETS_MAX);
    pthread_mutex_init(&replay->lock, NULL);
    for (uint32_t i = 0; i < function->port_count; i++)
        replay->shapes[i] =
            mc_python_read_dimensions(json_array_get(json_object_get(recording, "shapes"), i));
    cudaError_t cause = mc_rows_move(&(struct mc_rows){.count = 1}, NULL);
    for (uint32_t i = 0; !cause && i < replay->set_count; i++)
        cause = read_set(json_array_get(sets, i), function->port_count, &replay->sets[i]);
    if (cause)
        free(replay);
    else
        *replay_out = replay;
    return mc_cuda_fail(cause, "its graphs do not run", err);
}

/* The first that is free, whose memory is likely to be cached; or else the one taken longest ago.
 */
static struct set *take_set(struct mc_replay *replay, cudaStream_t stream, cudaError_t *cause_out)
{
    struct set *oldest = replay->sets;
    for (struct set *set = replay->sets; set < replay->sets + replay->set_count; set++) {
        if ((*cause_out = cudaEventQuery(set->released)) != cudaErrorNotReady)
            return set;
        oldest = set->taken < oldest->taken ? set : oldest;
    }
    *cause_out = cudaStreamWaitEvent(stream, oldest->released, 0);
    return oldest;
}

static cudaError_t copy_rows(const struct mc_rows *rows, cudaStream_t stream)
{
    cudaError_t cause = cudaSuccess;
    for (uint32_t i = 0; !cause && i < rows->count; i++) {
        void *apart = rows->apart[i], *stacked = rows->stacked + i * rows->row_bytes;
        cause = cudaMemcpyAsync(rows->unstacks ? apart : stacked, rows->unstacks ? stacked : apart,
                                rows->row_bytes, cudaMemcpyDefault, stream);
    }
    return cause;
}

/* Each call gets its own row alone. Rows beyond the calls hold what earlier calls left. */
static cudaError_t move_port(const struct mc_replay *replay, const struct graph *graph,
                             const struct mc_call *const *calls, uint32_t count, uint32_t port)
{
    const struct mc_dimensions *shape = &replay->shapes[port];
    struct mc_rows rows = {.stacked = graph->buffers[port],
                           .row_bytes =
                               mc_shape_length(shape->rank, (const uint64_t *)shape->sizes) *
                               mc_type_size(calls[0]->ports[port]->type),
                           .count = count,
                           .unstacks = mc_python_is_output(replay->function, port)};
    for (uint32_t i = 0; i < count; i++) {
        struct mc_array *array = calls[i]->ports[port];
        rows.apart[i] = array->data;
        if (rows.unstacks) {
            array->rank = shape->rank;
            memcpy(array->shape, shape->sizes, sizeof array->shape);
        }
    }
    return (rows.row_bytes <= SHORT_ROW_BYTES ? mc_rows_move : copy_rows)(&rows, calls[0]->stream);
}

static cudaError_t move_ports(const struct mc_replay *replay, const struct graph *graph,
                              const struct mc_call *const *calls, uint32_t count, bool outputs)
{
    cudaError_t cause = cudaSuccess;
    for (uint32_t port = 0; !cause && port < replay->function->port_count; port++)
        if (outputs == mc_python_is_output(replay->function, port))
            cause = move_port(replay, graph, calls, count, port);
    return cause;
}

int mc_replay_run(struct mc_replay *replay, const struct mc_call *const *calls, uint32_t count)
{
    cudaStream_t stream = calls[0]->stream;
    cudaError_t cause = cudaSuccess;
    pthread_mutex_lock(&replay->lock);
    struct set *set = take_set(replay, stream, &cause);
    const struct graph *graph = set->graphs;
    while (graph->rows < count)
        graph++;
    set->taken = ++replay->turns;
    cause = cause ?: move_ports(replay, graph, calls, count, false);
    cause = cause ?: cudaGraphLaunch(graph->launch, stream);
    cause = cause ?: move_ports(replay, graph, calls, count, true);
    cudaError_t recorded = cudaEventRecord(set->released, stream);
    pthread_mutex_unlock(&replay->lock);
    for (uint32_t i = 0; i < count; i++) {
        calls[i]->host->report(calls[i], "replayed", "true");
        if (replay->function->is_batched)
            calls[i]->host->report(calls[i], "batch", "%u", count);
    }
    return mc_cuda_fail(cause ?: recorded, "its graph does not run",
                        &mc_pass_of(calls[0])->ending.error);
}
