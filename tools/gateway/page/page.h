/* The page at /. Its files are built in and hold no data, so they need no token; its script asks
 * the routes under /v1/gpus, which do. */
#ifndef MC_GATEWAY_PAGE_H
#define MC_GATEWAY_PAGE_H

#include "tools/gateway/exchange/exchange.h"

gw_action gw_page;

#endif
