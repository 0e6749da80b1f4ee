#include "daemon/control/listener.h"

#include "daemon/control/daemon.h"
#include "shm/base/fail.h"
#include "shm/base/log.h"
#include "shm/base/text.h"
#include "shm/wire/address.h"
#include "shm/wire/channel.h"

#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

int listener_find_group(const char *key, const char *name, gid_t *group_out, struct mc_error *err)
{
    const struct group *entry = *name ? getgrnam(name) : NULL;
    if (*name && !entry)
        return mc_fail(err, MC_ERR_INVALID, "%s = %s; there is no such group", key, name);
    *group_out = entry ? entry->gr_gid : (gid_t)-1;
    return 0;
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *arg)
{
    (void)events;
    struct daemon *daemon = arg;
    shell_wake(&daemon->shell);
    int socket = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
    if (socket >= 0) {
        client_accept(&daemon->roster, socket);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        struct mc_error err;
        mc_error_set_errno(&err, "cannot accept connections for now");
        mc_log(MC_LOG_WARNING, "%s", err.message);
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
    }
    return 0;
}

void listener_resume(struct listener *listener)
{
    if (listener->source)
        sd_event_source_set_enabled(listener->source, SD_EVENT_ON);
}

static int clear_path(const char *path, struct mc_error *err)
{
    struct stat found;
    if (lstat(path, &found) < 0)
        return 0;
    if (!S_ISSOCK(found.st_mode))
        return mc_fail(err, MC_ERR_INVALID, "%.900s exists and is not a socket", path);
    int other = mc_address_connect(path, err);
    if (other >= 0) {
        close(other);
        return mc_fail(err, MC_ERR_BUSY, "another daemon is already listening on %.900s", path);
    }
    if (other != MC_ERR_NOT_FOUND)
        return other;
    mc_log(MC_LOG_INFO, "replacing the stale socket %s", path);
    return unlink(path) == 0 ? 0 : mc_fail_errno(err, "cannot remove %.900s", path);
}

static int bind_path(struct listener *listener, const char *path, gid_t group, struct mc_error *err)
{
    struct sockaddr_un address;
    int rc = mc_address_from_path(path, &address, err);
    if (rc < 0 || (rc = clear_path(path, err)) < 0)
        return rc;
    listener->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener->socket < 0)
        return mc_fail_errno(err, "cannot create a socket");
    mode_t mask = umask(0177);
    int bound = bind(listener->socket, (struct sockaddr *)&address, sizeof address);
    umask(mask);
    struct stat made;
    if (bound < 0 || stat(path, &made) < 0)
        return mc_fail_errno(err, "cannot listen on %.900s", path);
    mc_text_copy(listener->path, sizeof listener->path, path);
    listener->inode = made.st_ino;
    if (group != (gid_t)-1 && (chown(path, -1, group) < 0 || chmod(path, 0660) < 0))
        return mc_fail_errno(err, "cannot give %.900s to socket_group", path);
    return listen(listener->socket, SOMAXCONN) == 0
               ? 0
               : mc_fail_errno(err, "cannot listen on %.900s", path);
}

static bool is_anothers(const char *path)
{
    char copy[PATH_MAX];
    struct stat found;
    mc_text_copy(copy, sizeof copy, path);
    return (lstat(path, &found) == 0 && found.st_uid != geteuid()) ||
           (eaccess(dirname(copy), W_OK) < 0 && (errno == EACCES || errno == EROFS));
}

/* Where this environment's clients will look, unless it leads them to a service of the system. */
static int choose_path(char path[PATH_MAX], struct mc_error *err)
{
    const char *inherited = secure_getenv("MANYCORE_SOCKET") ?: "";
    if (*inherited && !is_anothers(inherited)) {
        mc_text_copy(path, PATH_MAX, inherited);
        return 0;
    }
    if (*inherited)
        mc_log(MC_LOG_WARNING,
               "MANYCORE_SOCKET is %s, which is not this user's to serve; unset it for the clients "
               "of this daemon",
               inherited);
    return mc_address_of_user(true, path, err);
}

static int open_own(struct listener *listener, const struct mc_settings *settings,
                    struct mc_error *err)
{
    char path[PATH_MAX];
    gid_t group;
    mc_text_copy(path, sizeof path, settings->socket);
    int rc = listener_find_group("socket_group", settings->socket_group, &group, err);
    if (rc == 0 && !path[0])
        rc = choose_path(path, err);
    return rc < 0 ? rc : bind_path(listener, path, group, err);
}

static int adopt(struct listener *listener, int count, struct mc_error *err)
{
    if (count != 1 || sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_SEQPACKET, 1, NULL, 0) <= 0)
        return mc_fail(err, MC_ERR_INVALID, "the socket unit needs one ListenSequentialPacket=");
    listener->socket = SD_LISTEN_FDS_START;
    return fcntl(listener->socket, F_SETFL, O_NONBLOCK) == 0
               ? 0
               : mc_fail_errno(err, "cannot use the socket from systemd");
}

int listener_open(struct daemon *daemon, struct mc_error *err)
{
    struct listener *listener = &daemon->listener;
    int count = sd_listen_fds(true);
    daemon->shell.core.is_shared = count > 0 || daemon->shell.settings.socket_group[0];
    int rc =
        count > 0 ? adopt(listener, count, err) : open_own(listener, &daemon->shell.settings, err);
    if (rc == 0)
        mc_channel_admit_descriptors(listener->socket, false);
    if (rc == 0 && (errno = -sd_event_add_io(daemon->shell.event, &listener->source,
                                             listener->socket, EPOLLIN, on_connection, daemon)) > 0)
        return mc_fail_errno(err, "cannot watch the socket");
    return rc;
}

void listener_close(struct listener *listener)
{
    struct stat found;
    if (listener->path[0] && stat(listener->path, &found) == 0 && found.st_ino == listener->inode)
        unlink(listener->path);
    listener->path[0] = 0;
    listener->source = sd_event_source_disable_unref(listener->source);
    if (listener->socket >= 0)
        close(listener->socket);
    listener->socket = -1;
}
