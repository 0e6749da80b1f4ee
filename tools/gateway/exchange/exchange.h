/* The gateway, and an exchange with it: a request and its reply, on the connection's thread. */
#ifndef MC_GATEWAY_EXCHANGE_H
#define MC_GATEWAY_EXCHANGE_H

#include "shm/base/clock.h"
#include "shm/base/option_list.h"
#include "tools/gateway/exchange/vigil.h"
#include "tools/gateway/parse/inference.h"
#include "tools/gateway/tenants/neighbors.h"
#include "tools/gateway/tenants/peers.h"
#include "tools/gateway/tenants/work.h"

#include <microhttpd.h>

/* How long a request waits for room in the pool before it is told to come again. */
#define GW_ROOM_WAIT_NS (5 * MC_SECOND)

/* How long a wait lasts between two looks at whether its client is still there. */
#define GW_SLICE_NS (20 * MC_MS)

enum { GW_HTTP_CLASSES = 6, GW_PARTS_MAX = GW_PORTS_MAX * GW_ROWS_MAX };

struct gw_gateway {
    struct gw_settings settings;
    struct mc_text user;
    struct gw_upstream upstream;
    struct gw_neighbors neighbors;
    struct gw_health health;
    struct gw_registry registry;
    struct gw_peers peers;
    struct gw_vigil vigil;
    char *openapi;
    atomic_bool serving, stopping;
    _Atomic uint64_t replies[GW_HTTP_CLASSES]; /* by the status's first digit */
};

/* Where a request's body goes: to the parts while one has room, and otherwise to a head, on the
 * heap, which says what follows it. */
struct gw_body {
    uint64_t head_bytes; /* or UINT64_MAX for all of it */
    gw_action *on_head;  /* called once, when the head is whole or the body ends */
    char *head;          /* a 0 follows it */
    uint64_t head_size_bytes, capacity_bytes;
    uint64_t size_bytes; /* so far, inflated */
    struct z_stream_s *inflater;
    bool is_inflated; /* to the end of a stream */
    size_t part;
    uint64_t part_bytes;
};

/* One run of a function, within one request. */
struct gw_call {
    struct gw_catalog *catalog;
    const json_t *function; /* in it */
    uint64_t began_ns, deadline_ns;
    bool is_stacked; /* its arrays have a first dimension, along which each row is a task */
    uint32_t rows, input_count;
    const char *inputs[GW_PORTS_MAX]; /* each has `rows` of the parts */
    struct gw_inference inference;    /* what the request wishes for */
};

/* The body is the pieces, or else whichever of the next three is set. The exchange owns them. */
struct gw_reply {
    unsigned status; /* 0 stands for 200, or 204 without a body */
    json_t *json;
    char *text; /* metrics; or the JSON, once it is being sent */
    struct mc_buffer *array;
    json_t *result;           /* for the header that goes with an array */
    const char *type;         /* of the pieces */
    const char *policy;       /* of a page: what a browser may let it do */
    struct MHD_IoVec *pieces; /* of `text`, and of the work's results */
    size_t piece_count;
    uint64_t json_bytes; /* of KServe's answer, if binary tensors follow */
};

struct gw_exchange {
    struct gw_gateway *gateway;
    struct gw_peer *peer;
    struct MHD_Connection *connection;
    bool is_kserve;             /* whose errors have another form */
    struct gw_account *account; /* NULL on a route that needs no token */
    struct gw_request request;
    struct gw_creation creation;
    bool is_repeat;              /* an earlier copy of the request has created the work */
    struct gw_upstream *watched; /* the daemon that a view names, or NULL */
    struct gw_lease *lease;
    struct gw_work *work;
    struct mc_buffer *parts[GW_PARTS_MAX]; /* where the body goes; without any, nowhere */
    size_t part_count;
    bool is_uploading; /* its part is a batch */
    struct gw_body body;
    struct gw_call call;
    struct gw_reply reply;
    struct mc_error err;
};

static inline const char *gw_exchange_header(const struct gw_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

void gw_exchange_drop_parts(struct gw_exchange *exchange);

/* Give back its parts, its head and its work. */
void gw_exchange_release(struct gw_exchange *exchange);

/* Call `attempt` with exchange->lease set, and once more if the daemon has been restarted. */
int gw_exchange_with_daemon(struct gw_exchange *exchange, gw_action *attempt);

/* Call `attempt` under the work's lock until it gives other than MC_ERR_AGAIN, the time is up or
 * the client hangs up. */
int gw_exchange_await(struct gw_exchange *exchange, uint64_t wait_ns, gw_action *attempt);

/* Fails if the client has hung up, the work has been deleted or the gateway is stopping. */
int gw_exchange_check_wanted(struct gw_exchange *exchange, uint64_t wait_ns);

/* The options of any queue of its tenant. Its label, which keeps tenants' memory apart, comes from
 * the token alone. */
int gw_exchange_label_queue(struct gw_exchange *exchange, uint64_t max_bytes,
                            struct mc_option_list *options);

/* The name of the priority that the request may have, or NULL for the daemon's default. */
int gw_exchange_choose_priority(struct gw_exchange *exchange, const char **name_out);

/* Parse what one of libmanycore's JSON calls gave, unless `rc` says that it failed. Frees it. */
int gw_exchange_parse(struct gw_exchange *exchange, int rc, char *text, json_t **json_out);
int gw_exchange_describe(struct gw_exchange *exchange, const char *function, json_t **json_out);

/* A pipeline's room is not too small if another request's batch, which soon goes, is in it. */
int gw_exchange_excuse(struct gw_exchange *exchange, int rc);

/* Bring the tenants' shares up to date with the size of the pool. */
int gw_exchange_measure_pool(struct gw_exchange *exchange);

/* Append a buffer of the work's queue to those that the body fills. */
int gw_exchange_try_part(struct gw_exchange *exchange, const struct gw_array *array,
                         uint64_t timeout_ns);
/* The same for a task, which waits for room. */
int gw_exchange_add_part(struct gw_exchange *exchange, const struct gw_array *array);

/* Reserve the outputs of the work's steps, and charge `count` times as much. This also checks the
 * flow. A failure may release the exchange's work. */
int gw_exchange_reserve(struct gw_exchange *exchange, uint64_t count);

/* 0 for NULL. */
static inline uint64_t gw_array_bytes(const struct mc_buffer *buffer)
{
    return buffer ? mc_buffer_length(buffer) * mc_type_size(mc_buffer_type(buffer)) : 0;
}

/* body.c */

/* Before the body of a document, which may be compressed. */
int gw_body_expect(struct gw_exchange *exchange, uint64_t head_bytes, gw_action *on_head);
/* From `on_head`: let this head grow to so many bytes, or have a new one follow the parts. */
void gw_body_extend_head(struct gw_body *body, uint64_t head_bytes, gw_action *on_head);
void gw_body_renew_head(struct gw_body *body, uint64_t head_bytes, gw_action *on_head);
int gw_body_take(struct gw_exchange *exchange, const char *data, size_t size_bytes);
/* After its last byte: all parts are full, and hold what their types allow. */
int gw_body_end(struct gw_exchange *exchange);
void gw_body_drop_head(struct gw_exchange *exchange);
void gw_body_close(struct gw_body *body);

/* reply.c */

/* An object with the fields of its legend that are known. */
json_t *gw_reply_legend(const struct mc_buffer *buffer);

/* Make the reply word the exchange's error, with this status or, for 0, the one that suits it. */
void gw_reply_fail(struct gw_exchange *exchange, unsigned status);
/* The bytes must outlast the sending. */
int gw_reply_add(struct gw_exchange *exchange, const void *bytes, size_t size_bytes);
/* Leaves the size of the body in *size_out. The reply must outlast the sending. */
enum MHD_Result gw_reply_send(struct gw_exchange *exchange, uint64_t *size_out);
void gw_reply_clear(struct gw_reply *reply);

#endif
