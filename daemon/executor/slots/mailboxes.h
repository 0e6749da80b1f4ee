/* The resident kernel, whose blocks each poll a mailbox for scripts, so that a small task needs no
 * launch. Thread: the loop.
 *
 * It is one plugin's at a time. It starts when that plugin's small tasks follow each other closely
 * and the device has no other work, and it leaves as soon as either is no longer so. Thus it takes
 * no room from a large kernel, and no turns from another process. It also ends by itself after a
 * few milliseconds, which bounds the wait of any call that waits for all kernels. */
#ifndef MC_EXECUTOR_MAILBOXES_H
#define MC_EXECUTOR_MAILBOXES_H

#include "daemon/executor/slots/scripts.h"

struct mc_mailboxes {
    struct mc_stream *stream;
    struct mc_mailbox *boxes;
    _Atomic uint64_t *served; /* in the page */

    mc_grid_launcher *launcher; /* of the latest scripts */
    uint32_t streak;            /* of that launcher's that came close together */
    uint64_t used_ns;
    uint32_t others; /* tasks and batches that work on their streams */

    uint32_t blocks;
    uint64_t living, busy; /* a bit for each */
    bool is_leaving;
    uint32_t load, peak; /* scripts that have not ended, now and at most during this stay */
    struct mc_link waiting;
    struct {
        struct mc_scripts *scripts;
        uint32_t index, tag;
    } posts[MC_SCRIPTS_MAX];
};

/* False without memory. */
bool mc_mailboxes_prepare(struct mc_mailboxes *mailboxes, struct mc_device *device,
                          _Atomic uint64_t *served);

/* As mc_scripts_end(), for scripts that suit mailboxes. No stream orders later work behind them. */
void mc_mailboxes_send(struct mc_mailboxes *mailboxes, struct mc_scripts *scripts,
                       _Atomic uint32_t *word, enum mc_priority priority);

/* Take the answers, and post what waits. */
void mc_mailboxes_poll(struct mc_mailboxes *mailboxes, uint64_t now_ns);

/* Each block ends after the script that it has. Blocks: no. */
void mc_mailboxes_dismiss(struct mc_mailboxes *mailboxes);

/* Around other work, from its start to its end. */
static inline void mc_mailboxes_yield(struct mc_mailboxes *mailboxes)
{
    mailboxes->others++;
    mailboxes->streak = 0;
    mc_mailboxes_dismiss(mailboxes);
}

static inline void mc_mailboxes_resume(struct mc_mailboxes *mailboxes)
{
    mailboxes->others--;
}

#endif
