/* What a function takes and needs, as the client, the control unit and the executor all read it
 * from the executor's JSON description. */
#ifndef MC_SHM_SIGNATURE_H
#define MC_SHM_SIGNATURE_H

#include "manycore/types.h"
#include "shm/base/numbers.h"
#include "shm/flow/formula.h"

#include <jansson.h>

enum {
    MC_NAME_MAX = 32,
    MC_PORTS_MAX = 16,
    MC_PARAMS_MAX = 32,
    MC_PORT_NAMES = 4, /* in formulas: its own, and those with .bytes, .width and .channels */
    MC_GROUP_MAX = 64, /* tasks in one call of a batch entry */
    MC_ALIGNMENT = 256,
    MC_POOL_CHUNK_BYTES = 16 * 1024 * 1024, /* pools grow, and are pinned, in these */
};

/* Where a port's array is. With none of the first three, it is in a pool at `offset`. */
enum {
    MC_LINKED = 1 << 0, /* an input that is the array at port `source` */
    MC_INNER = 1 << 1,  /* an output that stays on the device */
    MC_FIXED = 1 << 2,  /* a pipeline's input that is uploaded once, for all batches */
    /* The planner's. */
    MC_WRITTEN = 1 << 3,  /* an output */
    MC_MAPPABLE = 1 << 4, /* the device may work on it in the pool */
    /* The client's again. */
    MC_ON_DEVICE = 1 << 5, /* that pool is the device's, which is made of extents */
    MC_AWAITED = 1 << 6,   /* an input that an unfinished task makes: see struct mc_promise */
    /* The planner's again. */
    MC_UNCHUNKED = 1 << 7, /* mappable and large, for a device that is the CPU */
    MC_MAPPING = MC_MAPPABLE | MC_UNCHUNKED,
};

/* An offset on the device has its extent's number above this many bits. */
enum { MC_EXTENT_SHIFT = 40 };

static inline uint64_t mc_extent_number(uint64_t offset)
{
    return offset >> MC_EXTENT_SHIFT;
}

static inline uint64_t mc_extent_offset(uint64_t offset)
{
    return offset % (UINT64_C(1) << MC_EXTENT_SHIFT);
}

/* What stands at a port. Its type is MC_NO_TYPE if the port is absent. */
struct mc_payload {
    uint64_t offset;
    uint64_t length;
    uint64_t width;
    uint32_t resident; /* 0, or the name of a copy on the device */
    uint8_t type;
    uint8_t marks;
    uint8_t source;
    uint8_t shape; /* 0 where length and width say it all, or its form's place in the annex */
};

static inline uint64_t mc_payload_bytes(const struct mc_payload *payload)
{
    return payload->length * mc_type_size(payload->type);
}

/* What the payload takes where arrays are laid end to end. */
static inline uint64_t mc_payload_room(const struct mc_payload *payload)
{
    return mc_round_up(mc_payload_bytes(payload), MC_ALIGNMENT);
}

static inline bool mc_payload_is_in_pool(const struct mc_payload *payload)
{
    return payload->type != MC_NO_TYPE && !(payload->marks & (MC_LINKED | MC_INNER));
}

/* A body may copy from its ports, and CUDA refuses a copy that crosses chunks. */
static inline bool mc_payload_stays_mapped(const struct mc_payload *payload)
{
    return payload->marks & MC_MAPPABLE &&
           (payload->marks & (MC_ON_DEVICE | MC_UNCHUNKED) ||
            payload->offset % MC_POOL_CHUNK_BYTES + mc_payload_bytes(payload) <=
                MC_POOL_CHUNK_BYTES);
}

/* In a flow, a text is its place in the annex, or 0 for its default. */
union mc_number {
    int64_t integer;
    double real;
    const char *text;
};

struct mc_port_spec {
    const char *name;
    bool output;
    bool optional;
    uint32_t types;
    struct mc_formula *max_length;
    struct mc_formula *width;
    struct mc_formula *channels;
    struct mc_formula *type_number;
};

enum mc_param_kind { MC_INTEGER, MC_REAL, MC_BOOLEAN, MC_CHOICE, MC_TEXT };

struct mc_param_spec {
    const char *name;
    enum mc_param_kind kind;
    double min, max; /* for every kind */
    char *choices;   /* "a|b" */
    union mc_number initial;
    const char *initial_text;
};

struct mc_signature {
    json_t *json; /* holds the names */
    const char *name;
    bool blocking, mapped, runnable;
    bool has_entries; /* so small calls are grouped, whatever memory they need */
    bool on_cpu;      /* where a copy gains nothing, so that `mapped` holds at any size */
    uint32_t max_batch;
    uint32_t batch; /* the most tasks, of any users, that are stacked into one call; or 0 */
    uint32_t host_state_bytes;
    uint32_t state_version;
    struct mc_formula *scratch, *pinned, *state, *blocks;
    struct mc_memo *memo;          /* NULL where the formulas are quicker than a look-up */
    int first_input, first_output; /* or -1 */
    uint32_t port_count, param_count;
    uint32_t text_params; /* a bit for each */
    struct mc_port_spec ports[MC_PORTS_MAX];
    struct mc_param_spec params[MC_PARAMS_MAX];
};

/* Memory that one call needs besides its ports. */
struct mc_needs {
    uint64_t scratch_bytes;
    uint64_t pinned_bytes;
    uint64_t state_bytes;
    bool only_enqueues; /* though its function is blocking */
};

static inline bool mc_signature_has_needs(const struct mc_signature *signature)
{
    return signature->scratch || signature->pinned || signature->state || signature->blocks;
}

int mc_signature_create(json_t *json, struct mc_signature **signature_out, struct mc_error *err);
void mc_signature_destroy(struct mc_signature *signature);

/* An index, or a negative code with the nearest name in the message. */
int mc_signature_find_port(const struct mc_signature *signature, const char *name,
                           struct mc_error *err);
int mc_signature_find_param(const struct mc_signature *signature, const char *name,
                            struct mc_error *err);

/* A text is only borrowed. */
int mc_param_parse(const struct mc_param_spec *param, const char *text, union mc_number *out,
                   struct mc_error *err);

/* A value for another version of its parameter, or false. A choice goes by its name; a number's
 * range is left to the next plan. */
bool mc_param_carry(const struct mc_param_spec *from, union mc_number value,
                    const struct mc_param_spec *to, union mc_number *out);

int mc_signature_check_type(const struct mc_signature *signature, uint32_t port, uint32_t type,
                            struct mc_error *err);

/* Check the inputs and parameters, and set each output's type, largest length and width. An
 * optional output counts as wanted if it comes in with any type. `channels` has each
 * input's count and gets each output's; it is NULL if no input has more than two dimensions. */
int mc_signature_plan(const struct mc_signature *signature, struct mc_payload *ports,
                      uint64_t *channels, const union mc_number *params, struct mc_needs *needs,
                      struct mc_error *err);

#endif
