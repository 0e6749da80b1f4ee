/* What the executor shares with the kernel that manycore/entries.cuh makes. Plugins do not use it
 * themselves, but it is built into them, so it never changes.
 *
 * A *script* is a list of calls of device entries, in mapped host memory. The kernel is either
 * launched for some scripts, or stays resident and gets them through mailboxes. */
#ifndef MANYCORE_SCRIPT_H
#define MANYCORE_SCRIPT_H

#include <stdint.h>

enum {
    MC_BLOCK_THREADS = 256,
    MC_SCRIPT_BYTES_MAX = 3968, /* so that a kernel's arguments can hold one */
    MC_SCRIPT_ALIGNMENT = 16,
    MC_SCRIPTS_MAX = 64, /* of one launch; also the most mailboxes */
    MC_MAILBOX_CELLS = 8,
    MC_CELL_WORDS = 3,
    MC_INLINE_BYTES = 4 * MC_CELL_WORDS * (MC_MAILBOX_CELLS - 1),
};

/* One call. Its arguments follow it, padded to 8 bytes. */
struct mc_op {
    uint8_t entry; /* its place in the plugin's list, from 1; or MC_OP_CLEAR */
    uint8_t words; /* of 8 bytes, in the arguments */
    uint16_t blocks;
    uint32_t after; /* it starts once so many of the script's blocks have ended */
};

enum { MC_OP_CLEAR };

/* Its arguments. The memory is aligned to 16 bytes, and is cleared up to the next such place. */
struct mc_clearing {
    void *data;
    uint64_t size_bytes;
};

/* The host writes a cell's tag last, and the device reads a cell in one piece. So one trip over the
 * bus both finds a short script and fetches it. */
struct mc_mailbox_cell {
    uint32_t tag; /* the script's number, from 1 */
    uint32_t words[MC_CELL_WORDS];
};

/* The first cell's words. The other cells hold the script itself, if it has MC_INLINE_BYTES at
 * most. MC_MAIL_LEAVE may be set at any time, with no new tag. */
enum { MC_MAIL_LEAVE, MC_MAIL_AT, MC_MAIL_BYTES };

#define MC_ANSWER_LEFT (UINT32_C(1) << 31)

struct mc_mailbox {
    struct mc_mailbox_cell cells[MC_MAILBOX_CELLS];
    /* The tag of the last script that has ended, and MC_ANSWER_LEFT once no other will be taken. */
    uint32_t answer;
    uint32_t padding[31];
};

struct mc_script_place {
    uint32_t at, size_bytes;
};

/* What the kernel is launched with. */
struct mc_grid {
    const unsigned char *scripts; /* places count from here */
    uint32_t blocks;

    /* Either each block serves a mailbox, until it is told to leave or has lived so long, */
    uint32_t life_ns;
    struct mc_mailbox *mailboxes;

    /* or each runs the script at its own place, or else they all share the one that is given. */
    uint32_t shared_blocks; /* of all its calls; or 0 */
    /* Two counts in device memory, of the tickets drawn and of those ended, and how they stand at
     * the launch. Each block draws one ticket too many. Without sharing, a script ends as one. */
    uint32_t counted[2];
    uint32_t *counts;
    uint32_t *done; /* gets 1 at the end, unless it is NULL */
    /* Blocks that read the same host memory do so one by one, at a microsecond each. So a script
     * that is launched alone comes along, and `scripts` is then NULL. */
    uint64_t script_bytes;
    union __attribute__((aligned(MC_SCRIPT_ALIGNMENT))) {
        struct mc_script_place places[MC_SCRIPTS_MAX];
        unsigned char script[MC_SCRIPT_BYTES_MAX];
    } given;
};

enum { MC_TICKETS_DRAWN, MC_TICKETS_ENDED };

#endif
