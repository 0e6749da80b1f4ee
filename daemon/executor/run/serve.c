/* An executor's life, in its own program or in a Python interpreter. */
#include "daemon/executor/run/culprit.h"
#include "daemon/executor/run/task.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static void prepare_process(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fcntl(MC_EXECUTOR_SOCKET, F_SETFD, FD_CLOEXEC);
    /* A dump holds users' data and delays the recovery. Only a limit of 1 stops a piped one too. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) < 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* The loop's short sleeps would otherwise last 50 µs longer. */
    prctl(PR_SET_TIMERSLACK, MC_US);
}

void mc_serve(mc_importer *import)
{
    static struct mc_executor executor;
    struct mc_error err;
    prepare_process();
    executor.loader.import = import;
    int rc = mc_executor_open(&executor, &err);
    if (rc >= 0)
        mc_culprit_watch(executor.uplink.page);
    if (rc < 0 || mc_loop_run(&executor, &err) < 0)
        mc_uplink_abandon(&err);
    mc_executor_close(&executor);
}
