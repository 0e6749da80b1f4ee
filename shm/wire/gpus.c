#include "shm/wire/gpus.h"

#include "shm/wire/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What a client that names nothing tries first. A dead daemon's socket does not count. */
static bool user_has_daemon(void)
{
    char path[PATH_MAX];
    int fd = mc_address_of_user(false, path, NULL) ?: mc_address_connect(path, NULL);
    return fd >= 0 && close(fd) == 0;
}

struct mc_gpu_socket mc_gpus_socket(const struct mc_gpus *gpus, uint32_t number)
{
    struct mc_gpu_socket socket;
    if (snprintf(socket.path, sizeof socket.path, "%s%u.sock", gpus->folder.path, number) >=
        (int)sizeof socket.path)
        socket.path[0] = '\0';
    return socket;
}

static bool take_number(struct mc_gpus *gpus, const char *socket)
{
    const char *slash = strrchr(socket, '/'), *name = slash ? slash + 1 : socket;
    unsigned long number = strtoul(name, NULL, 10);
    snprintf(gpus->folder.path, sizeof gpus->folder.path, "%.*s", (int)(name - socket), socket);
    if (number >= MC_GPUS_MAX || strcmp(mc_gpus_socket(gpus, number).path, socket) != 0)
        return false;
    gpus->own = number;
    gpus->present = UINT64_C(1) << number;
    return true;
}

struct mc_gpus mc_gpus_find(const char *socket)
{
    struct mc_gpus gpus = {.present = 1};
    struct stat found;
    if (!socket || !*socket)
        socket = secure_getenv("MANYCORE_SOCKET");
    if (!socket || !*socket)
        socket = user_has_daemon() ? "" : MC_SYSTEM_SOCKET;
    if (!take_number(&gpus, socket) ||
        stat(*gpus.folder.path ? gpus.folder.path : ".", &found) < 0 || found.st_mode & S_IWOTH)
        return gpus;
    for (uint32_t number = 0; number < MC_GPUS_MAX; number++)
        if (stat(mc_gpus_socket(&gpus, number).path, &found) == 0 && S_ISSOCK(found.st_mode))
            gpus.present |= UINT64_C(1) << number;
    return gpus;
}
