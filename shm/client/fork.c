#include "shm/client/fork.h"

#include <pthread.h>
#include <unistd.h>

unsigned mc_fork_generation;

static pthread_mutex_t sockets_lock = PTHREAD_MUTEX_INITIALIZER;
static struct mc_link sockets = {&sockets, &sockets};

static void lock_sockets(void)
{
    pthread_mutex_lock(&sockets_lock);
}

static void unlock_sockets(void)
{
    pthread_mutex_unlock(&sockets_lock);
}

static void enter_child(void)
{
    mc_fork_generation++;
    MC_LIST_EACH (struct mc_socket, socket, &sockets, link) {
        close(socket->fd);
        socket->fd = -1;
    }
    unlock_sockets();
}

static void watch_forks(void)
{
    pthread_atfork(lock_sockets, unlock_sockets, enter_child);
}

void mc_socket_adopt(struct mc_socket *socket, int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock_sockets();
    socket->fd = fd;
    mc_list_append(&sockets, &socket->link);
    unlock_sockets();
}

void mc_socket_close(struct mc_socket *socket)
{
    lock_sockets();
    mc_list_remove(&socket->link);
    close(socket->fd);
    unlock_sockets();
}
