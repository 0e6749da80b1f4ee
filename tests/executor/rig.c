#include "rig.h"

#include "shm/wire/segment.h"
#include "tests/support/build.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MS = 60000, POOL_BYTES = RIG_CHUNKS * MC_POOL_CHUNK_BYTES };

static struct mc_message receive(struct rig *rig)
{
    struct mc_message message;
    assert_int_equal(poll(&(struct pollfd){rig->socket, POLLIN, 0}, 1, PATIENCE_MS), 1);
    assert_int_equal(mc_channel_receive(rig->socket, MC_CHANNEL_LONG, &message, NULL), 0);
    return message;
}

static json_t *ask(struct rig *rig, json_t *request, int fd)
{
    assert_int_equal(mc_channel_send(rig->socket, request, fd, MC_CHANNEL_WAIT, NULL), 0);
    return receive(rig).json;
}

static void expect_success(json_t *reply)
{
    if (json_object_get(reply, "error"))
        fail_msg("%s", mc_json_text(reply, "message"));
    json_decref(reply);
}

static void *create_shared(uint64_t size_bytes, int *fd_out)
{
    void *address = NULL;
    *fd_out = mc_segment_create("rig", size_bytes, NULL);
    assert_int_equal(mc_segment_map(*fd_out, size_bytes, &address, NULL), 0);
    return address;
}

static void spawn(struct rig *rig)
{
    int pair[2];
    struct test_path program = test_built("bin/manycore-executor");
    posix_spawn_file_actions_t actions;
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair), 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, pair[1], MC_EXECUTOR_SOCKET);
    assert_int_equal(posix_spawn(&rig->pid, program.text, &actions, NULL,
                                 (char *[]){program.text, NULL}, environ),
                     0);
    posix_spawn_file_actions_destroy(&actions);
    close(pair[1]);
    rig->socket = pair[0];
}

int rig_set_up(void **state)
{
    static struct rig rig;
    int fd;
    rig = (struct rig){.page = create_shared(sizeof *rig.page, &fd)};
    mc_ring_attach(&rig.commands, &rig.page->commands, rig.page->command_bytes,
                   MC_COMMAND_RING_BYTES);
    mc_ring_attach(&rig.events, &rig.page->events, rig.page->event_bytes, MC_EVENT_RING_BYTES);
    spawn(&rig);
    json_t *device = ask(&rig,
                         json_pack("{ss si ss si si si}", "op", "setup", "protocol",
                                   MC_EXECUTOR_PROTOCOL, "backend", test_backend(), "slots",
                                   MC_SLOTS_MAX, "threads", 8, "spin_ns", 20000),
                         fd);
    rig.asynchronous = strcmp(mc_json_text(device, "backend"), "cpu") != 0;
    expect_success(device);
    close(fd);
    *state = &rig;
    return 0;
}

int rig_load(struct rig *rig, int fd, struct mc_error *err)
{
    json_t *reply = ask(rig, json_pack("{ss ss}", "op", "load", "path", "test.so"), fd), *function;
    int rc = mc_json_to_error(reply, err);
    size_t i;
    json_array_foreach (json_object_get(reply, "functions"), i, function)
        assert_int_equal(
            mc_signature_create(function, &rig->functions[rig->function_count++], NULL), 0);
    json_decref(reply);
    close(fd);
    return rc;
}

int rig_load_file(struct rig *rig, const char *path, struct mc_error *err)
{
    return rig_load(rig, open(path, O_RDONLY | O_CLOEXEC), err);
}

void rig_go(struct rig *rig)
{
    expect_success(ask(rig, json_pack("{ss}", "op", "go"), -1));
    for (uint32_t i = 0; i < RIG_POOLS; i++) {
        int fd;
        rig->pools[i] = create_shared(POOL_BYTES, &fd);
        assert_int_equal(mc_channel_send(rig->socket, json_pack("{si}", "pool_bytes", POOL_BYTES),
                                         fd, MC_CHANNEL_WAIT, NULL),
                         0);
        close(fd);
        rig_command(rig, (struct mc_command){.record.kind = MC_COMMAND_POOL, .subject = i});
        rig_command(rig, (struct mc_command){
                             .record.kind = MC_COMMAND_GROW, .subject = i, .count = RIG_CHUNKS});
    }
}

int rig_go_live(void **state)
{
    struct mc_error err;
    rig_set_up(state);
    if (rig_load_file(*state, test_built("plugins/probe.so").text, &err) < 0 ||
        rig_load_file(*state, test_built("tests/executor/quirks.so").text, &err) < 0)
        fail_msg("%s", err.message);
    rig_go(*state);
    return 0;
}

int rig_quit(void **state)
{
    struct rig *rig = *state;
    int status = -1;
    for (uint32_t i = 0; i < RIG_POOLS; i++)
        rig_command(rig, (struct mc_command){.record.kind = MC_COMMAND_UNMAP, .subject = i});
    rig_command(rig, (struct mc_command){.record.kind = MC_COMMAND_QUIT});
    waitpid(rig->pid, &status, 0);
    close(rig->socket);
    while (rig->function_count)
        mc_signature_destroy(rig->functions[--rig->function_count]);
    /* cmocka does not count a group's failed teardown as a failure. */
    if (status != 0)
        abort();
    return 0;
}

struct rig_order rig_task(struct rig *rig, const char *function)
{
    uint32_t number = 0;
    while (strcmp(rig->functions[number]->name, function) != 0)
        assert_true(++number < rig->function_count);
    const struct mc_signature *signature = rig->functions[number];
    uint32_t ticket = ++rig->last_ticket;
    struct rig_order task = {.command = {.record.kind = MC_COMMAND_TASK,
                                         .job = ticket,
                                         .slots = 1,
                                         .owner = 1,
                                         .priority = ticket % MC_PRIORITY_COUNT},
                             .function = number};
    for (uint32_t i = 0; i < signature->param_count; i++)
        task.params[i] = signature->params[i].initial;
    return task;
}

void rig_set(struct rig *rig, struct rig_order *task, const char *param, const char *value)
{
    const struct mc_signature *signature = rig->functions[task->function];
    int index = mc_signature_find_param(signature, param, NULL);
    assert_true(index >= 0);
    assert_int_equal(mc_param_parse(&signature->params[index], value, &task->params[index], NULL),
                     0);
}

void rig_bind(struct rig_order *task, struct mc_payload input, uint64_t out_offset)
{
    task->ports[0] = input;
    task->ports[1] = (struct mc_payload){.offset = out_offset, .type = input.type};
}

static void push(struct rig *rig, struct mc_command command, struct mc_flow *flow)
{
    struct iovec parts[] = {{&command, sizeof command}, {flow, flow ? mc_flow_bytes(flow) : 0}};
    assert_true(mc_ring_push(&rig->commands, parts, MC_COUNT(parts)));
    if (!rig->holds_back && mc_ring_publish(&rig->commands))
        mc_channel_ring_bell(rig->socket);
}

void rig_send_flow(struct rig *rig, struct mc_command command, const struct rig_order *steps,
                   uint32_t count)
{
    union mc_flow_space space = {.flow.step_count = count};
    struct mc_flow *flow = &space.flow;
    struct mc_step_plan planned[MC_STEPS_MAX];
    struct mc_plan plan = {.steps = planned};
    for (uint32_t i = 0; i < count; i++) {
        planned[i].signature = rig->functions[steps[i].function];
        flow->port_count += planned[i].signature->port_count;
        flow->param_count += planned[i].signature->param_count;
    }
    for (uint32_t i = 0; i < count; i++) {
        struct mc_step step = mc_flow_set_step(flow, i, steps[i].function, planned[i].signature);
        memcpy(mc_flow_ports(flow) + step.first_port, steps[i].ports,
               step.port_count * sizeof *steps->ports);
        memcpy(mc_flow_params(flow) + step.first_param, steps[i].params,
               step.param_count * sizeof *steps->params);
    }
    assert_int_equal(mc_flow_plan(flow, &plan, NULL), 0);
    mc_flow_map(flow, &plan, steps->mapped ? UINT64_MAX : 0);
    push(rig, command, flow);
}

void rig_send(struct rig *rig, const struct rig_order *order)
{
    rig_send_flow(rig, order->command, order, 1);
}

void rig_command(struct rig *rig, struct mc_command command)
{
    push(rig, command, NULL);
}

const struct rig_event *rig_await(struct rig *rig)
{
    static struct rig_event taken;
    int size;
    while (!(size = mc_ring_take(&rig->events, &taken, offsetof(struct rig_event, message)))) {
        if (mc_ring_sleep(&rig->events))
            expect_success(receive(rig).json);
        mc_ring_wake(&rig->events);
    }
    assert_true(size > 0);
    if (mc_ring_room_awaited(&rig->events))
        mc_channel_ring_bell(rig->socket);
    taken.length = taken.event.shape_words ? mc_shape_length(taken.words[0], taken.words + 1) : 0;
    taken.message = (const char *)&taken.words[taken.event.shape_words];
    taken.report = taken.message + strlen(taken.message) + 1;
    return &taken;
}

const struct rig_event *rig_run(struct rig *rig, const struct rig_order *task)
{
    rig_send(rig, task);
    const struct rig_event *done = rig_await(rig);
    assert_int_equal(done->event.record.kind, MC_EVENT_DONE);
    assert_int_equal(done->event.job, task->command.job);
    return done;
}

void rig_fill(unsigned char *bytes, uint64_t count, uint32_t seed)
{
    for (uint64_t i = 0; i < count; i++)
        bytes[i] = (unsigned char)(1 + (i + seed) % 251);
}
