/* Hosts as users and URLs write them. */
#ifndef MC_CONFIG_HOST_H
#define MC_CONFIG_HOST_H

#include <stdbool.h>

struct mc_endpoint {
    char name[256]; /* without an IPv6 address's brackets */
    char port[16];  /* "" if there is none */
};

/* NAME, NAME:PORT or [ADDRESS]:PORT, up to a slash or the end. */
struct mc_endpoint mc_host_split(const char *text);

/* localhost, or an address of this machine's loopback. No name is looked up. */
bool mc_host_is_loopback(const char *name);

#endif
