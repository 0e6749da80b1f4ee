#include "tools/cli/files/errand.h"

#include "tools/cli/base/cli.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Ignored by default, so nobody else has a use for it here. */
#define NUDGE SIGURG

struct cli_errand {
    cli_errand_work *work;
    void *context;
    pthread_t thread;
    sem_t asked;
    int bell;
    atomic_bool done, stopping;
    /* The thread's from `asked` until `done`. */
    int rc;
    struct mc_error err;
};

static void *serve(void *arg)
{
    struct cli_errand *errand = arg;
    while (!atomic_load(&errand->stopping)) {
        if (sem_wait(&errand->asked))
            continue;
        do
            errand->rc = errand->work(errand->context, &errand->err);
        while (errand->rc == MC_ERR_AGAIN && !atomic_load(&errand->stopping));
        eventfd_write(errand->bell, 1);
        atomic_store(&errand->done, true);
    }
    return NULL;
}

static void do_nothing(int number)
{
    (void)number;
}

int cli_errand_create(cli_errand_work *work, void *context, struct cli_errand **errand_out,
                      struct mc_error *err)
{
    struct cli_errand *errand = calloc(1, sizeof *errand);
    if (!errand)
        return mc_fail_memory(err);
    errand->work = work;
    errand->context = context;
    sem_init(&errand->asked, 0, 0);
    sigaction(NUDGE, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    if ((errand->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0 &&
        !(errno = pthread_create(&errand->thread, NULL, serve, errand))) {
        *errand_out = errand;
        return 0;
    }
    int rc = mc_fail_errno(err, "cannot start a thread");
    if (errand->bell >= 0)
        close(errand->bell);
    free(errand);
    return rc;
}

void cli_errand_start(struct cli_errand *errand)
{
    sem_post(&errand->asked);
}

int cli_errand_take(struct cli_errand *errand, struct mc_error *err)
{
    if (!atomic_exchange(&errand->done, false))
        return MC_ERR_AGAIN;
    eventfd_read(errand->bell, &(eventfd_t){0});
    if (errand->rc)
        *err = errand->err;
    return errand->rc;
}

int cli_errand_fd(const struct cli_errand *errand)
{
    return errand->bell;
}

void cli_errand_nudge(struct cli_errand *errand)
{
    pthread_kill(errand->thread, NUDGE);
}

void cli_errand_destroy(struct cli_errand *errand)
{
    if (!errand)
        return;
    atomic_store(&errand->stopping, true);
    /* A signal may come just before the wait that it was to cut short, so keep sending. */
    while (pthread_tryjoin_np(errand->thread, NULL)) {
        cli_errand_nudge(errand);
        cli_sleep(100 * MC_US);
    }
    close(errand->bell);
    sem_destroy(&errand->asked);
    free(errand);
}
