/* A client's queue: its socket, its rings and its list in the pool. */
#ifndef MC_CONTROL_QUEUE_H
#define MC_CONTROL_QUEUE_H

#include "daemon/control/clients/client.h"

struct queue {
    struct share share;
    struct roster *roster;
    struct client *client;
    struct tenant *tenant;
    struct mc_link link, awake, unflushed, leasing; /* in the daemon's lists of those names */
    uint64_t first_id;
    int socket;  /* -1 once the client has let go of its buffers too */
    bool closed; /* it takes no submissions and gives no results */
    bool swept;  /* its jobs have been cancelled */
    uint64_t active_ns;

    struct mc_queue_page *page;
    struct mc_ring submissions, results;
    uint32_t depth;
    uint32_t owed;          /* submissions whose results are not in the ring yet */
    struct mc_link backlog; /* results that wait for room there */
    struct mc_link jobs;
    uint32_t job_count;
    struct feed *feed;         /* if it is a pipeline, or is becoming one */
    struct pipeline *pipeline; /* while that is open */

    struct pool_lease lease;
    bool lease_waits;
    bool is_starved; /* its lease needs memory that other users hold */
    struct pool_list list;

    struct mc_link extents, asking;
    uint64_t extent_bytes;
    struct extent *coming; /* it has asked for this one, last at `asked_ns` */
    uint64_t asked_ns;
    bool awaits_extent; /* it is owed a reply */

    struct ended *ended; /* by cookie */
    uint32_t ended_count;
};

/* Replies to the client, unless it fails. */
int queue_open(struct client *client, const json_t *request, struct mc_error *err);
/* Takes over `reply`. */
void queue_reply(struct queue *queue, json_t *reply);

/* The queue that an id belongs to, or NULL. */
struct queue *queues_find(const struct roster *roster, uint64_t id);
/* A `first_id` that no queue has. */
uint64_t queues_take_id(struct roster *roster);

/* Poll its rings until the loop sleeps, or sets quiet queues aside. */
void queue_wake(struct queue *queue);
void queue_sleep(struct queue *queue);

/* It takes no more submissions; it loses its socket too; it is freed. The sweep does the rest. */
void queue_close(struct queue *queue);
void queue_hang_up(struct queue *queue);
void queue_destroy(struct queue *queue);

/* Let clients see that the functions have changed. */
void queues_announce_catalog(struct roster *roster);

/* quarantine.c: a function that has crashed for a user runs alone for a while, and one that keeps
 * crashing for a tenant is refused to that tenant until it is loaded again. */
/* Which of several steps crashed is not known, so that does not count against any of them alone.
 * Unless it `is_proven`, a strike counts only once another of that function is. */
void quarantine_strike(const struct queue *queue, const char *name, bool in_company,
                       bool is_proven);
/* Gives 1 if it must run alone. */
int quarantine_check(const struct queue *queue, const char *name, bool in_company,
                     struct mc_error *err);
/* It has run alone, and all went well. */
void quarantine_note_pass(const struct queue *queue, const char *name);
/* For one plugin's functions, or with NULL for all. */
void quarantine_lift(struct roster *roster, const char *plugin);

/* backing.c: users' pools as shared memory. */
/* Both do nothing if it is so already. */
int backing_open(struct roster *roster, struct user *user, struct mc_error *err);
void backing_close(struct roster *roster, struct user *user);
/* Before the pool of a user who has gone is closed: free its pages, whoever still maps them. */
int backing_empty(struct roster *roster, const struct user *user);
/* The daemon's own user can shrink their pool, which would crash any executor that reads it. Drop
 * their clients, and mend it. */
void backing_check(struct roster *roster);
/* Start to get memory for the places that the queue's lease has chosen. MC_ERR_AGAIN if other users
 * hold it, who then give back what they do not use. */
int backing_grow(const struct queue *queue, struct mc_error *err);
/* Have idle users give up their free chunks; and free those that no executor pins any more. */
void backing_shed_idle(struct roster *roster);
void backing_free_left(struct roster *roster);

/* arrays.c: the extents that queues lease for their device arrays. */
/* Answers the queue, now or later. Fails if the request breaks the protocol. A new extent must
 * leave `work_bytes` of the device for the queue's unfinished tasks. */
int arrays_request(struct queue *queue, const json_t *request, uint64_t work_bytes,
                   struct mc_error *err);
/* The queue waits no longer, but may ask again for the same. */
void arrays_abandon(struct queue *queue);
/* Answer those whose extents are made. */
void arrays_tend(struct roster *roster);
/* An extent that one of the client's queues leases, or NULL. */
struct extent *arrays_find(const struct client *client, uint64_t number);
/* Each goes when no unfinished work uses it. */
void arrays_return(const struct client *client, uint64_t number);
void arrays_return_all(struct queue *queue);

/* leases.c: the leases that queues ask for. */
/* Bring the pool's ceiling, floor and mode up to date. */
void leases_refresh(struct roster *roster, struct user *user);
/* Answer those that wait for the user's pool to grow. */
void leases_refuse_growth(struct user *user, const struct mc_error *why);

/* Answers the queue, now or later. Fails if the request breaks the protocol. */
int lease_request(struct queue *queue, const json_t *request, struct mc_error *err);
void lease_abandon(struct queue *queue);
/* Clients release buffers without telling us, so leases that wait are tried at intervals. */
void leases_retry(struct roster *roster);

#endif
