#include "daemon/executor/slots/mailboxes.h"

#include <string.h>

/* Shorter than a change between two processes' contexts, so a client that does work of its own on
 * the GPU between its tasks never finds the kernel there. */
#define LINGER_NS (100 * MC_US)
#define LIFE_NS (5 * MC_MS)
enum { STREAK_MIN = 3 };

bool mc_mailboxes_prepare(struct mc_mailboxes *mailboxes, struct mc_device *device,
                          _Atomic uint64_t *served)
{
    *mailboxes = (struct mc_mailboxes){.stream = &device->lodging,
                                       .boxes = device->backend->allocate_pinned(
                                           device, MC_SCRIPTS_MAX * sizeof *mailboxes->boxes),
                                       .served = served};
    mc_list_init(&mailboxes->waiting);
    return mailboxes->boxes;
}

void mc_mailboxes_dismiss(struct mc_mailboxes *mailboxes)
{
    if (!mailboxes->living || mailboxes->is_leaving)
        return;
    mailboxes->is_leaving = true;
    for (uint32_t i = 0; i < mailboxes->blocks; i++)
        __atomic_store_n(&mailboxes->boxes[i].cells->words[MC_MAIL_LEAVE], 1, __ATOMIC_RELAXED);
}

static uint64_t first_bits(uint32_t count)
{
    return UINT64_MAX >> (64 - count);
}

/* Each block that polls slows the others' answers, so there are only as many as were lately of use.
 */
static uint32_t count_blocks(const struct mc_mailboxes *mailboxes, uint32_t load)
{
    uint32_t most = mc_min(mailboxes->stream->device->multiprocessors, MC_SCRIPTS_MAX);
    return mc_min(load > 1 ? 2 * load : 1, most);
}

static void start(struct mc_mailboxes *mailboxes, const struct mc_scripts *scripts)
{
    mailboxes->blocks = count_blocks(mailboxes, mc_max(mailboxes->peak, scripts->count));
    mailboxes->living = first_bits(mailboxes->blocks);
    mailboxes->is_leaving = false;
    mailboxes->peak = 0;
    memset(mailboxes->boxes, 0, mailboxes->blocks * sizeof *mailboxes->boxes);
    memset(mailboxes->posts, 0, mailboxes->blocks * sizeof *mailboxes->posts);
    struct mc_grid grid = {.scripts = scripts->base,
                           .blocks = mailboxes->blocks,
                           .life_ns = LIFE_NS,
                           .mailboxes = mailboxes->boxes};
    mailboxes->stream->device->backend->launch_grid(mailboxes->stream, scripts->launcher, &grid);
}

/* Release: pairs with the acquire in read_cell() of manycore/entries.cuh. */
static void seal(struct mc_mailbox_cell *cell, uint32_t tag)
{
    __atomic_store_n(&cell->tag, tag, __ATOMIC_RELEASE);
}

static void post(struct mc_mailboxes *mailboxes, uint32_t box, struct mc_scripts *scripts)
{
    uint32_t index = __builtin_ctzll(scripts->unposted), tag = ++mailboxes->posts[box].tag;
    struct mc_script_place place = scripts->places[index];
    struct mc_mailbox_cell *first = mailboxes->boxes[box].cells, *cell = first + 1;
    for (uint32_t at = 0; place.size_bytes <= MC_INLINE_BYTES && at < place.size_bytes;
         at += sizeof cell->words, cell++) {
        memcpy(cell->words, scripts->base + place.at + at, sizeof cell->words);
        seal(cell, tag);
    }
    first->words[MC_MAIL_AT] = place.at;
    first->words[MC_MAIL_BYTES] = place.size_bytes;
    seal(first, tag);
    mailboxes->posts[box].scripts = scripts;
    mailboxes->posts[box].index = index;
    mailboxes->busy |= UINT64_C(1) << box;
    scripts->unposted &= scripts->unposted - 1;
    scripts->posted++;
}

/* What no block will take is launched, once the rest of its group has ended. */
static void serve_waiting(struct mc_mailboxes *mailboxes)
{
    MC_LIST_EACH (struct mc_scripts, scripts, &mailboxes->waiting, link) {
        if (mailboxes->is_leaving && !scripts->posted) {
            mailboxes->load -= __builtin_popcountll(scripts->unposted);
            mc_scripts_end_some(scripts, scripts->unposted, scripts->word);
            scripts->unposted = 0;
        }
        for (uint64_t idle; scripts->unposted && !mailboxes->is_leaving;) {
            if (!(idle = mailboxes->living & ~mailboxes->busy))
                return;
            post(mailboxes, __builtin_ctzll(idle), scripts);
        }
        if (!scripts->unposted)
            mc_list_remove(&scripts->link);
    }
}

void mc_mailboxes_send(struct mc_mailboxes *mailboxes, struct mc_scripts *scripts,
                       _Atomic uint32_t *word, enum mc_priority priority)
{
    uint64_t now_ns = mc_clock_ns();
    if (scripts->launcher != mailboxes->launcher || now_ns - mailboxes->used_ns > LINGER_NS) {
        mailboxes->streak = 0;
        mc_mailboxes_dismiss(mailboxes);
    }
    mailboxes->launcher = scripts->launcher;
    mailboxes->used_ns = now_ns;
    mailboxes->streak += mailboxes->streak < STREAK_MIN;
    if (!mailboxes->living && !mailboxes->others && mailboxes->streak == STREAK_MIN)
        start(mailboxes, scripts);
    if (!mailboxes->living || mailboxes->is_leaving) {
        mc_scripts_end(scripts, word);
        return;
    }
    scripts->word = word;
    scripts->unposted = first_bits(scripts->count);
    mc_list_append(priority > MC_NORMAL ? mailboxes->waiting.next : &mailboxes->waiting,
                   &scripts->link);
    mailboxes->load += scripts->count;
    mailboxes->peak = mc_max(mailboxes->peak, mailboxes->load);
    if (mailboxes->load > 2 * mailboxes->blocks &&
        count_blocks(mailboxes, mailboxes->load) > mailboxes->blocks)
        mc_mailboxes_dismiss(mailboxes);
    serve_waiting(mailboxes);
}

/* The mailbox's script has ended, or else will never be taken. */
static void settle(struct mc_mailboxes *mailboxes, uint32_t box, bool has_ended)
{
    struct mc_scripts *scripts = mailboxes->posts[box].scripts;
    mailboxes->busy &= ~(UINT64_C(1) << box);
    scripts->posted--;
    if (!has_ended) {
        scripts->unposted |= UINT64_C(1) << mailboxes->posts[box].index;
        if (mc_list_is_empty(&scripts->link))
            mc_list_append(mailboxes->waiting.next, &scripts->link);
        return;
    }
    mailboxes->load--;
    atomic_store_explicit(mailboxes->served,
                          atomic_load_explicit(mailboxes->served, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    if (!scripts->posted && !scripts->unposted)
        atomic_store_explicit(scripts->word, 1, memory_order_relaxed); /* the loop reads it */
}

void mc_mailboxes_poll(struct mc_mailboxes *mailboxes, uint64_t now_ns)
{
    for (uint64_t rest = mailboxes->living; rest; rest &= rest - 1) {
        uint32_t box = __builtin_ctzll(rest);
        /* Acquire: pairs with the store in serve() of manycore/entries.cuh. */
        uint32_t answer = __atomic_load_n(&mailboxes->boxes[box].answer, __ATOMIC_ACQUIRE);
        bool has_ended = (answer & ~MC_ANSWER_LEFT) == mailboxes->posts[box].tag;
        if (mailboxes->busy >> box & 1 && (has_ended || answer & MC_ANSWER_LEFT)) {
            settle(mailboxes, box, has_ended);
            mailboxes->used_ns = mc_max(mailboxes->used_ns, now_ns);
        }
        if (answer & MC_ANSWER_LEFT) {
            mc_mailboxes_dismiss(mailboxes);
            mailboxes->living &= ~(UINT64_C(1) << box);
        }
    }
    /* Also when every block has a long script, behind which the others should not wait. */
    if (now_ns > mailboxes->used_ns + LINGER_NS)
        mc_mailboxes_dismiss(mailboxes);
    serve_waiting(mailboxes);
}
