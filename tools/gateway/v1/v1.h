/* The actions of the gateway's own routes. */
#ifndef MC_GATEWAY_V1_H
#define MC_GATEWAY_V1_H

#include "tools/gateway/exchange/exchange.h"

gw_action gw_health, gw_metrics, gw_status, gw_functions, gw_function, gw_tasks, gw_cancel;
gw_action gw_gpus, gw_gpu_choose, gw_plugins;
gw_action gw_flow_begin, gw_flow_start, gw_flow_configure, gw_flow_delete;
gw_action gw_batch_begin, gw_batch_push, gw_batch_finish;
gw_action gw_result_state, gw_result_output;
gw_action gw_state_save, gw_state_expect, gw_state_restore;
gw_action gw_npy_begin, gw_npy_answer;

/* It takes `outputs` over. */
json_t *gw_result_describe(const struct mc_result *result, bool is_batch, json_t *outputs);

#endif
