/* The child of a fork must neither use its parent's connections nor keep them open. */
#ifndef MC_CLIENT_FORK_H
#define MC_CLIENT_FORK_H

#include "shm/base/list.h"

/* Rises in each child, before it has a second thread. */
extern unsigned mc_fork_generation;

/* A socket that is closed in the child. */
struct mc_socket {
    struct mc_link link;
    int fd;
};

void mc_socket_adopt(struct mc_socket *socket, int fd);
void mc_socket_close(struct mc_socket *socket);

#endif
