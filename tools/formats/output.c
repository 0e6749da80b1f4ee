#include "tools/formats/output.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/base/numbers.h"
#include "shm/base/path.h"
#include "shm/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LINKS_MAX = 40,
    BUFFER_BYTES = 256 * 1024,
    PIECE_BYTES = 2 << 20,
    LARGE_BYTES = 4 * PIECE_BYTES
};

struct mc_output {
    int fd;
    int cause; /* the errno of the first failure */
    bool direct;
    char name[PATH_MAX];        /* for messages */
    char target[PATH_MAX];      /* with its links followed */
    char hidden[PATH_MAX + 64]; /* the name that it has meanwhile, if any */
    size_t used_bytes;
    char buffer[BUFFER_BYTES];
};

static atomic_bool direct_cancelled;

void mc_output_cancel_direct(void)
{
    atomic_store(&direct_cancelled, true);
}

static bool is_cancelled(const struct mc_output *output)
{
    return output->direct && atomic_load(&direct_cancelled);
}

static int status(const struct mc_output *output, struct mc_error *err)
{
    if (output->cause == ECANCELED)
        return mc_fail(err, MC_ERR_CANCELLED, "cancelled while writing %s", output->name);
    if (!output->cause)
        return 0;
    errno = output->cause;
    return mc_fail_errno(err, "cannot write %s", output->name);
}

static void check(struct mc_output *output, bool succeeded)
{
    if (!succeeded && !output->cause)
        output->cause = errno;
}

/* With its last slash. */
static int folder_length(const char *path)
{
    return mc_path_base_length(path, "");
}

/* Such as /dev/stdout leads to: its file is open elsewhere, and must not be replaced. */
static bool names_descriptor(const char *path)
{
    return strncmp(path, "/proc/", 6) == 0 || strncmp(path, "/dev/fd/", 8) == 0;
}

/* Unlike realpath(), this follows a link to a file that is not there yet. */
static bool follow_links(char path[PATH_MAX])
{
    for (int links = 0; links < LINKS_MAX; links++) {
        char next[PATH_MAX];
        ssize_t length = names_descriptor(path) ? -1 : readlink(path, next, sizeof next);
        if (length <= 0)
            return true;
        int kept = mc_path_base_length(path, next);
        errno = ENAMETOOLONG;
        if (kept + length >= PATH_MAX)
            return false;
        *(char *)mempcpy(path + kept, next, (size_t)length) = '\0';
    }
    errno = ELOOP;
    return false;
}

static void choose_hidden_name(struct mc_output *output)
{
    snprintf(output->hidden, sizeof output->hidden, "%.*s.manycore-%d-%d-%" PRIx64,
             folder_length(output->target), output->target, getpid(), gettid(), mc_clock_ns());
}

/* A file with no name leaves nothing behind, even if the process is killed. */
static int open_hidden(struct mc_output *output, mode_t mode)
{
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(output->target), output->target);
    int fd =
        access("/proc/self/fd", X_OK) ? -1 : open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (fd >= 0)
        return fd;
    choose_hidden_name(output);
    fd = open(output->hidden, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    if (fd < 0)
        output->hidden[0] = '\0';
    return fd;
}

static int open_replacement(struct mc_output *output, const struct stat *old)
{
    if (faccessat(AT_FDCWD, output->target, W_OK, AT_EACCESS))
        return -1;
    int fd = open_hidden(output, 0600);
    if (fd < 0)
        return -1;
    /* Only root may give a file away. Another group must not get what the old one had. */
    bool same_group =
        fchown(fd, old->st_uid, old->st_gid) == 0 || fchown(fd, (uid_t)-1, old->st_gid) == 0;
    fchmod(fd, old->st_mode & (same_group ? 0777 : 0707));
    return fd;
}

static int open_target(struct mc_output *output, const char *path)
{
    errno = *path ? ENAMETOOLONG : ENOENT;
    mc_text_copy(output->target, sizeof output->target, path);
    if (!*path || strlen(path) >= sizeof output->target || !follow_links(output->target))
        return -1;
    struct stat old;
    if (stat(output->target, &old))
        return errno == ENOENT ? open_hidden(output, 0666) : -1;
    output->direct = !S_ISREG(old.st_mode) || names_descriptor(output->target);
    errno = ECANCELED;
    if (output->direct)
        return is_cancelled(output)
                   ? -1
                   : open(output->target, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    return open_replacement(output, &old);
}

int mc_output_open(const char *path, struct mc_output **output_out, struct mc_error *err)
{
    struct mc_output *output = malloc(sizeof *output);
    if (!output)
        return mc_fail_memory(err);
    memset(output, 0, offsetof(struct mc_output, buffer));
    output->direct = strcmp(path, "-") == 0;
    mc_text_copy(output->name, sizeof output->name, output->direct ? "standard output" : path);
    output->fd =
        output->direct ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open_target(output, path);
    check(output, output->fd >= 0);
    int rc = status(output, err);
    if (rc)
        free(output);
    else
        *output_out = output;
    return rc;
}

/* At an offset or, if that is negative, at the end. */
static void write_all(struct mc_output *output, const char *data, size_t size_bytes, off_t offset)
{
    for (size_t done = 0; done < size_bytes && !output->cause;) {
        if (is_cancelled(output)) {
            output->cause = ECANCELED;
            return;
        }
        ssize_t wrote =
            offset < 0 ? write(output->fd, data + done, size_bytes - done)
                       : pwrite(output->fd, data + done, size_bytes - done, offset + (off_t)done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
        else
            check(output, errno == EINTR);
    }
}

void mc_pages_map(const void *data, size_t size_bytes)
{
#ifdef MADV_POPULATE_READ
    /* For reading, the kernel maps a page's neighbours too, and those of shared memory writeably.
     */
    size_t before_bytes = (uintptr_t)data % (size_t)getpagesize();
    if (size_bytes >= PIECE_BYTES)
        madvise((char *)data - before_bytes, before_bytes + size_bytes, MADV_POPULATE_READ);
#else
    (void)data, (void)size_bytes;
#endif
}

/* The disk takes each piece while the next is copied, which leaves the commit little to wait for.
 * Lesser writes, such as a live source's batches, are not made to wait for the disk. */
static void write_large(struct mc_output *output, const char *data, size_t size_bytes)
{
    for (size_t done = 0, piece; done < size_bytes && !output->cause; done += piece) {
        off_t place = lseek(output->fd, 0, SEEK_CUR);
        piece = mc_min(size_bytes - done, PIECE_BYTES - (size_t)place % PIECE_BYTES);
        write_all(output, data + done, piece, -1);
        sync_file_range(output->fd, place, (off_t)piece, SYNC_FILE_RANGE_WRITE);
    }
}

int mc_output_flush(struct mc_output *output, struct mc_error *err)
{
    write_all(output, output->buffer, output->used_bytes, -1);
    output->used_bytes = 0;
    return status(output, err);
}

int mc_output_write(struct mc_output *output, const void *data, size_t size_bytes,
                    struct mc_error *err)
{
    if (size_bytes > BUFFER_BYTES - output->used_bytes)
        mc_output_flush(output, NULL);
    mc_pages_map(data, size_bytes);
    if (size_bytes >= LARGE_BYTES && !output->direct) {
        write_large(output, data, size_bytes);
    } else if (size_bytes >= BUFFER_BYTES) {
        write_all(output, data, size_bytes, -1);
    } else if (size_bytes) {
        memcpy(output->buffer + output->used_bytes, data, size_bytes);
        output->used_bytes += size_bytes;
    }
    return status(output, err);
}

bool mc_output_is_direct(const struct mc_output *output)
{
    return output->direct;
}

int mc_output_patch(struct mc_output *output, uint64_t offset_bytes, const void *data,
                    size_t size_bytes, struct mc_error *err)
{
    errno = ESPIPE;
    check(output, !output->direct);
    mc_output_flush(output, NULL);
    write_all(output, data, size_bytes, (off_t)offset_bytes);
    return status(output, err);
}

/* A link cannot replace a file, so a nameless one first gets a hidden name. */
static void publish(struct mc_output *output)
{
    check(output, fdatasync(output->fd) == 0 || errno == EINVAL);
    if (!output->cause && !output->hidden[0]) {
        char own[32];
        snprintf(own, sizeof own, "/proc/self/fd/%d", output->fd);
        choose_hidden_name(output);
        check(output, linkat(AT_FDCWD, own, AT_FDCWD, output->hidden, AT_SYMLINK_FOLLOW) == 0);
    }
    if (!output->cause)
        check(output, rename(output->hidden, output->target) == 0);
    if (!output->cause)
        output->hidden[0] = '\0';
}

int mc_output_commit(struct mc_output *output, struct mc_error *err)
{
    if (mc_output_flush(output, NULL) == 0 && !output->direct)
        publish(output);
    int rc = status(output, err);
    mc_output_discard(output);
    return rc;
}

void mc_output_discard(struct mc_output *output)
{
    if (output) {
        close(output->fd);
        if (output->hidden[0])
            unlink(output->hidden);
        free(output);
    }
}

int mc_output_save(const char *path, const void *data, size_t size_bytes, struct mc_error *err)
{
    struct mc_output *output;
    int rc = mc_output_open(path, &output, err);
    if (rc)
        return rc;
    mc_output_write(output, data, size_bytes, NULL);
    return mc_output_commit(output, err);
}

/* A path as the kernel will walk it once its folders are made. */
struct walk {
    char path[PATH_MAX];
    size_t length, existing; /* of the path so far, and of its part that is there already */
    struct stat info;        /* of that part */
    int links;
};

static bool walk_path(struct walk *walk, const char *path);

static void step_back(struct walk *walk)
{
    walk->length = (size_t)folder_length(walk->path) - 1;
    walk->path[walk->length] = '\0';
}

static bool step(struct walk *walk, const char *name, size_t size)
{
    bool exists = walk->length == walk->existing;
    if (!exists && size <= 2 && strncmp(name, "..", size) == 0) {
        if (size == 2)
            step_back(walk);
        return true;
    }
    walk->length += (size_t)snprintf(walk->path + walk->length, PATH_MAX - walk->length, "/%.*s",
                                     (int)size, name);
    if (walk->length >= PATH_MAX || !exists)
        return walk->length < PATH_MAX;
    struct stat info;
    if (stat(walk->path, &info) == 0) {
        walk->info = info;
        walk->existing = walk->length;
        return true;
    }
    char target[PATH_MAX] = "";
    if (readlink(walk->path, target, sizeof target - 1) <= 0)
        return true;
    step_back(walk);
    return ++walk->links <= LINKS_MAX && walk_path(walk, target);
}

static bool walk_path(struct walk *walk, const char *path)
{
    if (*path == '/')
        walk->length = walk->existing = 0;
    bool well = step(walk, ".", 1);
    for (size_t size; well && (size = strcspn(path += strspn(path, "/"), "/")); path += size)
        well = step(walk, path, size);
    return well;
}

bool mc_output_key(const char *path, char key[MC_OUTPUT_KEY_BYTES])
{
    struct walk walk = {.path = ".", .length = 1, .existing = 1};
    bool found = strcmp(path, "-") == 0 ? fstat(STDOUT_FILENO, &walk.info) == 0
                                        : stat(path, &walk.info) == 0 || walk_path(&walk, path);
    snprintf(key, MC_OUTPUT_KEY_BYTES, "%jx:%jx%s", (uintmax_t)walk.info.st_dev,
             (uintmax_t)walk.info.st_ino, walk.path + walk.existing);
    return found && !S_ISCHR(walk.info.st_mode) && !S_ISSOCK(walk.info.st_mode);
}

bool mc_output_is_same(const char *output, const char *other)
{
    char keys[2][MC_OUTPUT_KEY_BYTES];
    return mc_output_key(output, keys[0]) && mc_output_key(other, keys[1]) &&
           strcmp(keys[0], keys[1]) == 0;
}
