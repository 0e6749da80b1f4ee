/* manycore-gateway: an unprivileged client of the daemon that takes work over HTTP. */
#include "shm/base/flags.h"
#include "shm/base/log.h"
#include "tools/gateway/server.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static struct mc_text url_of(const struct gw_settings *settings)
{
    struct mc_endpoint end = gw_settings_endpoint(settings);
    bool six = settings->address.any.sa_family == AF_INET6;
    struct mc_text url;
    snprintf(url.text, sizeof url.text, "http%s://%s%.46s%s:%s", settings->key ? "s" : "",
             six ? "[" : "", end.name, six ? "]" : "", end.port);
    return url;
}

/* Puts the port that it got in place of a 0. */
static int open_listener(struct gw_settings *settings, int *fd_out, struct mc_error *err)
{
    struct sockaddr *address = &settings->address.any;
    socklen_t size = sizeof settings->address;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
        !bind(fd, address, size) && !listen(fd, SOMAXCONN) && !getsockname(fd, address, &size)) {
        *fd_out = fd;
        return 0;
    }
    int rc = mc_fail_errno(err, "cannot listen on %s", url_of(settings).text);
    if (fd >= 0)
        close(fd);
    return rc;
}

/* Each connection takes a descriptor, and so does each task's queue. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int serve(struct gw_gateway *gateway, struct mc_error *err)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    signal(SIGPIPE, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    /* The daemon may come later, but a wrong socket should be noticed before the first request. */
    gw_health_ask(&gateway->health, err);
    if (err->code)
        mc_log(MC_LOG_WARNING, "%s; each request will try again", err->message);
    int listener = -1, rc = open_listener(&gateway->settings, &listener, err);
    return rc ? rc : gw_serve(gateway, listener, url_of(&gateway->settings).text, &endings, err);
}

static int run(struct gw_gateway *gateway, const char *socket, struct mc_error *err)
{
    gateway->upstream = (struct gw_upstream){socket, PTHREAD_MUTEX_INITIALIZER, NULL};
    gateway->health = (struct gw_health){.upstream = {socket, PTHREAD_MUTEX_INITIALIZER, NULL},
                                         .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_init(&gateway->neighbors.lock, NULL);
    gateway->user = gw_own_user();
    gw_vigil_init(&gateway->vigil);
    raise_descriptor_limit();
    if (!(gateway->openapi = gw_openapi_write()))
        return mc_fail_memory(err);
    int rc = gw_registry_init(&gateway->registry, &gateway->settings, err) ?: serve(gateway, err);
    gw_registry_free(&gateway->registry);
    free(gateway->openapi);
    gw_upstream_retire(&gateway->upstream, NULL);
    gw_neighbors_close(&gateway->neighbors);
    gw_health_close(&gateway->health);
    return rc;
}

int main(int argc, char **argv)
{
    const char *config = NULL, *address = NULL, *socket = NULL, *check = NULL, *verbose = NULL;
    const struct mc_flag rows[] = {
        {"config", "FILE", "TLS, tokens and limits", .value = &config},
        {"listen", "ADDRESS:PORT",
         "default " GW_DEFAULT_LISTEN "; other than loopback, it needs TLS and tokens",
         .value = &address},
        {"socket", "PATH", "the daemon's socket (default: as for manycore)", .value = &socket},
        {"check", NULL, "check the settings and exit", .value = &check},
        {"verbose", NULL, "log broken connections and abandoned work", .value = &verbose},
        {0}};
    const struct mc_program program = {"manycore-gateway",
                                       "Let other hosts use manycored, over HTTP.", .flags = rows};
    int status = mc_program_read(&program, argc, argv);
    if (status >= 0)
        return status;
    if (verbose)
        mc_log_set_level(MC_LOG_DEBUG);
    static struct gw_gateway gateway; /* a health probe may outlast main() */
    struct mc_error err;
    int rc = gw_settings_read(config, address, &gateway.settings, &err);
    if (!rc && !check)
        rc = run(&gateway, socket ?: gateway.settings.socket, &err);
    if (rc)
        mc_log(MC_LOG_ERROR, "%s", err.message);
    gw_settings_free(&gateway.settings);
    return rc != 0;
}
