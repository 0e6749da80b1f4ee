/* The orders that any loop takes, whether the daemon does its work or this process. */
#include "tools/bench/runtime/work.h"

#include "shm/base/value.h"

#include <poll.h>
#include <unistd.h>

struct work work_read(const json_t *order)
{
    uint32_t signal = SIGNAL_NONE;
    if (*mc_json_text(order, "signal"))
        must(mc_value_choice("signal", mc_json_text(order, "signal"), "none|power|fir|fft|spectra",
                             &signal, &failure));
    struct work work = {
        .ms = order_number(order, "ms"),
        .bytes = (uint64_t)order_number(order, "bytes"),
        .waves = (uint32_t)order_number(order, "waves"),
        .steps = (uint32_t)order_number(order, "steps"),
        .depth = (uint32_t)order_number(order, "depth"),
        .signal = (enum signal_job)signal,
    };
    work.type = signal ? MC_CF32 : MC_U8;
    work.out_type = signal == SIGNAL_POWER || signal == SIGNAL_SPECTRA ? MC_F32 : work.type;
    work.length = work.bytes / mc_type_size(work.type);
    work.out_bytes = work.length * mc_type_size(work.out_type);
    return work;
}

void *work_loop_create(const json_t *order, size_t size, const struct loop_ops *ops)
{
    struct work work = work_read(order);
    struct loop *loop = worker_allocate(1, size);
    *loop = (struct loop){
        .ops = ops,
        .lanes = work.depth,
        .group = 1,
        .period_ns = (uint64_t)(order_number(order, "period_ms") * MC_MS),
        .least_ns = (uint64_t)(work.ms * MC_MS / 2), /* the GPU's timer may be coarse */
        .begun_ns = worker_allocate(work.depth, sizeof(uint64_t)),
    };
    return loop;
}

static bool order_is_waiting(void)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

/* Run "loop" for "ms", from "start_ns" or from now. With "repeat", go on until the next order. */
json_t *order_turn(const json_t *order)
{
    struct loop *loop = worker_find(json_object_get(order, "loop"));
    struct turn turn = {.warm_up = mc_json_flag(order, "warm_up"),
                        .timed = mc_json_flag(order, "timed")};
    uint64_t span_ns = (uint64_t)(order_number(order, "ms") * MC_MS);
    uint64_t start_ns = (uint64_t)json_integer_value(json_object_get(order, "start_ns"));
    if (start_ns)
        loop_sleep_until(start_ns);
    else
        start_ns = mc_clock_ns();
    turn.end_ns = start_ns;
    do {
        turn.end_ns += span_ns;
        must(loop_run(loop, &turn, &failure));
    } while (mc_json_flag(order, "repeat") && !order_is_waiting());
    return json_pack("{sI sI}", "done", (json_int_t)turn.done, "took_ns",
                     (json_int_t)(turn.finish_ns - start_ns));
}

/* Those of all its timed turns, in nanoseconds. */
json_t *order_latencies(const json_t *order)
{
    const struct loop *loop = worker_find(json_object_get(order, "loop"));
    json_t *all = json_array();
    for (size_t i = 0; i < loop->latency_count; i++)
        require(!json_array_append_new(all, json_integer((json_int_t)loop->latencies_ns[i])),
                "out of memory");
    return all;
}

/* Start the first lane, and leave it running. */
json_t *order_begin(const json_t *order)
{
    struct loop *loop = worker_find(json_object_get(order, "loop"));
    loop->begun_ns[0] = mc_clock_ns();
    must(loop->ops->begin(loop, 0, &failure));
    return NULL;
}

/* Wait for that lane. With "begin", start it first. Gives the nanoseconds since its start. */
json_t *order_wait(const json_t *order)
{
    struct loop *loop = worker_find(json_object_get(order, "loop"));
    if (mc_json_flag(order, "begin"))
        order_begin(order);
    must(loop->ops->wait(loop, &(uint32_t){0}, &failure));
    return json_integer((json_int_t)(mc_clock_ns() - loop->begun_ns[0]));
}
