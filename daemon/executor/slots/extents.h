/* The extents that hold users' device arrays: making them, and mapping those that work uses.
 * Thread: the loop, unless said. */
#ifndef MC_EXECUTOR_EXTENTS_H
#define MC_EXECUTOR_EXTENTS_H

#include "daemon/executor/slots/worker.h"

struct mc_extents {
    struct mc_worker maker;
    uint64_t wanted_bytes, making_bytes; /* the second is the maker's */
    uint32_t end;                        /* none beyond was ever mapped */
    struct mc_mapping {
        unsigned char *base; /* NULL if it could not be mapped */
        uint64_t size_bytes;
    } table[MC_EXTENTS_MAX];
};

/* Have the maker start on what is wanted, once it is idle. */
void mc_extents_tend(struct mc_extents *extents);

/* A failure is left to the work that needs the extent. */
void mc_extents_map(struct mc_extents *extents, uint32_t number, int fd, uint64_t size_bytes);
void mc_extents_unmap(struct mc_extents *extents, uint32_t number);
void mc_extents_close(struct mc_extents *extents);

/* Thread: any that has work on the extent. NULL if that is not mapped. */
static inline unsigned char *mc_extents_find(const struct mc_extents *extents, uint64_t offset)
{
    unsigned char *base = extents->table[mc_extent_number(offset)].base;
    return base ? base + mc_extent_offset(offset) : NULL;
}

#endif
