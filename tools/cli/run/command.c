/* manycore run: a program of any kind takes its turns on the GPU, paused and resumed by signals. */
#include "shm/base/option_list.h"
#include "tools/cli/peer/peer.h"
#include "tools/cli/run/child.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* A paused command is woken for this long, to act on a signal that asks it to end. */
#define AWAKE_NS MC_SECOND
#define CANCEL_PATIENCE_NS (10 * MC_SECOND)
#define RECONNECT_NS MC_SECOND
/* No descriptor wakes when the daemon stands still. */
#define LOOK_NS MC_SECOND

struct run {
    struct cli *cli;
    struct mc_option_list options;
    struct cli_peer *peer;
    bool has_succeeded;
    struct mc_guest *guest; /* NULL without a daemon, and after a cancel */
    struct run_child child;
    uint64_t awake_until_ns, reconnect_ns, kill_ns; /* the last two are MC_NEVER unless due */
};

static void leave(struct run *run)
{
    mc_guest_close(run->guest, !run->has_succeeded);
    cli_peer_close(run->peer);
    run->guest = NULL;
    run->peer = NULL;
}

static int enter(struct run *run)
{
    int rc =
        cli_peer_open(run->cli, CLI_SHARED_ONLY, &run->peer)
            ?: mc_guest_open(run->peer->client, run->options.items, &run->guest, &run->cli->err);
    if (rc)
        leave(run);
    run->reconnect_ns = rc ? mc_clock_ns() + RECONNECT_NS : MC_NEVER;
    return rc;
}

static int await_first_turn(struct run *run)
{
    bool has_turn = false;
    int rc;
    while (!(rc = mc_guest_check(run->guest, &has_turn, &run->cli->err)) && !has_turn) {
        cli_progress(0, 0, "waiting for its turn on the GPU");
        poll(&(struct pollfd){mc_guest_fd(run->guest), POLLIN, 0}, 1, CLI_PATIENCE_NS / MC_MS);
    }
    cli_progress_clear();
    return rc;
}

static void send_ending(struct run *run, int number)
{
    kill(-run->child.group, number);
    run->awake_until_ns = mc_clock_ns() + AWAKE_NS;
}

/* Without a daemon nobody else has a turn, so the command has. */
static bool has_turn(struct run *run)
{
    bool has = true;
    if (mc_clock_ns() >= run->reconnect_ns)
        enter(run);
    int rc = run->guest ? mc_guest_check(run->guest, &has, &run->cli->err) : 0;
    if (rc == 0)
        return has;
    leave(run);
    if (rc == MC_ERR_CANCELLED) {
        cli_note("cancelled; the command gets SIGTERM");
        send_ending(run, SIGTERM);
        run->kill_ns = mc_clock_ns() + CANCEL_PATIENCE_NS;
    } else {
        cli_note("%s; the command goes on until a daemon is back", run->cli->err.message);
        run->reconnect_ns = mc_clock_ns() + RECONNECT_NS;
    }
    return true;
}

/* With its default action. Returns if that is to stop, once this process goes on. */
static void take_signal(int number, bool with_group)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    kill(with_group ? 0 : getpid(), number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

/* The job is stopped as its shell expects, and has no turn meanwhile. */
static void suspend(struct run *run, int number)
{
    bool had_terminal = run_child_has_terminal(&run->child);
    run_child_pause(&run->child, true);
    leave(run);
    take_signal(number, had_terminal);
    run->reconnect_ns = run->kill_ns == MC_NEVER ? 0 : MC_NEVER;
}

static void on_stop(struct run *run, int number)
{
    if (number == SIGSTOP)
        return;
    run->child.wants_terminal |= number != SIGTSTP;
    if (number != SIGTSTP && run_is_in_foreground(&run->child))
        run->child.is_paused = true;
    else
        suspend(run, number);
}

static void on_signal(struct run *run, int number)
{
    if (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM)
        send_ending(run, number);
    else if (number == SIGTSTP && run->child.is_paused)
        suspend(run, number);
    else if (number != SIGCHLD && number != SIGCONT && number != SIGPIPE)
        kill(-run->child.group, number);
}

static void await_news(const struct run *run, int signals)
{
    uint64_t now_ns = mc_clock_ns();
    uint64_t until_ns = mc_min(mc_min(run->reconnect_ns, run->kill_ns),
                               run->awake_until_ns > now_ns ? run->awake_until_ns : MC_NEVER);
    if (run->child.is_paused)
        until_ns = mc_min(until_ns, now_ns + LOOK_NS);
    struct pollfd sources[] = {{signals, POLLIN, 0},
                               {run->child.keeper, POLLIN, 0},
                               {run->guest ? mc_guest_fd(run->guest) : -1, POLLIN, 0}};
    poll(sources, MC_COUNT(sources),
         until_ns == MC_NEVER ? -1 : (int)((until_ns - mc_min(until_ns, now_ns)) / MC_MS) + 1);
}

/* Gives the command's wait status. */
static int supervise(struct run *run, int signals)
{
    for (;;) {
        int status;
        for (struct signalfd_siginfo info; read(signals, &info, sizeof info) > 0;)
            on_signal(run, (int)info.ssi_signo);
        while (run_child_take_status(&run->child, &status)) {
            if (!WIFSTOPPED(status))
                return status;
            on_stop(run, WSTOPSIG(status));
        }
        if (mc_clock_ns() >= run->kill_ns) {
            kill(-run->child.group, SIGKILL);
            run->kill_ns = MC_NEVER;
        }
        run_child_pause(&run->child, !has_turn(run) && mc_clock_ns() >= run->awake_until_ns);
        await_news(run, signals);
    }
}

/* Returns only if the command could not be started. */
static int run_to_end(struct run *run, char **command)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    int rc = signals < 0 ? mc_fail_errno(&run->cli->err, "cannot watch for signals")
                         : run_child_start(&run->child, command, &before, &run->cli->err);
    if (rc)
        return rc;
    int status = supervise(run, signals);
    /* A key that ended the command while it had the terminal was meant for our group too. */
    bool by_key = WIFSIGNALED(status) &&
                  (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGQUIT) &&
                  run_child_has_terminal(&run->child) && !run->awake_until_ns;
    run_child_release(&run->child);
    run->has_succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
    leave(run);
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0); /* the core is the command's to leave */
        take_signal(WTERMSIG(status), by_key);
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

/* All after "--" is the command, as is everything if no option comes first. */
static char **split_command(struct cli *cli)
{
    static char *none[] = {NULL};
    char **word = cli->args;
    if (*word && **word != '-') {
        cli->args = none;
        return word;
    }
    while (*word && strcmp(*word, "--") != 0)
        word++;
    if (!*word)
        return word;
    *word = NULL;
    return word + 1;
}

int cli_run(struct cli *cli)
{
    const char *pairs[][2] = {{"priority", NULL}, {"mode", NULL}, {"name", NULL}};
    const struct mc_flag options[] = {
        {"priority", MC_PRIORITY_CHOICES,
         "it is paused while more important work is there (default: normal)",
         .value = &pairs[0][1]},
        {"mode", "single|multi",
         "single has the GPU to itself in its turns; multi runs beside other work of that mode",
         .value = &pairs[1][1]},
        {0},
    };
    char **command = split_command(cli);
    int rc = cli_parse(cli, options);
    if (rc)
        return rc;
    if (!*command || cli->operands.count)
        return cli_usage(cli, "run needs -- COMMAND");
    if (cli->host)
        return cli_usage(cli, "run shares this machine's GPU; drop --host");
    struct run run = {.cli = cli, .kill_ns = MC_NEVER};
    pairs[2][1] = basename(command[0]);
    for (size_t i = 0; !rc && i < MC_COUNT(pairs); i++)
        rc =
            pairs[i][1] ? mc_option_list_add(&run.options, pairs[i][0], pairs[i][1], &cli->err) : 0;
    if (!rc && !(rc = enter(&run)) && !(rc = await_first_turn(&run)))
        rc = run_to_end(&run, command);
    leave(&run);
    return rc;
}
