/* A call: one function, run on a request's arrays, whose outputs are that request's answer. Where
 * the function stacks tasks, the arrays may hold several, as rows. Take these steps in order. */
#ifndef MC_GATEWAY_CALL_H
#define MC_GATEWAY_CALL_H

#include "tools/gateway/exchange/exchange.h"

/* Before the body: get a place and a queue, find the function, and apply the query. */
gw_action gw_call_open;

/* The description of a port that leads this way (with no name, the first), or NULL with the
 * exchange's error set. */
const json_t *gw_call_port(struct gw_exchange *exchange, const char *name, bool is_output);

/* Append exchange->call.rows parts, which together hold the array. */
int gw_call_add_input(struct gw_exchange *exchange, const json_t *port,
                      const struct gw_array *array);

/* Where the latest input's rows lie, for the caller to fill in place of the body. */
void gw_call_take_rows(struct gw_exchange *exchange, void *rows[GW_ROWS_MAX]);

/* Run it and wait. Without wishes, it then has one for each output that is not optional. */
gw_action gw_call_run;

/* An output's array in one row. All rows have the same shape. */
static inline const struct mc_buffer *gw_call_output(const struct gw_exchange *exchange,
                                                     const char *name, uint32_t row)
{
    return mc_result_output(exchange->work->rows[row], name);
}

/* The shape of all its rows together, with room for one more dimension. Gives the rank. */
uint32_t gw_call_shape(const struct gw_exchange *exchange, const char *name,
                       uint64_t shape[MC_RANK_MAX + 2]);

/* Append all its rows to the reply. */
int gw_call_send_output(struct gw_exchange *exchange, const char *name);

/* Set exchange->call.function to the one that the request's path names. `queue` may be NULL. */
int gw_call_find_function(struct gw_exchange *exchange, const struct mc_queue *queue);

/* The most tasks that the function stacks, if their rows can be told by its inputs' ranks; or 0. */
uint64_t gw_function_batch(const json_t *function);

bool gw_port_takes(const json_t *port, enum mc_type type);

#endif
