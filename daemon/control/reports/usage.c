/* Who has used the GPU. */
#include "daemon/control/clients/queue.h"
#include "daemon/control/reports/reports.h"
#include "daemon/control/work/guest.h"

/* Of all users' tenants, and of functions. The first to come keep their places, so that a counter
 * never moves from one line to another. */
enum { LINES_MAX = 256 };

static json_t *with_counts(json_t *line, const struct usage *usage)
{
    json_object_update_new(line, json_pack("{sI sI sI sf}", "tasks", usage->tasks, "failed",
                                           usage->failed, "batches", usage->batches, "busy_s",
                                           usage->time.busy_ns / 1e9));
    return line;
}

static json_t *with_share(json_t *line, const struct usage *usage, const struct share *share)
{
    json_object_set_new(with_counts(line, usage), "gpu_s", json_real(usage->time.gpu_ns / 1e9));
    json_object_set_new(line, "weight",
                        json_integer(share ? (json_int_t)(1 / share->cost + 0.5) : 1));
    return line;
}

static bool is_empty(const struct usage *usage)
{
    return !usage->tasks && !usage->batches && usage->time.busy_ns == 0;
}

static uint64_t count_unfinished(const struct user *user)
{
    uint64_t count = user->load;
    MC_LIST_EACH (const struct guest, guest, &user->roster->guests, link)
        count += guest->client->user == user && !guest->has_ended;
    return count;
}

static void add_user(json_t *list, const struct user *user)
{
    uint64_t unfinished = count_unfinished(user);
    if (is_empty(&user->usage) && !unfinished && !user->pool.leased && !user->account.device_bytes)
        return;
    json_t *line =
        with_share(json_pack("{ss}", "user", user->name), &user->usage, &user->account.share);
    json_object_update_new(
        line, json_pack("{sI si sI sI sI}", "array_bytes", user->account.array_bytes, "slots",
                        user->account.share.slots, "unfinished", unfinished, "pool_bytes",
                        user->segment.size_bytes, "device_bytes", user->account.device_bytes));
    json_array_append_new(list, line);
}

static void add_tenant(json_t *list, const struct user *user, const char *label,
                       const struct usage *usage, const struct share *share)
{
    if (!is_empty(usage) && json_array_size(list) < LINES_MAX)
        json_array_append_new(list, with_share(json_pack("{ss so}", "user", user->name, "tenant",
                                                         mc_json_printable(label)),
                                               usage, share));
}

static void add_tenants(json_t *list, const struct user *user)
{
    MC_LIST_EACH (const struct tenant, tenant, &user->tenants, link)
        if (tenant->label[0])
            add_tenant(list, user, tenant->label, &tenant->own_usage, &tenant->share);
    add_tenant(list, user, "(others)", &user->other_tenants, NULL);
}

/* Every version of a function counts under its name. */
static void add_function(json_t *by_name, const char *name, const struct usage *usage)
{
    const json_t *old = json_object_get(by_name, name);
    struct usage sum = {
        {usage->time.busy_ns + 1e9 * json_number_value(json_object_get(old, "busy_s")), 0},
        usage->tasks + mc_json_count(old, "tasks"),
        usage->failed + mc_json_count(old, "failed"),
        usage->batches + mc_json_count(old, "batches")};
    if (old || json_object_size(by_name) < LINES_MAX)
        json_object_set_new(by_name, name, with_counts(json_pack("{ss}", "function", name), &sum));
}

json_t *report_usage(const struct client *client)
{
    struct roster *roster = client->roster;
    json_t *users = json_array(), *tenants = json_array(), *functions = json_array();
    json_t *by_name = json_object(), *line;
    const char *name;
    double gpu_ns = 0;
    core_charge(&roster->shell->core);
    MC_LIST_EACH (const struct user, user, &roster->users, link) {
        gpu_ns += user->usage.time.gpu_ns;
        if (!client_may_see(client, &user->account))
            continue;
        add_user(users, user);
        add_tenants(tenants, user);
        for (uint32_t id = 0; id < user->function_count; id++)
            if (!is_empty(&user->functions[id]))
                add_function(by_name, roster->fleet->catalog.functions[id]->signature->name,
                             &user->functions[id]);
    }
    json_object_foreach (by_name, name, line)
        json_array_append(functions, line);
    json_decref(by_name);
    return json_pack("{sf so so so}", "gpu_s", gpu_ns / 1e9, "users", users, "tenants", tenants,
                     "functions", functions);
}
