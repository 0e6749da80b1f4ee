/* What the kernel of manycore/entries.cuh does, with a thread for each resident block. Whatever a
 * GPU may run at once runs backwards here. */
#include "manycore/script.h"
#include "shm/base/clock.h"
#include "shm/base/futex.h"
#include "tests/async/stream.h"

#include <string.h>

struct launch {
    struct mc_grid grid;
    async_kernel *const *entries;
};

struct block {
    pthread_t thread;
    struct async_stream *stream;
    const struct launch *launch;
    struct mc_mailbox *mailbox;
};

static uint64_t run_op(struct async_stream *stream, const struct launch *launch,
                       const struct mc_op *op)
{
    if (op->entry != MC_OP_CLEAR)
        return launch->entries[op->entry - 1](stream, op + 1);
    const struct mc_clearing *clearing = (const void *)(op + 1);
    stream->touch(clearing->data, clearing->size_bytes);
    memset(clearing->data, 0, clearing->size_bytes);
    return 0;
}

static uint64_t run_script(struct async_stream *stream, const struct launch *launch,
                           const void *script, uint32_t size_bytes)
{
    const struct mc_op *wave[MC_SCRIPT_BYTES_MAX / sizeof(struct mc_op)];
    const struct mc_op *op = script, *end = op + size_bytes / sizeof *op;
    uint32_t ended = 0;
    uint64_t spent_ns = 0;
    while (op < end) {
        uint32_t count = 0;
        for (; op < end && op->after <= ended; op += 1 + op->words)
            wave[count++] = op;
        if (!count || size_bytes > MC_SCRIPT_BYTES_MAX)
            async_refuse("a script is too long, or waits for itself");
        for (; count; ended += wave[count]->blocks)
            spent_ns += run_op(stream, launch, wave[--count]);
    }
    if (launch->grid.shared_blocks && ended != launch->grid.shared_blocks)
        async_refuse("a script has %u blocks, and not %u", ended, launch->grid.shared_blocks);
    return spent_ns;
}

static bool has_tag(const struct mc_mailbox_cell *cell, uint32_t tag)
{
    return __atomic_load_n(&cell->tag, __ATOMIC_ACQUIRE) == tag;
}

static void take_script(const struct block *block, uint32_t tag)
{
    const struct mc_mailbox_cell *cells = block->mailbox->cells;
    uint32_t size_bytes = cells->words[MC_MAIL_BYTES];
    uint64_t script[MC_SCRIPT_BYTES_MAX / sizeof(uint64_t)];
    if (size_bytes > MC_INLINE_BYTES)
        memcpy(script, block->launch->grid.scripts + cells->words[MC_MAIL_AT], size_bytes);
    for (size_t i = 0; size_bytes <= MC_INLINE_BYTES && i * sizeof cells->words < size_bytes; i++) {
        if (!has_tag(&cells[1 + i], tag))
            async_refuse("a cell of a mailbox is not sealed");
        memcpy((char *)script + i * sizeof cells->words, cells[1 + i].words, sizeof cells->words);
    }
    run_script(block->stream, block->launch, script, size_bytes);
}

static void *serve(void *arg)
{
    const struct block *block = arg;
    struct mc_mailbox *mailbox = block->mailbox;
    uint64_t end_ns = mc_clock_ns() + block->launch->grid.life_ns;
    uint32_t tag = 0;
    while (mc_clock_ns() < end_ns) {
        bool leaves = __atomic_load_n(&mailbox->cells->words[MC_MAIL_LEAVE], __ATOMIC_RELAXED);
        if (has_tag(mailbox->cells, tag + 1)) {
            take_script(block, ++tag);
            __atomic_store_n(&mailbox->answer, tag, __ATOMIC_RELEASE);
        } else if (leaves) {
            break;
        } else {
            mc_sleep_ns(MC_US);
        }
    }
    __atomic_store_n(&mailbox->answer, tag | MC_ANSWER_LEFT, __ATOMIC_RELEASE);
    return NULL;
}

static uint64_t reside(struct async_stream *stream, const void *args)
{
    const struct launch *launch = args;
    struct block blocks[MC_SCRIPTS_MAX];
    for (uint32_t i = 0; i < launch->grid.blocks; i++) {
        blocks[i] = (struct block){
            .stream = stream, .launch = launch, .mailbox = &launch->grid.mailboxes[i]};
        if (pthread_create(&blocks[i].thread, NULL, serve, &blocks[i]))
            async_refuse("cannot start a block's thread");
    }
    for (uint32_t i = 0; i < launch->grid.blocks; i++)
        pthread_join(blocks[i].thread, NULL);
    return 0;
}

static uint64_t run_once(struct async_stream *stream, const void *args)
{
    const struct launch *launch = args;
    const struct mc_grid *grid = &launch->grid;
    uint64_t spent_ns = 0;
    if (memcmp(grid->counts, grid->counted, sizeof grid->counted) != 0)
        async_refuse("the counts of tickets are not what the host takes them for");
    if (!grid->scripts)
        spent_ns = run_script(stream, launch, grid->given.script, grid->script_bytes);
    for (uint32_t i = grid->scripts ? grid->blocks : 0; i--;)
        spent_ns += run_script(stream, launch, grid->scripts + grid->given.places[i].at,
                               grid->given.places[i].size_bytes);
    grid->counts[MC_TICKETS_DRAWN] += grid->shared_blocks ? grid->shared_blocks + grid->blocks : 0;
    grid->counts[MC_TICKETS_ENDED] += grid->shared_blocks ?: grid->blocks;
    if (grid->done)
        __atomic_store_n(grid->done, 1, __ATOMIC_RELEASE);
    return spent_ns;
}

void async_launch_grid(struct async_stream *stream, const struct mc_grid *grid,
                       async_kernel *const *entries)
{
    struct launch launch = {*grid, entries};
    stream->launch(stream, grid->mailboxes ? reside : run_once, &launch, sizeof launch);
}
