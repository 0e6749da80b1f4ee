/* The routes. Each returns 0, or a code with its message in exchange->err. A `begin` runs before
 * the body comes, and says where it goes; the others run after it, and set the reply. */
#ifndef MC_GATEWAY_ROUTES_H
#define MC_GATEWAY_ROUTES_H

#include "tools/gateway/exchange.h"

int gw_health(struct gw_exchange *exchange);
int gw_metrics(struct gw_exchange *exchange);
int gw_status(struct gw_exchange *exchange);
int gw_functions(struct gw_exchange *exchange);
int gw_function(struct gw_exchange *exchange);
int gw_tasks(struct gw_exchange *exchange);
int gw_cancel(struct gw_exchange *exchange);

int gw_task_begin(struct gw_exchange *exchange);
int gw_task_submit(struct gw_exchange *exchange);
int gw_task_get(struct gw_exchange *exchange);
int gw_task_output(struct gw_exchange *exchange);

int gw_pipeline_begin(struct gw_exchange *exchange);
int gw_pipeline_open(struct gw_exchange *exchange);
int gw_pipeline_get(struct gw_exchange *exchange);
int gw_pipeline_begin_batch(struct gw_exchange *exchange);
int gw_pipeline_push(struct gw_exchange *exchange);
int gw_pipeline_finish(struct gw_exchange *exchange);
int gw_pipeline_result(struct gw_exchange *exchange);

#endif
