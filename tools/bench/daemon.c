#include "tools/bench/daemon.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/base/path.h"
#include "tools/bench/process.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define START_LIMIT_NS (30 * MC_SECOND)

struct bench_daemon {
    pid_t pid; /* 0 when it is not running */
    char option[PATH_MAX];
    char settings[];
};

static int write_settings(const char *path, const char *settings, struct mc_error *err)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return mc_fail_errno(err, "cannot write %s", path);
    fprintf(file, "[daemon]\nlog_level = error\n%s\n", settings);
    return fclose(file) == 0 ? 0 : mc_fail_errno(err, "cannot write %s", path);
}

static int start(struct bench *bench, const char *settings, struct mc_error *err)
{
    size_t size = strlen(settings) + 1;
    struct bench_daemon *daemon = bench->daemon = calloc(1, sizeof *daemon + size);
    if (!daemon)
        return mc_fail_memory(err);
    memcpy(daemon->settings, settings, size);
    snprintf(daemon->option, sizeof daemon->option, "socket=%s/%d.sock", bench->folder, getpid());

    char program[PATH_MAX], config[PATH_MAX], plugins[PATH_MAX];
    snprintf(config, sizeof config, "%s/manycored.conf", bench->folder);
    const char *socket = strchr(daemon->option, '=') + 1;
    const char *backend = bench->on_gpu ? "cuda" : "cpu";
    const char *argv[] = {program,     "--config", config,      "--socket", socket,
                          "--backend", backend,    "--plugins", plugins,    NULL};
    int code = mc_path_program("manycored", program, err);
    if (!code && !(code = bench_daemon_probe(plugins, err)))
        *strrchr(plugins, '/') = '\0';
    if (!code)
        code = write_settings(config, settings, err);
    return code ? code : bench_process_start(argv, -1, &daemon->pid, err);
}

static int open_client(struct bench_daemon *daemon, struct mc_client **client_out,
                       struct mc_error *err)
{
    uint64_t deadline_ns = mc_clock_ns() + START_LIMIT_NS;
    int code;
    while ((code = mc_client_open((const char *[]){daemon->option, NULL}, client_out, err)) &&
           mc_clock_ns() < deadline_ns) {
        if (bench_process_wait(daemon->pid, 5 * MC_MS)) {
            daemon->pid = 0;
            return mc_fail(err, MC_ERR_FAILED, "manycored ended; see its standard error");
        }
    }
    return code;
}

int bench_daemon_connect(struct bench *bench, const char *settings, struct mc_client **client_out,
                         struct mc_error *err)
{
    if (bench->daemon && strcmp(bench->daemon->settings, settings) != 0)
        bench_daemon_stop(bench);
    struct mc_client *client = NULL;
    int code = bench->daemon ? 0 : start(bench, settings, err);
    if (!code)
        code = open_client(bench->daemon, &client, err);
    if (!code && (code = bench_daemon_settle(client, err)))
        mc_client_close(client);
    if (code)
        bench_daemon_stop(bench);
    else
        *client_out = client;
    return code;
}

const char *bench_daemon_option(const struct bench *bench)
{
    return bench->daemon->option;
}

void bench_daemon_stop(struct bench *bench)
{
    if (bench->daemon && bench->daemon->pid)
        bench_process_stop(bench->daemon->pid);
    free(bench->daemon);
    bench->daemon = NULL;
}

int bench_daemon_status(struct mc_client *client, json_t **status_out, struct mc_error *err)
{
    char *text;
    int code = mc_client_status(client, &text, err);
    if (code)
        return code;
    *status_out = json_loads(text, 0, NULL);
    free(text);
    return *status_out ? 0 : mc_fail(err, MC_ERR_PROTOCOL, "the daemon's status is not JSON");
}

static bool has_executor(const json_t *executors, const char *state)
{
    for (size_t i = 0; i < json_array_size(executors); i++) {
        const char *its = json_string_value(json_object_get(json_array_get(executors, i), "state"));
        if (its && strcmp(its, state) == 0)
            return true;
    }
    return false;
}

int bench_daemon_number(struct mc_client *client, const char *field, double *number_out,
                        struct mc_error *err)
{
    json_t *status;
    int code = bench_daemon_status(client, &status, err);
    if (code)
        return code;
    *number_out = json_number_value(json_object_get(status, field));
    json_decref(status);
    return 0;
}

int bench_daemon_await(struct mc_client *client, bool (*holds)(const json_t *status),
                       const char *what, struct mc_error *err)
{
    uint64_t deadline_ns = mc_clock_ns() + START_LIMIT_NS;
    for (uint64_t pause_ns = 100 * MC_US; mc_clock_ns() < deadline_ns; pause_ns *= 2) {
        json_t *status;
        int code = bench_daemon_status(client, &status, err);
        if (code)
            return code;
        bool held = holds(status);
        json_decref(status);
        if (held)
            return 0;
        bench_sleep(pause_ns = mc_min(pause_ns, 5 * MC_MS));
    }
    return mc_fail(err, MC_ERR_TIMEOUT, "the daemon has not %s", what);
}

static bool is_settled(const json_t *status)
{
    const json_t *executors = json_object_get(status, "executors");
    return json_array_size(executors) == 2 && has_executor(executors, "live") &&
           has_executor(executors, "spare");
}

int bench_daemon_settle(struct mc_client *client, struct mc_error *err)
{
    return bench_daemon_await(client, is_settled, "got a live executor and a warm spare", err);
}

int bench_daemon_probe(char path[PATH_MAX], struct mc_error *err)
{
    char folder[PATH_MAX];
    int code = mc_path_plugins(folder, err);
    if (code)
        return code;
    static const char *const names[] = {"probe.so", "bench/probe.so"};
    for (size_t i = 0; i < MC_COUNT(names); i++)
        if (snprintf(path, PATH_MAX, "%s/%s", folder, names[i]) < PATH_MAX && !access(path, F_OK))
            return 0;
    return mc_fail(err, MC_ERR_NOT_FOUND, "the probe plugin is missing from this installation");
}
