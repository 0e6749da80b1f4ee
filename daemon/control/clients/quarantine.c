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
    uint32_t harms; /* of a proven one: the crashes that it explains, if they failed another user */
    char name[];
};

static void forget(struct strike *strike)
{
    mc_list_remove(&strike->link);
    free(strike);
}

/* The crashes that ended a task of the user's, and have no culprit yet. */
static uint32_t count_doubts(const struct user *user)
{
    uint32_t count = 0;
    uint64_t latest = 0;
    MC_LIST_EACH (const struct strike, strike, &user->strikes, link) {
        if (!strike->is_proven && strike->crash != latest) {
            latest = strike->crash;
            count++;
        }
    }
    return count;
}

/* The earlier doubts were right about this function, and so were wrong about all others. Gives the
 * harms. */
static uint32_t settle_doubts(const struct user *culprit, const char *name, bool in_company)
{
    uint32_t crashes = mc_max(count_doubts(culprit), 1);
    bool has_victims = false;
    MC_LIST_EACH (struct user, user, &culprit->roster->users, link) {
        has_victims |= user != culprit && count_doubts(user);
        MC_LIST_EACH (struct strike, strike, &user->strikes, link) {
            strike->is_proven |= user == culprit && strcmp(strike->name, name) == 0;
            if (!strike->is_proven && !(user == culprit && in_company))
                forget(strike);
        }
    }
    return has_victims ? crashes : 0;
}

void quarantine_strike(const struct queue *queue, const char *name, bool in_company, bool is_proven)
{
    struct user *user = queue->client->user;
    struct core *core = &queue->roster->shell->core;
    core->epoch++;
    uint32_t harms = 0;
    if (is_proven) {
        mc_log(MC_LOG_WARNING, "%s%s crashed for %s", in_company ? "a flow with " : "", name,
               user->name);
        harms = settle_doubts(user, name, in_company);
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
                              .passes_left = passes,
                              .harms = harms};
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
    uint64_t harms = count_doubts(queue->client->user);
    MC_LIST_EACH (const struct strike, strike, &queue->client->user->strikes, link) {
        bool is_own = !is_apart || strcmp(strike->tenant, queue->tenant->label) == 0;
        harms += is_own ? strike->harms : 0;
        if (strcmp(strike->name, name) == 0 && (in_company || !strike->in_company)) {
            on_probation |= strike->passes_left > 0;
            all += strike->is_proven;
            own += strike->is_proven && is_own;
        }
    }
    /* Otherwise each further function would cost the neighbours as many tries again. */
    on_probation |= harms >= limit;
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
