/* One submission or batch, from the moment it is accepted until its result is released. */
#ifndef MC_CLIENT_RESULT_H
#define MC_CLIENT_RESULT_H

#include "shm/client/connection/arena.h"
#include "shm/client/outline.h"

struct mc_result {
    struct mc_link link; /* in the list of its stage; in none while the user has it */
    struct mc_queue *queue;
    struct mc_outline *outline; /* names the ports; NULL while it is spare */
    uint32_t cookie;            /* its place in the ledger */
    bool sent;                  /* the daemon owes an outcome */
    bool holds_memory;
    uint32_t dropped;
    void *tag;
    uint64_t id, sequence, time_ns;
    uint64_t position, steps, missing; /* of a batch, along its first axis */
    const char *message, *report;
    /* A batch's record until it is sent, and then any outcome's texts. Kept for the next use. */
    char *bytes;
    size_t capacity_bytes;
    struct mc_outcome outcome;
    struct mc_buffer **buffers; /* by port; inputs go when the outcome comes */
    uint32_t buffer_count;
};

/* All results that a queue has made. They are used again, so a busy queue allocates nothing. */
struct mc_ledger {
    struct mc_result **all;
    uint32_t count, capacity;
    struct mc_link spare, sent, ready;
    uint32_t unfinished; /* accepted, with no outcome yet */
    uint32_t finished;   /* with an outcome, and not released */
    uint32_t taken;      /* those of them that the user has */
    uint32_t holders;    /* of any stage, that hold memory */
};

void mc_ledger_init(struct mc_ledger *ledger);
void mc_ledger_free(struct mc_ledger *ledger);

/* The result that mc_result_accept() will use, or NULL if memory ran out. */
struct mc_result *mc_result_next(struct mc_queue *queue, uint32_t port_count);
bool mc_result_reserve_bytes(struct mc_result *result, size_t size_bytes);

/* From here on it counts as unfinished. The caller has filled in `buffers`. */
void mc_result_accept(struct mc_result *result, struct mc_outline *outline);
void mc_result_mark_sent(struct mc_result *result);

/* Both make the result ready. An outcome is followed by its shapes, its texts and two zeros. */
void mc_result_finish(struct mc_result *result, const struct mc_outcome *outcome);
void mc_result_fail(struct mc_result *result, const struct mc_error *cause);

/* Forget a result that was accepted and not sent. */
void mc_result_abandon(struct mc_result *result);

/* Hand the oldest ready result to the user, or give NULL. */
struct mc_result *mc_ledger_take(struct mc_ledger *ledger);

#endif
