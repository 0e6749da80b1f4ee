/* Two ordinary Unix users on one daemon with the default limits. It needs root, to become them. */
#include "tests/abuse/rogue.h"
#include "tests/abuse/visitor.h"
#include "tests/support/crew.h"

#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static char config[256];
static struct visitor ann, bob;

TEST(user_outside_the_sockets_group_cannot_connect)
{
    struct mc_client *client;
    become(OUTSIDER);
    int rc = mc_client_open(OPTIONS(test_daemon.socket_option), &client, ERR);
    become(0);
    assert_fails(rc, MC_ERR_DENIED, "group");
}

TEST(user_neither_sees_nor_cancels_anothers_work)
{
    test_round_trip(ann.queue, 100);
    uint64_t id = test_launch(ann.queue, "probe.spin", ENDLESS);
    await_running(id);
    assert_fails(mc_client_cancel(bob.client, id, ERR), MC_ERR_DENIED, "another user");
    test_query *const queries[] = {mc_client_tasks, mc_client_status, mc_client_trace};
    for (size_t i = 0; i < MC_COUNT(queries); i++) {
        json_t *his = ask_as(bob, queries[i]), *hers = ask_as(ann, queries[i]);
        char *his_text = json_dumps(his, 0), *her_text = json_dumps(hers, 0);
        require(!strstr(his_text, "probe.") && strstr(her_text, "probe."));
        free(his_text);
        free(her_text);
        json_decref(his);
        json_decref(hers);
    }
    assert_ok(mc_client_cancel(ann.client, id, ERR));
    test_expect(ann.queue, id, MC_ERR_CANCELLED);
}

TEST(user_changes_no_plugin_and_takes_no_higher_priority)
{
    assert_fails(mc_client_load_plugin(bob.client, test_built("plugins/probe.so").text, NULL, ERR),
                 MC_ERR_DENIED, "admin_group");
    assert_fails(mc_client_unload_plugin(bob.client, "probe", ERR), MC_ERR_DENIED, "admin_group");
    become(BOB);
    struct rogue rogue = rogue_open(4);
    become(0);
    struct rogue_task task = rogue_task(&rogue);
    task.head.terms.priority++;
    require(rogue_submit(&rogue, task));
    await(rogue.page->results.produced > 0);
    struct mc_outcome outcome;
    memcpy(&outcome, rogue.page->result_bytes, sizeof outcome);
    assert_int_equal(outcome.status, MC_ERR_DENIED);
    rogue_close(&rogue);
}

static int send_descriptor(int socket)
{
    return mc_channel_send(socket, json_pack("{ss}", "op", "forget"), STDERR_FILENO, 0, ERR);
}

/* The daemon would have to close it, which can take as long as the sender likes. */
TEST(user_cannot_hand_the_daemon_a_descriptor)
{
    become(BOB);
    struct rogue rogue = rogue_open(4);
    become(0);
    bool can_refuse = mc_channel_admit_descriptors(rogue.socket, true);
    if (can_refuse) {
        assert_fails(send_descriptor(rogue.socket), MC_ERR_DENIED, "");
        assert_fails(send_descriptor(rogue.queue_socket), MC_ERR_DENIED, "");
    }
    rogue_close(&rogue);
    if (!can_refuse) {
        print_message("skipped: only Linux 6.16 and later can refuse descriptors\n");
        skip();
    }
}

static void reload_with(const char *more)
{
    char text[sizeof config + 128];
    snprintf(text, sizeof text, "%s%s", config, more);
    test_write_file(test_temporary("manycored.conf").text, text, strlen(text));
    kill(test_daemon.pid, SIGHUP);
}

TEST(admin_group_comes_and_goes_with_a_reload_also_for_open_connections)
{
    char more[128];
    snprintf(more, sizeof more, "admin_group = %s\n", getgrgid(visitors_group)->gr_name);
    reload_with(more);
    await(mc_client_unload_plugin(bob.client, "absent", ERR) == MC_ERR_NOT_FOUND);
    reload_with("");
    await(mc_client_unload_plugin(bob.client, "absent", ERR) == MC_ERR_DENIED);
}

TEST(user_cannot_shrink_their_pool)
{
    become(BOB);
    struct rogue rogue = rogue_open(4);
    become(0);
    assert_int_equal(ftruncate(rogue.pool_fd, 0), -1);
    rogue_close(&rogue);
    test_round_trip(bob.queue, 1000);
}

/* Whether the function's memory held the byte, before it is filled with `mark`. */
static bool finds(struct visitor visitor, int where, size_t size, char byte, char mark)
{
    struct mc_buffer *input;
    char settings[64];
    assert_ok(mc_buffer_create(visitor.queue, MC_U8, size, TEST_PATIENCE_NS, &input, ERR));
    bool found = mark != byte && memchr(mc_buffer_data(input), byte, size);
    memset(mc_buffer_data(input), mark, size);
    snprintf(settings, sizeof settings, "mode=single how=%d", where);
    test_launch_on(visitor.queue, "quirks.peek", settings, input);
    struct mc_result *result = test_result(visitor.queue, MC_OK);
    found |= memchr(mc_buffer_data(mc_result_output(result, NULL)), byte, size) != NULL;
    mc_result_release(result);
    return found;
}

TEST(fresh_memory_holds_nothing_of_another_user)
{
    assert_ok(mc_client_load_plugin(test_daemon.observer,
                                    test_built("tests/executor/quirks.so").text, NULL, ERR));
    for (int where = 0; where < 2; where++) {
        for (size_t size = 1000; size < 20 * MC_MIB; size *= 100) {
            finds(ann, where, size, 'A', 'A');
            /* She finds her own bytes again, so the test can see what is left behind. */
            require(size > 1000 || finds(ann, where, size, 'A', 'A'));
            require(!finds(bob, where, size, 'A', 'B'));
        }
    }
}

TEST(fresh_memory_holds_nothing_of_another_tenant)
{
    static const char *const labels[] = {"tenant=a", "tenant=b"};
    for (int where = 0; where < 2; where++) {
        for (size_t size = 1000; size < 20 * MC_MIB; size *= 100) {
            for (size_t i = 0; i < MC_COUNT(labels); i++) {
                struct visitor tenant = {test_client, test_open_queue(OPTIONS(labels[i]))};
                require(!finds(tenant, where, size, 'A', i ? 'B' : 'A') || i == 0);
                mc_queue_close(tenant.queue);
                await(test_status("queues") == 3);
            }
        }
    }
}

static int submit_urgent(struct visitor visitor)
{
    struct mc_task *task = test_task(visitor.queue, "probe.empty", "");
    int rc = mc_task_set(task, "priority", "urgent", ERR);
    if (rc == 0) {
        test_submit(task);
        test_expect(visitor.queue, 0, MC_OK);
    }
    mc_task_destroy(task);
    return rc;
}

TEST(connection_keeps_the_rights_of_its_own_groups)
{
    enum { OPERATORS = 61100, NEWCOMER = 61005 };
    reload_with("[group 61100]\nmax_priority = urgent\nmax_memory = 96M\n");
    require(setgroups(1, &(gid_t){OPERATORS}) == 0);
    struct visitor service = arrive(ANN);
    while (submit_urgent(service) < 0) {
        leave(service);
        service = arrive(ANN);
    }
    require(setgroups(0, NULL) == 0);
    struct visitor passing = arrive(ANN);
    assert_ok(submit_urgent(service));
    assert_fails(submit_urgent(passing), MC_ERR_DENIED, "max_priority");
    leave(passing);
    leave(service);

    passing = arrive(NEWCOMER);
    require(setgroups(1, &(gid_t){OPERATORS}) == 0);
    service = arrive(NEWCOMER);
    require(setgroups(0, NULL) == 0);
    struct mc_buffer *large;
    assert_ok(mc_buffer_create(service.queue, MC_U8, 70 * MC_MIB, TEST_PATIENCE_NS, &large, ERR));
    mc_buffer_release(large);
    leave(passing);
    leave(service);
    reload_with("");
}

/* Users' pools in the live executor, or SIZE_MAX if that has just gone. */
static size_t count_mapped_pools(void)
{
    char path[64], line[512];
    json_t *status = test_ask(mc_client_status);
    json_t *live = test_json_find(test_json_at(status, "executors"), "state", "live");
    snprintf(path, sizeof path, "/proc/%d/maps",
             (int)json_integer_value(test_json_at(live, "pid")));
    json_decref(status);
    FILE *maps = fopen(path, "re");
    size_t count = 0;
    while (maps && fgets(line, sizeof line, maps))
        count += strstr(line, "manycore-pool") && strstr(line, " 00000000 ");
    if (maps)
        fclose(maps);
    return count ?: SIZE_MAX;
}

static blkcnt_t count_blocks(int fd)
{
    struct stat file;
    return fstat(fd, &file) < 0 ? -1 : file.st_blocks;
}

/* On a GPU, unpinning waits for every kernel. A process that still has the pool and a queue's page,
 * as a forked child does, keeps none of their memory. */
TEST(closed_pool_is_let_go_while_tasks_keep_running)
{
    struct visitor guest = arrive(DAN);
    test_round_trip(guest.queue, 100);
    become(DAN);
    struct rogue heir = rogue_open(4);
    become(0);
    size_t pools = count_mapped_pools();
    struct test_crew *crew = test_crew_start(4, "20", NULL);
    require(count_blocks(heir.pool_fd) > 0 && heir.page->catalog);
    shutdown(heir.queue_socket, SHUT_RDWR);
    shutdown(heir.socket, SHUT_RDWR);
    leave(guest);
    await(count_mapped_pools() < pools && count_blocks(heir.pool_fd) == 0);
    assert_int_equal(heir.page->catalog, 0);
    rogue_close(&heir);
    test_crew_await_progress(crew);
    test_crew_stop(crew);
}

static void make_others_short(void)
{
    struct visitor hoarders[] = {arrive(CAT), ann, bob, {test_client, test_queue}};
    struct mc_buffer *hoards[MC_COUNT(hoarders)];
    for (size_t i = 0; i < MC_COUNT(hoarders); i++)
        hoards[i] = test_pattern(hoarders[i].queue, 8 * MC_MIB, i);
    for (size_t i = 0; i < MC_COUNT(hoarders); i++)
        mc_buffer_release(hoards[i]);
    leave(hoarders[0]);
}

TEST(buffer_outlasts_its_client_and_counts_until_it_is_released)
{
    struct visitor guest = arrive(DAN);
    struct mc_buffer *kept = test_pattern(guest.queue, MC_MIB, 7);
    leave(guest);
    make_others_short();
    require(test_holds(kept, MC_MIB, 7));
    json_t *status = test_ask(mc_client_status);
    json_t *line = test_json_find(test_json_at(status, "usage.users"), "user", "61004");
    require(json_number_value(json_object_get(line, "pool_bytes")) >= 4 * MC_MIB);
    json_decref(status);
    mc_buffer_release(kept);
}

TEST(backlog_of_one_user_does_not_crowd_out_the_other)
{
    struct mc_queue *gate = test_close_gate();
    enum { BACKLOG = 400 };
    for (int i = 0; i < BACKLOG; i++)
        test_launch(ann.queue, "probe.spin", "mode=single ms=20");
    await(test_status("waiting.normal") == BACKLOG);
    for (int i = 0; i < 10; i++)
        test_launch(bob.queue, "probe.spin", "mode=single ms=20");
    await(test_status("waiting.normal") == BACKLOG + 10);
    test_open_gate(gate);
    for (int i = 0; i < 10; i++)
        test_expect(bob.queue, 0, MC_OK);
    require(test_status("waiting.normal") > 0);
    test_cancel_all(ann.queue);
}

TEST(full_pool_of_one_user_leaves_the_other_theirs)
{
    struct mc_buffer *hoard[64];
    size_t count = 0;
    while (count < MC_COUNT(hoard) &&
           mc_buffer_create(ann.queue, MC_U8, 4 * MC_MIB, 0, &hoard[count], ERR) == 0)
        count++;
    require(count > 0 && count < MC_COUNT(hoard));
    test_round_trip(bob.queue, MC_MIB);
    while (count--)
        mc_buffer_release(hoard[count]);
}

static int start(void **state)
{
    visitors_start_daemon(
        "[users]\nmax_memory = 64M\n[memory]\npool_memory = 192M\ndevice_memory = 256M\n", config,
        sizeof config);
    ann = arrive(ANN);
    bob = arrive(BOB);
    return test_enter(state);
}

static int stop(void **state)
{
    struct visitor visitors[] = {ann, bob, {test_client, test_queue}};
    for (size_t i = 0; i < MC_COUNT(visitors); i++)
        leave(visitors[i]);
    return test_daemon_stop(state);
}

int main(void)
{
    visitors_need_root();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(user_outside_the_sockets_group_cannot_connect),
        cmocka_unit_test(user_neither_sees_nor_cancels_anothers_work),
        cmocka_unit_test(user_changes_no_plugin_and_takes_no_higher_priority),
        cmocka_unit_test(user_cannot_hand_the_daemon_a_descriptor),
        cmocka_unit_test(admin_group_comes_and_goes_with_a_reload_also_for_open_connections),
        cmocka_unit_test(user_cannot_shrink_their_pool),
        cmocka_unit_test(fresh_memory_holds_nothing_of_another_user),
        cmocka_unit_test(fresh_memory_holds_nothing_of_another_tenant),
        cmocka_unit_test(connection_keeps_the_rights_of_its_own_groups),
        cmocka_unit_test(buffer_outlasts_its_client_and_counts_until_it_is_released),
        cmocka_unit_test(closed_pool_is_let_go_while_tasks_keep_running),
        cmocka_unit_test(backlog_of_one_user_does_not_crowd_out_the_other),
        cmocka_unit_test(full_pool_of_one_user_leaves_the_other_theirs),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
