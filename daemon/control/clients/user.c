#include "daemon/control/clients/user.h"

#include "daemon/control/clients/client.h"
#include "daemon/control/clients/queue.h"
#include "shm/base/fail.h"
#include "shm/base/text.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* A pool outlives its last client for this long, so a script's next command finds it pinned. */
#define POOL_LINGER_NS (10 * MC_SECOND)

enum { COUNTED_TENANTS_MAX = 64 };

/* The limits on what all of a user's clients hold together. */
static bool same_shares(const struct mc_limits *a, const struct mc_limits *b)
{
    return a->max_slots == b->max_slots && a->max_memory == b->max_memory &&
           (a->max_device_memory ?: UINT64_MAX) == (b->max_device_memory ?: UINT64_MAX) &&
           a->max_connections == b->max_connections && a->max_tasks == b->max_tasks &&
           a->weight == b->weight && a->max_hold_ns == b->max_hold_ns;
}

void user_widen_limits(struct user *user, const struct mc_limits *limits, bool first)
{
    struct mc_limits *own = &user->limits;
    if (first)
        *own = *limits;
    user->has_mixed_limits = !first && (user->has_mixed_limits || !same_shares(own, limits));
    own->max_slots = mc_max(own->max_slots, limits->max_slots);
    own->max_memory = mc_max(own->max_memory, limits->max_memory);
    own->max_device_memory =
        mc_max(own->max_device_memory ?: UINT64_MAX, limits->max_device_memory ?: UINT64_MAX);
    own->max_connections = mc_max(own->max_connections, limits->max_connections);
    own->max_tasks = mc_max(own->max_tasks, limits->max_tasks);
    own->weight = mc_max(own->weight, limits->weight);
    own->max_hold_ns = mc_max(own->max_hold_ns, limits->max_hold_ns);
    user->account.share.cost = 1.0 / own->weight;
    user->account.max_hold_ns = own->max_hold_ns;
    user->account.max_pinned_bytes = own->max_memory;
    user->account.max_slots = own->max_slots;
    user->account.max_device_bytes = own->max_device_memory;
}

/* The name service may ask another host, and take seconds. */
static void look_up_name(struct errand *errand)
{
    struct user *user = MC_CONTAINER(errand, struct user, naming);
    struct passwd entry, *found = NULL;
    char strings[16 * MC_KIB];
    if (getpwuid_r(user->account.uid, &entry, strings, sizeof strings, &found) == 0 && found)
        mc_text_copy(user->found_name, sizeof user->found_name, entry.pw_name);
    mc_text_make_printable(user->found_name);
}

static void on_named(struct errand *errand)
{
    struct user *user = MC_CONTAINER(errand, struct user, naming);
    if (user->found_name[0])
        memcpy(user->name, user->found_name, sizeof user->name);
    user->is_naming = false;
    clients_greet(user->roster);
}

struct user *user_find_or_create(struct roster *roster, uid_t uid)
{
    MC_LIST_EACH (struct user, user, &roster->users, link)
        if (user->account.uid == uid)
            return user;
    struct user *user = calloc(1, sizeof *user);
    if (!user)
        return NULL;
    user->roster = roster;
    user->account.uid = uid;
    user->segment.fd = -1;
    snprintf(user->name, sizeof user->name, "%u", (unsigned)uid);
    user->naming = (struct errand){.run = look_up_name, .done = on_named};
    user->is_naming = errand_start(roster->shell, &user->naming, NULL) == 0;
    share_init(&user->account.share, &roster->shell->core.root);
    user->account.share.tally = &user->usage.time;
    mc_list_init(&user->tenants);
    mc_list_init(&user->strikes);
    pool_init(&user->pool);
    mc_list_append(&roster->users, &user->link);
    return user;
}

int identity_read(int socket, struct identity *identity, struct mc_error *err)
{
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return mc_fail_errno(err, "cannot tell who is connected");
    socklen_t size = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE)
        size = 0;
    gid_t *groups = malloc(size + sizeof *groups);
    if (!groups)
        return mc_fail_memory(err);
    groups[0] = peer.gid;
    if (size && getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &size) < 0)
        size = 0;
    *identity = (struct identity){peer.pid, peer.uid, groups, 1 + size / sizeof *groups};
    return 0;
}

bool identity_is_admin(const struct roster *roster, const struct identity *identity)
{
    bool is_admin = identity->uid == geteuid() || identity->uid == 0;
    for (size_t i = 0; i < identity->group_count; i++)
        is_admin |= identity->groups[i] == roster->admin_group;
    return is_admin;
}

int user_add_connection(struct user *user, struct mc_error *err)
{
    if (user->connections >= user->limits.max_connections)
        return mc_fail(err, MC_ERR_DENIED,
                       "%s has %u clients and queues open, which is their max_connections",
                       user->name, user->connections);
    user->connections++;
    return 0;
}

void user_release(struct roster *roster, struct user *user)
{
    user->connections--;
    user->idle_since_ns = shell_now(roster->shell);
}

static void destroy(struct user *user)
{
    MC_LIST_EACH (struct tenant, tenant, &user->tenants, link)
        free(tenant);
    mc_list_remove(&user->link);
    free(user->functions);
    free(user);
}

void users_sweep(struct roster *roster, bool at_once)
{
    MC_LIST_EACH (struct user, user, &roster->users, link) {
        if (user->connections || user->is_backing || user->tracing || user->is_naming ||
            (!at_once && shell_now(roster->shell) - user->idle_since_ns < POOL_LINGER_NS) ||
            backing_empty(roster, user) < 0)
            continue;
        backing_close(roster, user);
        if (!user->usage.tasks && !user->usage.batches && mc_list_is_empty(&user->strikes))
            destroy(user);
    }
}

void users_free(struct roster *roster)
{
    MC_LIST_EACH (struct user, user, &roster->users, link) {
        backing_close(roster, user);
        destroy(user);
    }
}

struct tenant *tenant_acquire(const struct roster *roster, struct user *user, const char *label)
{
    MC_LIST_EACH (struct tenant, tenant, &user->tenants, link) {
        if (strcmp(tenant->label, label) == 0) {
            tenant->references++;
            return tenant;
        }
    }
    struct tenant *tenant = calloc(1, sizeof *tenant);
    if (!tenant)
        return NULL;
    share_init(&tenant->share, &user->account.share);
    bool is_counted = user->counted_tenants < COUNTED_TENANTS_MAX;
    user->counted_tenants += is_counted;
    tenant->usage = is_counted ? &tenant->own_usage : &user->other_tenants;
    tenant->share.tally = &tenant->usage->time;
    tenant->references = 1;
    tenant->key = XXH64(label, strlen(label), roster->shell->hash_seed + user->account.uid) | 1;
    mc_text_copy(tenant->label, sizeof tenant->label, label);
    mc_list_append(&user->tenants, &tenant->link);
    return tenant;
}

void tenant_release(struct tenant *tenant)
{
    if (--tenant->references == 0 && tenant->usage != &tenant->own_usage) {
        mc_list_remove(&tenant->link);
        free(tenant);
    }
}
