/* manycore plugin check: load a plugin into private daemons that have no other, and try each
 * function against the contract of manycore/plugin.h. */
#include "tools/cli/plugin/trial.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NAME_WIDTH = 20 };

/* A daemon on one back end. */
struct side {
    struct cli_peer *peer;
    struct mc_queue *queue;
    json_t *status, *plugin;
    const char *backend;
    struct mc_signature *signature; /* of the function on trial, or NULL if it has no body here */
};

#define TIMEOUT "30s"
/* Longer than any back end's grace, so a body that does not poll would be killed. */
#define SLOW_NS (500 * MC_MS)

/* None, one, a count that fills no block, a square, and enough to leave mapped memory. */
static const uint64_t lengths[] = {0, 1, 1001, 4096, 300007};

/* The gravest thing seen so far. */
struct outcome {
    enum cli_verdict verdict;
    const char *cure;
    struct mc_error cause;
    uint64_t length, passed, failed;
};

#define note(outcome, trial, grade, remedy, ...)                                                   \
    (is_graver(outcome, trial, grade, remedy) ? mc_error_set(&(outcome)->cause, 0, __VA_ARGS__)    \
                                              : (void)0)

static bool is_graver(struct outcome *outcome, const struct cli_trial *trial,
                      enum cli_verdict verdict, const char *cure)
{
    if (verdict <= outcome->verdict)
        return false;
    outcome->verdict = verdict;
    outcome->cure = cure;
    outcome->length = trial->length;
    return true;
}

static struct cli_trial trial_of(const struct side *side, uint64_t length, unsigned char fill)
{
    return (struct cli_trial){.peer = side->peer,
                              .queue = side->queue,
                              .signature = side->signature,
                              .timeout = TIMEOUT,
                              .length = length,
                              .fill = fill};
}

/* A body is within its rights to refuse made-up inputs. */
static bool succeeds(struct cli_trial *trial, struct outcome *outcome)
{
    struct mc_error err;
    int rc = cli_peer_waited(trial->peer, cli_trial_run(trial, &err), &err);
    if (!rc && (rc = mc_result_status(trial->result)))
        mc_error_set(&err, rc, "%s", mc_result_message(trial->result));
    if (rc == MC_ERR_CRASHED || rc == MC_ERR_DEVICE || rc == MC_ERR_TIMEOUT)
        note(outcome, trial, CLI_FAULT, "serve every length, 0 too, or refuse it with host->fail",
             "%s: %s", mc_error_name(rc), err.message);
    else if (rc == MC_ERR_FAILED && json_object_get(trial->signature->json, "arrays"))
        note(outcome, trial, CLI_WARNING, "serve it, or refuse it with manycore.InvalidError", "%s",
             err.message);
    else if (rc)
        note(outcome, trial, CLI_SKIPPED, NULL, "%s", err.message);
    outcome->failed += rc == MC_ERR_FAILED;
    return !rc;
}

static void check_memory(const struct cli_trial *first, const struct cli_trial *second,
                         struct outcome *outcome)
{
    const char *port;
    if ((port = cli_trial_find(first, second, CLI_CHANGED)))
        note(outcome, first, CLI_FAULT, "work in scratch: a task may be run again on its inputs",
             "it writes to the input '%s'", port);
    if ((port = cli_trial_find(first, second, CLI_OVERRUN)))
        note(outcome, first, CLI_FAULT, "stay within the port's length, or raise its max_length",
             "it writes past the end of '%s'", port);
    if ((port = cli_trial_find(first, second, CLI_UNWRITTEN)))
        note(outcome, first, CLI_FAULT,
             "write every element or lower the length: the rest may be another user's data",
             "it leaves part of '%s' unwritten", port);
    if ((port = cli_trial_find(first, second, CLI_DIFFERENT)))
        note(outcome, first, CLI_WARNING, "unless that is meant, clear scratch and look for races",
             "two runs give different results at '%s'", port);
}

static void compare_with(const struct side *twin, const struct cli_trial *trial,
                         struct outcome *outcome)
{
    struct cli_trial other = trial_of(twin, trial->length, trial->fill);
    const char *port;
    if (succeeds(&other, &(struct outcome){0}) &&
        (port = cli_trial_find(trial, &other, CLI_DIFFERENT)))
        note(outcome, trial, CLI_WARNING, "unless that is meant, make the two bodies agree",
             "the %s body gives another result at '%s'", twin->backend, port);
    cli_trial_release(&other);
}

static long long count_kills(struct cli_peer *peer)
{
    json_t *status = NULL;
    cli_peer_ask(peer, CLI_STATUS, NULL, &status, NULL);
    long long kills = cli_integer(status, "kills");
    json_decref(status);
    return kills;
}

static void check_stopping(const struct side *side, const struct cli_trial *slow,
                           struct outcome *outcome)
{
    struct cli_trial trial = trial_of(side, slow->length, slow->fill);
    long long kills = count_kills(side->peer);
    trial.timeout = "10ms";
    /* Without a spare executor there is no kill, and the body runs to its end. */
    if (cli_trial_run(&trial, NULL) == 0 &&
        (count_kills(side->peer) > kills || mc_result_run_ns(trial.result) > SLOW_NS))
        note(outcome, slow, CLI_WARNING, "poll mc_stop_requested(), or it will be killed",
             "it runs for %s and does not stop when asked",
             mc_text_duration(mc_result_run_ns(slow->result)).text);
    cli_trial_release(&trial);
}

static void try_length(const struct side *side, const struct side *twin, uint64_t length,
                       struct outcome *outcome)
{
    struct cli_trial first = trial_of(side, length, 0x5a), second = trial_of(side, length, 0xa5);
    if (succeeds(&first, outcome) && succeeds(&second, outcome)) {
        outcome->passed++;
        check_memory(&first, &second, outcome);
        if (twin)
            compare_with(twin, &first, outcome);
        if (mc_result_run_ns(second.result) > SLOW_NS && outcome->verdict < CLI_WARNING)
            check_stopping(side, &second, outcome);
    }
    cli_trial_release(&first);
    cli_trial_release(&second);
}

/* Adds one finding. `twin` is NULL, or the same function on another back end, to compare with. */
static void try_body(struct cli_findings *findings, const struct side *side,
                     const struct side *twin)
{
    const char *name = side->signature->name;
    size_t count = cli_trial_is_sized(side->signature) ? MC_COUNT(lengths) : 1;
    struct outcome outcome = {0};
    for (size_t i = 0; i < count && outcome.verdict != CLI_FAULT && !side->peer->silence.code; i++)
        try_length(side, twin, count > 1 ? lengths[i] : lengths[2], &outcome);
    /* A body in Python that raises on every input has a mistake that a compiler would have found.
     */
    if (outcome.verdict == CLI_WARNING && outcome.failed && !outcome.passed)
        outcome.verdict = CLI_FAULT;
    if (outcome.verdict <= CLI_SKIPPED && outcome.passed)
        cli_find(findings, name, CLI_FINE, NULL, "%s: kept the contract at %ju of %zu lengths",
                 side->backend, (uintmax_t)outcome.passed, count);
    else
        cli_find(findings, name, outcome.verdict, outcome.cure, "%s, at length %ju: %s",
                 side->backend, (uintmax_t)outcome.length, outcome.cause.message);
}

static int open_side(struct side *side, const char *backend, const char *empty_folder,
                     const char *config, struct mc_error *err)
{
    struct cli_place place = {"always", backend, .config = config, .plugins = empty_folder};
    int rc = cli_peer_open_at(place, &side->peer, err)
                 ?: cli_peer_ask(side->peer, CLI_STATUS, NULL, &side->status, err);
    side->backend = mc_json_text(side->status, "backend");
    return rc ?: mc_queue_open(side->peer->client, NULL, &side->queue, err);
}

static void close_side(struct side *side)
{
    mc_queue_close(side->queue);
    cli_peer_close(side->peer);
    json_decref(side->status);
    json_decref(side->plugin);
    mc_signature_destroy(side->signature);
}

static void load(struct cli_findings *findings, struct side *side, const char *path)
{
    struct mc_error err;
    if (cli_peer_ask(side->peer, CLI_LOAD, path, &side->plugin, &err))
        cli_find(findings, "load", CLI_FAULT, NULL, "%s: %s", side->backend, err.message);
    else
        cli_find(findings, "load", CLI_FINE, NULL, "%s: %s %s", side->backend,
                 mc_json_text(side->plugin, "name"), mc_json_text(side->plugin, "version"));
}

static void turn_to(struct side *side, const char *name)
{
    struct mc_error err;
    mc_signature_destroy(side->signature);
    side->signature = NULL;
    if (side->plugin &&
        !cli_peer_waited(side->peer, cli_peer_describe(side->peer, name, &side->signature, &err),
                         &err) &&
        !side->signature->runnable) {
        mc_signature_destroy(side->signature);
        side->signature = NULL;
    }
}

/* False if a daemon has fallen silent. */
static bool try_function(struct cli_findings *findings, struct side sides[2], const char *name)
{
    turn_to(&sides[0], name);
    turn_to(&sides[1], name);
    if (sides[0].signature)
        try_body(findings, &sides[0], sides[1].signature ? &sides[1] : NULL);
    else if (!sides[0].peer->silence.code)
        cli_find(findings, name, CLI_SKIPPED, NULL, "%s: it has no such body", sides[0].backend);
    if (sides[1].signature)
        try_body(findings, &sides[1], NULL);
    for (size_t i = 0; i < 2 && sides[i].peer; i++) {
        if (sides[i].peer->silence.code) {
            cli_find(findings, "daemon", CLI_FAULT, NULL, "unresponsive: %s",
                     sides[i].peer->silence.message);
            return false;
        }
    }
    return true;
}

static int check_plugin(struct cli *cli, const char *path, struct side sides[2])
{
    struct cli_findings findings = {.cli = cli, .name_width = NAME_WIDTH};
    const json_t *function;
    size_t i;
    load(&findings, &sides[0], path);
    /* A plugin in Python has one body, and its import may well need the GPU. */
    const json_t *functions = json_object_get(sides[0].plugin, "functions");
    if (sides[0].plugin && sides[1].peer &&
        !json_object_get(json_array_get(functions, 0), "arrays"))
        load(&findings, &sides[1], path);
    json_array_foreach (functions, i, function)
        if (!try_function(&findings, sides, mc_json_text(function, "name")))
            break;
    return cli_findings_close(&findings);
}

int cli_plugin_check(struct cli *cli)
{
    char path[PATH_MAX], folder[] = P_tmpdir "/manycore-check-XXXXXX";
    const char *config = NULL;
    const struct mc_flag options[] = {
        {"config", "FILE", "the private daemon's settings, such as `python`", .value = &config},
        {0}};
    int rc = cli_parse(cli, options);
    if (rc)
        return rc;
    if (!realpath(cli->operands.words[0], path))
        return mc_fail_errno(&cli->err, "cannot open %s", cli->operands.words[0]);
    if (!mkdtemp(folder))
        return mc_fail_errno(&cli->err, "cannot make a folder in %s", P_tmpdir);

    /* With a GPU, and unless one back end is named, the CPU bodies are tried too. */
    struct side sides[2] = {0};
    const char *backend = cli->backend ? cli->backend : "auto";
    rc = open_side(&sides[0], backend, folder, config, &cli->err);
    if (!rc && strcmp(backend, "auto") == 0 && strcmp(sides[0].backend, "cpu") != 0)
        rc = open_side(&sides[1], "cpu", folder, config, &cli->err);
    if (!rc)
        rc = check_plugin(cli, path, sides);
    close_side(&sides[0]);
    close_side(&sides[1]);
    rmdir(folder);
    return rc;
}
