/* Calls the signal functions' CPU bodies. Every block is exactly as large as the function declares,
 * so AddressSanitizer sees any step outside. */
#ifndef TESTS_SIGNAL_RIG_H
#define TESTS_SIGNAL_RIG_H

#include <manycore/plugin.h>

enum { PORTS = 3, PARAMS = 9, BATCH_MAX = 300, RATE = 2400000 };

struct subject {
    const char *name;
    uint64_t width; /* of the input */
    union mc_value params[PARAMS];
};

const struct mc_function *find_function(const char *name);

struct mc_call open_call(const struct subject *subject);
void close_call(const struct subject *subject, const struct mc_call *call);
/* On so many steps of zeros. Gives 0 or MC_ERR_INVALID. */
int run_batch(const struct subject *subject, struct mc_call call, uint64_t steps);

#endif
