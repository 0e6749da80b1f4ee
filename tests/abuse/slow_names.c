/* For LD_PRELOAD: a name service that knows only root at once. It calls everyone else "late", when
 * it has read the pipe NAMES_PIPE to its end. */
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved names */
__attribute__((visibility("default"))) int
getpwuid_r(uid_t user, struct passwd *entry, char *strings, size_t size, struct passwd **found)
{
    int pipe = user ? open(getenv("NAMES_PIPE") ?: "", O_RDONLY | O_CLOEXEC) : -1;
    if (pipe >= 0) {
        while (read(pipe, strings, size) > 0)
            continue;
        close(pipe);
    }
    *entry = (struct passwd){.pw_name = user ? "late" : "root", .pw_uid = user};
    *found = entry;
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
