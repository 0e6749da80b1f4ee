#include "shm/wire/channel.h"

#include "shm/base/fail.h"
#include "shm/base/text.h"
#include "shm/wire/segment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83 /* Linux 6.16 */
#endif

enum { PACKET_MAX = 16384 };

/* The packet that stands for a message in its descriptor. */
static const char long_mark[] = "<<";

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static int socket_failure(struct mc_error *err)
{
    if (errno == EAGAIN)
        return mc_fail(err, MC_ERR_AGAIN, "the peer is not ready");
    if (errno == EPIPE || errno == ECONNRESET || errno == ENOTCONN)
        return mc_fail(err, MC_ERR_DISCONNECTED, "the connection is closed");
    return mc_fail_errno(err, "the connection failed");
}

static int send_packet(int socket, const char *text, int fd, unsigned flags, struct mc_error *err)
{
    union descriptor_space space = {0};
    struct iovec part = {(void *)text, strlen(text)};
    struct msghdr packet = {.msg_iov = &part, .msg_iovlen = 1};
    if (fd >= 0) {
        packet.msg_control = space.bytes;
        packet.msg_controllen = sizeof space.bytes;
        space.header.cmsg_len = CMSG_LEN(sizeof fd);
        space.header.cmsg_level = SOL_SOCKET;
        space.header.cmsg_type = SCM_RIGHTS;
        memcpy(space.bytes + CMSG_LEN(0), &fd, sizeof fd);
    }
    int how = MSG_NOSIGNAL | (flags & MC_CHANNEL_WAIT ? 0 : MSG_DONTWAIT);
    return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, how)) < 0 ? socket_failure(err) : 0;
}

static char *to_text(json_t *json)
{
    char *text = json ? json_dumps(json, JSON_COMPACT) : NULL;
    json_decref(json);
    return text;
}

static int seal_text(const char *text, struct mc_error *err)
{
    return mc_segment_create_copy("manycore-message", text, strlen(text), err);
}

int mc_channel_seal(json_t *json, struct mc_error *err)
{
    char *text = to_text(json);
    int fd = text ? seal_text(text, err) : mc_fail_memory(err);
    free(text);
    return fd;
}

int mc_channel_send_sealed(int socket, int fd, unsigned flags, struct mc_error *err)
{
    return send_packet(socket, long_mark, fd, flags, err);
}

static int send_long(int socket, const char *text, unsigned flags, struct mc_error *err)
{
    int fd = seal_text(text, err);
    if (fd < 0)
        return fd;
    int rc = mc_channel_send_sealed(socket, fd, flags, err);
    close(fd);
    return rc;
}

int mc_channel_send(int socket, json_t *json, int fd, unsigned flags, struct mc_error *err)
{
    char *text = to_text(json);
    if (!text)
        return mc_fail_memory(err);
    int rc;
    if (strlen(text) <= PACKET_MAX)
        rc = send_packet(socket, text, fd, flags, err);
    else if (fd < 0)
        rc = send_long(socket, text, flags, err);
    else
        rc = mc_fail(err, MC_ERR_TOO_LARGE, "a message of %zu bytes is too long", strlen(text));
    free(text);
    return rc;
}

/* Keeps the first descriptor, and closes any more that fitted. */
static int take_descriptor(struct msghdr *packet)
{
    int first = -1;
    struct cmsghdr *header = CMSG_FIRSTHDR(packet);
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return -1;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
        if (at == 0)
            first = fd;
        else
            close(fd);
    }
    return first;
}

static json_t *read_long(struct mc_message *message)
{
    struct stat file;
    if (fstat(message->fd, &file) < 0)
        return NULL;
    void *text = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, message->fd, 0);
    if (text == MAP_FAILED)
        return NULL;
    json_t *json = json_loadb(text, file.st_size, 0, NULL);
    munmap(text, file.st_size);
    close(message->fd);
    message->fd = -1;
    return json;
}

int mc_channel_receive(int socket, unsigned flags, struct mc_message *message, struct mc_error *err)
{
    char text[PACKET_MAX];
    union descriptor_space space;
    struct iovec part = {text, sizeof text};
    struct msghdr packet = {.msg_iov = &part,
                            .msg_iovlen = 1,
                            .msg_control = space.bytes,
                            .msg_controllen =
                                flags & MC_CHANNEL_TEXT_ONLY ? 0 : sizeof space.bytes};
    *message = (struct mc_message){.fd = -1};
    int how = MSG_CMSG_CLOEXEC | (flags & MC_CHANNEL_WAIT ? 0 : MSG_DONTWAIT);
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, how));
    if (size < 0)
        return socket_failure(err);
    message->fd = take_descriptor(&packet);
    int rc = 0;
    if (size == 0) {
        rc = mc_fail(err, MC_ERR_DISCONNECTED, "the connection is closed");
    } else if (packet.msg_flags & MSG_CTRUNC && !(flags & MC_CHANNEL_TEXT_ONLY)) {
        rc = mc_fail(err, MC_ERR_IO, "a message brought more descriptors than can be taken");
    } else if (size > 1) {
        bool is_long = (flags & MC_CHANNEL_LONG) && text[0] == long_mark[0];
        message->json = is_long ? read_long(message) : json_loadb(text, size, 0, NULL);
        if (!json_is_object(message->json))
            rc = mc_fail(err, MC_ERR_PROTOCOL, "a message is no JSON object");
    }
    if (rc < 0)
        mc_message_free(message);
    return rc;
}

void mc_message_free(struct mc_message *message)
{
    json_decref(message->json);
    if (message->fd >= 0)
        close(message->fd);
    *message = (struct mc_message){.fd = -1};
}

bool mc_channel_admit_descriptors(int socket, bool admitted)
{
    return setsockopt(socket, SOL_SOCKET, SO_PASSRIGHTS, &(int){admitted}, sizeof(int)) == 0;
}

void mc_channel_ring_bell(int socket)
{
    send(socket, "!", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}
