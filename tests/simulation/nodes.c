/* Clients that lease, use and release runs of one pool, and what must hold of its nodes. */
#include "tests/simulation/sim.h"

#include <string.h>

static void open_list(struct sim *sim, struct pool_client *client)
{
    memset(&client->list, 0, sizeof client->list);
    client->list.users = client->users;
    client->list.max_nodes = sim_chance(sim, 20) ? POOL_NODES / 4 : UINT32_MAX;
    for (uint32_t mode = 0; mode < MC_MODE_COUNT; mode++)
        client->list.parallel[mode] = 1 + sim_random(sim, 8);
    pool_open_list(&sim->pool, &client->list);
    client->open = true;
}

static uint32_t buffers_in(const struct pool_run *run)
{
    return run->list->users[run->index] & ~MC_RUN_RECALLED;
}

/* Which nodes hold buffers or are pinned. */
static uint32_t mark_in_use(const struct sim *sim, const struct pool_run *in_use[POOL_NODES])
{
    uint32_t count = 0;
    for (uint32_t node = 0; node < POOL_NODES; node++) {
        const struct pool_run *run = node < sim->pool.node_count ? sim->pool.map[node] : NULL;
        in_use[node] = run && (run->pins || buffers_in(run)) ? run : NULL;
        count += in_use[node] != NULL;
    }
    return count;
}

static void lease(struct sim *sim, struct pool_client *client)
{
    struct pool *pool = &sim->pool;
    struct pool_lease lease = {.count = 1 + sim_random(sim, 3)};
    for (uint32_t i = 0; i < lease.count; i++)
        lease.node_counts[i] = 1 + sim_random(sim, sim_chance(sim, 15) ? POOL_NODES / 2 : 4);
    lease.is_essential = sim_chance(sim, 10);
    lease.is_rooted = lease.is_essential && sim_chance(sim, 50);
    lease.loose_node = client->list.runs ? client->list.runs->node : UINT32_MAX;
    const struct pool_run *in_use[POOL_NODES];
    uint32_t used = mark_in_use(sim, in_use);
    enum pool_answer answer = pool_lease(pool, &client->list, &lease);
    if (answer == POOL_GROW) {
        CHECK(sim, lease.grow_to <= POOL_NODES, "the pool is told to grow wrongly");
        CHECK(sim, lease.grow_to <= pool->node_count || pool_grow(pool, lease.grow_to),
              "out of memory");
        for (uint32_t i = 0; i < lease.count; i++)
            pool_refill(pool, lease.starts[i], lease.node_counts[i]);
        answer = pool_lease(pool, &client->list, &lease);
        CHECK(sim, answer == POOL_GRANTED, "the pool grew for nothing");
    }
    CHECK(sim, used || answer == POOL_GRANTED || answer == POOL_TOO_LARGE,
          "a lease is refused although no buffer is in use");
    for (uint32_t node = 0; node < POOL_NODES; node++)
        CHECK(sim, !in_use[node] || pool->map[node] == in_use[node], "a node in use is taken away");
    for (uint32_t i = 0; answer == POOL_GRANTED && i < lease.count; i++)
        CHECK(sim, lease.runs[i]->node_count == lease.node_counts[i] && buffers_in(lease.runs[i]),
              "a lease is not what was asked for");
    sim->grants += answer == POOL_GRANTED;
    client->lease = lease;
    client->list.waiting = answer == POOL_WAIT && sim_chance(sim, 30) ? &client->lease : NULL;
}

static void use_runs(struct sim *sim, struct pool_client *client)
{
    for (struct pool_run *run = client->list.runs; run; run = run->next) {
        struct pool_run **pin = &sim->pinned[sim_random(sim, MC_COUNT(sim->pinned))];
        if (!buffers_in(run)) {
            client->users[run->index] += !client->users[run->index] && sim_chance(sim, 15);
        } else if (sim_chance(sim, 70)) {
            client->users[run->index]--;
        } else if (!*pin && sim_chance(sim, 30)) {
            pool_pin(*pin = run);
        }
    }
}

static void unpin(struct sim *sim, struct pool_run **pin)
{
    if (*pin)
        pool_unpin(&sim->pool, *pin);
    *pin = NULL;
}

void nodes_act(struct sim *sim)
{
    struct pool_client *client = &sim->clients[sim_random(sim, LISTS)];
    sim->pool.ceiling = POOL_NODES;
    sim->pool.floor = 2;
    sim->pool.mode = sim->core.mode;
    for (int i = 0; i < 4; i++)
        unpin(sim, &sim->pinned[sim_random(sim, MC_COUNT(sim->pinned))]);
    client->list.waiting = NULL;
    if (!client->open) {
        open_list(sim, client);
    } else if (sim_chance(sim, 2)) {
        pool_close_list(&sim->pool, &client->list);
        client->open = false;
    } else if (sim_chance(sim, 5)) {
        pool_hollow(&sim->pool, sim_random(sim, POOL_NODES), 8);
    } else {
        (sim_chance(sim, 35) ? lease : use_runs)(sim, client);
    }
}

static void claim(struct sim *sim, const struct pool_run *run, const struct pool_run **owners)
{
    CHECK(sim, run->node + run->node_count <= sim->pool.node_count, "a run is beyond the pool");
    for (uint32_t node = run->node; node < run->node + run->node_count; node++) {
        CHECK(sim, !owners[node] || (owners[node] == run && !run->list), "a node is in two lists");
        CHECK(sim, !sim->pool.is_hollow[node], "a run has no memory");
        owners[node] = run;
    }
}

void nodes_check(struct sim *sim)
{
    const struct pool_run *owners[POOL_NODES] = {0};
    for (struct pool_client *client = sim->clients; client < sim->clients + LISTS; client++) {
        uint32_t count = 0;
        for (const struct pool_run *run = client->list.runs; run; run = run->next) {
            CHECK(sim, client->users[run->index] != MC_RUN_REVOKED, "a revoked run is in a list");
            claim(sim, run, owners);
            count += run->node_count;
        }
        CHECK(sim, count == client->list.node_count && count <= client->list.max_nodes,
              "a list is miscounted, or passes its limit");
    }
    for (size_t i = 0; i < MC_COUNT(sim->pinned); i++)
        if (sim->pinned[i] && !sim->pinned[i]->list)
            claim(sim, sim->pinned[i], owners);
    uint32_t leased = 0;
    for (uint32_t node = 0; node < sim->pool.node_count; node++) {
        CHECK(sim, sim->pool.map[node] == owners[node], "a node is lost");
        leased += owners[node] != NULL;
    }
    CHECK(sim, leased == sim->pool.leased, "a node is lost");
}

void nodes_close(struct sim *sim)
{
    for (struct pool_client *client = sim->clients; client < sim->clients + LISTS; client++)
        if (client->open)
            pool_close_list(&sim->pool, &client->list);
    for (size_t i = 0; i < MC_COUNT(sim->pinned); i++)
        unpin(sim, &sim->pinned[i]);
    CHECK(sim, sim->pool.leased == 0, "a node is lost");
}
