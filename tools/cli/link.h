/* The one way by which commands reach a daemon. link_local.c stands behind it with libmanycore, and
 * remote/ with a gateway.
 *
 * Timeouts and errors mean what they do in manycore/client.h. Settings and parameters are JSON
 * objects of strings, with the keys and values of a task file. */
#ifndef MC_CLI_LINK_H
#define MC_CLI_LINK_H

#include "manycore/types.h"
#include "tools/cli/cli.h"

#include <jansson.h>

enum { CLI_PORTS_MAX = 16 };

enum cli_request {
    CLI_STATUS,
    CLI_TASKS,
    CLI_TRACE,
    CLI_PLUGINS,
    CLI_DESCRIBE, /* the subject is PLUGIN.FUNCTION */
    CLI_CANCEL,   /* an id; there is no answer */
    CLI_LOAD,     /* a path */
    CLI_UNLOAD,   /* a plugin's name; there is no answer */
};

/* Memory that the transport can send. An input outlives its channel and link, until its release. */
struct cli_array {
    const char *port;
    enum mc_type type;
    uint64_t length; /* may be lowered after the array is created */
    uint64_t width;
    void *data;
    bool resident; /* it serves many tasks */
    void *handle;
    void (*release)(void *handle);
};

/* A task, or a step of a pipeline. */
struct cli_call {
    const char *function;
    json_t *params; /* not changed once it has been sent; later tasks name no fewer */
    struct cli_array *inputs[CLI_PORTS_MAX + 1]; /* ends with NULL */
    const char *wanted[CLI_PORTS_MAX + 1];       /* optional outputs; ends with NULL */
};

/* How a task or a batch ended. It is borrowed until the channel's next wait, drop or close. */
struct cli_result {
    int status;
    const char *message, *report, *version;
    void *tag;
    uint32_t attempts;
    uint64_t id, wait_ns, run_ns, sequence, dropped;
};

struct cli_channel;

/* A queue of tasks of one function, or one pipeline. */
struct cli_channel_ops {
    int (*create_array)(struct cli_channel *channel, enum mc_type type, uint64_t length,
                        uint64_t timeout_ns, struct cli_array *array, struct mc_error *err);
    /* Queues. The inputs stay unchanged and unreleased until the result. */
    int (*submit)(struct cli_channel *channel, const struct cli_call *call, void *tag,
                  uint64_t timeout_ns, struct mc_error *err);
    /* Queues: each unfinished task still gives its result. */
    int (*cancel)(struct cli_channel *channel, struct mc_error *err);
    /* Pipelines, once. */
    int (*start)(struct cli_channel *channel, const struct cli_call *steps, size_t count,
                 enum mc_type type, uint64_t max_length, uint64_t *id_out, struct mc_error *err);
    /* Pipelines. The batch may be released at once. NULL finishes the pipeline. */
    int (*push)(struct cli_channel *channel, const struct cli_array *batch, uint64_t timeout_ns,
                struct mc_error *err);
    /* As mc_queue_wait() or mc_pipeline_pull(). */
    int (*wait)(struct cli_channel *channel, uint64_t timeout_ns, struct cli_result *result,
                struct mc_error *err);
    /* An output of the latest result (the first, for NULL), borrowed with it; false if absent. */
    bool (*output)(struct cli_channel *channel, const char *port, struct cli_array *array);
    /* Give back the latest result's memory. */
    void (*drop)(struct cli_channel *channel);
    /* As mc_queue_fd(), or -1 if only `wait` can tell. */
    int (*fd)(struct cli_channel *channel);
    /* Cancels what is unfinished. */
    void (*close)(struct cli_channel *channel);
};

struct cli_channel {
    const struct cli_channel_ops *ops;
};

struct cli_link;

struct cli_link_ops {
    /* The answer is a text of docs/json.md for the caller to free(), or is left NULL. */
    int (*request)(struct cli_link *link, enum cli_request request, const char *subject,
                   char **json_out, struct mc_error *err);
    int (*open_channel)(struct cli_link *link, bool pipeline, json_t *settings,
                        struct cli_channel **channel_out, struct mc_error *err);
    void (*close)(struct cli_link *link);
};

struct cli_link {
    const struct cli_link_ops *ops;
    bool is_private;
};

/* Whether a private daemon may stand in when no socket was named. */
enum cli_reach {
    CLI_SHARED_ONLY,
    CLI_OR_PRIVATE,
    CLI_ANY_DAEMON, /* only to be asked about functions: a private one runs on the CPU */
};

/* Connect as the common options say. Errors go to cli->err. */
int cli_link_open(struct cli *cli, enum cli_reach reach, struct cli_link **link_out);
/* What that calls for --host, with --token-file and --cacert. */
int cli_link_open_remote(struct cli *cli, struct cli_link **link_out);
void cli_link_close(struct cli_link *link); /* accepts NULL */

/* Say so, if the daemon is a private one. */
void cli_link_announce(const struct cli *cli, const struct cli_link *link);

/* A request with its answer parsed, for the caller to json_decref(). `answer_out` may be NULL. */
int cli_link_ask(struct cli_link *link, enum cli_request request, const char *subject,
                 json_t **answer_out, struct mc_error *err);

/* Connect to a shared daemon, ask, and hang up. */
int cli_ask(struct cli *cli, enum cli_request request, const char *subject, json_t **answer_out);

/* Both accept what is NULL or all zeros, and leave it so. */
void cli_channel_close(struct cli_channel **channel);
void cli_array_release(struct cli_array *array);

#endif
