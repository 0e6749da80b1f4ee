/* For LD_PRELOAD: a kernel before 6.16, which cannot refuse descriptors on a socket. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PASS_RIGHTS = 83 };

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved names */
__attribute__((visibility("default"))) int setsockopt(int socket, int level, int name,
                                                      const void *value, socklen_t size)
{
    if (level != SOL_SOCKET || name != PASS_RIGHTS)
        return (int)syscall(SYS_setsockopt, socket, level, name, value, size);
    errno = ENOPROTOOPT;
    return -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
