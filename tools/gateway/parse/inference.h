/* The JSON of a KServe inference request, checked and taken apart. It does no I/O. */
#ifndef MC_GATEWAY_INFERENCE_H
#define MC_GATEWAY_INFERENCE_H

#include "tools/gateway/parse/request.h"

#include <jansson.h>

enum { GW_PORTS_MAX = 16 };

struct gw_tensor {
    const char *name;
    struct gw_array array; /* never complex */
    const char *data;      /* its list in the request's text, or NULL if it comes as bytes */
    bool is_complex;       /* it says that its last dimension holds the two parts of numbers */
};

struct gw_wish {
    const char *name;
    bool is_binary;
    uint64_t classes; /* how many of its largest elements to name, in place of it; or 0 */
};

struct gw_inference {
    json_t *json;   /* without the tensors' lists. It holds the names */
    bool is_binary; /* outputs are, unless they say otherwise */
    uint32_t input_count, wish_count;
    struct gw_tensor inputs[GW_PORTS_MAX];
    struct gw_wish wishes[GW_PORTS_MAX];
};

/* A 0 follows the text. Release `json` even after a failure. */
int gw_inference_parse(const char *text, size_t size_bytes, struct gw_inference *inference,
                       struct mc_error *err);

/* KServe has no complex types, so those go by the type of their parts. */
enum mc_type gw_type_of_parts(enum mc_type type);
const char *gw_datatype_name(enum mc_type type);

#endif
