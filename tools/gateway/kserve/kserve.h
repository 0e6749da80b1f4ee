/* The actions of KServe's v2 protocol, in which a function is a model. See docs/kserve.md. */
#ifndef MC_GATEWAY_KSERVE_H
#define MC_GATEWAY_KSERVE_H

#include "tools/gateway/exchange/call.h"

gw_action gw_server_live, gw_server_ready, gw_server_metadata;
gw_action gw_models, gw_model_ready, gw_model_metadata, gw_model_config, gw_model_stats;
gw_action gw_repository_begin, gw_repository_index, gw_repository_change;
gw_action gw_infer_begin, gw_infer_answer;

#endif
