/* The public face of shm/derive, with the daemon as its colourer. */
#include "shm/derive/derivative.h"

#include "shm/base/fail.h"
#include "shm/client/color.h"
#include "shm/client/connection/options.h"

#include <assert.h>
#include <stdlib.h>

static_assert((int)MC_COLUMN_SEEDS == MC_FORWARD && (int)MC_ROW_SEEDS == MC_REVERSE, "one order");

struct asking {
    struct mc_color_line line;
    const char *const *options;
};

static int ask_daemon(void *context, const struct mc_pattern *pattern, const char *partial,
                      const char *kind, int32_t *colors, struct mc_error *err)
{
    const struct asking *asking = context;
    struct mc_coloring coloring = {mc_pattern_view(pattern), .options = asking->options, partial,
                                   kind, colors};
    return mc_coloring_run(&asking->line, &coloring, err);
}

static int create(struct mc_client *client, const struct mc_csr *csr, bool is_hessian,
                  const char *const *options, struct mc_derivative **derivative_out,
                  struct mc_error *err)
{
    struct asking asking = {.options = options};
    struct mc_colorer colorer = {ask_daemon, &asking, mc_options_find(options, "partial", NULL),
                                 mc_options_find(options, "kind", NULL)};
    struct mc_coloring whole = {*csr, .options = options};
    struct mc_pattern pattern = {0};
    struct mc_derivative *derivative = calloc(1, sizeof *derivative);
    int rc = derivative ? mc_pattern_copy(csr, &pattern, err) : mc_fail_memory(err);
    if (rc == 0 && (rc = mc_color_line_open(client, &whole, &asking.line, err)) == 0)
        rc = is_hessian ? mc_derive_hessian(&pattern, false, &colorer, derivative, err)
                        : mc_derive_jacobian(&pattern, &colorer, derivative, err);
    mc_color_line_close(&asking.line);
    mc_pattern_free(&pattern);
    if (rc < 0)
        mc_derivative_destroy(derivative);
    else
        *derivative_out = derivative;
    return rc;
}

int mc_jacobian_create(struct mc_client *client, int32_t rows, int32_t columns, const void *offsets,
                       enum mc_type offset_type, const int32_t *indices, int base,
                       const char *const *options, struct mc_derivative **derivative_out,
                       struct mc_error *err)
{
    struct mc_csr csr = {rows, columns, offsets, offset_type, indices, base};
    return create(client, &csr, false, options, derivative_out, err);
}

int mc_hessian_create(struct mc_client *client, int32_t size, const void *offsets,
                      enum mc_type offset_type, const int32_t *indices, int base,
                      const char *const *options, struct mc_derivative **derivative_out,
                      struct mc_error *err)
{
    struct mc_csr csr = {size, size, offsets, offset_type, indices, base};
    return create(client, &csr, true, options, derivative_out, err);
}

void mc_derivative_destroy(struct mc_derivative *derivative)
{
    if (derivative)
        mc_derive_free(derivative);
    free(derivative);
}

int32_t mc_derivative_seed_count(const struct mc_derivative *derivative, enum mc_seed_side side)
{
    return derivative->counts[side];
}

const int32_t *mc_derivative_colors(const struct mc_derivative *derivative, enum mc_seed_side side)
{
    return derivative->colors[side];
}

void mc_derivative_seed(const struct mc_derivative *derivative, enum mc_seed_side side,
                        int32_t seed, double *vector)
{
    for (int32_t i = 0; i < derivative->lengths[side]; i++)
        vector[i] = derivative->colors[side][i] == seed;
}

int mc_derivative_recover(const struct mc_derivative *derivative, enum mc_type type,
                          const void *column_products, const void *row_products, void *values,
                          struct mc_error *err)
{
    int64_t size = (int64_t)mc_type_size(type);
    const struct mc_products products[MC_DIRECTIONS] = {
        {column_products, size, size * derivative->lengths[MC_REVERSE]},
        {row_products, size, size * derivative->lengths[MC_FORWARD]}};
    for (int side = 0; side < MC_DIRECTIONS; side++)
        if (!products[side].data && derivative->counts[side] > 0 &&
            derivative->recovery.entries > 0)
            return mc_fail(err, MC_ERR_INVALID, "%s_products is NULL, but that side has %d seeds",
                           side == MC_FORWARD ? "column" : "row", derivative->counts[side]);
    return mc_recover(&derivative->recovery, type, products, values, err);
}
