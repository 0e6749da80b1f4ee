/* A host's GPUs. Each has a daemon of its own, and their sockets lie side by side as N.sock. */
#ifndef MC_SHM_GPUS_H
#define MC_SHM_GPUS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/un.h>

enum { MC_GPUS_MAX = 64 };

struct mc_gpu_socket {
    char path[sizeof((struct sockaddr_un *)0)->sun_path];
};

struct mc_gpus {
    uint32_t own;     /* the one that a client reaches; 0 if its socket has no number */
    uint64_t present; /* a bit for that one, and for each other that has a socket */
    struct mc_gpu_socket folder;
};

/* Look beside the socket that a client finds when it names `socket`, or with NULL or "" none.
 * Where anyone could have put a socket, there are no others. */
struct mc_gpus mc_gpus_find(const char *socket);

static inline bool mc_gpus_has(const struct mc_gpus *gpus, uint64_t number)
{
    return number < MC_GPUS_MAX && gpus->present >> number & 1;
}

/* Of one that is present. Only where there are several do their sockets have these names. */
struct mc_gpu_socket mc_gpus_socket(const struct mc_gpus *gpus, uint32_t number);

#endif
