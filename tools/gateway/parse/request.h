/* A request's line, checked and taken apart. It does no I/O. docs/gateway.md lists the routes. */
#ifndef MC_GATEWAY_REQUEST_H
#define MC_GATEWAY_REQUEST_H

#include "config/taskfile.h"
#include "manycore/types.h"
#include "shm/base/text.h"

enum { GW_TARGET_MAX = 8192, GW_FIELDS_MAX = 256, GW_INPUTS_MAX = 64 };

/* A view asks the daemon, and is tried again if that has been restarted; GW_OWN does without. A
 * call is a task that begins and ends within one request. */
enum gw_kind { GW_OWN, GW_VIEW, GW_CALL, GW_TASK, GW_PIPELINE };

/* Returns 0, or a code with its message in exchange->err. */
struct gw_exchange;
typedef int gw_action(struct gw_exchange *exchange);

struct gw_route {
    const char *method;
    const char *path; /* with {key} or {function}, {version}, {output} and {number} */
    enum gw_kind kind;
    gw_action *finish; /* after the body, to set the reply */
    gw_action *begin;  /* before the body, to say where that goes; or NULL */
    const char *keys;  /* that the query may hold, or NULL */
    bool is_open;      /* it needs no token */
    bool is_document;  /* its body has a format, which says how long it is */
    /* For /openapi.json: what it does, and the components that are its body (or NULL) and its
     * answers, such as "200:Array 204:Nothing". A route without a summary is left out. */
    const char *summary, *takes, *gives;
};

struct gw_array {
    enum mc_type type;
    uint32_t rank; /* 0 if no shape is given */
    uint64_t length, shape[MC_RANK_MAX];
};

/* A field of the query that goes on to libmanycore. */
struct gw_field {
    enum gw_field_kind { GW_PARAM, GW_INPUT, GW_LINK, GW_OUTPUT, GW_TERM } kind;
    uint32_t step;            /* from 0 */
    const char *name, *value; /* without "param." or "input."; a step's first port has no name */
    struct gw_array input;    /* inputs follow each other in the body */
};

/* Its strings point into `text`, so do not copy it. */
struct gw_request {
    const struct gw_route *route;
    char allowed[32];    /* after MC_ERR_UNSUPPORTED, the methods that the path has */
    const char *subject; /* a function's name, or a task's or a pipeline's key */
    const char *version; /* of the function, or NULL */
    const char *output;  /* the key of the one to send */
    uint64_t number;     /* of a batch or a result; the id to cancel */
    uint64_t body_bytes;
    uint64_t state_bytes; /* of a pipeline, at the body's end */
    bool creates, has_batch;
    const char *vast_key; /* of a shape whose length overflows, or NULL */

    const char *functions[MC_TASKFILE_STEPS_MAX];
    struct mc_text names[MC_TASKFILE_STEPS_MAX]; /* or numbers */
    uint32_t named;                              /* a bit for each step that was given one */
    struct gw_field fields[GW_FIELDS_MAX];
    struct gw_array batch;   /* a pipeline's largest, or the shape of one */
    struct mc_legend legend; /* of the body's first array */
    uint32_t field_count, input_count, step_count;
    uint64_t step; /* which one the next fields are for */
    uint64_t wait_ns, time_ns, missing, width, max_memory;
    uint32_t priority; /* MC_PRIORITY_COUNT if none is given */

    char text[GW_TARGET_MAX];
};

/* `routes` ends with one that has no method. `target` is the path and query as they came. Fails
 * with MC_ERR_NOT_FOUND for a strange path, MC_ERR_UNSUPPORTED for a wrong method, or
 * MC_ERR_INVALID. */
int gw_request_parse(const struct gw_route *routes, const char *method, const char *target,
                     uint64_t body_bytes, struct gw_request *request, struct mc_error *err);

/* For a flow or a batch: check what the query says of its arrays. After success, the inputs of a
 * flow and its state fill the body exactly. */
int gw_request_fit(struct gw_request *request, struct mc_error *err);

#endif
