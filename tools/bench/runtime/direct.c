/* The baselines: the same work, launched by this process. */
#include "shm/base/numbers.h"
#include "shm/base/value.h"
#include "tools/bench/color/color.h"
#include "tools/bench/runtime/work.h"

#include <dlfcn.h>
#include <string.h>

enum { STREAMS_MAX = 32, STEPS_MAX = 3, STAGES_MAX = STEPS_MAX + 2, BATCHES_A_LAUNCH = 4 };
enum { QUICK_LAUNCHES = 4, QUICK_NS = 100000 };

enum way {
    WAY_COPIES,  /* copy in, launch each step and copy out, on one stream */
    WAY_MAPPED,  /* the kernels read and write mapped host memory */
    WAY_BATCHED, /* mapped, with many tasks or batches to a launch; only for copies */
    WAY_GRAPH,   /* WAY_COPIES, replayed as a CUDA graph */
    WAY_STAGED,  /* a stream for each step and each copy, joined by events */
    WAY_BARE,    /* no kernel: copies in on one stream and out on another, neither waiting */
};

/* A lane is a stream, which gets its whole group of tasks and is then waited for once. That takes
 * fewer calls than an event for each task. WAY_STAGED and WAY_BARE share streams and use events. */
struct direct {
    struct loop loop;
    struct work work;
    enum way way;
    uint32_t steps;
    uint32_t blocks;
    uint32_t stages;                /* shared streams, or 0 */
    char *host;                     /* pinned and mapped: for each task an input and an output */
    char *device;                   /* for each task, the steps' inputs and the last one's output */
    const void **expected;          /* for each task */
    cufftHandle plans[STREAMS_MAX]; /* for each lane that transforms */
    cudaStream_t streams[STREAMS_MAX];
    cudaGraphExec_t graphs[STREAMS_MAX];
    cudaEvent_t events[STREAMS_MAX][STAGES_MAX];
};

void cuda(int cause)
{
    if (cause != cudaSuccess)
        must(
            mc_fail(&failure, MC_ERR_DEVICE, "the baseline failed: %s", cudaGetErrorString(cause)));
}

static char *host_in(const struct direct *direct, uint32_t task)
{
    return direct->host + direct->work.bytes * 2 * task;
}

static char *host_out(const struct direct *direct, uint32_t task)
{
    return host_in(direct, task) + direct->work.bytes;
}

static char *on_device(const struct direct *direct, uint32_t task, uint32_t step)
{
    return direct->device + direct->work.bytes * ((direct->steps + 1) * task + step);
}

static cudaError_t copy_in(const struct direct *direct, uint32_t task, uint32_t step,
                           cudaStream_t stream)
{
    return cudaMemcpyAsync(on_device(direct, task, step), host_in(direct, task), direct->work.bytes,
                           cudaMemcpyHostToDevice, stream);
}

static cudaError_t copy_out(const struct direct *direct, uint32_t task, cudaStream_t stream)
{
    return cudaMemcpyAsync(host_out(direct, task), on_device(direct, task, direct->steps),
                           direct->work.out_bytes, cudaMemcpyDeviceToHost, stream);
}

static struct probe_span span_of(const struct direct *direct, uint32_t task, uint32_t step)
{
    if (!direct->work.bytes)
        return (struct probe_span){0};
    bool mapped = direct->way == WAY_MAPPED || direct->way == WAY_BATCHED;
    bool last = step + 1 == direct->steps;
    return (struct probe_span){
        .to = mapped && last ? host_out(direct, task) : on_device(direct, task, step + 1),
        .from = mapped && step == 0 ? host_in(direct, task) : on_device(direct, task, step),
        .bytes = direct->work.bytes,
    };
}

static cudaError_t launch(const struct direct *direct, uint32_t task, uint32_t step,
                          cudaStream_t stream)
{
    if (direct->work.signal)
        return spectra_launch(direct->work.signal, step, span_of(direct, task, step),
                              direct->plans[task / direct->loop.group], stream);
    struct probe_spin spin = {
        span_of(direct, task, step), (uint64_t)(direct->work.ms * MC_MS), {0}};
    if (spin.span_ns)
        return probe_launch_spin(spin, direct->blocks, stream);
    return spin.copy.bytes ? probe_launch_copy(spin.copy, stream) : probe_launch_empty(stream);
}

static void enqueue_group(const struct direct *direct, uint32_t lane)
{
    cudaStream_t stream = direct->streams[lane];
    bool copies = direct->work.bytes && direct->way != WAY_MAPPED;
    for (uint32_t task = lane * direct->loop.group; task < (lane + 1) * direct->loop.group;
         task++) {
        if (copies)
            cuda(copy_in(direct, task, 0, stream));
        for (uint32_t step = 0; step < direct->steps; step++)
            cuda(launch(direct, task, step, stream));
        if (copies)
            cuda(copy_out(direct, task, stream));
    }
}

static void enqueue_batch(const struct direct *direct, uint32_t lane)
{
    struct probe_batch batch;
    for (uint32_t step = 0; step < direct->steps; step++) {
        for (uint32_t i = 0; i < direct->loop.group; i++)
            batch.spans[i] = span_of(direct, lane * direct->loop.group + i, step);
        cuda(probe_launch_batch(&batch, direct->loop.group, direct->streams[lane]));
    }
}

/* Each lane has buffers of its own, so no stage need wait for the one after it. */
static void enqueue_stages(const struct direct *direct, uint32_t lane)
{
    for (uint32_t stage = 0; stage < direct->stages; stage++) {
        cudaStream_t stream = direct->streams[stage];
        if (stage > 0 && direct->way == WAY_STAGED)
            cuda(cudaStreamWaitEvent(stream, direct->events[lane][stage - 1], 0));
        cuda(stage == 0                    ? copy_in(direct, lane, 0, stream)
             : stage == direct->stages - 1 ? copy_out(direct, lane, stream)
                                           : launch(direct, lane, stage - 1, stream));
        cuda(cudaEventRecord(direct->events[lane][stage], stream));
    }
}

static int begin(struct loop *loop, uint32_t lane, struct mc_error *err)
{
    (void)err;
    const struct direct *direct = (struct direct *)loop;
    if (direct->way == WAY_GRAPH)
        cuda(cudaGraphLaunch(direct->graphs[lane], direct->streams[lane]));
    else if (direct->way == WAY_BATCHED)
        enqueue_batch(direct, lane);
    else
        (direct->stages ? enqueue_stages : enqueue_group)(direct, lane);
    return 0;
}

static int await(struct loop *loop, uint32_t *lane, struct mc_error *err)
{
    (void)err;
    const struct direct *direct = (struct direct *)loop;
    if (direct->way == WAY_BARE)
        cuda(cudaEventSynchronize(direct->events[*lane][0]));
    cuda(direct->stages ? cudaEventSynchronize(direct->events[*lane][direct->stages - 1])
                        : cudaStreamSynchronize(direct->streams[*lane]));
    return 0;
}

static int check(struct loop *loop, uint32_t lane, bool whole, struct mc_error *err)
{
    const struct direct *direct = (struct direct *)loop;
    uint64_t bytes = direct->work.bytes;
    /* With more in flight, this thread's launches set the rate, and reading would hold them up. */
    whole |= direct->work.depth == 1 && bytes <= PAYLOAD_SMALL_BYTES;
    for (uint32_t task = lane * loop->group; bytes && task < (lane + 1) * loop->group; task++)
        if (!payload_matches(&direct->work, host_out(direct, task), direct->expected[task], whole))
            return mc_fail(err, MC_ERR_FAILED, "in the baseline: an output is wrong");
    return 0;
}

static void create_streams(struct direct *direct, bool urgent)
{
    int least = 0, greatest = 0;
    cuda(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    int priority = urgent ? greatest : least;
    for (uint32_t i = 0; i < (direct->stages ? direct->stages : direct->loop.lanes); i++)
        cuda(cudaStreamCreateWithPriority(&direct->streams[i], cudaStreamNonBlocking, priority));
    for (uint32_t lane = 0; lane < direct->loop.lanes; lane++)
        for (uint32_t stage = 0; stage < direct->stages; stage++)
            cuda(cudaEventCreateWithFlags(&direct->events[lane][stage], cudaEventDisableTiming));
}

static void create_buffers(struct direct *direct)
{
    uint64_t bytes = direct->work.bytes;
    uint32_t tasks = direct->work.depth;
    direct->expected = (const void **)worker_allocate(tasks, sizeof(void *));
    cuda(cudaHostAlloc((void **)&direct->host, bytes * 2 * tasks, cudaHostAllocMapped));
    cuda(cudaMalloc((void **)&direct->device, bytes * (direct->steps + 1) * tasks));
    for (uint32_t task = 0; task < tasks; task++) {
        direct->expected[task] = payload_fill(&direct->work, host_in(direct, task), task);
        memset(host_out(direct, task), 0, bytes);
        /* With no kernel to make the output, it has to be there already. */
        if (direct->way == WAY_BARE)
            cuda(copy_in(direct, task, direct->steps, direct->streams[0]));
    }
    cuda(cudaStreamSynchronize(direct->streams[0]));
}

static void capture(struct direct *direct, uint32_t lane)
{
    cudaGraph_t graph;
    enqueue_group(direct, lane); /* once for real, so that the kernel is loaded beforehand */
    cuda(cudaStreamSynchronize(direct->streams[lane]));
    cuda(cudaStreamBeginCapture(direct->streams[lane], cudaStreamCaptureModeThreadLocal));
    enqueue_group(direct, lane);
    cuda(cudaStreamEndCapture(direct->streams[lane], &graph));
    cuda(cudaGraphInstantiateWithFlags(&direct->graphs[lane], graph, 0));
    cudaGraphDestroy(graph);
}

static void count_blocks(struct direct *direct)
{
    int multiprocessors = 0;
    cuda(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    cuda(probe_spin_capacity((uint32_t)multiprocessors, &direct->blocks));
    direct->blocks = direct->work.waves ? direct->blocks * direct->work.waves : 1;
}

/* A loop that does the work in the order's "way". Urgent work gets the highest priority. */
json_t *order_direct(const json_t *order)
{
    static const struct loop_ops ops = {begin, await, check, NULL};
    struct direct *direct = work_loop_create(order, sizeof *direct, &ops);
    const struct work *work = &direct->work;
    uint32_t way;
    must(mc_value_choice("way", mc_json_text(order, "way"),
                         "copies|mapped|batched|graph|staged|bare", &way, &failure));
    direct->way = (enum way)way;
    direct->work = work_read(order);
    direct->steps = (uint32_t)mc_max(work->steps, 1);
    direct->stages = way == WAY_BARE ? 2 : way == WAY_STAGED ? direct->steps + 2 : 0;
    uint32_t batched = work->steps ? BATCHES_A_LAUNCH : PROBE_BATCH_MAX;
    direct->loop.group = way == WAY_BATCHED ? batched : (work->depth - 1) / STREAMS_MAX + 1;
    direct->loop.lanes = work->depth / direct->loop.group;

    create_streams(direct, strcmp(mc_json_text(order, "priority"), "urgent") == 0);
    count_blocks(direct);
    if (work->bytes)
        create_buffers(direct);
    for (uint32_t lane = 0; signal_has_fft(work->signal) && lane < direct->loop.lanes; lane++) {
        cudaStream_t stream = direct->streams[direct->stages ? 1 + SPECTRA_FFT_STEP : lane];
        cuda(spectra_plan(work->signal, work->bytes, stream, &direct->plans[lane]));
    }
    for (uint32_t lane = 0; way == WAY_GRAPH && lane < direct->loop.lanes; lane++)
        capture(direct, lane);
    return worker_keep(direct);
}

/* Wait up to "ms" until no other context has a kernel on the GPU, as the daemon's may for a while
 * after its last task. A launch beside one waits for a time slice. Gives whether that came. */
json_t *order_await_gpu(const json_t *order)
{
    uint64_t deadline_ns = mc_clock_ns() + (uint64_t)(order_number(order, "ms") * MC_MS);
    int quick = 0;
    while (quick < QUICK_LAUNCHES && mc_clock_ns() < deadline_ns) {
        loop_sleep_until(mc_clock_ns() + MC_MS / 4);
        uint64_t start_ns = mc_clock_ns();
        cuda(probe_launch_empty(NULL));
        cuda(cudaStreamSynchronize(NULL));
        quick = mc_clock_ns() - start_ns < QUICK_NS ? quick + 1 : 0;
    }
    return json_boolean(quick == QUICK_LAUNCHES);
}

/* The copies that colouring "graph" cannot do without: its CSR in and the colours out, from and to
 * pinned memory, with one wait. In place of colours, the offsets come back. */
json_t *order_bare_copies(const json_t *order)
{
    const struct csr *graph = worker_find(json_object_get(order, "graph"));
    size_t out_bytes = (size_t)graph->vertices * sizeof(int32_t);
    size_t first_bytes = out_bytes + sizeof(int32_t), rest_bytes = graph->arcs * sizeof(int32_t);
    char *host, *device;
    cuda(cudaMallocHost((void **)&host, first_bytes + rest_bytes + out_bytes));
    cuda(cudaMalloc((void **)&device, first_bytes + rest_bytes));
    char *out = host + first_bytes + rest_bytes;
    memcpy(host, graph->offsets, first_bytes);
    memcpy(host + first_bytes, graph->neighbors, rest_bytes);
    struct timing timing = {0};
    while (timing_wants_more(&timing)) {
        memset(out, -1, out_bytes);
        uint64_t start_ns = mc_clock_ns();
        cuda(cudaMemcpyAsync(device, host, first_bytes + rest_bytes, cudaMemcpyHostToDevice, NULL));
        cuda(cudaMemcpyAsync(out, device, out_bytes, cudaMemcpyDeviceToHost, NULL));
        cuda(cudaStreamSynchronize(NULL));
        timing_add(&timing, (double)(mc_clock_ns() - start_ns) / MC_MS);
        require(memcmp(out, graph->offsets, out_bytes) == 0, "in the baseline: a copy is wrong");
    }
    cuda(cudaFree(device));
    cuda(cudaFreeHost(host));
    return json_pack("{sf}", "ms", timing.best_ms);
}

static int pass_failure(const struct mc_call *call, int code, const char *format, ...)
{
    (void)call, (void)format;
    return code;
}

/* With no executor, each device entry needs a launch of its own. */
static bool post_nothing(const struct mc_call *call, mc_grid_launcher *launcher, uint32_t entry,
                         uint64_t blocks, const void *arguments, uint64_t size_bytes)
{
    (void)call, (void)launcher, (void)entry, (void)blocks, (void)arguments, (void)size_bytes;
    return false;
}

static void *own_stream(const struct mc_call *call)
{
    return call->stream;
}

/* Load the probe plugin at "path" into this process, and run its first function once. Gives the
 * nanoseconds for that. */
json_t *order_load_in_place(const json_t *order)
{
    uint64_t start_ns = mc_clock_ns();
    /* It stays loaded: unloading would wait for the device, and is no part of what is timed. */
    void *library = dlopen(mc_json_text(order, "path"), RTLD_NOW | RTLD_LOCAL);
    const struct mc_plugin *plugin = library ? dlsym(library, "mc_plugin_entry") : NULL;
    if (!plugin)
        must(mc_fail(&failure, MC_ERR_FAILED, "the baseline cannot load: %s", dlerror()));
    static const struct mc_host host = {
        .size = sizeof host, .fail = pass_failure, .post = post_nothing, .stream = own_stream};
    cudaStream_t stream;
    cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    const struct mc_call call = {.size = sizeof call, .host = &host, .stream = stream};
    cuda(plugin->functions[0]->cuda(&call) ? cudaErrorUnknown : cudaStreamSynchronize(stream));
    cudaStreamDestroy(stream);
    return json_integer((json_int_t)(mc_clock_ns() - start_ns));
}

/* Fails unless this process's context is a client of MPS. */
json_t *order_mps(const json_t *order)
{
    (void)order;
    int enabled = 0;
#if CUDART_VERSION >= 12030
    cudaDeviceGetAttribute(&enabled, cudaDevAttrMpsEnabled, 0);
#endif
    require(enabled, "CUDA does not report MPS in use");
    return NULL;
}

/* The GPU's name. */
json_t *order_device(const json_t *order)
{
    (void)order;
    struct cudaDeviceProp properties;
    cudaError_t cause = cudaGetDeviceProperties(&properties, 0);
    if (cause != cudaSuccess)
        must(mc_fail(&failure, MC_ERR_DEVICE, "there is no GPU: %s", cudaGetErrorString(cause)));
    return json_string(properties.name);
}
