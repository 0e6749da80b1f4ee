/* The HTTP server, and its routes. */
#ifndef MC_GATEWAY_SERVER_H
#define MC_GATEWAY_SERVER_H

#include "tools/gateway/exchange/exchange.h"

#include <signal.h>

extern const struct gw_route gw_routes[];

/* The routes in OpenAPI's terms, for the caller to free(); or NULL without memory. */
char *gw_openapi_write(void);
gw_action gw_openapi;

/* Serve a listening socket, which becomes the server's, until one of these blocked signals comes.
 */
int gw_serve(struct gw_gateway *gateway, int listener, const char *url, const sigset_t *endings,
             struct mc_error *err);

#endif
