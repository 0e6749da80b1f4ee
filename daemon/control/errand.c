#include "daemon/control/errand.h"

#include "shm/base/fail.h"

#include <fcntl.h>
#include <unistd.h>

static void *work(void *arg)
{
    struct errand *errand = arg;
    errand->run(errand);
    TEMP_FAILURE_RETRY(write(errand->pipe, &errand, sizeof errand));
    return NULL;
}

static int on_end(sd_event_source *source, int fd, uint32_t events, void *arg)
{
    (void)source, (void)events;
    struct daemon *daemon = daemon_wake(arg);
    struct errand *errand;
    if (read(fd, &errand, sizeof errand) == sizeof errand) {
        pthread_join(errand->thread, NULL);
        daemon->errand_count--;
        daemon->untidy = true;
        errand->done(daemon, errand);
    }
    return 0;
}

int errands_open(struct daemon *daemon, struct mc_error *err)
{
    if (pipe2(daemon->errands, O_CLOEXEC) < 0 ||
        (errno = -sd_event_add_io(daemon->event, NULL, daemon->errands[0], EPOLLIN, on_end,
                                  daemon)) > 0)
        return mc_fail_errno(err, "cannot set up the event loop");
    return 0;
}

int errand_start(struct daemon *daemon, struct errand *errand, struct mc_error *err)
{
    errand->pipe = daemon->errands[1];
    if ((errno = pthread_create(&errand->thread, NULL, work, errand)))
        return mc_fail_errno(err, "the daemon cannot start a thread");
    daemon->errand_count++;
    return 0;
}
