#include "daemon/control/user.h"

#include "daemon/control/client.h"
#include "daemon/control/leases.h"
#include "shm/base/fail.h"
#include "shm/base/text.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A pool outlives its last client for this long, so a script's next command finds it pinned. */
#define POOL_LINGER_NS (10 * MC_SECOND)

void user_apply_settings(const struct daemon *daemon, struct user *user)
{
    user->limits =
        mc_settings_limits(&daemon->settings, user->uid, user->groups, user->group_count);
    user->account.max_slots = user->limits.max_slots;
    user->account.max_device_bytes = user->limits.max_device_memory ?: UINT64_MAX;
}

/* The name service may ask another host, and take seconds. */
static void look_up_name(struct errand *errand)
{
    struct user *user = MC_CONTAINER(errand, struct user, naming);
    struct passwd entry, *found = NULL;
    char strings[16 * MC_KIB];
    if (getpwuid_r(user->uid, &entry, strings, sizeof strings, &found) == 0 && found)
        mc_text_copy(user->found_name, sizeof user->found_name, entry.pw_name);
    mc_text_make_printable(user->found_name);
}

static void on_named(struct daemon *daemon, struct errand *errand)
{
    struct user *user = MC_CONTAINER(errand, struct user, naming);
    if (user->found_name[0])
        memcpy(user->name, user->found_name, sizeof user->name);
    user->is_naming = false;
    clients_greet(daemon);
}

static struct user *find_or_create(struct daemon *daemon, uid_t uid)
{
    MC_LIST_EACH (struct user, user, &daemon->users, link)
        if (user->uid == uid)
            return user;
    struct user *user = calloc(1, sizeof *user);
    if (!user)
        return NULL;
    user->uid = uid;
    user->pool_fd = -1;
    snprintf(user->name, sizeof user->name, "%u", (unsigned)uid);
    user->naming = (struct errand){.run = look_up_name, .done = on_named};
    user->is_naming = errand_start(daemon, &user->naming, NULL) == 0;
    share_init(&user->account.share, &daemon->core.root);
    mc_list_init(&user->tenants);
    mc_list_init(&user->strikes);
    pool_init(&user->pool);
    mc_list_append(&daemon->users, &user->link);
    return user;
}

/* The primary group first. */
static gid_t *read_groups(int socket, gid_t primary, size_t *count_out)
{
    socklen_t size = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE)
        size = 0;
    gid_t *groups = malloc(size + sizeof *groups);
    if (!groups)
        return NULL;
    groups[0] = primary;
    if (size && getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &size) < 0)
        size = 0;
    *count_out = 1 + size / sizeof *groups;
    return groups;
}

int user_acquire(struct daemon *daemon, int socket, struct user **user_out, struct mc_error *err)
{
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return mc_fail_errno(err, "cannot tell who is connected");
    size_t count;
    struct user *user = find_or_create(daemon, peer.uid);
    gid_t *groups = user ? read_groups(socket, peer.gid, &count) : NULL;
    if (!groups)
        return mc_fail_memory(err);
    free(user->groups);
    user->groups = groups;
    user->group_count = count;
    user_apply_settings(daemon, user);
    *user_out = user;
    return user_add_connection(user, err);
}

bool user_is_admin(const struct daemon *daemon, int socket)
{
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return false;
    size_t count = 0;
    gid_t *groups = read_groups(socket, peer.gid, &count);
    bool is_admin = peer.uid == geteuid() || peer.uid == 0;
    for (size_t i = 0; i < count; i++)
        is_admin |= groups[i] == daemon->listener.admin_group;
    free(groups);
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

void user_release(struct daemon *daemon, struct user *user)
{
    user->connections--;
    user->idle_since_ns = daemon_now(daemon);
}

void users_sweep(struct daemon *daemon, bool at_once)
{
    MC_LIST_EACH (struct user, user, &daemon->users, link) {
        if (user->connections || user->growing_bytes || user->tracing || user->is_naming ||
            (!at_once && daemon_now(daemon) - user->idle_since_ns < POOL_LINGER_NS))
            continue;
        leases_close_pool(daemon, user);
        /* A quarantine outlasts the connections. */
        if (!mc_list_is_empty(&user->strikes))
            continue;
        mc_list_remove(&user->link);
        free(user->groups);
        free(user);
    }
}

struct tenant *tenant_acquire(struct user *user, const char *label)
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
    tenant->references = 1;
    mc_text_copy(tenant->label, sizeof tenant->label, label);
    mc_list_append(&user->tenants, &tenant->link);
    return tenant;
}

void tenant_release(struct tenant *tenant)
{
    if (--tenant->references == 0) {
        mc_list_remove(&tenant->link);
        free(tenant);
    }
}
