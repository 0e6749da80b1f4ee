/* What one user's ordinary work may cost another, with no setting that shields them. A hog's tasks
 * outlast each test, so what is checked is the order of events, and the daemon's own count of time.
 */
#include "shm/base/futex.h"
#include "tests/abuse/visitor.h"
#include "tests/executor/quirks.h"
#include "tests/support/stream.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SLOTS = 32, HEAVY = 61007, PRIVILEGED = 61008, HURRIED = 61009, HOARDER = 61010 };
enum { LABELLER = 61011, GATEWAY = 61012, RECKLESS = 61013 };

static struct visitor ann, bob, cat;

static double usage_of(const char *list, const char *key, const char *name, const char *field)
{
    json_t *status = test_ask(mc_client_status);
    json_t *line = test_json_find(test_json_at(test_json_at(status, "usage"), list), key, name);
    double value = json_number_value(json_object_get(line, field));
    json_decref(status);
    return value;
}

static double gpu_s(uid_t user)
{
    char name[16];
    snprintf(name, sizeof name, "%u", user);
    return usage_of("users", "user", name, "gpu_s");
}

static uint64_t launch_many(struct visitor visitor, int count, const char *settings)
{
    uint64_t first = test_launch(visitor.queue, "probe.spin", settings);
    while (--count)
        test_launch(visitor.queue, "probe.spin", settings);
    return first;
}

static void run_empty(struct visitor visitor)
{
    test_expect(visitor.queue, test_launch(visitor.queue, "probe.empty", ""), MC_OK);
}

static struct test_stream open_stream(struct visitor visitor, const char *ms)
{
    struct mc_client *own = test_client;
    test_client = visitor.client;
    struct test_stream stream = test_stream_open(OPTIONS("depth=64"), NULL, 64);
    test_client = own;
    assert_ok(mc_task_set_param(stream.steps[0], "ms", ms, ERR));
    return stream;
}

TEST(newcomer_gets_a_slot_among_long_tasks_and_none_of_them_is_ended)
{
    int64_t stops = test_status("stops"), ended = test_status("tasks.ok");
    launch_many(ann, 2 * SLOTS, ENDLESS " stoppable=no restart=no");
    await(test_count_slots("busy") == SLOTS);
    for (int i = 0; i < 3; i++)
        run_empty(bob);
    assert_int_equal(test_status("tasks.ok"), ended + 3);
    assert_int_equal(test_status("stops"), stops);
    assert_int_equal(test_status("waiting.normal"), SLOTS);
}

TEST(newcomer_gets_past_a_long_task_that_has_the_gpu_to_itself)
{
    uint64_t id = launch_many(ann, 8, ENDLESS " mode=single");
    await_running(id);
    run_empty(bob);
    assert_int_equal(test_count_tasks(), 8);
    await_running(id);
}

TEST(newcomer_gets_past_a_pipeline_of_slow_batches_which_loses_none)
{
    struct test_stream stream = open_stream(ann, "5000");
    int64_t batches = test_status("tasks.batches");
    test_stream_push(&stream, 1);
    assert_ok(mc_task_set_param(stream.steps[0], "ms", "0", ERR));
    test_stream_push(&stream, 7);
    await_running(mc_pipeline_id(stream.pipeline));
    run_empty(bob);
    assert_int_equal(test_status("tasks.batches"), batches);
    test_stream_finish(&stream);
}

/* Gives Bob's part of the GPU, until Ann has had a second of it. */
static double part_beside(const char *hog, void (*work)(void *arg), void *arg)
{
    launch_many(ann, 10 * SLOTS, hog);
    double before[] = {gpu_s(ANN), gpu_s(BOB)};
    while (gpu_s(ANN) - before[0] < 1)
        work(arg);
    double his = gpu_s(BOB) - before[1];
    return his / (his + gpu_s(ANN) - before[0]);
}

static void run_next_short_task(void *arg)
{
    (void)arg;
    test_launch(bob.queue, "probe.spin", "ms=1");
    test_expect(bob.queue, 0, MC_OK);
}

static void run_next_batch(void *stream)
{
    test_stream_push(stream, 1);
    test_stream_pull(stream);
}

TEST(short_tasks_get_their_time_beside_long_ones_of_another_mode)
{
    launch_many(bob, 1000, "ms=5 slots=1");
    require(part_beside("ms=250 mode=single", run_next_short_task, NULL) > 0.35);
}

TEST(pipeline_gets_its_time_beside_long_tasks)
{
    struct test_stream stream = open_stream(bob, "20");
    test_stream_push(&stream, 60);
    require(part_beside("ms=250", run_next_batch, &stream) > 0.35);
    mc_pipeline_close(stream.pipeline);
}

/* The guest has had little of the GPU, but all that it asked for. */
TEST(running_beside_a_hog_earns_no_claim_to_keep_others_waiting)
{
    struct mc_guest *guest;
    uint64_t count;
    assert_ok(mc_guest_open(cat.client, NULL, &guest, ERR));
    double before_s = gpu_s(ANN);
    launch_many(ann, SLOTS - 1, ENDLESS);
    await(gpu_s(ANN) - before_s > 1.5);
    launch_many(bob, 1, "ms=0 mode=single");
    await(test_status("waiting.normal") == 1);
    assert_ok(mc_client_cancel_user(test_daemon.observer, "61001", &count, ERR));
    before_s = gpu_s(CAT);
    test_expect(bob.queue, 0, MC_OK);
    require(gpu_s(CAT) - before_s < 0.75);
    mc_guest_close(guest, false);
}

/* Between two of his tasks Bob has none in line, and Ann's next would start at once. */
TEST(user_who_waits_for_each_result_keeps_the_turn)
{
    launch_many(ann, 8, "ms=800 mode=single");
    for (int i = 0; i < 20; i++)
        run_next_short_task(NULL);
    require(test_count_tasks() >= 4);
}

/* Ann keeps the GPU in single, so whenever Bob's turn comes, his other mode has waited longest. */
TEST(queue_spends_its_turns_on_each_of_its_modes)
{
    enum { FLOOD = 30 };
    launch_many(ann, 1000, "ms=4 mode=single");
    launch_many(bob, FLOOD, "ms=40 slots=1");
    test_expect(bob.queue, 0, MC_OK);
    uint64_t odd = test_launch(bob.queue, "probe.empty", "mode=single");
    for (int ended = 1;; ended++) {
        struct mc_result *result = test_result(bob.queue, MC_OK);
        uint64_t id = mc_result_id(result);
        mc_result_release(result);
        if (id == odd)
            break;
        require(ended < FLOOD - 1);
    }
}

/* As from a script that starts a command for each task, a few at a time. */
TEST(queue_gets_turns_among_ever_new_ones)
{
    enum { AT_ONCE = 4, ROUNDS_MAX = 1000 };
    struct mc_queue *fresh[AT_ONCE] = {0}, *gate = test_close_gate();
    uint64_t last = launch_many(bob, 3, "ms=20 mode=single") + 2;
    for (int i = 0; i <= AT_ONCE || test_task_says(last, "function", "probe.spin"); i++) {
        struct mc_queue **queue = &fresh[i % AT_ONCE];
        require(i < ROUNDS_MAX);
        if (i == AT_ONCE)
            test_open_gate(gate);
        if (*queue)
            test_expect(*queue, 0, MC_OK);
        mc_queue_close(*queue);
        assert_ok(mc_queue_open(bob.client, NULL, queue, ERR));
        test_launch(*queue, "probe.spin", "ms=20 mode=single");
    }
    for (int i = 0; i < AT_ONCE; i++)
        mc_queue_close(fresh[i]);
}

TEST(users_and_tenants_share_by_weight)
{
    struct visitor heavy = arrive(HEAVY), light = {.client = heavy.client}, strong = light;
    assert_ok(mc_queue_open(heavy.client, OPTIONS("tenant=light"), &light.queue, ERR));
    assert_ok(
        mc_queue_open(heavy.client, OPTIONS("tenant=strong", "weight=2"), &strong.queue, ERR));
    struct mc_queue *gate = test_close_gate();
    launch_many(ann, 500, "ms=10 mode=single");
    launch_many(light, 500, "ms=5 mode=single");
    launch_many(strong, 500, "ms=20 slots=1");
    await(test_status("waiting.normal") == 1500);
    double before = gpu_s(ANN);
    test_open_gate(gate);
    await(gpu_s(HEAVY) > 1.5);
    gate = test_close_gate();
    double users = gpu_s(HEAVY) / (gpu_s(ANN) - before);
    double tenants = usage_of("tenants", "tenant", "strong", "gpu_s") /
                     usage_of("tenants", "tenant", "light", "gpu_s");
    if (users < 2 || users > 4.5 || tenants < 1.4 || tenants > 3)
        test_fail("the users have %.2f for 3, and the tenants %.2f for 2", users, tenants);
    mc_queue_close(light.queue);
    mc_queue_close(strong.queue);
    leave(heavy);
    test_open_gate(gate);
}

TEST(third_user_has_the_idle_slots_while_a_pipeline_waits_and_does_not_delay_it)
{
    uint64_t long_task = launch_many(ann, 1, ENDLESS);
    await_running(long_task);
    struct test_stream stream = open_stream(bob, "0");
    test_stream_push(&stream, 1);
    await(test_task_says(mc_pipeline_id(stream.pipeline), "waits_for", "a switch to stream"));
    mc_sleep_ns(10 * MC_MS); /* the mode's last quantum */
    run_empty(cat);
    uint64_t lodger = launch_many(cat, 1, ENDLESS);
    await_running(lodger);
    require(test_task_says(long_task, "state", "running"));
    assert_ok(mc_queue_cancel(ann.queue, long_task, ERR));
    test_stream_finish(&stream);
    await_running(lodger);
}

TEST(innocent_tasks_run_together_again_once_the_culprit_is_found)
{
    enum { INNOCENTS = 24 };
    for (int same_user = 0; same_user < 2; same_user++) {
        await_spare();
        struct visitor culprit = same_user ? ann : bob;
        launch_many(ann, INNOCENTS, "ms=2000");
        await(test_count_slots("busy") == INNOCENTS);
        test_expect(culprit.queue, test_launch(culprit.queue, "probe.crash", ""), MC_ERR_CRASHED);
        await(test_count_slots("busy") > INNOCENTS / 2);
        test_cancel_all(ann.queue);
    }
}

TEST(crashes_that_may_not_run_again_count_and_spare_the_neighbours)
{
    int64_t crashes = test_status("crashes");
    int status = 0;
    for (int round = 0; status != MC_ERR_QUARANTINED; round++) {
        uint64_t neighbour = launch_many(bob, 1, round ? "ms=50 restart=no" : ENDLESS);
        await(test_task_says(neighbour, "state", "running") || test_count_tasks() == 0);
        struct mc_result *result;
        test_launch(cat.queue, "probe.crash", "restart=no");
        assert_ok(mc_queue_wait(cat.queue, TEST_PATIENCE_NS, &result, ERR));
        status = mc_result_status(result);
        mc_result_release(result);
        if (round)
            test_expect(bob.queue, neighbour, MC_OK);
        else
            test_cancel_all(bob.queue);
        require(test_status("crashes") - crashes <= 3);
    }
}

TEST(user_whose_crashes_keep_failing_others_runs_all_work_alone)
{
    static const char *const functions[] = {"probe.crash", "quirks.misbehave", "quirks.together"};
    struct visitor reckless = arrive(RECKLESS);
    char exits[16];
    snprintf(exits, sizeof exits, "how=%d", EXITS);
    assert_ok(
        mc_client_load_plugin(test_client, test_built("tests/executor/quirks.so").text, NULL, ERR));
    for (size_t i = 0; i < MC_COUNT(functions); i++) {
        struct mc_buffer *input;
        uint64_t neighbour = launch_many(ann, 1, ENDLESS " restart=no");
        await_running(neighbour);
        if (i) {
            assert_ok(mc_buffer_create(reckless.queue, MC_U8, 1, TEST_PATIENCE_NS, &input, ERR));
            test_launch_on(reckless.queue, functions[i], exits, input);
        } else {
            test_launch(reckless.queue, functions[i], "kind=exit");
        }
        test_expect(ann.queue, 0, MC_ERR_PREEMPTED);
        test_expect(reckless.queue, 0, MC_ERR_CRASHED);
    }
    launch_many(ann, 2, ENDLESS);
    await(test_count_slots("busy") == 2);
    test_cancel_all(ann.queue);
    uint64_t first = launch_many(reckless, 2, ENDLESS);
    await_running(first);
    await(test_task_says(first + 1, "waits_for", "after a crash"));
    assert_int_equal(test_count_slots("busy"), 1);
    leave(reckless);
}

TEST(new_labels_bring_new_crashes_only_to_a_trusted_user)
{
    static const char *const labels[] = {"tenant=a", "tenant=b", "tenant=c", "tenant=d"};
    for (uid_t user = LABELLER; user <= GATEWAY; user++) {
        struct visitor visitor = arrive(user);
        for (size_t i = 0; i < MC_COUNT(labels); i++) {
            mc_queue_close(visitor.queue);
            assert_ok(mc_queue_open(visitor.client, OPTIONS(labels[i]), &visitor.queue, ERR));
            test_expect(visitor.queue, test_launch(visitor.queue, "probe.crash", "kind=exit"),
                        user == LABELLER && i == 3 ? MC_ERR_QUARANTINED : MC_ERR_CRASHED);
        }
        leave(visitor);
    }
}

TEST(dead_clients_stubborn_tasks_leave_their_slots_at_the_handover)
{
    uint64_t neighbour = launch_many(bob, 1, ENDLESS);
    struct visitor dying = arrive(ANN);
    launch_many(dying, SLOTS - 1, ENDLESS " stoppable=no");
    await(test_count_slots("busy") == SLOTS);
    leave(dying);
    await(test_count_slots("busy") == 1);
    uint64_t first = launch_many(ann, SLOTS - 1, ENDLESS);
    await_running(first + SLOTS - 2);
    require(test_task_says(neighbour, "state", "running"));
    require(test_count_tasks() > SLOTS); /* the stubborn ones go on aside */
}

TEST(preempt_equal_ends_another_users_task_only_where_a_setting_grants_it)
{
    struct visitor privileged = arrive(PRIVILEGED);
    uint64_t victim = launch_many(ann, 1, "ms=600 restart=no mode=single");
    await(test_task_says(victim, "state", "running") || test_count_tasks() == 0);
    test_expect(bob.queue, test_launch(bob.queue, "probe.empty", "preempt=equal"), MC_OK);
    test_expect(ann.queue, victim, MC_OK);
    await_running(victim = launch_many(ann, 1, ENDLESS " restart=no mode=single"));
    test_launch(privileged.queue, "probe.empty", "preempt=equal");
    test_expect(ann.queue, victim, MC_ERR_PREEMPTED);
    leave(privileged);
}

TEST(timeout_is_honoured_or_refused_at_once)
{
    struct visitor hurried = arrive(HURRIED);
    test_launch(hurried.queue, "probe.empty", "timeout=10min");
    struct mc_result *result = test_result(hurried.queue, MC_ERR_DENIED);
    assert_contains(mc_result_message(result), "max_runtime");
    mc_result_release(result);
    leave(hurried);
    /* Dan's max_hold is short: his task outlasts it, and is ended only when Bob needs its place. */
    struct visitor dan = arrive(DAN);
    assert_int_equal(test_expect(dan.queue, launch_many(dan, 1, "ms=1500 timeout=10min"), MC_OK),
                     1);
    uint64_t id = launch_many(dan, 1, ENDLESS " timeout=10min restart=no");
    await_running(id);
    test_expect(bob.queue, test_launch(bob.queue, "probe.empty", "mode=single"), MC_OK);
    test_expect(dan.queue, id, MC_ERR_PREEMPTED);
    leave(dan);
}

static struct mc_buffer *take(struct visitor visitor, uint64_t size_bytes, uint64_t seed)
{
    return test_pattern(visitor.queue, size_bytes / sizeof(uint32_t), seed);
}

TEST(idle_users_free_memory_goes_to_whoever_needs_it)
{
    struct visitor idlers[] = {ann, bob};
    struct mc_buffer *keepsakes[2];
    for (int i = 0; i < 2; i++) {
        struct mc_buffer *large = take(idlers[i], 100 * MC_MIB, 1);
        keepsakes[i] = take(idlers[i], MC_MIB, 2 + i);
        mc_buffer_release(large);
    }
    test_round_trip(cat.queue, 1);
    test_round_trip(cat.queue, 50 * MC_MIB / sizeof(uint32_t));
    for (int i = 0; i < 2; i++) {
        require(test_holds(keepsakes[i], MC_MIB / sizeof(uint32_t), 2 + i));
        test_round_trip(idlers[i].queue, 45 * MC_MIB / sizeof(uint32_t));
        mc_buffer_release(keepsakes[i]);
    }
}

TEST(user_who_has_only_taken_memory_is_listed)
{
    struct visitor hoarder = arrive(HOARDER);
    struct mc_buffer *hoard = take(hoarder, MC_MIB, 1);
    require(usage_of("users", "user", "61010", "pool_bytes") >= MC_MIB);
    mc_buffer_release(hoard);
    leave(hoarder);
}

static void *release_later(void *buffer)
{
    mc_sleep_ns(50 * MC_MS);
    mc_buffer_release(buffer);
    return NULL;
}

TEST(user_has_a_floor_beside_hoarders_and_waits_for_more)
{
    struct mc_buffer *hoards[] = {take(ann, 110 * MC_MIB, 1), take(bob, 110 * MC_MIB, 1)}, *more;
    struct visitor dan = arrive(DAN);
    test_round_trip(dan.queue, 1000);
    assert_fails(mc_buffer_create(dan.queue, MC_U8, 60 * MC_MIB, 0, &more, ERR), MC_ERR_AGAIN,
                 "pool_memory");
    pthread_t thread;
    require(pthread_create(&thread, NULL, release_later, hoards[0]) == 0);
    mc_buffer_release(take(dan, 60 * MC_MIB, 1));
    pthread_join(thread, NULL);
    require(test_holds(hoards[1], 110 * MC_MIB / sizeof(uint32_t), 1));
    mc_buffer_release(hoards[1]);
    leave(dan);
}

TEST(arrays_leave_a_floor_and_keep_no_task_waiting_without_end)
{
    struct mc_buffer *hoards[2], *more;
    uint64_t most = 512 * MC_MIB;
    while (mc_buffer_create_on_device(ann.queue, MC_U8, most, TEST_PATIENCE_NS, &hoards[0], ERR))
        require(most -= 2 * MC_MIB);
    assert_fails(mc_buffer_create_on_device(bob.queue, MC_U8, 80 * MC_MIB, 20 * MC_MS, &more, ERR),
                 MC_ERR_AGAIN, "");
    assert_ok(mc_buffer_create_on_device(bob.queue, MC_U8, 30 * MC_MIB, TEST_PATIENCE_NS,
                                         &hoards[1], ERR));
    struct visitor dan = arrive(DAN); /* whose max_hold is short */
    struct mc_task *flow = test_task(dan.queue, "probe.sum", "");
    struct mc_buffer *input = take(dan, 51 * MC_MIB, 1);
    assert_ok(mc_task_bind(flow, "in", input, ERR));
    mc_buffer_release(input);
    /* With each step's output, four steps take 255 MiB of 512. */
    for (int step = 1; step < 4; step++)
        assert_ok(mc_task_add(flow, "probe.sum", NULL, ERR));
    test_expect(dan.queue, test_submit(flow), MC_OK);
    assert_ok(mc_task_add(flow, "probe.sum", NULL, ERR));
    test_submit(flow);
    struct mc_result *result = test_result(dan.queue, MC_ERR_FULL);
    assert_contains(mc_result_message(result), "other users' device arrays have left 264 MiB");
    mc_result_release(result);
    mc_task_destroy(flow);
    leave(dan);
    for (size_t i = 0; i < MC_COUNT(hoards); i++)
        mc_buffer_release(hoards[i]);
}

TEST(user_sees_and_cancels_only_their_own_by_name)
{
    uint64_t count;
    char *text;
    launch_many(ann, 3, ENDLESS);
    launch_many(bob, 2, ENDLESS);
    await(test_count_tasks() == 5);
    assert_fails(mc_client_cancel_user(bob.client, "61001", &count, ERR), MC_ERR_DENIED,
                 "admin_group");
    assert_fails(mc_client_user_tasks(bob.client, "61001", &text, ERR), MC_ERR_DENIED,
                 "admin_group");
    json_t *his = ask_as(bob, mc_client_status);
    assert_int_equal(json_array_size(test_json_at(his, "usage.users")), 1);
    require(json_number_value(test_json_at(his, "usage.gpu_s")) >
            json_number_value(test_json_at(his, "usage.users.0.gpu_s")));
    json_decref(his);
    assert_ok(mc_client_user_tasks(test_daemon.observer, "61001", &text, ERR));
    json_t *hers = test_parse(text);
    assert_int_equal(json_array_size(test_json_at(hers, "tasks")), 3);
    json_decref(hers);
    assert_ok(mc_client_cancel_user(test_daemon.observer, "61001", &count, ERR));
    assert_int_equal(count, 3);
    await(test_count_tasks() == 2);
}

static int enter(void **state)
{
    await_spare();
    mc_sleep_ns(100 * MC_MS); /* after which all are newcomers, with no debts */
    ann = arrive(ANN);
    bob = arrive(BOB);
    cat = arrive(CAT);
    return test_enter(state);
}

static int depart(void **state)
{
    leave(ann);
    leave(bob);
    leave(cat);
    return test_leave(state);
}

static int start(void **state)
{
    (void)state;
    char whole[512];
    visitors_start_daemon("[user 61007]\nweight = 3\n[user 61008]\npreempt_others = yes\n"
                          "[user 61012]\ntrust_tenants = yes\n"
                          "[user 61009]\nmax_runtime = 1min\n[user 61004]\nmax_hold = 1s\n"
                          "[switching]\nwait_normal = 50ms\n[users]\nmax_memory = 128M\n"
                          "[memory]\npool_memory = 224M\ndevice_memory = 512M\n",
                          whole, sizeof whole);
    return 0;
}

#define SHARES_TEST(name) cmocka_unit_test_setup_teardown(name, enter, depart)

int main(void)
{
    visitors_need_root();
    const struct CMUnitTest tests[] = {
        SHARES_TEST(newcomer_gets_a_slot_among_long_tasks_and_none_of_them_is_ended),
        SHARES_TEST(newcomer_gets_past_a_long_task_that_has_the_gpu_to_itself),
        SHARES_TEST(newcomer_gets_past_a_pipeline_of_slow_batches_which_loses_none),
        SHARES_TEST(short_tasks_get_their_time_beside_long_ones_of_another_mode),
        SHARES_TEST(pipeline_gets_its_time_beside_long_tasks),
        SHARES_TEST(running_beside_a_hog_earns_no_claim_to_keep_others_waiting),
        SHARES_TEST(user_who_waits_for_each_result_keeps_the_turn),
        SHARES_TEST(queue_spends_its_turns_on_each_of_its_modes),
        SHARES_TEST(queue_gets_turns_among_ever_new_ones),
        SHARES_TEST(users_and_tenants_share_by_weight),
        SHARES_TEST(third_user_has_the_idle_slots_while_a_pipeline_waits_and_does_not_delay_it),
        SHARES_TEST(dead_clients_stubborn_tasks_leave_their_slots_at_the_handover),
        SHARES_TEST(preempt_equal_ends_another_users_task_only_where_a_setting_grants_it),
        SHARES_TEST(timeout_is_honoured_or_refused_at_once),
        SHARES_TEST(idle_users_free_memory_goes_to_whoever_needs_it),
        SHARES_TEST(user_who_has_only_taken_memory_is_listed),
        SHARES_TEST(user_has_a_floor_beside_hoarders_and_waits_for_more),
        SHARES_TEST(arrays_leave_a_floor_and_keep_no_task_waiting_without_end),
        SHARES_TEST(user_sees_and_cancels_only_their_own_by_name),
        SHARES_TEST(innocent_tasks_run_together_again_once_the_culprit_is_found),
        SHARES_TEST(user_whose_crashes_keep_failing_others_runs_all_work_alone),
        SHARES_TEST(new_labels_bring_new_crashes_only_to_a_trusted_user),
        SHARES_TEST(crashes_that_may_not_run_again_count_and_spare_the_neighbours),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
