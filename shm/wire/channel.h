/* Set-up messages: one JSON object a packet on a SOCK_SEQPACKET socket, with at most one
 * descriptor. A packet of one byte is a bell, which only wakes the peer to look at its ring. */
#ifndef MC_SHM_CHANNEL_H
#define MC_SHM_CHANNEL_H

#include "shm/base/json.h"

#include <stdbool.h>
#include <stdint.h>

struct mc_message {
    json_t *json; /* NULL for a bell */
    int fd;       /* or -1 */
};

enum mc_channel_flags {
    MC_CHANNEL_WAIT = 1 << 0,
    /* Accept a message too long for a packet, which comes in a memfd: from a trusted peer only. */
    MC_CHANNEL_LONG = 1 << 1,
    MC_CHANNEL_TEXT_ONLY = 1 << 2, /* the kernel drops the descriptors that a message brings */
};

/* Takes over `json`; NULL there means that building it ran out of memory. `fd` stays the caller's.
 * Without MC_CHANNEL_WAIT a full socket gives MC_ERR_AGAIN. */
int mc_channel_send(int socket, json_t *json, int fd, unsigned flags, struct mc_error *err);

/* A long message in two steps, for a sender that cannot wait for the first: a descriptor that holds
 * its text (or a negative code), and then a packet that carries it. */
int mc_channel_seal(json_t *json, struct mc_error *err);
int mc_channel_send_sealed(int socket, int fd, unsigned flags, struct mc_error *err);

/* MC_ERR_AGAIN if nothing is there, and MC_ERR_DISCONNECTED at the end. */
int mc_channel_receive(int socket, unsigned flags, struct mc_message *message,
                       struct mc_error *err);
void mc_message_free(struct mc_message *message);

/* Whether the peer may send descriptors here, or to the sockets that this one accepts. Closing one
 * can block for as long as its sender likes, as with a lingering TCP socket. False if the kernel
 * cannot refuse them. */
bool mc_channel_admit_descriptors(int socket, bool admitted);

/* Never waits: a full socket already wakes the peer. */
void mc_channel_ring_bell(int socket);

#endif
