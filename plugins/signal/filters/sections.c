#include "sections.h"

#include "signal/base/declare.h"
#include "signal/base/each.h"

#include <inttypes.h>

enum { COLUMNS = 6 };

/* Poles on the unit circle pass, as an integrator has them, and so do those that rounding to floats
 * has put just outside. */
static int add_row(const struct mc_call *call, const double *row, struct cascade *cascade)
{
    struct section section = {row[0] / row[3], row[1] / row[3], row[2] / row[3], row[4] / row[3],
                              row[5] / row[3]};
    if (!isfinite(section.b0 + section.b1 + section.b2 + section.a1 + section.a2))
        return REFUSE(call,
                      "section %" PRId64
                      " has a0 = 0 or a number that is not finite; give rows of b0 b1 b2 a0 a1 a2",
                      cascade->count + 1);
    if (fabs(section.a2) > 1 + 1e-7 || fabs(section.a1) > 1 + section.a2 + 1e-7)
        return REFUSE(call,
                      "section %" PRId64
                      " is unstable, with a1 = %g and a2 = %g; give rows of b0 b1 b2 a0 a1 a2, "
                      "as SciPy's output=\"sos\" does",
                      cascade->count + 1, section.a1, section.a2);
    cascade->sections[cascade->count++] = section;
    return 0;
}

int cascade_read(const struct mc_call *call, const struct mc_array *port, struct cascade *cascade)
{
    uint64_t width = port->width ?: port->length;
    if (width != COLUMNS || !port->length || port->length > (uint64_t)SECTIONS_MAX * COLUMNS)
        return REFUSE(call,
                      "the sections are %" PRIu64 " numbers in rows of %" PRIu64
                      "; give 1 to %d rows of b0 b1 b2 "
                      "a0 a1 a2, as SciPy's output=\"sos\" does",
                      port->length, width, SECTIONS_MAX);
    union {
        float floats[SECTIONS_MAX * COLUMNS];
        double doubles[SECTIONS_MAX * COLUMNS];
    } given;
    int rc = RUN(copy_now, call, &given, port->data, port->length * mc_type_size(port->type));
    for (uint64_t first = 0; rc == 0 && first < port->length; first += COLUMNS) {
        double row[COLUMNS];
        for (int i = 0; i < COLUMNS; i++)
            row[i] = port->type == MC_F32 ? given.floats[first + i] : given.doubles[first + i];
        rc = add_row(call, row, cascade);
    }
    return rc;
}

/* The bilinear transform of each pair of poles, and of the real one that an odd order has. */
void cascade_add_butterworth(struct cascade *cascade, int order, double edge, bool is_high_pass)
{
    double k = tan(M_PI * edge / 2), sign = is_high_pass ? -1 : 1;
    if (order % 2) {
        double gain = (is_high_pass ? 1 : k) / (1 + k);
        cascade->sections[cascade->count++] =
            (struct section){gain, sign * gain, 0, (k - 1) / (k + 1), 0};
    }
    for (int pair = order / 2 - 1; pair >= 0; pair--) {
        double damping = 2 * k * sin(M_PI * (2 * pair + 1) / (2 * order)), a0 = 1 + damping + k * k;
        double gain = (is_high_pass ? 1 : k * k) / a0;
        cascade->sections[cascade->count++] = (struct section){
            gain, 2 * sign * gain, gain, 2 * (k * k - 1) / a0, (1 - damping + k * k) / a0};
    }
}

void cascade_add_smoothing(struct cascade *cascade, double decay)
{
    cascade->sections[cascade->count++] =
        (struct section){.b0 = -expm1(-1 / decay), .a1 = -exp(-1 / decay)};
}
