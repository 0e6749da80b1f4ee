#include "shm/client/connection/fork.h"

#include "shm/base/fail.h"
#include "shm/client/connection/arena.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

unsigned mc_fork_generation;
_Atomic unsigned mc_fork_count;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mc_link sockets = {&sockets, &sockets};
static struct mc_link copying = {&copying, &copying}; /* clients */

void mc_fork_lock(void)
{
    pthread_mutex_lock(&lock);
}

void mc_fork_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void mc_fork_unlink(struct mc_link *link)
{
    mc_fork_lock();
    mc_list_remove(link);
    mc_fork_unlock();
}

void mc_fork_copy_buffers(struct mc_client *client)
{
    mc_fork_lock();
    mc_list_append(&copying, &client->copying);
    mc_fork_unlock();
}

static struct mc_snapshot take_snapshot(const struct mc_client *client)
{
    uint64_t size_bytes = 0;
    MC_LIST_EACH (const struct mc_arena, arena, &client->arenas, link) {
        uint64_t end = mc_arena_copy(arena, NULL, 0);
        size_bytes = mc_max(size_bytes, end);
    }
    size_bytes = mc_round_up(mc_max(size_bytes, 1), MC_NODE_BYTES);
    unsigned char *bytes = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return (struct mc_snapshot){0};
    /* The gaps between the buffers must cost no memory. */
    madvise(bytes, size_bytes, MADV_NOHUGEPAGE);
    MC_LIST_EACH (const struct mc_arena, arena, &client->arenas, link)
        mc_arena_copy(arena, bytes, size_bytes);
    return (struct mc_snapshot){bytes, size_bytes};
}

static void drop_snapshot(struct mc_snapshot snapshot)
{
    if (snapshot.bytes)
        munmap(snapshot.bytes, snapshot.size_bytes);
}

/* Put the snapshot at the pool's address, so that pointers into buffers stay good. */
static bool replace_pool(struct mc_client *client, struct mc_snapshot snapshot)
{
    uint64_t size_bytes = snapshot.size_bytes;
    if (!snapshot.bytes || mremap(snapshot.bytes, size_bytes, size_bytes,
                                  MREMAP_MAYMOVE | MREMAP_FIXED, client->pool) == MAP_FAILED) {
        drop_snapshot(snapshot);
        return false;
    }
    if (size_bytes < client->pool_bytes)
        munmap(client->pool + size_bytes, client->pool_bytes - size_bytes);
    client->pool_bytes = size_bytes;
    return true;
}

/* The copy is made before the fork, because the parent may reuse a buffer before the child runs. */
static void prepare_fork(void)
{
    mc_fork_lock();
    mc_fork_count++;
    MC_LIST_EACH (struct mc_client, client, &copying, copying)
        client->snapshot = take_snapshot(client);
}

static void resume_parent(void)
{
    MC_LIST_EACH (struct mc_client, client, &copying, copying)
        drop_snapshot(client->snapshot);
    mc_fork_unlock();
}

static void close_locked(struct mc_socket *socket)
{
    mc_list_remove(&socket->link);
    if (socket->fd >= 0)
        close(socket->fd);
    socket->fd = -1;
}

static void enter_child(void)
{
    mc_fork_generation++;
    MC_LIST_EACH (struct mc_socket, socket, &sockets, link)
        close_locked(socket);
    MC_LIST_EACH (struct mc_client, client, &copying, copying) {
        mc_list_remove(&client->copying);
        /* Without memory for a copy, a fault is better than another task's data. */
        if (!replace_pool(client, client->snapshot))
            mprotect(client->pool, client->pool_bytes, PROT_NONE);
    }
    mc_fork_unlock();
}

static void watch_forks(void)
{
    pthread_atfork(prepare_fork, resume_parent, enter_child);
}

void mc_socket_adopt(struct mc_socket *socket, int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    mc_address_limit_waits(fd);
    mc_fork_lock();
    socket->fd = fd;
    mc_list_append(&sockets, &socket->link);
    mc_fork_unlock();
}

void mc_socket_close(struct mc_socket *socket)
{
    mc_fork_lock();
    close_locked(socket);
    mc_fork_unlock();
}

int mc_client_detach(struct mc_client *client, struct mc_error *err)
{
    int rc = mc_client_check(client, err);
    if (rc < 0)
        return rc;
    mc_fork_lock();
    if ((client->is_detached = client->relay || replace_pool(client, take_snapshot(client)))) {
        mc_list_remove(&client->copying);
        MC_LIST_EACH (struct mc_arena, arena, &client->arenas, link) {
            close_locked(&arena->socket);
            if (!client->relay)
                munmap(arena->page, sizeof *arena->page);
            arena->page = NULL;
        }
    }
    mc_fork_unlock();
    return client->is_detached ? 0 : mc_fail_memory(err);
}
