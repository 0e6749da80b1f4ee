/* The child of a fork must neither use its parent's connections nor keep them open. With
 * fork=copy it gets buffers of its own, as a detached client does. */
#ifndef MC_CLIENT_FORK_H
#define MC_CLIENT_FORK_H

#include "shm/base/list.h"

#include <stdint.h>

struct mc_client;

/* Rises in each child, before it has a second thread. */
extern unsigned mc_fork_generation;
/* Rises in the parent, before each fork. */
extern _Atomic unsigned mc_fork_count;

/* A socket that is closed in the child. */
struct mc_socket {
    struct mc_link link;
    int fd;
};

void mc_socket_adopt(struct mc_socket *socket, int fd);
/* A second call does nothing. */
void mc_socket_close(struct mc_socket *socket);

/* The buffers in use, at their offsets, in private memory. `bytes` is NULL if there was none. */
struct mc_snapshot {
    unsigned char *bytes;
    uint64_t size_bytes;
};

/* No fork happens while this lock is held. */
void mc_fork_lock(void);
void mc_fork_unlock(void);
/* Take a link out of its list, under that lock. */
void mc_fork_unlink(struct mc_link *link);

void mc_fork_copy_buffers(struct mc_client *client);

#endif
