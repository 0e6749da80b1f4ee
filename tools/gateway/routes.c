#include "tools/gateway/kserve/kserve.h"
#include "tools/gateway/page/page.h"
#include "tools/gateway/server.h"
#include "tools/gateway/v1/v1.h"

#define LEGEND "rate|unit|columns|spacing|center|"
#define TERMS "priority|timeout|restart|preempt|"
#define FLOW "function|name|param.NAME|input|input.NAME|output|" TERMS
#define CALL "param.NAME|" TERMS LEGEND "mode|slots"

/* clang-format off */
#define ABOUT(words, body, answers) .summary = (words), .takes = (body), .gives = (answers)

/* A model's routes come with and without a version. */
#define MODEL(method, tail, ...) \
    {method, "v2/models/{function}" tail, __VA_ARGS__}, \
    {method, "v2/models/{function}/versions/{version}" tail, __VA_ARGS__}

const struct gw_route gw_routes[] = {
    {"GET", "", .finish = gw_page, .is_open = true},
    {"GET", "page/{key}", .finish = gw_page, .is_open = true},
    {"GET", "healthz", .finish = gw_health, .is_open = true,
     ABOUT("Whether an executor is live", NULL, "200:Health 503:Health")},
    {"GET", "metrics", .finish = gw_metrics,
     ABOUT("The status, for Prometheus", NULL, "200:Metrics")},
    {"GET", "openapi.json", .finish = gw_openapi, .is_open = true,
     ABOUT("This description", NULL, "200:Object")},

    {"GET", "v1/status", GW_VIEW, gw_status,
     ABOUT("The daemon's status, without other tenants' work", NULL, "200:Object")},
    {"GET", "v1/functions", GW_VIEW, gw_functions,
     ABOUT("List the functions", NULL, "200:Functions")},
    {"GET", "v1/functions/{function}", GW_VIEW, gw_function,
     ABOUT("Describe a function", NULL, "200:Function")},
    {"POST", "v1/call/{function}", GW_CALL, gw_npy_answer, gw_npy_begin, "input|output|" CALL,
     .is_document = true,
     ABOUT("Call a function: 204 if it has no output", "Npy", "200:Npy 204:Nothing")},
    {"POST", "v1/cancel/{number}", GW_VIEW, gw_cancel,
     ABOUT("Cancel the task or pipeline that has this id", NULL, "204:Nothing")},

    {"GET", "v1/gpus", .finish = gw_gpus,
     ABOUT("List the host's GPUs, and say whose the token is", NULL, "200:Object")},
    {"GET", "v1/gpus/{number}/status", GW_VIEW, gw_status, gw_gpu_choose,
     ABOUT("A GPU's status, without other tenants' work", NULL, "200:Object")},
    {"GET", "v1/gpus/{number}/tasks", GW_VIEW, gw_tasks, gw_gpu_choose,
     ABOUT("List the tenant's unfinished work on a GPU", NULL, "200:Tasks")},
    {"GET", "v1/gpus/{number}/plugins", GW_VIEW, gw_plugins, gw_gpu_choose,
     ABOUT("List a GPU's plugins, with their versions", NULL, "200:Object")},

    {"GET", "v1/tasks", GW_VIEW, gw_tasks,
     ABOUT("List the tenant's unfinished work", NULL, "200:Tasks")},
    {"POST", "v1/tasks", GW_TASK, gw_flow_start, gw_flow_begin, FLOW LEGEND "mode|slots|wait",
     ABOUT("Create a task", "Elements", "201:Task")},
    {"GET", "v1/tasks/{key}", GW_TASK, gw_result_state, .keys = "wait",
     ABOUT("How a task stands", NULL, "200:Task")},
    {"GET", "v1/tasks/{key}/outputs/{output}", GW_TASK, gw_result_output, .keys = "wait",
     ABOUT("An output of a task", NULL, "200:Elements")},
    {"DELETE", "v1/tasks/{key}", GW_TASK, gw_flow_delete,
     ABOUT("Cancel a task if it is unfinished, and forget it", NULL, "204:Nothing")},

    {"POST", "v1/pipelines", GW_PIPELINE, gw_flow_start, gw_flow_begin,
     FLOW "type|batch|shape|depth|overrun|max_memory|state",
     ABOUT("Create a pipeline", "Elements", "201:Pipeline")},
    {"GET", "v1/pipelines/{key}", GW_PIPELINE, gw_result_state,
     ABOUT("How a pipeline stands", NULL, "200:Pipeline")},
    {"PUT", "v1/pipelines/{key}/batches/{number}", GW_PIPELINE, gw_batch_push, gw_batch_begin,
     LEGEND "width|shape|time_ns|missing|step|param.NAME|wait",
     ABOUT("Push a batch", "Elements", "204:Nothing")},
    {"POST", "v1/pipelines/{key}/finish", GW_PIPELINE, gw_batch_finish, .keys = "missing|wait",
     ABOUT("End the batches; one more result follows", NULL, "204:Nothing")},
    {"GET", "v1/pipelines/{key}/results/{number}", GW_PIPELINE, gw_result_output,
     .keys = "output|wait",
     ABOUT("A batch's result: 202 if it is not there yet, and 204 after the last", NULL,
           "200:Elements 202:Nothing 204:Nothing")},
    {"GET", "v1/pipelines/{key}/state", GW_PIPELINE, gw_state_save, .keys = "wait",
     ABOUT("The steps' state at the latest checkpoint: 202 before the first", NULL,
           "200:State 202:Nothing")},
    {"DELETE", "v1/pipelines/{key}", GW_PIPELINE, gw_flow_delete,
     ABOUT("End a pipeline, and forget it", NULL, "204:Nothing")},

    {"GET", "v2", .finish = gw_server_metadata,
     ABOUT("The server's version and extensions", NULL, "200:Server")},
    {"GET", "v2/health/live", .finish = gw_server_live, .is_open = true,
     ABOUT("Whether the gateway answers", NULL, "200:Live")},
    {"GET", "v2/health/ready", .finish = gw_server_ready, .is_open = true,
     ABOUT("Whether an executor is live", NULL, "200:Ready 503:Ready")},
    {"GET", "v2/models", GW_VIEW, gw_models,
     ABOUT("The functions' names", NULL, "200:Models")},
    {"GET", "v2/models/stats", GW_VIEW, gw_model_stats,
     ABOUT("Count the tenant's calls of every function", NULL, "200:Stats")},
    MODEL("GET", "", GW_VIEW, gw_model_metadata,
          ABOUT("A function's version, inputs and outputs", NULL, "200:Model")),
    MODEL("GET", "/ready", GW_VIEW, gw_model_ready,
          ABOUT("Whether a function can run", NULL, "200:Ready")),
    MODEL("GET", "/config", GW_VIEW, gw_model_config,
          ABOUT("A function as Triton's model configuration", NULL, "200:Config")),
    MODEL("GET", "/stats", GW_VIEW, gw_model_stats,
          ABOUT("Count the tenant's calls of a function", NULL, "200:Stats")),
    MODEL("POST", "/infer", GW_CALL, gw_infer_answer, gw_infer_begin, CALL, .is_document = true,
          ABOUT("Call a function", "Inference", "200:Inference")),
    {"POST", "v2/repository/index", GW_VIEW, gw_repository_index, gw_repository_begin,
     .is_document = true, ABOUT("List the functions, with their states", "Index", "200:Index")},
    {"POST", "v2/repository/models/{function}/load", .begin = gw_repository_change,
     .is_document = true, ABOUT("Refused: the gateway loads nothing", NULL, "")},
    {"POST", "v2/repository/models/{function}/unload", .begin = gw_repository_change,
     .is_document = true, ABOUT("Refused: the gateway unloads nothing", NULL, "")},
    {0},
};
/* clang-format on */
