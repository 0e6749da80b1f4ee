#include "tools/bench/runtime/crowd.h"

#include "shm/base/fail.h"
#include "shm/base/path.h"
#include "shm/base/text.h"
#include "tools/bench/bench.h"
#include "tools/bench/process.h"
#include "tools/bench/runtime/direct.h"
#include "tools/bench/runtime/served.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* Time for every member to get its order before the turn starts. */
#define NOTICE_NS (2 * MC_MS)
/* Contexts that are created at once hold each other up. */
#define REPLY_LIMIT_NS (2 * BENCH_PATIENCE_NS)

struct order {
    struct work work;
    enum way way;
    struct turn turn;
    char socket_option[256];
    char mps_folder[256];
};

struct reply {
    struct turn turn;
    struct mc_error err; /* its code is 0 after success */
};

struct view {
    struct runner runner;
    struct crowd *crowd;
    enum way way;
};

struct crowd {
    struct order order;
    uint32_t count;
    pid_t pids[CROWD_MAX];
    int fds[CROWD_MAX];
    struct view views[WAY_COUNT];
};

static int add_member(struct crowd *crowd, const char *program, struct mc_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return mc_fail_errno(err, "cannot make a socket pair");
    const char *argv[] = {program, CROWD_ARGUMENT, NULL};
    int code = bench_process_start(argv, ends[1], &crowd->pids[crowd->count], err);
    close(ends[1]);
    if (code)
        close(ends[0]);
    else
        crowd->fds[crowd->count++] = ends[0];
    return code;
}

int crowd_start(uint32_t count, const struct work *work, const char *socket_option,
                const char *mps_folder, struct crowd **crowd_out, struct mc_error *err)
{
    struct crowd *crowd = calloc(1, sizeof *crowd);
    if (!crowd)
        return mc_fail_memory(err);
    struct order *order = &crowd->order;
    order->work = *work;
    mc_text_copy(order->socket_option, sizeof order->socket_option, socket_option);
    mc_text_copy(order->mps_folder, sizeof order->mps_folder, mps_folder ? mps_folder : "");
    char program[PATH_MAX];
    int code = mc_path_program("manycore-bench", program, err);
    while (!code && crowd->count < count)
        code = add_member(crowd, program, err);
    if (code)
        crowd_stop(crowd);
    else
        *crowd_out = crowd;
    return code;
}

static int hear(int fd, uint64_t deadline_ns, struct turn *turn, struct mc_error *err)
{
    uint64_t left_ns = deadline_ns - mc_min(deadline_ns, mc_clock_ns());
    if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)(left_ns / MC_MS)) != 1)
        return mc_fail(err, MC_ERR_TIMEOUT, "a client process does not answer");
    struct reply reply;
    if (recv(fd, &reply, sizeof reply, 0) != sizeof reply)
        return mc_fail(err, MC_ERR_CRASHED, "a client process died");
    if (reply.err.code)
        return mc_fail(err, reply.err.code, "%s", reply.err.message);
    turn->done += reply.turn.done;
    turn->finish_ns = mc_max(turn->finish_ns, reply.turn.finish_ns);
    return 0;
}

static int run(struct runner *runner, struct turn *turn, struct mc_error *err)
{
    const struct view *view = (struct view *)runner;
    struct crowd *crowd = view->crowd;
    turn->start_ns += NOTICE_NS;
    turn->end_ns += NOTICE_NS;
    crowd->order.way = view->way;
    crowd->order.turn = (struct turn){turn->start_ns, turn->end_ns, .warm_up = turn->warm_up};
    for (uint32_t i = 0; i < crowd->count; i++)
        send(crowd->fds[i], &crowd->order, sizeof crowd->order, MSG_NOSIGNAL);
    int code = 0;
    for (uint32_t i = 0; !code && i < crowd->count; i++)
        code = hear(crowd->fds[i], turn->end_ns + REPLY_LIMIT_NS, turn, err);
    return code;
}

int crowd_runner(struct crowd *crowd, enum way way, struct runner **runner_out,
                 struct mc_error *err)
{
    crowd->views[way] = (struct view){{.run = run}, crowd, way};
    struct runner *runner = &crowd->views[way].runner;
    return runner_deliver(runner, runner_run(runner, 0, NULL, err), runner_out);
}

void crowd_stop(struct crowd *crowd)
{
    if (!crowd)
        return;
    for (uint32_t i = 0; i < crowd->count; i++)
        close(crowd->fds[i]);
    uint64_t deadline_ns = mc_clock_ns() + 5 * MC_SECOND;
    for (uint32_t i = 0; i < crowd->count; i++)
        if (!bench_process_wait(crowd->pids[i], deadline_ns - mc_min(deadline_ns, mc_clock_ns())))
            bench_process_stop(crowd->pids[i]);
    free(crowd);
}

struct member {
    struct mc_client *client;
    struct runner *runners[WAY_COUNT];
};

static int prepare(struct member *member, const struct order *order, struct mc_error *err)
{
    struct runner **runner = &member->runners[order->way];
    if (order->way == WAY_MANYCORE) {
        int code =
            mc_client_open((const char *[]){order->socket_option, NULL}, &member->client, err);
        return code ? code : served_open(member->client, &order->work, runner, err);
    }
    /* One stream needs no more hardware queues than the default, and MPS has few to give. */
    unsetenv("CUDA_DEVICE_MAX_CONNECTIONS");
    if (order->mps_folder[0])
        setenv("CUDA_MPS_PIPE_DIRECTORY", order->mps_folder, 1);
    int code = direct_open(&order->work, order->way, runner, err);
    return code || !order->mps_folder[0] ? code : direct_require_mps(err);
}

static int obey(struct member *member, const struct order *order, struct reply *reply)
{
    int code = member->runners[order->way] ? 0 : prepare(member, order, &reply->err);
    if (code)
        return code;
    struct runner *runner = member->runners[order->way];
    bench_sleep_until(order->turn.start_ns);
    return runner->run(runner, &reply->turn, &reply->err);
}

int crowd_serve(void)
{
    struct member member = {0};
    struct order order;
    while (recv(STDIN_FILENO, &order, sizeof order, 0) == sizeof order && order.way < WAY_COUNT) {
        struct reply reply = {.turn = order.turn};
        reply.err.code = obey(&member, &order, &reply);
        send(STDOUT_FILENO, &reply, sizeof reply, MSG_NOSIGNAL);
    }
    for (size_t way = 0; way < WAY_COUNT; way++)
        runner_close(member.runners[way]);
    if (member.client)
        mc_client_close(member.client);
    return EXIT_SUCCESS;
}
