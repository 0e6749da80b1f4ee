#include "tools/formats/input/load.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LAYERS_MAX = 4, PATIENCE_MS = 100 };

/* Small files are read: that is as quick, and those of /proc have no true size. */
static bool map_file(struct mc_job *job, int fd)
{
    struct stat status;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_size < (off_t)MC_MIB ||
        lseek(fd, 0, SEEK_CUR) != 0)
        return false;
    const char *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    job->text = job->mapping = (struct mc_span){bytes, bytes + status.st_size};
    return true;
}

/* Like read(), but a silent pipe gives EAGAIN in time for the caller to cancel. */
static ssize_t read_briefly(int fd, char *buffer, size_t capacity)
{
    if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_MS) > 0)
        return read(fd, buffer, mc_min(capacity, 16 * MC_MIB));
    errno = EAGAIN;
    return -1;
}

static int read_stream(struct mc_job *job, int fd, struct mc_error *err)
{
    char *buffer = NULL;
    size_t size = 0, capacity = 0;
    for (ssize_t got = -1; got != 0; size += got > 0 ? (size_t)got : 0) {
        int rc = mc_job_progress(job, size, 0, err);
        if (!rc && size == capacity)
            rc = mc_job_grow(job, &buffer, &capacity, err);
        if (rc)
            return rc;
        got = read_briefly(fd, buffer + size, capacity - size);
        if (got < 0 && errno != EAGAIN && errno != EINTR)
            return mc_fail_errno(err, "%s", job->name);
    }
    mc_job_set_text(job, buffer, size);
    return 0;
}

int mc_load_file(struct mc_job *job, const char *path, struct mc_error *err)
{
    bool standard = strcmp(path, "-") == 0;
    int fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return mc_fail_errno(err, "%s", job->name);
    int rc = map_file(job, fd) ? 0 : read_stream(job, fd, err);
    if (!standard)
        close(fd);
    return rc;
}

int mc_load_unwrap(struct mc_job *job, struct mc_error *err)
{
    for (int layers = 0; layers <= LAYERS_MAX; layers++) {
        int rc = mc_load_untar(job, err);
        if (rc == 0)
            rc = mc_load_decompress(job, err);
        if (rc <= 0)
            return rc;
    }
    return mc_job_fail_line(job, 0, err, "it is packed more than %d layers deep; unpack it first",
                            LAYERS_MAX);
}
