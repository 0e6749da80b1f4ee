#include "tools/gateway/server.h"
#include "tools/gateway/v1/v1.h"

#define LEGEND "rate|unit|columns|spacing|"
#define FLOW "function|name|param.NAME|input|input.NAME|output|priority|timeout|restart|preempt|"

const struct gw_route gw_routes[] = {
    {"GET", "healthz", .finish = gw_health},
    {"GET", "metrics", .finish = gw_metrics},
    {"GET", "v1/status", GW_VIEW, .finish = gw_status},
    {"GET", "v1/functions", GW_VIEW, .finish = gw_functions},
    {"GET", "v1/functions/*", GW_VIEW, .finish = gw_function},
    {"POST", "v1/cancel/#", GW_VIEW, .finish = gw_cancel},
    {"GET", "v1/tasks", GW_VIEW, .finish = gw_tasks},
    {"POST", "v1/tasks", GW_TASK, gw_flow_start, gw_flow_begin, FLOW LEGEND "mode|slots|wait"},
    {"GET", "v1/tasks/*", GW_TASK, gw_result_state, .keys = "wait"},
    {"GET", "v1/tasks/*/outputs/%", GW_TASK, gw_result_output, .keys = "wait"},
    {"DELETE", "v1/tasks/*", GW_TASK, .finish = gw_flow_delete},
    {"POST", "v1/pipelines", GW_PIPELINE, gw_flow_start, gw_flow_begin,
     FLOW "type|batch|shape|depth|overrun|max_memory"},
    {"GET", "v1/pipelines/*", GW_PIPELINE, .finish = gw_result_state},
    {"PUT", "v1/pipelines/*/batches/#", GW_PIPELINE, gw_batch_push, gw_batch_begin,
     LEGEND "width|shape|time_ns|step|param.NAME|wait"},
    {"POST", "v1/pipelines/*/finish", GW_PIPELINE, gw_batch_finish, .keys = "wait"},
    {"GET", "v1/pipelines/*/results/#", GW_PIPELINE, gw_result_output, .keys = "output|wait"},
    {"DELETE", "v1/pipelines/*", GW_PIPELINE, .finish = gw_flow_delete},
    {0},
};
