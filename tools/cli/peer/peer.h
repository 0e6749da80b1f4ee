/* The peer: the daemon that a command talks to, wherever that is. A channel runs the flow of a task
 * file there. Timeouts and errors mean what they do in manycore/client.h. */
#ifndef MC_CLI_PEER_H
#define MC_CLI_PEER_H

#include "config/taskfile.h"
#include "manycore/client.h"
#include "shm/client/assembly.h"
#include "shm/flow/flow.h"
#include "tools/cli/base/cli.h"
#include "tools/formats/samples.h"

enum cli_request {
    CLI_STATUS,
    CLI_TASKS, /* on this machine, the subject may name a user */
    CLI_TRACE,
    CLI_PLUGINS,
    CLI_DESCRIBE, /* the subject is PLUGIN.FUNCTION */
    CLI_CANCEL,   /* an id; there is no answer */
    CLI_LOAD,     /* a path */
    CLI_UNLOAD,   /* a plugin's name; there is no answer */
};

/* Memory that a channel can send. An input outlives its channel and peer, until its release. */
struct cli_array {
    enum mc_type type;
    uint64_t length;     /* may be lowered after the array is created */
    struct mc_dims dims; /* is fitted to the length */
    void *data;
    struct mc_buffer *buffer; /* NULL for a result's */
    /* Of an input. */
    size_t step;
    const char *port;
    bool resident;    /* it serves many tasks */
    char columns[12]; /* of a matrix, for its step's parameter of that name; or "" */
    struct mc_legend legend;
};

/* How a task or a batch ended. It is borrowed until the channel's next wait, drop or close. */
struct cli_result {
    int status;
    const char *message, *report, *version;
    void *tag;
    uint32_t attempts;
    uint64_t id, wait_ns, run_ns, sequence, dropped, position, missing;
    const struct cli_array
        *outputs; /* by the number of the file's item; an absent one has no type */
};

/* Runs the flow of one task file: as tasks, or as one pipeline. */
struct cli_channel {
    struct cli_peer *peer;
    const struct mc_taskfile *file;
    uint64_t sent_id; /* of the latest task, as the list of tasks has it */
    struct mc_assembly flow;
    struct mc_result *result; /* the latest, or NULL */
    struct cli_array outputs[];
};

struct cli_peer {
    struct mc_client *client;
    uint64_t outage_notes;   /* two for each outage; UINT64_MAX if none are wanted */
    uint64_t quiet_since_ns; /* of the wait for a result, or 0 */
    struct mc_error silence; /* has a code once the daemon has shown no sign of life */
};

/* Whether a private daemon may stand in when no socket was named. */
enum cli_reach {
    CLI_SHARED_ONLY,
    CLI_OR_PRIVATE,
    CLI_ANY_DAEMON, /* for questions or little work: a private one runs on the CPU */
};

/* Connect as the common options say. Errors go to cli->err. */
int cli_peer_open(struct cli *cli, enum cli_reach reach, struct cli_peer **peer_out);
/* These are options of mc_client_open(), or NULL. */
struct cli_place {
    const char *privacy, *backend, *socket, *config, *plugins, *host, *token, *cacert, *reconnect;
};
int cli_peer_open_at(struct cli_place place, struct cli_peer **peer_out, struct mc_error *err);
void cli_peer_close(struct cli_peer *peer); /* accepts NULL */

/* Whether a status means that the daemon has gone. */
static inline bool cli_peer_is_lost(int status)
{
    return status == MC_ERR_DISCONNECTED || status == MC_ERR_SHUTDOWN;
}

/* Say so, if the daemon is a private one. */
void cli_peer_announce(const struct cli *cli, const struct cli_peer *peer);

/* The answer is a text of docs/json.md for the caller to free(), or is left NULL. */
int cli_peer_request(struct cli_peer *peer, enum cli_request kind, const char *subject,
                     char **json_out, struct mc_error *err);
/* A request with its answer parsed, for the caller to json_decref(). `answer_out` may be NULL. */
int cli_peer_ask(struct cli_peer *peer, enum cli_request request, const char *subject,
                 json_t **answer_out, struct mc_error *err);
int cli_peer_describe(struct cli_peer *peer, const char *function,
                      struct mc_signature **signature_out, struct mc_error *err);

/* Connect to a shared daemon, ask, and hang up. */
int cli_ask(struct cli *cli, enum cli_request request, const char *subject, json_t **answer_out);

/* The file is borrowed. A `lossless` pipeline waits when it is full, whatever its `overrun` says.
 */
int cli_channel_open(struct cli_peer *peer, const struct mc_taskfile *file, bool lossless,
                     struct cli_channel **channel_out, struct mc_error *err);

int cli_channel_create_array(struct cli_channel *channel, enum mc_type type, uint64_t length,
                             uint64_t timeout_ns, struct cli_array *array, struct mc_error *err);
/* Once. A pipeline opens with its further `inputs`, for batches up to `largest`. Tasks need no
 * start, and get only a check of their terms from it. Lists of inputs end with NULL. */
int cli_channel_start(struct cli_channel *channel, struct cli_array *const *inputs,
                      const struct cli_array *largest, struct mc_error *err);
/* A task, whose inputs stay as they are until its result. Or a pipeline's next batch, which may
 * be released at once, or with none the pipeline's end. */
int cli_channel_send(struct cli_channel *channel, struct cli_array *const *inputs, void *tag,
                     uint64_t timeout_ns, struct mc_error *err);

/* Pass on how a wait for a result, or for the room that one frees, ended. After a second without
 * one, the daemon is asked for a sign of life; if it gives none, this and every later such wait
 * gives MC_ERR_UNRESPONSIVE. */
int cli_peer_waited(struct cli_peer *peer, int rc, struct mc_error *err);
/* As mc_queue_wait() or mc_pipeline_pull(), with that. */
int cli_channel_wait(struct cli_channel *channel, uint64_t timeout_ns, struct cli_result *result,
                     struct mc_error *err);

/* Give back the latest result's memory. */
void cli_channel_drop(struct cli_channel *channel);

/* Both accept what is NULL or all zeros, and leave it so. */
void cli_channel_close(struct cli_channel **channel);
void cli_array_release(struct cli_array *array);

enum { CLI_KEY_BYTES = 320 };

/* An output's name: PORT for the last step, and @STEP.PORT for another. */
const char *cli_output_key(const struct mc_taskfile *file, const struct mc_taskfile_item *output,
                           char key[static CLI_KEY_BYTES]);

#endif
