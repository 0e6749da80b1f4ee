#include "daemon/executor/run/culprit.h"

#include <signal.h>
#include <unistd.h>

static struct mc_executor_page *noted_in;
static pid_t own_pid; /* a process that a plugin forks shares the page */
static struct sigaction earlier[NSIG];
/* In a loaded module, the default model may allocate at a thread's first look. */
static _Thread_local uint32_t running __attribute__((tls_model("initial-exec")));

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    bool is_fault = info->si_code > 0;
    if (getpid() == own_pid && (is_fault || info->si_pid == own_pid))
        atomic_compare_exchange_strong(&noted_in->culprit, &(uint32_t){0}, running);
    sigaction(number, &earlier[number], NULL);
    /* A fault comes again by itself. */
    if (!is_fault)
        raise(number);
}

void mc_culprit_watch(struct mc_executor_page *page)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    noted_in = page;
    own_pid = getpid();
    for (size_t i = 0; i < MC_COUNT(fatal); i++)
        sigaction(fatal[i], &action, &earlier[fatal[i]]);
}

void mc_culprit_enter(uint32_t function)
{
    running = function + 1;
}

void mc_culprit_leave(void)
{
    running = 0;
}
