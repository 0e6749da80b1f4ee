/* A gateway's answers to a client with host and reconnect. The first byte chooses a task or a
 * pipeline. Each line after it answers the next request: its status, the header Manycore-Result and
 * the body, with tabs between them. The gateway is this program's own, on loopback. */
#include "manycore/client.h"
#include "tests/fuzz/support.h"

#include <arpa/inet.h>
#include <jansson.h>
#include <microhttpd.h>
#include <pthread.h>

enum { LENGTH = 2, BATCHES = 3 };

static struct {
    pthread_mutex_t lock;
    char *rest; /* the lines that are still to come, or NULL */
    char host[64];
} script = {.lock = PTHREAD_MUTEX_INITIALIZER};

static enum MHD_Result reply(struct MHD_Connection *connection, char *line)
{
    unsigned status = 200 + (strtoul(strsep(&line, "\t"), NULL, 10) - 200) % 400;
    const char *header = strsep(&line, "\t");
    struct MHD_Response *response =
        MHD_create_response_from_buffer(line ? strlen(line) : 0, line, MHD_RESPMEM_MUST_COPY);
    if (header) {
        MHD_add_response_header(response, "Manycore-Result", header);
        MHD_add_response_header(response, "Manycore-Instance", header);
    }
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

/* After the last line all fails for good, so a client that does not end has hung. */
static enum MHD_Result serve(void *arg, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *data,
                             size_t *size_bytes, void **context)
{
    (void)arg, (void)version, (void)data;
    if (!*context || *size_bytes) {
        *context = connection;
        *size_bytes = 0;
        return MHD_YES;
    }
    if (strcmp(method, "DELETE") == 0 || strcmp(url, "/v1/status") == 0)
        return reply(connection, (char[]){"200\t\t{}"});
    pthread_mutex_lock(&script.lock);
    enum MHD_Result queued = reply(connection, strsep(&script.rest, "\n") ?: (char[]){"400"});
    pthread_mutex_unlock(&script.lock);
    return queued;
}

static void start_gateway(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct MHD_Daemon *server =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, serve, NULL,
                         MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END);
    REQUIRE(server);
    /* Closed connections would otherwise use up the ports. */
    setsockopt(MHD_get_daemon_info(server, MHD_DAEMON_INFO_LISTEN_FD)->listen_fd, SOL_SOCKET,
               SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    snprintf(script.host, sizeof script.host, "host=http://127.0.0.1:%u",
             MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port);
}

/* libFuzzer's alarm cuts waits short. */
static void check_next_result(struct mc_queue *queue, struct mc_pipeline *pipeline)
{
    struct mc_result *result;
    int rc;
    do
        rc = pipeline ? mc_pipeline_pull(pipeline, MC_FOREVER, &result, NULL)
                      : mc_queue_wait(queue, MC_FOREVER, &result, NULL);
    while (rc == MC_ERR_AGAIN);
    REQUIRE(rc == 0);
    const struct mc_buffer *output = mc_result_output(result, NULL);
    json_t *report = json_loads(mc_result_report(result), 0, NULL);
    REQUIRE(mc_result_status(result) <= 0 && json_is_object(report));
    json_decref(report);
    if (output) {
        uint64_t shape[MC_RANK_MAX], length = 1;
        for (uint32_t i = mc_buffer_shape(output, shape); i--;)
            length *= shape[i];
        REQUIRE(length == mc_buffer_length(output));
        memset(mc_buffer_data(output), 0, length * mc_type_size(mc_buffer_type(output)));
    }
    mc_result_release(result);
}

static int run_task(struct mc_client *client, const char *const *options, struct mc_error *err)
{
    struct mc_queue *queue;
    struct mc_task *task = NULL;
    REQUIRE(mc_queue_open(client, options, &queue, err) == 0);
    int rc = mc_task_create(queue, "f.f", &task, err)
                 ?: mc_task_declare(task, "in", MC_U32, LENGTH, err);
    if (!rc && !(rc = mc_task_reserve(task, 0, err) ?: mc_task_submit(task, NULL, 0, NULL, err)))
        check_next_result(queue, NULL);
    mc_task_destroy(task);
    mc_queue_close(queue);
    return rc;
}

static int push(struct mc_pipeline *pipeline, struct mc_error *err)
{
    struct mc_buffer *batch = NULL;
    int rc = mc_buffer_create(mc_pipeline_queue(pipeline), MC_U32, LENGTH, 0, &batch, err)
                 ?: mc_pipeline_push(pipeline, batch, 0, 0, err);
    mc_buffer_release(batch);
    return rc;
}

static int run_pipeline(struct mc_client *client, const char *const *options, struct mc_error *err)
{
    struct mc_pipeline *pipeline;
    REQUIRE(mc_pipeline_create(client, options, &pipeline, err) == 0);
    int rc = mc_pipeline_add(pipeline, "f.f", NULL, err)
                 ?: mc_pipeline_open(pipeline, MC_U32, LENGTH, err);
    for (int i = 0; !rc && i <= BATCHES; i++) {
        if ((rc = i < BATCHES ? push(pipeline, err) : mc_pipeline_finish(pipeline, 0, err)))
            break;
        check_next_result(NULL, pipeline);
    }
    mc_pipeline_close(pipeline);
    return rc;
}

static void set_script(char *text)
{
    pthread_mutex_lock(&script.lock);
    script.rest = text;
    pthread_mutex_unlock(&script.lock);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    if (!*script.host)
        start_gateway();
    char *text = strndup((const char *)data + 1, size - 1);
    struct mc_client *client;
    struct mc_error err = {0};
    set_script(text);
    REQUIRE(mc_client_open((const char *[]){script.host, "token=", "reconnect=never", NULL},
                           &client, &err) == 0);
    int rc = (*data % 2 ? run_pipeline : run_task)(client, (const char *[]){"max_memory=1M", NULL},
                                                   &err);
    REQUIRE(!rc || (rc < 0 && err.code == rc));
    mc_client_close(client);
    set_script(NULL);
    free(text);
    return 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

/* Most changes of bytes only spoil the JSON, so every other one gives a field another value. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    static const char *const values[] = {"0",
                                         "-1",
                                         "3",
                                         "1e-300",
                                         "1e308",
                                         "4294967296",
                                         "9223372036854775807",
                                         "null",
                                         "true",
                                         "[]",
                                         "{}",
                                         "[0]",
                                         "[2,1,1,1,1,1,1,1,1]",
                                         "[4611686018427387906]",
                                         "[4294967296,4294967296]",
                                         "\"\"",
                                         "\"ok\"",
                                         "\"again\"",
                                         "\"end\"",
                                         "\"shutdown\"",
                                         "\"cancelled\"",
                                         "\"u8\"",
                                         "\"text\"",
                                         "\"in*in/p\""};
    const char *value = values[rand_r(&seed) % MC_COUNT(values)];
    size_t from = size ? rand_r(&seed) % size : 0, length = strlen(value);
    uint8_t *start = memchr(data + from, ':', size - from), *end = data + size;
    if (!start || rand_r(&seed) % 2 || size + length > max_size)
        return LLVMFuzzerMutate(data, size, max_size);
    uint8_t *stop = ++start;
    for (int depth = 0; stop < end && (depth || (*stop != ',' && *stop != '}')); stop++)
        depth += (*stop == '[' || *stop == '{') - (*stop == ']' || *stop == '}');
    memmove(start + length, stop, end - stop);
    return (uint8_t *)mempcpy(start, value, length) + (end - stop) - data;
}
