/* manycore status, tasks, cancel and trace */
#include "shm/base/fail.h"
#include "shm/base/value.h"
#include "tools/cli/base/paths.h"
#include "tools/cli/peer/peer.h"
#include "tools/formats/output.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>

enum { EVENTS_SHOWN = 5 };

static void print_counts(const json_t *status)
{
    const json_t *waiting = json_object_get(status, "waiting");
    const json_t *tasks = json_object_get(status, "tasks");
    cli_line(stdout, "waiting    %lld urgent, %lld high, %lld normal, %lld low",
             cli_integer(waiting, "urgent"), cli_integer(waiting, "high"),
             cli_integer(waiting, "normal"), cli_integer(waiting, "low"));
    cli_line(stdout, "tasks      %lld submitted, %lld ok, %lld failed, %lld requeued",
             cli_integer(tasks, "submitted"), cli_integer(tasks, "ok"),
             cli_integer(tasks, "failed"), cli_integer(tasks, "requeued"));
    cli_line(stdout, "batches    %lld, and %lld dropped", cli_integer(tasks, "batches"),
             cli_integer(tasks, "dropped"));
    cli_line(
        stdout, "changes    switches %lld, handovers %lld, stops %lld, kills %lld, crashes %lld",
        cli_integer(status, "switches"), cli_integer(status, "handovers"),
        cli_integer(status, "stops"), cli_integer(status, "kills"), cli_integer(status, "crashes"));
    cli_line(stdout, "open       clients %lld, queues %lld", cli_integer(status, "clients"),
             cli_integer(status, "queues"));
}

static void print_resources(const json_t *status)
{
    const json_t *device = json_object_get(status, "device_memory"), *item;
    size_t i;
    json_array_foreach (json_object_get(status, "executors"), i, item)
        cli_line(stdout, "%-10s %s, pid %lld", i ? "" : "executors", mc_json_text(item, "state"),
                 cli_integer(item, "pid"));
    cli_line(stdout, "memory     device: %s used of %s, %s resident, %s in arrays",
             cli_bytes(device, "used_bytes").text, cli_bytes(device, "total_bytes").text,
             cli_bytes(device, "resident_bytes").text, cli_bytes(device, "array_bytes").text);
    json_array_foreach (json_object_get(status, "pools"), i, item)
        cli_line(stdout, "           pool of %s: %s leased of %s, which may grow to %s",
                 mc_json_text(item, "user"), cli_bytes(item, "leased_bytes").text,
                 cli_bytes(item, "size_bytes").text, cli_bytes(item, "max_bytes").text);
}

static void print_users(const json_t *users)
{
    const json_t *user;
    size_t i;
    json_array_foreach (users, i, user)
        cli_line(stdout,
                 "%-10s %s: %lld unfinished, %lld slots, %s on the device (%s in arrays), %s of "
                 "GPU time so far",
                 i ? "" : "users", mc_json_text(user, "user"), cli_integer(user, "unfinished"),
                 cli_integer(user, "slots"), cli_bytes(user, "device_bytes").text,
                 cli_bytes(user, "array_bytes").text, cli_age(user, "gpu_s").text);
}

static void print_slots(const json_t *slots)
{
    char map[256] = "";
    const json_t *slot;
    size_t i;
    json_array_foreach (slots, i, slot) {
        char idle = mc_json_flag(slot, "valid") ? 'o' : '.';
        if (i + 1 < sizeof map)
            map[i] = mc_json_flag(slot, "busy") ? '#' : idle;
    }
    cli_line(stdout, "slots      %s  (# busy, o valid, . off)", map);
    json_array_foreach (slots, i, slot) {
        if (!mc_json_flag(slot, "busy"))
            continue;
        double percent = 100 * cli_real(slot, "occupancy");
        if (json_object_get(slot, "task"))
            cli_line(stdout, "           %2zu %3.0f%%  task %lld, %s, %s, of %s", i, percent,
                     cli_integer(slot, "task"), mc_json_text(slot, "function"),
                     mc_json_text(slot, "priority"), mc_json_text(slot, "user"));
        else
            cli_line(stdout, "           %2zu %3.0f%%  another user's task", i, percent);
    }
}

static void print_events(const json_t *events)
{
    size_t count = json_array_size(events), first = count - mc_min(count, EVENTS_SHOWN);
    for (size_t i = first; i < count; i++) {
        const json_t *event = json_array_get(events, i);
        cli_line(stdout, "%-10s %s ago, %s: %s", i == first ? "events" : "",
                 cli_age(event, "age_s").text, mc_json_text(event, "kind"),
                 mc_json_text(event, "reason"));
    }
}

static void print_status(const json_t *status)
{
    cli_line(stdout, "daemon     %s, version %s, pid %lld, up for %s",
             mc_json_text(status, "state"), mc_json_text(status, "version"),
             cli_integer(status, "pid"), cli_age(status, "uptime_s").text);
    cli_line(stdout, "backend    %s (%s)", mc_json_text(status, "backend"),
             mc_json_text(status, "device"));
    if (*mc_json_text(status, "device_uuid"))
        cli_line(stdout, "           %s", mc_json_text(status, "device_uuid"));
    if (*mc_json_text(status, "cpu_cause"))
        cli_line(stdout, "           because %s", mc_json_text(status, "cpu_cause"));
    cli_line(stdout, "mode       %s", mc_json_text(status, "mode"));
    print_slots(json_object_get(status, "slots"));
    print_counts(status);
    print_resources(status);
    print_users(json_object_get(json_object_get(status, "usage"), "users"));
    print_events(json_object_get(status, "events"));
}

/* Releases the answer. */
static void show(const struct cli *cli, json_t *answer, void (*print)(const json_t *answer))
{
    if (answer && cli->json)
        cli_print_json(stdout, answer);
    else if (answer)
        print(answer);
    json_decref(answer);
}

int cli_status(struct cli *cli)
{
    json_t *status = NULL;
    int rc = cli_parse(cli, NULL) ?: cli_ask(cli, CLI_STATUS, NULL, &status);
    show(cli, status, print_status);
    return rc;
}

static int column_width(const json_t *tasks, const char *key)
{
    size_t i, width = strlen(key);
    const json_t *task;
    json_array_foreach (tasks, i, task)
        width = mc_max(width, strlen(mc_json_text(task, key)));
    return (int)width;
}

static void print_tasks(const json_t *answer)
{
    const json_t *tasks = json_object_get(answer, "tasks"), *task;
    if (json_array_size(tasks) == 0) {
        puts("no tasks");
        return;
    }
    int user = column_width(tasks, "user"), function = column_width(tasks, "function");
    cli_line(stdout, "%10s %-*s %-*s %-6s %-8s %8s %-8s %s", "ID", user, "USER", function,
             "FUNCTION", "MODE", "PRIORITY", "AGE", "STATE", "WAITS FOR, OR PROGRESS");
    size_t i;
    json_array_foreach (tasks, i, task)
        cli_line(stdout, "%10lld %-*s %-*s %-6s %-8s %8s %-8s %s", cli_integer(task, "id"), user,
                 mc_json_text(task, "user"), function, mc_json_text(task, "function"),
                 mc_json_text(task, "mode"), mc_json_text(task, "priority"),
                 mc_text_duration((uint64_t)cli_real(task, "age_ms") * MC_MS).text,
                 mc_json_text(task, "state"),
                 mc_json_text(task, json_object_get(task, "progress") ? "progress" : "waits_for"));
    long long more = cli_integer(answer, "total") - (long long)json_array_size(tasks);
    if (more > 0)
        printf("and %lld more\n", more);
}

static int parse_with_user(struct cli *cli, const char **user, const char *help)
{
    const struct mc_flag options[] = {{"user", "NAME", help, .value = user}, {0}};
    int rc = cli_parse(cli, options);
    if (!rc && *user && cli->host)
        return cli_usage(cli, "a gateway's tasks are all one user's; drop --user");
    return rc;
}

/* For a name that had no work, which may be a slip. The daemon's host may know more names than a
 * container does, so it is asked first. */
static int check_user(struct cli *cli, const char *user)
{
    if (getpwnam(user) || (*user && !user[strspn(user, "0123456789")]))
        return 0;
    return mc_fail(&cli->err, MC_ERR_NOT_FOUND, "no user is called '%s'", user);
}

int cli_tasks(struct cli *cli)
{
    const char *user = NULL;
    json_t *answer = NULL;
    int rc = parse_with_user(cli, &user, "only this user's, by name or number")
                 ?: cli_ask(cli, CLI_TASKS, user, &answer);
    if (!rc && user && !cli_integer(answer, "total") && (rc = check_user(cli, user)))
        json_decref(answer);
    else
        show(cli, answer, print_tasks);
    return rc;
}

static int cancel_user(struct cli *cli, const char *user)
{
    struct cli_peer *peer = NULL;
    uint64_t count;
    int rc = cli_peer_open(cli, CLI_SHARED_ONLY, &peer)
                 ?: mc_client_cancel_user(peer->client, user, &count, &cli->err);
    if (!rc && !count)
        rc = check_user(cli, user);
    if (!rc)
        cli_say(cli->json,
                json_pack("{so sI}", "user", cli_json_text(user), "cancelled", (json_int_t)count),
                "cancelled %ju task%s of %s", (uintmax_t)count, cli_plural(count), user);
    cli_peer_close(peer);
    return rc;
}

static int cancel_one(struct cli *cli, struct cli_peer *peer, long long id)
{
    char subject[24];
    snprintf(subject, sizeof subject, "%lld", id);
    int rc = cli_peer_ask(peer, CLI_CANCEL, subject, NULL, &cli->err);
    if (rc)
        cli_note("%s", cli->err.message);
    if (cli->json || !rc)
        cli_say(cli->json, json_pack("{sI ss}", "id", (json_int_t)id, "status", mc_error_name(rc)),
                "cancelled %lld", id);
    return rc;
}

int cli_cancel(struct cli *cli)
{
    int64_t ids[MC_OPERANDS_MAX];
    const char *user = NULL;
    int rc = parse_with_user(cli, &user, "all that this user has, in place of any ID");
    int count = cli->operands.count;
    if (!rc && !count == !user)
        return cli_usage(cli, "cancel needs ID... or --user NAME");
    if (!rc && user)
        return cancel_user(cli, user);
    for (int i = 0; !rc && i < count; i++)
        if (mc_value_integer("ID", cli->operands.words[i], 1, INT64_MAX, &ids[i], &cli->err))
            return CLI_USAGE;
    struct cli_peer *peer = NULL;
    if (rc || (rc = cli_peer_open(cli, CLI_SHARED_ONLY, &peer)))
        return rc;
    for (int i = 0; i < count; i++)
        if (cancel_one(cli, peer, ids[i]))
            rc = CLI_FAILED;
    cli_peer_close(peer);
    return rc;
}

int cli_trace(struct cli *cli)
{
    const char *path = NULL;
    const struct mc_flag options[] = {
        {"output", "FILE", "where the trace goes; - is standard output, as is --json alone",
         .value = &path, .letter = 'o'},
        {0},
    };
    int rc = cli_parse(cli, options);
    if (rc)
        return rc;
    if (!path && !cli->json)
        return cli_usage(cli, "trace needs -o FILE");

    struct cli_peer *peer = NULL;
    char *text = NULL;
    if (!(rc = cli_peer_open(cli, CLI_SHARED_ONLY, &peer)))
        rc = cli_peer_request(peer, CLI_TRACE, NULL, &text, &cli->err);
    if (!rc && (!path || cli_path_is_stdout(path)))
        puts(text);
    else if (!rc && !(rc = cli_path_check_output(path, cli->read_files, "json|txt", &cli->err)) &&
             !(rc = mc_output_save(path, text, strlen(text), &cli->err)))
        cli_say(cli->json,
                json_pack("{so sI}", "path", cli_json_text(path), "size_bytes",
                          (json_int_t)strlen(text)),
                "wrote %s (%s); open it at https://ui.perfetto.dev", path,
                mc_text_bytes(strlen(text)).text);
    free(text);
    cli_peer_close(peer);
    return rc;
}
