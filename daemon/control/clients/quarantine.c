#include "daemon/control/clients/queue.h"

#include "shm/base/log.h"

#include <stdlib.h>
#include <string.h>

/* Where tenants are counted apart, this many tenants' worth of crashes bars them all. */
enum { TENANTS_BORNE = 16 };

/* The runs alone that clear a function; and each further strike multiplies them by as many. */
enum { PASSES = 16, PASSES_MAX = 1 << 20 };

/* Of the packaged service. */
#define GATEWAY_USER "manycore-gateway"

struct strike {
    struct mc_link link;
    char tenant[MC_LABEL_MAX];
    bool in_company, is_proven;
    uint64_t crash; /* its number */
    uint32_t passes_left;
    char name[];
};

static void forget(struct strike *strike)
{
    mc_list_remove(&strike->link);
    free(strike);
}

/* The earlier doubts were right about this function, and so were wrong about all others. */
static void settle_doubts(const struct user *culprit, const char *name, bool in_company)
{
    MC_LIST_EACH (struct user, user, &culprit->roster->users, link) {
        MC_LIST_EACH (struct strike, strike, &user->strikes, link) {
            strike->is_proven |= user == culprit && strcmp(strike->name, name) == 0;
            if (!strike->is_proven && !(user == culprit && in_company))
                forget(strike);
        }
    }
}

void quarantine_strike(const struct queue *queue, const char *name, bool in_company, bool is_proven)
{
    struct user *user = queue->client->user;
    struct core *core = &queue->roster->shell->core;
    core->epoch++;
    if (is_proven) {
        mc_log(MC_LOG_WARNING, "%s crashed for %s", name, user->name);
        settle_doubts(user, name, in_company);
    }
    uint32_t passes = PASSES;
    MC_LIST_EACH (const struct strike, strike, &user->strikes, link) {
        if (strcmp(strike->name, name) != 0)
            continue;
        if (strike->crash == core->notes[NOTE_CRASH])
            return;
        passes = mc_min(passes * PASSES, PASSES_MAX);
    }
    struct strike *strike = malloc(sizeof *strike + strlen(name) + 1);
    if (!strike)
        return;
    *strike = (struct strike){.in_company = in_company,
                              .is_proven = is_proven,
                              .crash = core->notes[NOTE_CRASH],
                              .passes_left = passes};
    memcpy(strike->tenant, queue->tenant->label, sizeof strike->tenant);
    memcpy(strike->name, name, strlen(name) + 1);
    mc_list_append(&user->strikes, &strike->link);
}

/* Others choose their labels freely, and would get a new count with each. */
static bool counts_tenants_apart(const struct client *client)
{
    return client->is_admin || client->limits.trust_tenants ||
           strcmp(client->user->name, GATEWAY_USER) == 0;
}

int quarantine_check(const struct queue *queue, const char *name, bool in_company,
                     struct mc_error *err)
{
    uint64_t limit = queue->roster->shell->settings.crash_limit;
    uint64_t own = 0, all = 0;
    bool is_apart = counts_tenants_apart(queue->client), on_probation = false;
    MC_LIST_EACH (const struct strike, strike, &queue->client->user->strikes, link) {
        if (strcmp(strike->name, name) == 0 && (in_company || !strike->in_company)) {
            on_probation |= strike->passes_left > 0;
            all += strike->is_proven;
            own += strike->is_proven &&
                   (!is_apart || strcmp(strike->tenant, queue->tenant->label) == 0);
        }
    }
    if (own < limit && all < limit * TENANTS_BORNE)
        return on_probation;
    return mc_fail(err, MC_ERR_QUARANTINED,
                   "%s has crashed %ju times for this %s, alone or in a flow, and is refused "
                   "until the plugin is loaded again",
                   name, (uintmax_t)(own < limit ? all : own),
                   is_apart && own >= limit && queue->tenant->label[0] ? "tenant" : "user");
}

void quarantine_note_pass(const struct queue *queue, const char *name)
{
    MC_LIST_EACH (struct strike, strike, &queue->client->user->strikes, link)
        if (strike->passes_left && strcmp(strike->name, name) == 0 && --strike->passes_left == 0)
            queue->roster->shell->core.epoch++;
}

void quarantine_lift(struct roster *roster, const char *plugin)
{
    roster->shell->core.epoch++;
    MC_LIST_EACH (struct user, user, &roster->users, link) {
        MC_LIST_EACH (struct strike, strike, &user->strikes, link) {
            if (!plugin || (strncmp(strike->name, plugin, strlen(plugin)) == 0 &&
                            strike->name[strlen(plugin)] == '.'))
                forget(strike);
        }
    }
}
