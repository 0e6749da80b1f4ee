/* The gateway, and an exchange with it: a request and its reply, on the connection's thread. */
#ifndef MC_GATEWAY_EXCHANGE_H
#define MC_GATEWAY_EXCHANGE_H

#include "shm/base/clock.h"
#include "tools/gateway/tenants/peers.h"
#include "tools/gateway/tenants/work.h"

#include <microhttpd.h>

/* How long a request waits for room in the pool before it is told to come again. */
#define GW_ROOM_WAIT_NS (5 * MC_SECOND)

enum { GW_HTTP_CLASSES = 6 };

struct gw_gateway {
    struct gw_settings settings;
    struct mc_text user;
    struct gw_upstream upstream;
    struct gw_health health;
    struct gw_registry registry;
    struct gw_peers peers;
    atomic_bool serving, stopping;
    _Atomic uint64_t replies[GW_HTTP_CLASSES]; /* by the status's first digit */
};

/* The body is whichever of these is set. The exchange owns them. */
struct gw_reply {
    unsigned status; /* 0 stands for 200, or 204 without a body */
    json_t *json;
    char *text; /* metrics; or the JSON, once it is being sent */
    struct mc_buffer *array;
    json_t *result; /* for the header that goes with an array */
};

struct gw_exchange {
    struct gw_gateway *gateway;
    struct gw_peer *peer;
    struct gw_account *account; /* NULL for /healthz */
    struct gw_request request;
    struct gw_creation creation;
    bool is_repeat; /* an earlier copy of the request has created the work */
    struct gw_lease *lease;
    struct gw_work *work;
    struct mc_buffer *parts[GW_INPUTS_MAX]; /* where the body goes; without any, nowhere */
    size_t part_count;

    struct gw_reply reply;
    struct mc_error err;
};

void gw_exchange_drop_parts(struct gw_exchange *exchange);

/* Give back its parts and its work. */
void gw_exchange_release(struct gw_exchange *exchange);

/* Call `attempt` with exchange->lease set, and once more if the daemon has been restarted. */
int gw_exchange_with_daemon(struct gw_exchange *exchange, gw_action *attempt);

/* Call `attempt` under the work's lock until it gives other than MC_ERR_AGAIN, the time is up or
 * the client hangs up. */
int gw_exchange_await(struct gw_exchange *exchange, uint64_t wait_ns, gw_action *attempt);

/* Parse what one of libmanycore's JSON calls gave, unless `rc` says that it failed. Frees it. */
int gw_exchange_parse(struct gw_exchange *exchange, int rc, char *text, json_t **json_out);
int gw_exchange_describe(struct gw_exchange *exchange, const char *function, json_t **json_out);

/* A work has its queue to itself, so with nothing of it under way, MC_ERR_FULL is for ever. */
int gw_exchange_full_for_ever(struct gw_exchange *exchange, int rc);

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

/* An object with the fields of its legend that are known. */
json_t *gw_reply_legend(const struct mc_buffer *buffer);

/* Make the reply word the exchange's error, with this status or, for 0, the one that suits it. */
void gw_reply_fail(struct gw_exchange *exchange, unsigned status);
/* The reply must outlast the sending. */
enum MHD_Result gw_reply_send(struct gw_exchange *exchange, struct MHD_Connection *connection);
void gw_reply_clear(struct gw_reply *reply);

#endif
