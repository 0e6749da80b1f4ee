#include "tools/formats/samples/source.h"

#include "shm/base/clock.h"
#include "tools/formats/input/load.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MARK_BYTES = 12, PEEK_BYTES = 512, GLANCE_MS = 50 };

/* Until there is something to read, or the source is stopped. False with errno. */
static bool await_live(struct mc_source *source)
{
    while (!source->is_stopped) {
        if (mc_source_should_end(source)) {
            source->is_stopped = true;
            ioctl(source->fd, FIONREAD, &source->last_bytes);
            break;
        }
        uint64_t left_ns = source->due_ns - mc_min(source->due_ns, mc_clock_ns());
        int ready = poll(&(struct pollfd){.fd = source->fd, .events = POLLIN}, 1,
                         (int)mc_min(left_ns / MC_MS, GLANCE_MS));
        if (ready)
            return ready > 0;
        errno = EINTR;
        if (left_ns < MC_MS)
            return false;
    }
    return true;
}

/* Like read(), but it waits even on a descriptor that does not block. */
static ssize_t read_waiting(struct mc_source *source, char *data, size_t size_bytes)
{
    if (source->read)
        return source->read(source, data, size_bytes);
    if (source->is_live && !await_live(source))
        return -1;
    if (source->is_stopped && !(size_bytes = mc_min(size_bytes, source->last_bytes)))
        return 0;
    ssize_t got;
    while ((got = read(source->fd, data, size_bytes)) < 0 && errno == EAGAIN)
        if (poll(&(struct pollfd){.fd = source->fd, .events = POLLIN}, 1, -1) < 0)
            break;
    source->last_bytes -= source->is_stopped && got > 0 ? (int)got : 0;
    return got;
}

/* Have at least `least_bytes` in view, or all that is left. False, with errno, after a failure. */
static bool peek(struct mc_source *source, size_t least_bytes, size_t most_bytes)
{
    for (size_t held; !source->ended && (held = mc_span_size(source->peeked)) < least_bytes;) {
        memmove(source->buffer, source->peeked.at, held);
        ssize_t got = read_waiting(source, source->buffer + held, most_bytes - held);
        source->peeked =
            (struct mc_span){source->buffer, source->buffer + held + (got > 0 ? got : 0)};
        source->ended = got == 0;
        if (got < 0)
            return false;
    }
    return true;
}

static int fail_read(const struct mc_source *source, struct mc_error *err)
{
    if (source->cause)
        return mc_source_fail(source, err, "%s", source->cause);
    return errno == EINTR
               ? mc_fail(err, MC_ERR_AGAIN, "%s: a signal cut the wait short", source->name)
               : mc_fail_errno(err, "%s", source->name);
}

int mc_source_open(struct mc_source *source, const char *path, struct mc_error *err)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);
    *source = (struct mc_source){fd, .left_bytes = MC_SAMPLES_UNKNOWN, .peeked = mc_span_of("")};
    mc_text_copy(source->name, sizeof source->name, mc_input_name(path));
    if (fd < 0 || fstat(fd, &source->opened) || !peek(source, MARK_BYTES, PEEK_BYTES))
        return fail_read(source, err);
    off_t place = lseek(fd, 0, SEEK_CUR), size = source->opened.st_size;
    if (place >= 0 && S_ISREG(source->opened.st_mode) && size >= place)
        source->left_bytes = (uint64_t)(size - place) + mc_span_size(source->peeked);
    return 0;
}

void mc_source_close(struct mc_source *source)
{
    if (source->release)
        source->release(source->context);
    if (source->fd >= 0)
        close(source->fd);
    source->release = NULL;
    source->fd = -1;
}

void mc_source_seek(struct mc_source *source, uint64_t offset, uint64_t size_bytes)
{
    lseek(source->fd, (off_t)offset, SEEK_SET);
    source->peeked.at = source->peeked.end;
    source->left_bytes = size_bytes;
    source->ended = false;
}

int mc_source_skip(struct mc_source *source, uint64_t size_bytes, uint64_t *skipped_out,
                   struct mc_error *err)
{
    uint64_t left = source->left_bytes, held = mc_span_size(source->peeked), done = 0;
    if (left != MC_SAMPLES_UNKNOWN && !source->release && !source->read) {
        done = size_bytes = mc_min(size_bytes, left);
        mc_source_seek(source, (uint64_t)lseek(source->fd, 0, SEEK_CUR) - held + done, left - done);
    }
    char skipped[1 << 15];
    for (size_t filled = 1; filled && done < size_bytes; done += filled) {
        filled = 0;
        int rc = mc_source_fill(source, skipped, mc_min(size_bytes - done, sizeof skipped), &filled,
                                err);
        if (rc)
            return rc;
    }
    *skipped_out = done;
    /* A pipe shows as much as a file does, as far as that takes no waiting. */
    int ready = 0;
    if (!source->read && source->left_bytes == MC_SAMPLES_UNKNOWN)
        ioctl(source->fd, FIONREAD, &ready);
    size_t view_bytes = mc_min(mc_span_size(source->peeked) + ready, PEEK_BYTES);
    return peek(source, mc_max(view_bytes, MARK_BYTES), PEEK_BYTES) ? 0 : fail_read(source, err);
}

/* It grows with what arrives, since the header of a pipe may promise anything. */
int mc_source_take(struct mc_source *source, uint64_t most_bytes, char **data_out, size_t *size_out,
                   struct mc_error *err)
{
    char *data = NULL;
    size_t size = 0, capacity = 0;
    int rc;
    do {
        capacity = mc_min(most_bytes, mc_max(2 * capacity, 64 * MC_KIB));
        char *larger = realloc(data, capacity + 1);
        rc = larger ? mc_source_fill(source, data = larger, capacity, &size, err)
                    : mc_fail(err, MC_ERR_NO_MEMORY, "%s: out of memory after %s", source->name,
                              mc_text_bytes(size).text);
    } while (!rc && size == capacity && size < most_bytes);
    if (rc)
        free(data);
    *data_out = rc ? NULL : data;
    *size_out = size;
    return rc;
}

void mc_source_replace(struct mc_source *source, char *data, size_t size_bytes)
{
    source->peeked = (struct mc_span){data, data + size_bytes};
    source->left_bytes = size_bytes;
    source->ended = true;
    source->context = data;
    source->release = free;
}

const char *mc_spool_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int mc_spool_open(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/manycore-XXXXXX", mc_spool_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

int mc_source_spool(struct mc_source *source, struct mc_error *err)
{
    char block[1 << 15];
    int fd = mc_spool_open(), rc = 0;
    bool well = fd >= 0;
    for (size_t filled = sizeof block; well && !rc && filled == sizeof block;) {
        filled = 0;
        rc = mc_source_fill(source, block, sizeof block, &filled, err);
        errno = ENOSPC;
        well = write(fd, block, filled) == (ssize_t)filled;
    }
    if (!well || fstat(fd, &source->opened))
        rc = mc_fail_errno(err, "cannot hold %s in %s", source->name, mc_spool_folder());
    mc_source_close(source);
    source->fd = fd;
    mc_source_seek(source, 0, (uint64_t)source->opened.st_size);
    return rc;
}

int mc_source_expect_trailer(struct mc_source *source, struct mc_trailer trailer,
                             struct mc_error *err)
{
    if (source->left_bytes == MC_SAMPLES_UNKNOWN) {
        source->trailer = trailer;
        source->passed_bytes = 0;
        return 0;
    }
    char tail[MC_TRAILER_BYTES_MAX];
    size_t size = mc_min(trailer.most_bytes, source->left_bytes);
    ssize_t got = pread(source->fd, tail, size, source->opened.st_size - (off_t)size);
    if (got < 0)
        return fail_read(source, err);
    source->left_bytes -=
        trailer.measure(&trailer, (struct mc_span){tail, tail + got}, source->left_bytes);
    return 0;
}

int mc_source_check_unchanged(const struct mc_source *source, struct mc_error *err)
{
    const struct stat *then = &source->opened;
    struct stat now;
    if (source->left_bytes == MC_SAMPLES_UNKNOWN || fstat(source->fd, &now) ||
        now.st_size > then->st_size ||
        (now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == then->st_mtim.tv_nsec))
        return 0;
    return mc_source_fail(source, err, "it changed while it was read; run this again");
}

/* The bytes in view that are sure to be samples. */
static size_t count_sure(const struct mc_source *source)
{
    const struct mc_trailer *trailer = &source->trailer;
    size_t held = mc_span_size(source->peeked), most = mc_min(held, trailer->most_bytes);
    struct mc_span tail = {source->peeked.end - most, source->peeked.end};
    return held - (most && trailer->suspect ? trailer->suspect(tail) : most);
}

static bool hold_trailer(struct mc_source *source)
{
    struct mc_trailer *trailer = &source->trailer;
    while (!source->ended && !count_sure(source))
        if (!peek(source, mc_span_size(source->peeked) + 1, sizeof source->buffer))
            return false;
    if (source->ended) {
        source->peeked.end -= trailer->measure(trailer, source->peeked,
                                               source->passed_bytes + mc_span_size(source->peeked));
        trailer->most_bytes = 0;
    }
    return true;
}

static ssize_t read_some(struct mc_source *source, char *data, size_t size_bytes)
{
    if (source->trailer.most_bytes && !hold_trailer(source))
        return -1;
    size_t peeked = mc_min(count_sure(source), size_bytes);
    if (!peeked)
        return source->ended ? 0 : read_waiting(source, data, size_bytes);
    memcpy(data, source->peeked.at, peeked);
    source->peeked.at += peeked;
    source->passed_bytes += peeked;
    return (ssize_t)peeked;
}

int mc_source_fill(struct mc_source *source, void *data, size_t size_bytes, size_t *filled,
                   struct mc_error *err)
{
    while (*filled < size_bytes) {
        ssize_t got = read_some(source, (char *)data + *filled, size_bytes - *filled);
        if (got < 0)
            return fail_read(source, err);
        if (got == 0)
            break;
        *filled += (size_t)got;
        if (source->left_bytes != MC_SAMPLES_UNKNOWN)
            source->left_bytes -= mc_min(source->left_bytes, (uint64_t)got);
    }
    return 0;
}

static int skip_chunks(struct mc_source *source, const struct mc_sample_layout *layout,
                       struct mc_error *err)
{
    for (;;) {
        if (!peek(source, MARK_BYTES, sizeof source->buffer))
            return fail_read(source, err);
        size_t held = mc_span_size(source->peeked);
        if (!source->skip_bytes && held && layout->measure_chunk)
            source->skip_bytes = layout->measure_chunk(source->peeked, layout->coding.big_endian);
        if (!held != !source->skip_bytes)
            return mc_source_fail(source, err,
                                  "more follows the %" PRIu64 " samples that its header counts; %s",
                                  layout->info.count, layout->excess_hint);
        if (!held)
            return 0;
        held = mc_min(held, source->skip_bytes);
        source->peeked.at += held;
        source->skip_bytes -= held;
    }
}

int mc_source_check_rest(struct mc_source *source, const struct mc_sample_layout *layout,
                         uint64_t samples_bytes, struct mc_error *err)
{
    if (source->left_bytes == MC_SAMPLES_UNKNOWN)
        return skip_chunks(source, layout, err);
    struct mc_source rest = {source->fd, .peeked = mc_span_of("")};
    mc_text_copy(rest.name, sizeof rest.name, source->name);
    if (source->context) {
        rest.peeked = (struct mc_span){source->peeked.at + samples_bytes, source->peeked.end};
        rest.ended = true;
        return skip_chunks(&rest, layout, err);
    }
    off_t place = lseek(source->fd, 0, SEEK_CUR);
    lseek(source->fd, source->opened.st_size - (off_t)(source->left_bytes - samples_bytes),
          SEEK_SET);
    int rc = skip_chunks(&rest, layout, err);
    lseek(source->fd, place, SEEK_SET);
    return rc;
}

int mc_source_read(struct mc_source *source, void *data, uint64_t size_bytes, struct mc_error *err)
{
    char skipped[4096];
    while (size_bytes) {
        size_t wanted = data ? size_bytes : mc_min(size_bytes, sizeof skipped), filled = 0;
        int rc = mc_source_fill(source, data ? data : skipped, wanted, &filled, err);
        if (rc)
            return rc;
        if (filled < wanted)
            return mc_source_fail(source, err, "the file is cut off in its header");
        size_bytes -= filled;
    }
    return 0;
}

uint64_t mc_decode_unsigned(const void *bytes, size_t size, bool big_endian)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | ((const unsigned char *)bytes)[big_endian ? i : size - 1 - i];
    return value;
}
