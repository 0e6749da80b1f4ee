/* Parcels and their results in the words of the gateway's /v1. See docs/gateway.md. */
#ifndef MC_CLIENT_WORDING_H
#define MC_CLIENT_WORDING_H

#include "shm/client/relay/lane.h"
#include "shm/client/relay/remote/http.h"

/* Append the query, and list the body's parts: of a task or an opening, or of a batch. */
void mc_wording_add_parcel(struct mc_transfer *transfer, const struct mc_lane *lane,
                           const struct mc_parcel *parcel);

/* Take the form of an output from the header of the reply that brought it. */
int mc_wording_read_output(const struct mc_reply *reply, struct mc_parcel *parcel, uint32_t port,
                           struct mc_error *err);

/* Report a parcel's end as a task's or a result's JSON has it. */
void mc_wording_report(struct mc_lane *lane, struct mc_parcel *parcel, const json_t *ending);

#endif
