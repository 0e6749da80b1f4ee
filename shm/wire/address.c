#include "shm/wire/address.h"

#include "shm/base/fail.h"
#include "shm/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

int mc_address_of_user(bool create, char path[PATH_MAX], struct mc_error *err)
{
    const char *runtime = secure_getenv("XDG_RUNTIME_DIR");
    if (runtime && *runtime) {
        snprintf(path, PATH_MAX, "%s/manycore.sock", runtime);
        return 0;
    }
    char folder[64];
    snprintf(folder, sizeof folder, "/tmp/manycore-%u", (unsigned)geteuid());
    if (create)
        mkdir(folder, 0700);
    struct stat found;
    if (lstat(folder, &found) < 0)
        return mc_fail_errno(err, "%s", folder);
    if (!S_ISDIR(found.st_mode) || found.st_uid != geteuid() || (found.st_mode & 022))
        return mc_fail(err, MC_ERR_DENIED, "%s is not this user's alone; name a socket", folder);
    snprintf(path, PATH_MAX, "%s/manycore.sock", folder);
    return 0;
}

int mc_address_from_path(const char *path, struct sockaddr_un *address, struct mc_error *err)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof address->sun_path) {
        errno = ENAMETOOLONG;
        return mc_fail(err, MC_ERR_INVALID, "the socket path '%s' has %zu bytes; use 1 to %zu",
                       path, strlen(path), sizeof address->sun_path - 1);
    }
    mc_text_copy(address->sun_path, sizeof address->sun_path, path);
    return 0;
}

int mc_fail_unresponsive(struct mc_error *err)
{
    return mc_fail(err, MC_ERR_UNRESPONSIVE,
                   "manycored does not answer: it has been silent for %d s; if it is a service, "
                   "journalctl -u 'manycored@*' says why; if it is stopped, send it SIGCONT; "
                   "otherwise restart it",
                   MC_SILENCE_S);
}

void mc_address_limit_waits(int socket)
{
    struct timeval limit = {.tv_sec = MC_SILENCE_S};
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

int mc_address_connect(const char *path, struct mc_error *err)
{
    struct sockaddr_un address;
    int rc = mc_address_from_path(path, &address, err);
    if (rc < 0)
        return rc;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return mc_fail_errno(err, "cannot create a socket");
    mc_address_limit_waits(fd);
    if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address)) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    if (cause == ENOENT || cause == ECONNREFUSED)
        return mc_fail(err, MC_ERR_NOT_FOUND, "no daemon listens on %s; start manycored", path);
    if (cause == EAGAIN)
        return mc_fail_unresponsive(err);
    if (cause == EACCES)
        return mc_fail(err, MC_ERR_DENIED, "this user may not connect to %s; join its group", path);
    return mc_fail_errno(err, "cannot connect to %s", path);
}
