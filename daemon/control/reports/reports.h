/* The JSON of docs/json.md. A client that is no administrator sees only its own user's work. */
#ifndef MC_CONTROL_REPORTS_H
#define MC_CONTROL_REPORTS_H

#include "daemon/control/clients/client.h"

json_t *report_status(const struct client *client);
/* Those of one user, or with NULL all that the client may see. */
json_t *report_tasks(const struct client *client, const struct user *only);
json_t *report_usage(const struct client *client);
json_t *report_plugins(const struct client *client);
json_t *report_plugin(const struct roster *roster, const struct library *library);
json_t *report_function(const struct roster *roster, const struct function *function);

/* It is written off the event loop, from a snapshot, and then sent as the client's reply. */
int trace_send(struct client *client, struct mc_error *err);

/* Its steps' functions, joined by commas. */
json_t *report_job_name(const struct job *job);

static inline bool client_may_see(const struct client *client, const struct account *account)
{
    return client->is_admin || account == &client->user->account;
}

static inline double seconds(uint64_t span_ns)
{
    return (double)span_ns / (double)MC_SECOND;
}

#endif
