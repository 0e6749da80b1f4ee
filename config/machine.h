/* What defaults need to know of this machine. */
#ifndef MC_CONFIG_MACHINE_H
#define MC_CONFIG_MACHINE_H

#include <stdint.h>

/* Its memory or, if that is less, the tightest limit of this process's cgroups. */
uint64_t mc_machine_memory_bytes(void);

#endif
