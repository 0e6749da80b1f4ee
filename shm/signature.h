/* What a function takes and needs, as the client, the control unit and the executor all read it
 * from the executor's JSON description. */
#ifndef MC_SHM_SIGNATURE_H
#define MC_SHM_SIGNATURE_H

#include "manycore/types.h"
#include "shm/base/numbers.h"
#include "shm/formula.h"

#include <jansson.h>

enum {
    MC_NAME_MAX = 32,
    MC_PORTS_MAX = 16,
    MC_PARAMS_MAX = 32,
    MC_GROUP_MAX = 64, /* tasks in one call of a batch entry */
    MC_ALIGNMENT = 256,
};

/* An array in the pool. Its type is MC_NO_TYPE at a port that is absent. */
struct mc_payload {
    uint64_t offset;
    uint64_t length;
    uint64_t width;
    uint32_t type;
    uint32_t resident; /* 0, or the name of a copy on the device */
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

union mc_number {
    int64_t integer;
    double real;
};

struct mc_port_spec {
    const char *name;
    bool output;
    bool optional;
    uint32_t types;
    struct mc_formula *max_length;
    struct mc_formula *width;
};

enum mc_param_kind { MC_INTEGER, MC_REAL, MC_BOOLEAN, MC_CHOICE };

struct mc_param_spec {
    const char *name;
    enum mc_param_kind kind;
    double min, max; /* for every kind */
    char *choices;   /* "a|b" */
    union mc_number initial;
};

struct mc_signature {
    json_t *json; /* holds the names */
    const char *name;
    bool blocking, mapped, runnable;
    uint32_t max_batch;
    uint32_t host_state_bytes;
    uint32_t state_version;
    struct mc_formula *scratch, *pinned, *state;
    int first_input, first_output; /* or -1 */
    uint32_t port_count, param_count;
    struct mc_port_spec ports[MC_PORTS_MAX];
    struct mc_param_spec params[MC_PARAMS_MAX];
};

/* Memory that one call needs besides its ports. */
struct mc_plan {
    uint64_t scratch_bytes;
    uint64_t pinned_bytes;
    uint64_t state_bytes;
};

int mc_signature_create(json_t *json, struct mc_signature **signature_out, struct mc_error *err);
void mc_signature_destroy(struct mc_signature *signature);

/* An index, or a negative code with the nearest name in the message. */
int mc_signature_find_port(const struct mc_signature *signature, const char *name,
                           struct mc_error *err);
int mc_signature_find_param(const struct mc_signature *signature, const char *name,
                            struct mc_error *err);

int mc_param_parse(const struct mc_param_spec *param, const char *text, union mc_number *out,
                   struct mc_error *err);

/* A value for another version of its parameter, or false. A choice goes by its name; a number's
 * range is left to the next plan. */
bool mc_param_carry(const struct mc_param_spec *from, union mc_number value,
                    const struct mc_param_spec *to, union mc_number *out);

int mc_signature_check_type(const struct mc_signature *signature, uint32_t port, uint32_t type,
                            struct mc_error *err);

/* Check the inputs and parameters, and set each output's type, largest length and width. An
 * optional output counts as wanted if it comes in with any type. */
int mc_signature_plan(const struct mc_signature *signature, struct mc_payload *ports,
                      const union mc_number *params, struct mc_plan *plan, struct mc_error *err);

#endif
