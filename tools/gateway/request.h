/* A request's line, checked and taken apart. It does no I/O. docs/gateway.md lists the routes. */
#ifndef MC_GATEWAY_REQUEST_H
#define MC_GATEWAY_REQUEST_H

#include "manycore/types.h"

enum { GW_TARGET_MAX = 8192, GW_FIELDS_MAX = 256, GW_INPUTS_MAX = 64 };

enum gw_route {
    GW_HEALTH,
    GW_METRICS,
    GW_STATUS,
    GW_FUNCTIONS,
    GW_FUNCTION,
    GW_CANCEL,
    GW_TASKS,
    GW_TASK_CREATE,
    GW_TASK,
    GW_TASK_OUTPUT,
    GW_TASK_DELETE,
    GW_PIPELINE_CREATE,
    GW_PIPELINE,
    GW_PIPELINE_PUSH,
    GW_PIPELINE_FINISH,
    GW_PIPELINE_RESULT,
    GW_PIPELINE_DELETE,
    GW_ROUTE_COUNT,
};

enum gw_field_kind {
    GW_FIELD_FUNCTION,
    GW_FIELD_PARAM,
    GW_FIELD_INPUT,
    GW_FIELD_OUTPUT,
    GW_FIELD_TERM
};

/* A field of the query that goes on to libmanycore. */
struct gw_field {
    enum gw_field_kind kind;
    const char *name, *value; /* the name is without "param." or "input." */
    uint32_t step;            /* from 0 */
    /* Inputs. They follow each other in the body. */
    enum mc_type type;
    uint64_t length, width;
};

/* Its strings point into `text`, so do not copy it. */
struct gw_request {
    enum gw_route route;
    char allowed[32];    /* after MC_ERR_UNSUPPORTED, the methods that the path has */
    const char *subject; /* a function's name, or a task's or a pipeline's key */
    const char *port;
    uint64_t number; /* of a batch or a result; the id to cancel */
    uint64_t body_bytes;

    struct gw_field fields[GW_FIELDS_MAX];
    uint32_t field_count, input_count, step_count;
    uint32_t step; /* which one the next fields are for */
    uint64_t wait_ns, time_ns, batch, width, max_memory;
    enum mc_type type;
    uint32_t priority;
    bool has_priority;

    char text[GW_TARGET_MAX];
};

/* `target` is the path and query as they came. Fails with MC_ERR_NOT_FOUND for a strange path,
 * MC_ERR_UNSUPPORTED for a wrong method, or MC_ERR_INVALID. After success, the inputs fill the body
 * exactly. */
int gw_request_parse(const char *method, const char *target, uint64_t body_bytes,
                     struct gw_request *request, struct mc_error *err);

#endif
