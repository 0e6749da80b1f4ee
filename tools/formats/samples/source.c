#include "tools/formats/samples/source.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

int mc_source_open(struct mc_source *source, int fd, const char *name, struct mc_error *err)
{
    *source = (struct mc_source){fd, .left_bytes = MC_SAMPLES_UNKNOWN, .peeked = mc_span_of("")};
    mc_text_copy(source->name, sizeof source->name, name);
    size_t filled = 0;
    int rc = mc_source_fill(source, source->start, sizeof source->start, &filled, err);
    source->peeked = (struct mc_span){source->start, source->start + filled};
    struct stat status;
    off_t place = lseek(fd, 0, SEEK_CUR);
    if (place >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size >= place)
        source->left_bytes = (uint64_t)(status.st_size - place) + filled;
    return rc;
}

/* Like read(), but it waits even on a descriptor that does not block. */
static ssize_t read_some(struct mc_source *source, char *data, size_t size_bytes)
{
    size_t peeked = mc_min(mc_span_size(source->peeked), size_bytes);
    if (peeked) {
        memcpy(data, source->peeked.at, peeked);
        source->peeked.at += peeked;
        return (ssize_t)peeked;
    }
    ssize_t got;
    while ((got = read(source->fd, data, size_bytes)) < 0 && errno == EAGAIN)
        if (poll(&(struct pollfd){.fd = source->fd, .events = POLLIN}, 1, -1) < 0)
            break;
    return got;
}

int mc_source_fill(struct mc_source *source, void *data, size_t size_bytes, size_t *filled,
                   struct mc_error *err)
{
    while (*filled < size_bytes) {
        ssize_t got = read_some(source, (char *)data + *filled, size_bytes - *filled);
        if (got < 0 && errno == EINTR)
            return mc_fail(err, MC_ERR_AGAIN, "%s: a signal cut the wait short", source->name);
        if (got < 0)
            return mc_fail_errno(err, "%s", source->name);
        if (got == 0)
            break;
        *filled += (size_t)got;
        if (source->left_bytes != MC_SAMPLES_UNKNOWN)
            source->left_bytes -= mc_min(source->left_bytes, (uint64_t)got);
    }
    return 0;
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
