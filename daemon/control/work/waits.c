/* Tasks that wait for the tasks that make their inputs.
 *
 * A client names a maker for as long as it has not seen that one's outcome, which may be in the
 * ring already. So a queue keeps how the latest task of each cookie ended: the client gives the
 * cookie to no other task until it has seen that. */
#include "daemon/control/work/work.h"

#include "shm/base/fail.h"

#include <stdlib.h>
#include <string.h>

/* A million tasks at once, so only a client that breaks the protocol meets it. */
#define ENDED_BYTES_MAX (64 * MC_MIB)

struct ended {
    int32_t status;      /* MC_ERR_AGAIN if it could not be kept */
    uint32_t size_bytes; /* of its forms, or of its message */
    union {
        uint64_t few[7];
        void *many;
    };
};

struct wait {
    struct mc_link link; /* in its maker's list, while that is unfinished */
    struct work *work, *maker;
    uint32_t port;
};

struct waiter {
    struct work *work;
    struct mc_link link; /* among the woken, or those that lend a priority */
    uint32_t count, unmet;
    struct mc_error *failure; /* owned */
    bool has_failed;
    struct wait waits[];
};

static struct mc_promise *promise_of(const struct mc_flow *flow, const struct mc_payload *port)
{
    return (struct mc_promise *)(mc_flow_annex(flow) + port->shape - 1);
}

static void wake(struct waiter *waiter)
{
    if (mc_list_is_empty(&waiter->link))
        mc_list_append(&job_queue(&waiter->work->job)->roster->woken, &waiter->link);
}

static void fail(struct waiter *waiter, const struct mc_error *why)
{
    if (!waiter->has_failed && (waiter->failure = malloc(sizeof *why)))
        *waiter->failure = *why;
    waiter->has_failed = true;
    wake(waiter);
}

/* The bound that the client gave has its memory pinned, so the true length may only be less. */
static bool take_form(struct mc_flow *flow, struct mc_payload *port, const uint64_t *words,
                      uint32_t count)
{
    struct mc_form form;
    uint32_t used = 0;
    for (uint32_t output = 0; output <= port->source; output++) {
        words += used;
        count -= used;
        if (!(used = mc_form_read(words, count, &form)))
            return false;
    }
    uint64_t length = mc_shape_length(form.rank, form.shape);
    if (length > port->length)
        return false;
    memcpy(promise_of(flow, port)->form, words, used * sizeof *words);
    port->length = length;
    port->width = form.rank > 1 ? form.shape[form.rank - 1] : 0;
    port->marks &= ~MC_AWAITED;
    return true;
}

/* `bytes` are the maker's forms, or after a failure its message. */
static void meet(struct wait *wait, uint64_t maker_id, int status, const void *bytes,
                 uint32_t size_bytes)
{
    struct waiter *waiter = wait->work->waiter;
    struct mc_flow *flow = wait->work->flow;
    struct mc_error why;
    mc_list_remove(&wait->link);
    wait->maker = NULL;
    if (status == MC_ERR_AGAIN)
        mc_error_set(&why, MC_ERR_NO_MEMORY, "the daemon could not keep how task %ju ended",
                     (uintmax_t)maker_id);
    else if (status)
        mc_error_inherit(&why, maker_id, status, bytes);
    else if (!take_form(flow, &mc_flow_ports(flow)[wait->port], bytes,
                        size_bytes / sizeof(uint64_t)))
        status = mc_fail(&why, MC_ERR_INVALID, "task %ju did not make the input that it was to",
                         (uintmax_t)maker_id);
    if (status)
        fail(waiter, &why);
    else if (--waiter->unmet == 0)
        wake(waiter);
}

static const void *bytes_of(const struct ended *ended)
{
    return ended->size_bytes > sizeof ended->few ? ended->many : ended->few;
}

static bool charge(struct user *user, uint64_t size_bytes)
{
    bool may = user->ended_bytes + size_bytes <= ENDED_BYTES_MAX;
    user->ended_bytes += may ? size_bytes : 0;
    return may;
}

static void clear(struct user *user, struct ended *ended)
{
    if (ended->size_bytes > sizeof ended->few) {
        user->ended_bytes -= ended->size_bytes;
        free(ended->many);
    }
    ended->status = MC_ERR_AGAIN;
    ended->size_bytes = 0;
}

static bool make_room(struct queue *queue, uint32_t cookie)
{
    struct user *user = queue->client->user;
    uint64_t count = mc_max(2 * (uint64_t)cookie, 16),
             more = (count - queue->ended_count) * sizeof *queue->ended;
    if (!charge(user, more))
        return false;
    struct ended *all = reallocarray(queue->ended, count, sizeof *all);
    if (!all) {
        user->ended_bytes -= more;
        return false;
    }
    for (queue->ended = all; queue->ended_count < count;)
        all[queue->ended_count++] = (struct ended){.status = MC_ERR_AGAIN};
    return true;
}

static void keep(struct queue *queue, uint32_t cookie, int status, const void *bytes,
                 uint32_t size_bytes)
{
    struct user *user = queue->client->user;
    if (cookie >= queue->ended_count && !make_room(queue, cookie))
        return;
    struct ended *ended = &queue->ended[cookie];
    clear(user, ended);
    if (size_bytes > sizeof ended->few && !charge(user, size_bytes))
        return;
    if (size_bytes > sizeof ended->few && !(ended->many = malloc(size_bytes))) {
        user->ended_bytes -= size_bytes;
        return;
    }
    ended->status = status;
    ended->size_bytes = size_bytes;
    if (size_bytes)
        memcpy((void *)bytes_of(ended), bytes, size_bytes);
}

void waits_note_end(struct queue *queue, struct work *work, const struct mc_outcome *outcome,
                    const uint64_t *forms, const char *message)
{
    if (queue->feed)
        return;
    const void *bytes = outcome->status ? (const void *)message : forms;
    uint32_t size_bytes =
        outcome->status ? strlen(message) + 1 : outcome->shape_words * sizeof *forms;
    keep(queue, outcome->cookie, outcome->status, bytes, size_bytes);
    if (!work)
        return;
    MC_LIST_EACH (struct wait, wait, &work->waits, link)
        meet(wait, work->job.id, outcome->status, bytes, size_bytes);
}

/* Each task is raised at most once for each priority, so a chain costs linear time. */
static void lend_priority(struct core *core, struct waiter *lender)
{
    uint8_t priority = lender->work->job.terms.priority;
    struct mc_link rest;
    mc_list_init(&rest);
    for (; lender; lender = MC_LIST_FIRST(&rest, struct waiter, link)) {
        mc_list_remove(&lender->link);
        for (struct wait *wait = lender->waits; wait < lender->waits + lender->count; wait++) {
            struct work *maker = wait->maker;
            if (!maker || maker->job.terms.priority >= priority)
                continue;
            core_raise(core, &maker->job, priority);
            /* One that is listed is woken, and waits for nothing that matters. */
            if (maker->waiter && mc_list_is_empty(&maker->waiter->link))
                mc_list_append(&rest, &maker->waiter->link);
        }
    }
}

static void find_maker(struct queue *queue, struct wait *wait)
{
    const struct mc_flow *flow = wait->work->flow;
    const struct mc_promise *promise = promise_of(flow, &mc_flow_ports(flow)[wait->port]);
    uint64_t id = queue->first_id + promise->number;
    struct job *job = jobs_find(queue->roster, id);
    if (job) {
        wait->maker = work_of(job);
        mc_list_append(&wait->maker->waits, &wait->link);
    } else if (promise->cookie < queue->ended_count) {
        const struct ended *ended = &queue->ended[promise->cookie];
        meet(wait, id, ended->status, bytes_of(ended), ended->size_bytes);
    } else {
        meet(wait, id, MC_ERR_AGAIN, NULL, 0);
    }
}

/* Promises lie apart and in order, so that writing one form spoils no other's maker. */
static int count_awaited(const struct mc_flow *flow, struct mc_error *err)
{
    enum { WORDS = sizeof(struct mc_promise) / sizeof(uint64_t) };
    int count = 0;
    const struct mc_payload *port = mc_flow_ports(flow), *end = port + flow->port_count;
    for (uint32_t next = 1; port < end; port++) {
        if (!(port->marks & MC_AWAITED))
            continue;
        if (port->shape < next || port->shape - 1 + WORDS > flow->annex_words ||
            promise_of(flow, port)->number - 1 >= MC_ID_STRIDE - 1)
            return mc_fail(err, MC_ERR_PROTOCOL, "it has an input wait for no task");
        next = port->shape + WORDS;
        count++;
    }
    return count;
}

int waits_begin(struct queue *queue, struct work *work, struct mc_error *err)
{
    int count = count_awaited(work->flow, err);
    if (count <= 0)
        return count;
    struct waiter *waiter = work->waiter = malloc(sizeof *waiter + count * sizeof *waiter->waits);
    if (!waiter)
        return mc_fail_memory(err);
    *waiter = (struct waiter){.work = work, .unmet = count};
    mc_list_init(&waiter->link);
    for (uint32_t port = 0; port < work->flow->port_count; port++) {
        if (!(mc_flow_ports(work->flow)[port].marks & MC_AWAITED))
            continue;
        struct wait *wait = &waiter->waits[waiter->count++];
        *wait = (struct wait){.work = work, .port = port};
        mc_list_init(&wait->link);
        find_maker(queue, wait);
    }
    if (mc_list_is_empty(&waiter->link))
        lend_priority(&queue->roster->shell->core, waiter);
    return 0;
}

void waits_forget(struct work *work)
{
    struct waiter *waiter = work->waiter;
    for (uint32_t i = 0; i < waiter->count; i++)
        mc_list_remove(&waiter->waits[i].link);
    mc_list_remove(&waiter->link);
    free(waiter->failure);
    free(waiter);
    work->waiter = NULL;
}

/* Its outputs have the room that the bounds of its inputs called for. */
static int plan_again(struct work *work, struct mc_error *err)
{
    union mc_flow_space before;
    struct sizing sizing;
    memcpy(&before, work->flow, mc_flow_bytes(work->flow));
    int rc = work_plan(work, &sizing, err);
    if (rc == 0 && !work_fits(&before.flow, work->flow))
        return mc_fail(err, MC_ERR_INVALID,
                       "an input came in a shape for which its outputs have no room; wait for "
                       "that input before you submit");
    return rc;
}

static void end_wait(struct core *core, struct waiter *waiter)
{
    struct work *work = waiter->work;
    struct mc_error why;
    int rc = !waiter->has_failed ? plan_again(work, &why)
             : waiter->failure   ? (why = *waiter->failure).code
                                 : mc_fail_memory(&why);
    waits_forget(work);
    if (rc < 0) {
        daemon_commands.finish(core, &work->job,
                               &(struct ending){.status = rc, .message = why.message});
        return;
    }
    work->job.epoch = core->epoch - 1; /* so that it is sized again */
    core_submit(core, &work->job);
}

void waits_wake(struct roster *roster)
{
    for (struct waiter *waiter; (waiter = MC_LIST_FIRST(&roster->woken, struct waiter, link));)
        end_wait(&roster->shell->core, waiter);
}

uint64_t waits_find_maker(const struct work *work)
{
    for (uint32_t i = 0; work->waiter && i < work->waiter->count; i++)
        if (work->waiter->waits[i].maker)
            return work->waiter->waits[i].maker->job.id;
    return 0;
}

void waits_forget_queue(struct queue *queue)
{
    struct user *user = queue->client->user;
    for (uint32_t i = 0; i < queue->ended_count; i++)
        clear(user, &queue->ended[i]);
    user->ended_bytes -= queue->ended_count * sizeof *queue->ended;
    free(queue->ended);
    queue->ended = NULL;
    queue->ended_count = 0;
}
