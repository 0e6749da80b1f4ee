/* Holding an input against the shape that its port declares. */
#include "daemon/executor/python/python.h"

/* Leading dimensions of 1 are dropped, as far as the declaration lacks them. */
static struct mc_dimensions dimensions_of(const struct mc_array *array, uint32_t declared_rank)
{
    uint32_t first = 0;
    while (declared_rank && array->rank - first > declared_rank && array->shape[first] == 1)
        first++;
    struct mc_dimensions found = {.rank = array->rank - first};
    for (uint32_t i = 0; i < found.rank; i++)
        found.sizes[i] = (int64_t)array->shape[first + i];
    return found;
}

static bool agree(const struct mc_dimensions *declared, const struct mc_dimensions *found)
{
    bool same = declared->rank == found->rank;
    for (uint32_t i = 0; same && i < found->rank; i++)
        same = declared->sizes[i] < 0 || declared->sizes[i] == found->sizes[i];
    return same;
}

/* Elements in a row take any shape that has at most one free size, and none take any. */
static bool fold(const struct mc_dimensions *declared, uint64_t length,
                 struct mc_dimensions *fitted)
{
    int64_t *free_size = NULL;
    uint64_t fixed = 1;
    *fitted = *declared;
    for (int64_t *size = fitted->sizes; size < fitted->sizes + fitted->rank; size++) {
        if (*size < 0 && free_size && length)
            return false;
        if (*size < 0)
            *(free_size = size) = 0;
        else
            fixed *= *size;
    }
    if (free_size)
        *free_size = (int64_t)(length / fixed);
    return free_size ? length % fixed == 0 : length == fixed;
}

int mc_python_fit(const struct mc_call *call, const struct mc_python_port *port,
                  const struct mc_array *array, struct mc_dimensions *fitted)
{
    const struct mc_dimensions *declared = &port->declared;
    *fitted = dimensions_of(array, declared->rank);
    if (!declared->rank || agree(declared, fitted))
        return 0;
    if ((fitted->rank == 1 || port->flattens) && fold(declared, array->length, fitted))
        return 0;
    /* The empty batch that ends a pipeline fits any port, as no rows of it. */
    const struct mc_pass *pass = mc_pass_of(call);
    if (!array->length && mc_pass_kind(pass) == MC_COMMAND_BATCH &&
        array == call->ports[pass->signature->first_input]) {
        *fitted = *declared;
        for (uint32_t i = 0; i < fitted->rank; i++)
            fitted->sizes[i] = i ? mc_max(fitted->sizes[i], 0) : 0;
        return 0;
    }
    char text[MC_RANK_MAX * 24] = "";
    for (uint32_t i = 0, used = 0; i < array->rank; i++)
        used += snprintf(text + used, sizeof text - used, "%s%ju", i ? "," : "",
                         (uintmax_t)array->shape[i]);
    return call->host->fail(call, MC_ERR_INVALID, "port %s of %s has the shape [%s]; give it %s",
                            port->table.name, mc_pass_of(call)->signature->name, text,
                            port->table.help);
}
