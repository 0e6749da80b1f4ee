#include "shm/flow/sizes.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A step of a flow is planned for its bound and for its true length, and a flow may have it twice.
 */
enum { REMEMBERED = 4 };

struct mc_memo {
    atomic_flag is_taken; /* whoever finds it so does without */
    uint64_t count;
    struct {
        double values[MC_VALUES_MAX];
        struct mc_sizes sizes;
    } calls[REMEMBERED];
};

struct mc_memo *mc_memo_create(void)
{
    return calloc(1, sizeof(struct mc_memo));
}

static void evaluate(const struct mc_signature *signature, const double *values,
                     struct mc_sizes *sizes)
{
    for (uint32_t i = 0; i < signature->port_count; i++) {
        const struct mc_port_spec *spec = &signature->ports[i];
        sizes->ports[i].length = mc_formula_evaluate(spec->max_length, values);
        sizes->ports[i].width = mc_formula_evaluate(spec->width, values);
        sizes->ports[i].channels = mc_formula_evaluate(spec->channels, values);
        sizes->ports[i].type_number = mc_formula_evaluate(spec->type_number, values);
    }
    sizes->needs = (struct mc_needs){
        .scratch_bytes = mc_formula_evaluate(signature->scratch, values),
        .pinned_bytes = mc_formula_evaluate(signature->pinned, values),
        .state_bytes = mc_formula_evaluate(signature->state, values),
        .only_enqueues = signature->blocks && !mc_formula_evaluate(signature->blocks, values)};
}

static const struct mc_sizes *recall(const struct mc_signature *signature, const double *values)
{
    struct mc_memo *memo = signature->memo;
    size_t size_bytes =
        (MC_PORT_NAMES * signature->port_count + signature->param_count) * sizeof *values;
    for (uint64_t i = 0; i < mc_min(memo->count, REMEMBERED); i++)
        if (memcmp((const char *)memo->calls[i].values, (const char *)values, size_bytes) == 0)
            return &memo->calls[i].sizes;
    uint64_t next = memo->count++ % REMEMBERED;
    memcpy(memo->calls[next].values, values, size_bytes);
    evaluate(signature, values, &memo->calls[next].sizes);
    return &memo->calls[next].sizes;
}

void mc_sizes_find(const struct mc_signature *signature, const double *values,
                   struct mc_sizes *sizes)
{
    struct mc_memo *memo = signature->memo;
    /* Acquire: pairs with the release below. */
    if (!memo || atomic_flag_test_and_set_explicit(&memo->is_taken, memory_order_acquire)) {
        evaluate(signature, values, sizes);
        return;
    }
    memcpy(sizes, recall(signature, values),
           offsetof(struct mc_sizes, ports) + signature->port_count * sizeof *sizes->ports);
    atomic_flag_clear_explicit(&memo->is_taken, memory_order_release);
}
