/* Tells bare elements from a file or an encoding that holds them. It does no I/O. */
#ifndef MC_GATEWAY_WRAPPER_H
#define MC_GATEWAY_WRAPPER_H

#include "manycore/types.h"

#include <stdbool.h>
#include <stdint.h>

enum { GW_WRAPPER_HEAD_BYTES = 512 };

/* MC_ERR_UNSUPPORTED unless Content-Type and Content-Encoding (either may be NULL) allow bare
 * elements. *vouched_out is whether the sender says that they are bare, whatever they look like. */
int gw_wrapper_check_headers(const char *type, const char *encoding, bool *vouched_out,
                             struct mc_error *err);

/* MC_ERR_UNSUPPORTED if what should be elements of `type` is a wrapper. Most are told by their
 * first GW_WRAPPER_HEAD_BYTES. Random bytes fail less than once in 2^32 times, if there are eight
 * or more. */
int gw_wrapper_check_bytes(const void *bytes, uint64_t size_bytes, enum mc_type type,
                           struct mc_error *err);

#endif
