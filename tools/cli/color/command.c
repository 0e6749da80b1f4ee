/* manycore color. A second thread connects, or starts a daemon, while this one reads the graph.
 * A daemon for a graph that may be small is started only once its size says which back end suits.
 */
#include "shm/base/value.h"
#include "shm/derive/small_graph.h"
#include "tools/cli/base/paths.h"
#include "tools/cli/color/color.h"
#include "tools/cli/files/input.h"
#include "tools/formats/colors.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* No file of this size is taken for a small graph. */
#define LARGE_FILE_BYTES (32 * MC_MIB)

/* The connecting thread's, until it is joined. */
struct connection {
    struct cli cli; /* a copy, for an error of its own */
    enum cli_reach reach;
    struct cli_peer *peer;
    struct mc_signature *function;
    json_t *status;
    int rc;
    atomic_bool done;
};

struct coloring {
    struct cli *cli;
    struct cli_color_options options;
    struct connection connection;
    pthread_t connector;
    bool connecting, prepared;
    int prepare_rc;
    uint64_t stalled_ns; /* the reader's wait for the daemon */
    struct cli_channel *channel;
    struct mc_taskfile file; /* what the command line comes to */
    char limit[16];          /* the value of --colors, if the graph's file sets it */
    struct cli_input input;
    uint64_t entries;    /* of the graph's arrays so far */
    void *own_arrays[2]; /* those that were read before there was a daemon */
    struct cli_result result;
    struct cli_color_facts facts;
};

static void *connect_and_ask(void *arg)
{
    struct connection *connection = arg;
    struct mc_error *err = &connection->cli.err;
    int rc = cli_peer_open(&connection->cli, connection->reach, &connection->peer);
    if (rc == 0)
        rc = cli_peer_describe(connection->peer, CLI_COLOR_FUNCTION, &connection->function, err);
    connection->rc =
        rc ?: cli_peer_ask(connection->peer, CLI_STATUS, NULL, &connection->status, err);
    atomic_store(&connection->done, true);
    return NULL;
}

static enum cli_reach first_reach(const struct cli *cli)
{
    if (!cli->help && (cli->host || (cli->backend && strcmp(cli->backend, "auto") != 0)))
        return CLI_OR_PRIVATE;
    if (cli->help || cli->operands.count != 1)
        return CLI_ANY_DAEMON;
    const char *path = cli->operands.words[0];
    struct stat file;
    bool is_large =
        (cli_path_is_standard(path) ? fstat(STDIN_FILENO, &file) : stat(path, &file)) == 0 &&
        (uint64_t)file.st_size >= LARGE_FILE_BYTES;
    return is_large ? CLI_OR_PRIVATE : CLI_SHARED_ONLY;
}

static void start_connecting(struct coloring *work)
{
    work->connection.reach = first_reach(work->cli);
    work->connection.cli = *work->cli;
    work->connecting = !pthread_create(&work->connector, NULL, connect_and_ask, &work->connection);
    if (!work->connecting)
        connect_and_ask(&work->connection);
}

static void finish_connecting(struct coloring *work)
{
    if (work->connecting)
        pthread_join(work->connector, NULL);
    work->connecting = false;
}

static void disconnect(struct coloring *work)
{
    cli_peer_close(work->connection.peer);
    mc_signature_destroy(work->connection.function);
    json_decref(work->connection.status);
    work->connection = (struct connection){0};
    mc_taskfile_free(&work->file);
    work->file = (struct mc_taskfile){0};
}

static bool has_started_on_cpu(const struct connection *connection)
{
    return connection->reach == CLI_ANY_DAEMON && !connection->rc &&
           mc_client_is_private(connection->peer->client);
}

/* Whether no daemon was found, and none has been started yet. */
static bool is_undecided(struct coloring *work)
{
    const struct connection *connection = &work->connection;
    finish_connecting(work);
    return connection->reach == CLI_SHARED_ONLY && !connection->peer &&
           connection->rc == MC_ERR_NOT_FOUND;
}

static bool is_small(const struct coloring *work)
{
    const char *by_file = work->facts.given.color_limit ? "search" : NULL;
    return mc_graph_is_small(work->entries, work->options.algorithm ?: by_file,
                             work->options.passes);
}

static int open_channel(struct coloring *work)
{
    struct connection *connection = &work->connection;
    if (is_undecided(work)) {
        connection->reach = is_small(work) ? CLI_ANY_DAEMON : CLI_OR_PRIVATE;
        connect_and_ask(connection);
    }
    if (connection->rc && !work->cli->help) {
        work->cli->err = connection->cli.err;
        return connection->rc;
    }
    int rc = cli_color_parse(work->cli, connection->function, &work->options, &work->file);
    if (rc)
        return rc;
    if (has_started_on_cpu(connection))
        cli_note("no daemon is running; started a private daemon for this small graph, on the CPU");
    else
        cli_peer_announce(work->cli, connection->peer);
    return cli_channel_open(connection->peer, &work->file, false, &work->channel, &work->cli->err);
}

/* Wait for the daemon, and check the command line against it. Only the first call does. */
static int prepare(struct coloring *work)
{
    if (!work->prepared) {
        uint64_t began_ns = mc_clock_ns();
        work->prepare_rc = open_channel(work);
        work->stalled_ns = mc_clock_ns() - began_ns;
    }
    work->prepared = true;
    return work->prepare_rc;
}

static int create_array(void *context, enum mc_type type, uint64_t length, struct cli_array *array,
                        struct mc_error *err)
{
    struct coloring *work = context;
    work->entries += length;
    if (is_small(work) && is_undecided(work)) {
        void **own = &work->own_arrays[array - work->input.arrays];
        *own = calloc(length + 1, mc_type_size(type));
        *array = (struct cli_array){type, length, .data = *own};
        return *own ? 0 : mc_fail_memory(err);
    }
    if (prepare(work))
        return mc_fail(err, MC_ERR_CANCELLED, "there is no daemon to take the graph");
    return cli_channel_create_array(work->channel, type, length, MC_NEVER, array, err);
}

static int move_to_pool(struct coloring *work, struct cli_array *array)
{
    if (array->buffer)
        return 0;
    struct cli_array pooled;
    int rc = cli_channel_create_array(work->channel, array->type, array->length, MC_NEVER, &pooled,
                                      &work->cli->err);
    if (!rc) {
        array->data = memcpy(pooled.data, array->data, array->length * mc_type_size(array->type));
        array->buffer = pooled.buffer;
    }
    return rc;
}

/* A wrong option need not wait for the end of a long read. */
static bool show_reading(void *context, const char *stage, uint64_t done, uint64_t total)
{
    struct coloring *work = context;
    cli_progress(done, total, "%s %s", stage, work->facts.path);
    return !atomic_load(&work->connection.done) || is_undecided(work) || !prepare(work);
}

static int read_graph(struct coloring *work)
{
    struct cli_supply supply = {work->options.verify ? NULL : create_array, show_reading, work};
    struct cli_color_facts *facts = &work->facts;
    struct mc_error err;
    facts->path = work->cli->operands.words[0];
    facts->graph = &work->input.graph;
    facts->rule = cli_color_rule(&work->options);
    uint64_t began_ns = mc_clock_ns();
    work->stalled_ns = 0;
    /* The read starts before the daemon has described these. */
    static const struct mc_port_spec ports[] = {{.name = "offsets"}, {.name = "neighbors"}};
    struct cli_inlet inlet = {0,
                              {ports, .kind = "graph"},
                              work->options.reader,
                              .tells_columns = facts->rule >= CLI_ROWS};
    int rc = cli_input_read(&work->input, facts->path, &inlet, &supply, &err);
    facts->read_ns = mc_clock_ns() - began_ns - work->stalled_ns;
    if (work->prepare_rc)
        return work->prepare_rc;
    if (!rc)
        rc = cli_color_read_given(&work->options, facts->graph,
                                  cli_rule_count(facts->rule, facts->graph), &facts->given, &err);
    if (rc)
        work->cli->err = err;
    return rc;
}

/* A file that limits its colours asks for a search, unless the user says how to colour it. */
static int aim_at_limit(struct coloring *work)
{
    struct cli_color_options *options = &work->options;
    if (!work->facts.given.color_limit || options->sequence)
        return 0;
    snprintf(work->limit, sizeof work->limit, "%d", work->facts.given.color_limit);
    options->algorithm = options->algorithm ?: "search";
    options->colors = options->colors ?: work->limit;
    cli_channel_close(&work->channel);
    mc_taskfile_free(&work->file);
    work->file = (struct mc_taskfile){0};
    int rc = cli_color_parse(work->cli, work->connection.function, options, &work->file);
    return rc
               ?: cli_channel_open(work->connection.peer, &work->file, false, &work->channel,
                                   &work->cli->err);
}

static int ask_for_colors(struct coloring *work, struct cli_result *result)
{
    struct mc_error *err = &work->cli->err;
    int32_t count = cli_rule_count(work->facts.rule, work->facts.graph);
    int rc =
        aim_at_limit(work)
            ?: cli_color_send(work->channel, work->input.arrays, count, &work->facts.given, err);
    if (rc || (rc = cli_color_await(work->channel, result, err)))
        return rc;
    if (result->status == MC_ERR_INVALID && cli_color_refuse_preset(&work->facts, err))
        return err->code = MC_ERR_INVALID;
    if (result->status)
        return mc_fail(err, result->status, "%s: %s", work->facts.path, result->message);
    struct cli_array colors = result->outputs[work->file.item_count - 1];
    if (colors.type != MC_I32 || colors.length != (uint64_t)count)
        return mc_fail(err, MC_ERR_PROTOCOL, CLI_COLOR_FUNCTION " gave no colour for each vertex");
    work->facts.colors = colors.data;
    return 0;
}

static int write_files(const struct coloring *work)
{
    const struct cli_color_facts *facts = &work->facts;
    const struct cli_color_options *options = &work->options;
    int32_t count = cli_rule_count(facts->rule, facts->graph);
    struct mc_error *err = &work->cli->err;
    int rc = 0;
    if (options->output)
        rc = mc_colors_write(options->output, facts->graph->names, facts->colors, count, err);
    if (!rc && options->permutation)
        rc = mc_colors_write_permutation(options->permutation, facts->colors, count, err);
    return rc;
}

static int conclude(struct coloring *work)
{
    struct cli_color_facts *facts = &work->facts;
    const struct cli_color_options *options = &work->options;
    struct mc_error *err = &work->cli->err;
    uint64_t began_ns = mc_clock_ns();
    int rc = cli_color_check(facts->graph, facts->rule, &facts->given, facts->colors,
                             &facts->verdict, err);
    facts->verify_ns = mc_clock_ns() - began_ns;
    cli_progress_clear();
    if (rc || (facts->verdict.valid && (rc = write_files(work))))
        return rc;
    bool verbose = false;
    mc_value_boolean("", options->verbose ?: "no", &verbose, NULL);
    bool taken = cli_path_is_stdout(options->output) || cli_path_is_stdout(options->permutation);
    cli_color_report(taken ? stderr : stdout, facts, work->cli->json, verbose);
    return facts->verdict.valid ? 0 : cli_color_refuse(facts, err);
}

/* Before the work, and not after it. */
static int check_outputs(const struct coloring *work)
{
    const char *paths[] = {work->options.output, work->options.permutation};
    struct mc_error *err = &work->cli->err;
    const char *inputs[] = {work->options.verify, work->options.preset, work->options.sequence};
    int rc = cli_paths_protect(work->cli->read_files, inputs, MC_COUNT(inputs), err);
    for (size_t i = 0; !rc && i < MC_COUNT(paths); i++)
        if (paths[i])
            rc = cli_path_check_output(paths[i], work->cli->read_files,
                                       i ? "txt|text|tsv|tab" : CLI_COLORS_ENDINGS, err);
    return rc;
}

static int verify(struct coloring *work)
{
    int rc = cli_color_parse(work->cli, NULL, &work->options, &work->file);
    if (rc || (rc = check_outputs(work)) || (rc = read_graph(work)))
        return rc;
    int32_t count = cli_rule_count(work->facts.rule, work->facts.graph);
    int32_t *colors = calloc((size_t)count + 1, sizeof *colors);
    if (!colors)
        return mc_fail_memory(&work->cli->err);
    work->facts.colors = colors;
    rc = mc_colors_read(work->options.verify, work->input.graph.names, colors, count,
                        &work->cli->err);
    if (!rc)
        rc = conclude(work);
    free(colors);
    return rc;
}

/* Connect in the background if the command line looks right, or else find out what is wrong. */
static int begin(struct coloring *work)
{
    struct cli *cli = work->cli;
    bool plausible = !cli->help && cli->operands.count == 1;
    if (!plausible && !cli->help && !cli->operands.unknown_count)
        return cli_color_parse(cli, NULL, &work->options, &work->file);
    if (plausible && !cli->operands.unknown_count &&
        !cli_path_is_standard(cli->operands.words[0]) && access(cli->operands.words[0], R_OK))
        return mc_fail_errno(&cli->err, "cannot open %s", cli->operands.words[0]);
    start_connecting(work);
    if (plausible)
        return 0;
    finish_connecting(work);
    if (!has_started_on_cpu(&work->connection))
        return prepare(work);
    /* That daemon only serves to tell which word is the graph, whose size is still unknown. */
    int rc = cli_color_parse(cli, work->connection.function, &work->options, &work->file);
    if (!rc) {
        disconnect(work);
        start_connecting(work);
    }
    return rc;
}

static int color(struct coloring *work)
{
    int rc = begin(work);
    if (rc || (rc = check_outputs(work)) || (rc = read_graph(work))) {
        /* A misspelt option may be why the guess at the graph's name was wrong. */
        struct mc_error err = work->cli->err;
        bool is_unchecked = work->connecting || is_undecided(work);
        if (is_unchecked && work->cli->operands.unknown_count && prepare(work) == CLI_USAGE)
            return CLI_USAGE;
        work->cli->err = err;
        return rc;
    }
    struct cli_array *arrays = work->input.arrays;
    if ((rc = prepare(work) ?: move_to_pool(work, &arrays[0]) ?: move_to_pool(work, &arrays[1])))
        return rc;
    work->facts.result = &work->result;
    work->facts.backend = mc_json_text(work->connection.status, "backend");
    return ask_for_colors(work, &work->result) ?: conclude(work);
}

int cli_color(struct cli *cli)
{
    struct coloring work = {.cli = cli};
    int rc = cli_color_guess(cli, &work.options);
    if (!rc)
        rc = work.options.verify && !cli->help ? verify(&work) : color(&work);
    finish_connecting(&work);
    cli_progress_clear();
    cli_input_release(&work.input);
    free(work.own_arrays[0]);
    free(work.own_arrays[1]);
    cli_channel_close(&work.channel);
    cli_color_given_release(&work.facts.given);
    disconnect(&work);
    return rc;
}
