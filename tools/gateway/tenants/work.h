/* The tasks and pipelines that tenants hold, and what those count against their quotas. Each has a
 * queue of its own, so one that waits holds up no other. Any thread. */
#ifndef MC_GATEWAY_WORK_H
#define MC_GATEWAY_WORK_H

#include "shm/base/list.h"
#include "tools/gateway/parse/request.h"
#include "tools/gateway/tenants/share.h"
#include "tools/gateway/tenants/spares.h"
#include "tools/gateway/tenants/tally.h"

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { GW_KEY_BYTES = 33, GW_IDEMPOTENCY_KEY_MAX = 128, GW_BATCHES_REMEMBERED = 4096 };
enum { GW_ROWS_MAX = 64 }; /* tasks in one call */

/* What tells the copies of a request that creates a work from other requests. */
struct gw_creation {
    char key[GW_IDEMPOTENCY_KEY_MAX + 1]; /* its Idempotency-Key, or empty */
    uint64_t digest;                      /* of its URL and its body's size */
    uint64_t body_digest;                 /* once the body has come; a batch has one too */
};

struct gw_account {
    const struct gw_tenant *tenant;
    struct gw_share *pool;
    uint64_t keep_ns;
    pthread_mutex_t reserving;     /* held from taking memory of unknown size to its charge */
    pthread_mutex_t lock;          /* of the rest */
    struct mc_link works;          /* the published ones */
    _Atomic uint64_t count, bytes; /* may be read without it */
    json_t *claims; /* the latest Idempotency-Keys, oldest first: true once the work is published */
    uint64_t calls; /* among `count` */
    pthread_cond_t place_freed;
    struct gw_spares spares;
    struct gw_tallies tallies;
};

struct gw_registry {
    struct gw_account *accounts; /* in the order of the tenants */
    size_t count;
    struct gw_share requests, pool;
    char instance[GW_KEY_BYTES]; /* random: another gateway knows nothing of this one's claims */
};

/* An output port of a step, whether or not it comes to the client. */
struct gw_output {
    char link[2 * sizeof(struct mc_text)]; /* @STEP.PORT */
    uint32_t step;
    bool is_last;             /* of the last step */
    struct mc_buffer *buffer; /* of the latest result, or NULL */
};

static inline const char *gw_output_port(const struct gw_output *output)
{
    return strrchr(output->link, '.') + 1;
}

/* Bytes count towards the tenant's max_memory as they are, and towards its share of the pool in the
 * whole nodes that they take there. */
struct gw_cost {
    uint64_t bytes, pool_bytes;
};

/* Add `count` arrays of one size. */
void gw_cost_add(struct gw_cost *cost, uint64_t size_bytes, uint64_t count);

struct gw_work {
    /* Fixed once it is published. */
    struct gw_account *account;
    struct gw_lease *lease;
    char key[GW_KEY_BYTES]; /* random, since a daemon that restarts gives out the same ids again */
    uint64_t id, further_ids; /* the tasks of a call have ids that follow each other */
    struct gw_creation creation;
    enum gw_kind kind;
    struct gw_array largest; /* of a pipeline's batches */

    /* Under the account's lock. */
    struct mc_link link;
    uint32_t users;
    struct gw_cost cost;
    uint64_t used_ns;
    atomic_bool removed;
    atomic_uint uploads; /* requests that hold a batch of it */

    /* Under `lock`. */
    pthread_mutex_t lock;
    struct mc_queue *queue;
    struct mc_task *steps[MC_TASKFILE_STEPS_MAX]; /* a task's, until its submission */
    struct mc_pipeline *pipeline;
    uint64_t pushed, answered, pulled; /* answered: pulled or dropped */
    uint64_t *digests; /* of the latest batches, by number modulo GW_BATCHES_REMEMBERED */
    bool finished;     /* a call: it has all of its results, so its queue can serve another */
    struct mc_result *rows[GW_ROWS_MAX]; /* a call's */
    json_t *latest;          /* the result that was pulled last, which may be asked for again */
    struct mc_buffer *state; /* the copy of a pipeline's that was handed out last, or NULL */
    struct gw_output *outputs;
    size_t output_count;
};

int gw_registry_init(struct gw_registry *registry, const struct gw_settings *settings,
                     struct mc_error *err);

/* Remove what has not been asked about for the time to keep it; with MC_NEVER, everything. */
void gw_registry_expire(struct gw_registry *registry, uint64_t now_ns);
void gw_registry_free(struct gw_registry *registry);

/* Whether the account holds the task or pipeline that has this id on this connection. */
bool gw_account_holds(struct gw_account *account, const struct gw_lease *lease, uint64_t id);

/* Wait a while for a place among max_tasks. False at once if none will come free by itself. */
bool gw_account_await_place(struct gw_account *account, uint64_t wait_ns);

/* These two give a reference or NULL, even when they fail. Until it is published, a work ends with
 * its release. */
int gw_work_create(struct gw_account *account, struct gw_lease *lease, enum gw_kind kind,
                   struct gw_work **work_out, struct mc_error *err);
int gw_work_find(struct gw_account *account, const char *key, enum gw_kind kind,
                 struct gw_work **work_out, struct mc_error *err);
void gw_work_release(struct gw_work *work); /* accepts NULL */

/* Gives a reference to the work that an earlier copy of the request has published, if there is one.
 * Fails if that work has gone, or with MC_ERR_AGAIN while it is being submitted. Otherwise `own`,
 * unless it is NULL, becomes the one work that these copies may publish. */
int gw_work_claim(struct gw_account *account, const struct gw_creation *creation,
                  struct gw_work *own, struct gw_work **earlier_out, struct mc_error *err);

/* MC_ERR_FULL if other work is in the way, MC_ERR_TOO_LARGE if it can never fit. */
int gw_work_charge(struct gw_work *work, struct gw_cost cost, struct mc_error *err);

/* Of what has been charged and took none of the pool. */
void gw_work_refund(struct gw_work *work, uint64_t bytes);

/* NULL without memory. */
struct gw_output *gw_work_add_output(struct gw_work *work, const char *step, const char *port);

void gw_work_publish(struct gw_work *work);
void gw_work_forget_result(struct gw_work *work);

/* A call is between two runs, or over. Its `id` may change until it is published again. */
void gw_work_withdraw(struct gw_work *work);

/* It is cancelled and freed when the last reference goes. */
void gw_work_remove(struct gw_work *work);

#endif
