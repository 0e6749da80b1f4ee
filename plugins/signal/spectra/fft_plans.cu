#include "fft_plans.h"
#include "signal/base/launch.cuh"

#include <cstdlib>
#include <cufft.h>
#include <pthread.h>

constexpr int PLANS_MAX = 128;

struct cached_plan {
    int32_t size, count; /* 0 in a free entry */
    cufftHandle handle;
    size_t work_bytes;
    uint64_t last_use;
};

struct fft_plans {
    cached_plan entries[PLANS_MAX];
    uint64_t uses;
};

/* The first plans serve every slot and last as long as the executor, so that a task on a new slot
 * makes none. Runs on several streams share no work area. Later plans are each slot's own. */
static struct shared_plan {
    int32_t size, count;
    pthread_mutex_t lock; /* for `plan`, while it is made or launched */
    cached_plan plan;
} shared_plans[PLANS_MAX];

static shared_plan *find_shared(int32_t size, int32_t count)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    shared_plan *entry = shared_plans, *end = entry + PLANS_MAX;
    pthread_mutex_lock(&lock);
    while (entry < end && entry->size && (entry->size != size || entry->count != count))
        entry++;
    if (entry < end && !entry->size)
        *entry = {size, count, PTHREAD_MUTEX_INITIALIZER, {}};
    pthread_mutex_unlock(&lock);
    return entry < end ? entry : nullptr;
}

static int fail_cufft(const mc_call *call, const char *action, int32_t size, cufftResult status)
{
    return call->host->fail(call, status == CUFFT_ALLOC_FAILED ? MC_ERR_NO_MEMORY : MC_ERR_DEVICE,
                            "cuFFT could not %s transforms of size %d (error %d)", action, size,
                            static_cast<int>(status));
}

static cufftResult make_plan(cached_plan *plan, int32_t size, int32_t count)
{
    cufftResult status = cufftCreate(&plan->handle);
    if (status != CUFFT_SUCCESS)
        return status;
    status = cufftSetAutoAllocation(plan->handle, 0);
    if (status == CUFFT_SUCCESS)
        status = cufftMakePlan1d(plan->handle, size, CUFFT_C2C, count, &plan->work_bytes);
    if (status != CUFFT_SUCCESS) {
        cufftDestroy(plan->handle);
        return status;
    }
    plan->size = size;
    plan->count = count;
    return CUFFT_SUCCESS;
}

/* The plan that fits, or else the entry that has gone unused for longest. */
static cached_plan *find_entry(fft_plans *plans, int32_t size, int32_t count)
{
    cached_plan *oldest = plans->entries;
    for (cached_plan &plan : plans->entries) {
        if (plan.size == size && plan.count == count)
            return &plan;
        if (plan.last_use < oldest->last_use)
            oldest = &plan;
    }
    return oldest;
}

static int fit_plan(cached_plan *plan, const mc_call *call, int32_t size, int32_t count)
{
    if (plan->size != size || plan->count != count) {
        if (plan->size) {
            cudaStreamSynchronize(mc_stream_of(call)); /* its last run may not have ended */
            cufftDestroy(plan->handle);
            *plan = {};
        }
        cufftResult status = make_plan(plan, size, count);
        if (status != CUFFT_SUCCESS)
            return fail_cufft(call, "plan", size, status);
    }
    return 0;
}

void fft_plans_destroy(fft_plans *plans)
{
    if (!plans)
        return;
    for (cached_plan &plan : plans->entries)
        if (plan.size)
            cufftDestroy(plan.handle);
    free(plans);
}

static int run_plan(cached_plan *plan, const mc_call *call, const fft_batch *batch)
{
    int rc = fit_plan(plan, call, batch->size, batch->count);
    if (rc < 0)
        return rc;
    if (plan->work_bytes > batch->work_bytes)
        return call->host->fail(call, MC_ERR_UNSUPPORTED,
                                "size = %d needs too large a work area; use a power of two",
                                batch->size);
    /* A complex transform out of place leaves its input alone. */
    auto *from = reinterpret_cast<cufftComplex *>(const_cast<sample *>(batch->from));
    cufftResult status = cufftSetStream(plan->handle, mc_stream_of(call));
    if (status == CUFFT_SUCCESS)
        status = cufftSetWorkArea(plan->handle, batch->work);
    if (status == CUFFT_SUCCESS)
        status = cufftExecC2C(plan->handle, from, reinterpret_cast<cufftComplex *>(batch->to),
                              CUFFT_FORWARD);
    return status == CUFFT_SUCCESS ? 0 : fail_cufft(call, "run", batch->size, status);
}

int fft_plans_run(fft_plans **plans, const mc_call *call, const fft_batch *batch)
{
    if (shared_plan *shared = find_shared(batch->size, batch->count)) {
        pthread_mutex_lock(&shared->lock);
        int rc = run_plan(&shared->plan, call, batch);
        pthread_mutex_unlock(&shared->lock);
        return rc;
    }
    if (!*plans && !(*plans = static_cast<fft_plans *>(calloc(1, sizeof(fft_plans)))))
        return call->host->fail(call, MC_ERR_NO_MEMORY, "no memory for cuFFT's plans");
    cached_plan *plan = find_entry(*plans, batch->size, batch->count);
    plan->last_use = ++(*plans)->uses;
    return run_plan(plan, call, batch);
}
