/* The tree of shares. Among siblings, whoever has had the least GPU time for their weight goes
 * first: users, a user's tenants, and a tenant's queues. */
#include "daemon/control/core/internal.h"

#include <math.h>

/* Only the first few in line are compared, and whoever is served goes to the back, so a pick costs
 * the same with any number of waiters. */
enum { WINDOW = 8, QUEUE_DEPTH = 3 };

void share_init(struct share *share, struct share *parent)
{
    *share = (struct share){.parent = parent, .cost = 1, .depth = parent ? parent->depth + 1 : 0};
    for (uint32_t line = 0; line < LINE_COUNT; line++) {
        mc_list_init(&share->waiting[line]);
        mc_list_init(&share->links[line]);
    }
}

static double greater(double a, double b)
{
    return a > b ? a : b;
}

void share_add(struct job *job, bool at_front)
{
    struct mc_link *jobs = &job->queue->waiting[job->line];
    mc_list_append(at_front ? jobs->next : jobs, &job->link);
    for (struct share *share = job->queue;
         share->parent && mc_list_is_empty(&share->links[job->line]); share = share->parent) {
        struct standing *own = &share->standings[job->terms.priority];
        struct standing *above = &share->parent->standings[job->terms.priority];
        /* Debts lapse once all have been idle, and time spent away earns no credit. */
        if (!above->listings && job->since_ns - above->charged_ns > HOLD_MAX_NS)
            above->floor = above->top;
        if (own->lines++ == 0)
            own->used = greater(own->used, above->floor);
        above->listings++;
        mc_list_append(&share->parent->waiting[job->line], &share->links[job->line]);
    }
}

void share_remove(struct job *job)
{
    mc_list_remove(&job->link);
    for (struct share *share = job->queue;
         share->parent && mc_list_is_empty(&share->waiting[job->line]); share = share->parent) {
        share->standings[job->terms.priority].lines--;
        share->parent->standings[job->terms.priority].listings--;
        mc_list_remove(&share->links[job->line]);
    }
}

static double rank_of(const struct share *share, uint32_t priority, double slot_price_ns)
{
    return share->standings[priority].used + share->slots * slot_price_ns * share->cost;
}

struct job *share_pick(const struct core *core, struct share *share, uint32_t line)
{
    struct mc_link *head = &share->waiting[line];
    if (share->passed_over == core->pass || mc_list_is_empty(head))
        return NULL;
    if (share->depth == QUEUE_DEPTH)
        return MC_CONTAINER(head->next, struct job, link);
    struct job *job = NULL;
    double least = 0;
    uint32_t left = WINDOW;
    for (struct mc_link *link = head->next; link != head && left; link = link->next) {
        struct share *child = MC_CONTAINER(link - line, struct share, links);
        double rank = rank_of(child, line / LANE_COUNT, core->slot_price_ns);
        bool is_better = !job || rank < least;
        struct job *its = is_better ? share_pick(core, child, line) : NULL;
        left -= its || !is_better;
        if (its) {
            least = rank;
            job = its;
        }
    }
    return job;
}

void share_mark_served(const struct core *core, struct share *queue, uint32_t line)
{
    queue->served_ns[line] = core->now_ns;
    for (struct share *share = queue; share->parent; share = share->parent) {
        struct standing *own = &share->standings[line / LANE_COUNT];
        struct standing *above = &share->parent->standings[line / LANE_COUNT];
        /* One that cannot use its share, as with a low max_slots, saves up no more than this. */
        double credit = MC_SLOTS_MAX * core->slot_price_ns;
        own->used = greater(own->used, above->floor - credit);
        above->floor = greater(above->floor, own->used);
        if (!mc_list_is_empty(&share->links[line])) {
            mc_list_remove(&share->links[line]);
            mc_list_append(&share->parent->waiting[line], &share->links[line]);
        }
    }
}

void share_hold(struct share *queue, int slots, uint64_t now_ns)
{
    for (struct share *share = queue; share; share = share->parent) {
        share->slots += slots;
        share->left_ns = slots < 0 ? now_ns : share->left_ns;
    }
}

/* The least `used` above `floor` among the first children in each line, or INFINITY. */
static double least_above(const struct share *share, uint32_t priority, double floor)
{
    double least = INFINITY;
    for (uint32_t line = priority * LANE_COUNT; line < (priority + 1) * LANE_COUNT; line++) {
        const struct mc_link *head = &share->waiting[line], *link = head->next;
        for (uint32_t left = WINDOW; link != head && left; link = link->next, left--) {
            double used = MC_CONTAINER(link - line, struct share, links)->standings[priority].used;
            least = used > floor && used < least ? used : least;
        }
    }
    return least;
}

/* A new queue starts at the floor, so a run of queues that each come for one turn would pass an old
 * one for ever. Each therefore lifts the floor by its cost, as far as the next that waits. */
void share_note_end(struct share *queue, uint32_t priority)
{
    const struct standing *own = &queue->standings[priority];
    if (queue->has_rested || queue->depth != QUEUE_DEPTH || queue->slots || own->lines)
        return;
    queue->has_rested = true;
    struct standing *above = &queue->parent->standings[priority];
    double next = least_above(queue->parent, priority, above->floor);
    if (next < INFINITY)
        above->floor = greater(above->floor, own->used < next ? own->used : next);
}

void share_charge(struct share *queue, uint32_t priority, struct tally spent, uint64_t now_ns)
{
    for (struct share *share = queue; share->parent; share = share->parent) {
        struct standing *own = &share->standings[priority];
        struct standing *above = &share->parent->standings[priority];
        /* One with nothing in line has all that it asks for, and so earns no credit. */
        if (!own->lines)
            own->used = greater(own->used, above->floor - spent.gpu_ns * share->cost);
        own->used += spent.gpu_ns * share->cost;
        above->charged_ns = now_ns;
        above->top = greater(above->top, own->used);
        /* Time that keeps no sibling waiting is owed to nobody. */
        if (above->listings == own->lines)
            above->floor = greater(above->floor, own->used);
        if (share->tally) {
            share->tally->busy_ns += spent.busy_ns;
            share->tally->gpu_ns += spent.gpu_ns;
        }
    }
}

void share_find_rivals(const struct share **a, const struct share **b)
{
    while ((*a)->parent != (*b)->parent) {
        const struct share **deeper = (*a)->depth > (*b)->depth ? a : b;
        *deeper = (*deeper)->parent;
    }
}

double share_lead_ns(const struct share *a, const struct share *b, uint32_t priority,
                     double slot_price_ns)
{
    share_find_rivals(&a, &b);
    double lead = rank_of(a, priority, slot_price_ns) - rank_of(b, priority, slot_price_ns);
    return lead / (lead > 0 ? b : a)->cost;
}
