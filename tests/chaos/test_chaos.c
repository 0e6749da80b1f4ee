/* MANYCORE_CHAOS_SECONDS (60) and MANYCORE_CHAOS_SEED (1) set the run. */
#include "tests/chaos/chaos.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum fault {
    KILL_CLIENT,
    STOP_CLIENT,
    KILL_EXECUTOR,
    KILL_SPARE,
    STOP_EXECUTOR,
    STOP_SPARE,
    SWAP,
    RELOAD,
    CANCEL,
    FAULT_KINDS,
};

static const char *const fault_names[] = {
    "clients killed", "clients stopped", "executors killed", "spares killed", "executors stopped",
    "spares stopped", "swaps",           "reloads",          "cancels",
};

static struct {
    uint64_t random;
    struct ledger *ledger;
    pid_t workers[WORKERS];
    uint64_t faults[FAULT_KINDS];
    uint64_t launchless; /* the most that one executor was seen to have served so */
} run;

static uint64_t roll(uint64_t bound)
{
    return chaos_random(&run.random, bound);
}

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 10) : otherwise;
}

static void start_worker(uint32_t index)
{
    struct worker worker = {run.ledger, index, roll(INT32_MAX)};
    run.workers[index] = test_fork(chaos_work, &worker);
}

static void check_workers(void)
{
    for (uint32_t i = 0; i < WORKERS; i++)
        if (waitpid(run.workers[i], NULL, WNOHANG) != 0)
            test_fail("a client found the promise broken");
}

/* It also notes what that one has served with no launch. */
static pid_t find_executor(const char *state)
{
    json_t *status = test_ask(mc_client_status);
    json_t *executor = test_json_find(test_json_at(status, "executors"), "state", state);
    pid_t pid = (pid_t)json_integer_value(json_object_get(executor, "pid"));
    run.launchless = mc_max(run.launchless,
                            (uint64_t)json_integer_value(json_object_get(executor, "launchless")));
    json_decref(status);
    return pid;
}

static bool kill_process(pid_t pid)
{
    return pid > 0 && kill(pid, SIGKILL) == 0;
}

static bool stop_process(pid_t pid)
{
    if (pid <= 0 || kill(pid, SIGSTOP) < 0)
        return false;
    usleep(roll(150000));
    kill(pid, SIGCONT);
    return true;
}

static bool replace_worker(uint32_t index)
{
    kill_process(run.workers[index]);
    require(WIFSIGNALED(test_reap(run.workers[index])));
    start_worker(index);
    return true;
}

static bool cancel_any(void)
{
    json_t *listing = test_ask(mc_client_tasks);
    json_t *tasks = json_object_get(listing, "tasks");
    json_t *task = json_array_get(tasks, roll(json_array_size(tasks) + 1));
    int rc = mc_client_cancel(test_client, json_integer_value(json_object_get(task, "id")), ERR);
    json_decref(listing);
    require(rc == 0 || rc == MC_ERR_NOT_FOUND);
    return rc == 0;
}

static bool swap_probe(void)
{
    const char *path = roll(2) ? "plugins/probe.so" : "tests/probe_swapped.so";
    assert_ok(mc_client_load_plugin(test_client, test_built(path).text, NULL, ERR));
    return true;
}

static bool deal(enum fault fault)
{
    switch (fault) {
    case KILL_CLIENT:
        return replace_worker(roll(WORKERS));
    case STOP_CLIENT:
        return stop_process(run.workers[roll(WORKERS)]);
    case KILL_EXECUTOR:
        /* Mostly with a spare at hand, so that the daemon is not for ever starting executors. */
        return (roll(4) == 0 || find_executor("spare")) && kill_process(find_executor("live"));
    case KILL_SPARE:
        return kill_process(find_executor("spare"));
    case STOP_EXECUTOR:
        return stop_process(find_executor("live"));
    case STOP_SPARE:
        return stop_process(find_executor("spare"));
    case SWAP:
        return swap_probe();
    case RELOAD:
        return kill(test_daemon.pid, SIGHUP) == 0;
    default:
        return cancel_any();
    }
}

static void deal_for(uint64_t span_ns)
{
    for (uint64_t end_ns = mc_clock_ns() + span_ns; mc_clock_ns() < end_ns;) {
        run.ledger->entries_only = mc_clock_ns() > end_ns - span_ns / 3;
        usleep(roll(300000));
        check_workers();
        find_executor("live");
        enum fault fault = roll(FAULT_KINDS);
        run.faults[fault] += deal(fault);
    }
}

/* Each client leaves once every task of its has ended, so one that never ends fails here. */
static void wind_down(void)
{
    run.ledger->wind_down = true;
    for (uint32_t i = 0; i < WORKERS; i++)
        assert_int_equal(test_reap(run.workers[i]), 0);
    run.ledger->wind_down = false;
}

struct footprint {
    size_t descriptors;
    uint64_t private_bytes;
};

static struct footprint measure_at_rest(void)
{
    await(test_status("clients") == 2 && test_count_tasks() == 0);
    swap_probe();
    await_spare();
    await(test_status("pools.0.leased_bytes") == 0 && test_status("device_memory.used_bytes") == 0);
    assert_int_equal(test_status("tasks.submitted"),
                     test_status("tasks.ok") + test_status("tasks.failed"));
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", (int)test_daemon.pid);
    char *text = test_read_file(path, NULL);
    const char *line = text ? strstr(text, "RssAnon:") ?: strstr(text, "VmRSS:") : NULL;
    require(line);
    struct footprint footprint = {test_count_descriptors(test_daemon.pid),
                                  strtoull(strchr(line, ':') + 1, NULL, 10) * MC_KIB};
    free(text);
    return footprint;
}

static struct footprint run_for(uint64_t span_ns)
{
    for (uint32_t i = 0; i < WORKERS; i++)
        start_worker(i);
    deal_for(span_ns);
    wind_down();
    return measure_at_rest();
}

static void print_ledger(struct footprint early, struct footprint late)
{
    const struct ledger *ledger = run.ledger;
    uint64_t ended = 0, faults = ledger->crashes_dealt;
    for (int status = 0; status < STATUSES; status++) {
        ended += ledger->ended[status];
        if (ledger->ended[status])
            printf("%12ju %s\n", (uintmax_t)ledger->ended[status], mc_error_name(-status));
    }
    printf("%12ju right after a retry\n%12ju crashes of a plugin\n", (uintmax_t)ledger->retried,
           (uintmax_t)ledger->crashes_dealt);
    printf("%12ju right in a chain\n", (uintmax_t)ledger->chained);
    printf("%12ju right with reconnect\n", (uintmax_t)ledger->relayed);
    printf("%12ju with no launch in one executor\n", (uintmax_t)run.launchless);
    for (int fault = 0; fault < FAULT_KINDS; fault++) {
        faults += run.faults[fault];
        printf("%12ju %s\n", (uintmax_t)run.faults[fault], fault_names[fault]);
    }
    printf("%ju results checked of %ju accepted (the rest were of killed clients), %ju faults; "
           "the daemon held %ju KiB, then %ju KiB\n",
           (uintmax_t)ended, (uintmax_t)ledger->accepted, (uintmax_t)faults,
           (uintmax_t)(early.private_bytes / MC_KIB), (uintmax_t)(late.private_bytes / MC_KIB));
}

static void check_nothing_outlives_the_daemon(void)
{
    pid_t live = find_executor("live"), spare = find_executor("spare");
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/dev/shm/manycore-%d-*", (int)test_daemon.pid);
    assert_int_equal(test_daemon_end(SIGTERM), 0);
    require(!test_process_runs(live) && !test_process_runs(spare));
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), GLOB_NOMATCH);
    assert_int_equal(access(test_temporary("manycore.sock").text, F_OK), -1);
}

TEST(every_task_ends_once_and_nothing_is_left_over)
{
    uint64_t span_ns = setting("MANYCORE_CHAOS_SECONDS", 60) * MC_SECOND;
    run.random = setting("MANYCORE_CHAOS_SEED", 1);
    run.ledger =
        mmap(NULL, sizeof *run.ledger, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(run.ledger != MAP_FAILED);
    test_client = test_connect();
    struct footprint early = run_for(span_ns / 3);
    struct footprint late = run_for(span_ns - span_ns / 3);
    print_ledger(early, late);
    require(run.ledger->ended[MC_OK] > 0 && run.ledger->chained > 0 && run.ledger->relayed > 0);
    /* A shorter run, or a stand-in for the GPU, may spend those spells in starting executors. */
    require(run.launchless > 0 || strcmp(test_backend(), "cuda") != 0 || span_ns < 30 * MC_SECOND);
    assert_int_equal(late.descriptors, early.descriptors);
    /* AddressSanitizer holds freed memory back, and finds leaks by itself at the exit. */
#ifndef __SANITIZE_ADDRESS__
    assert_in_range(late.private_bytes, 0, early.private_bytes + 16 * MC_MIB);
#endif
    mc_client_close(test_client);
    check_nothing_outlives_the_daemon();
}

static int start(void **state)
{
    (void)state;
    test_daemon_start("[switching]\nwait_normal = 300ms\ncpu_grace = 40ms\nlinger = 50ms\n"
                      "max_backoff = 200ms\n"
                      "[memory]\npool_memory = 64M\ndevice_memory = 96M\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_ends_once_and_nothing_is_left_over),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
