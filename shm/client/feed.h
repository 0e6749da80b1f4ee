/* A pipeline's batches on their way to the daemon, and the inputs that are held for a replay. Only
 * a few batches are in the daemon; the rest wait here, where an overrun can still drop them. */
#ifndef MC_CLIENT_FEED_H
#define MC_CLIENT_FEED_H

#include "shm/client/queue.h"

struct mc_feed {
    uint32_t window;         /* the most batches in the daemon */
    struct mc_link waiting;  /* results, each with its record in `bytes` */
    uint64_t sent, answered; /* counts of batch records, as is `released` */
    uint64_t released;
    struct mc_buffer **held; /* the input of record N stands at N modulo the capacity */
    uint64_t held_capacity;
    const struct mc_buffer *pushing; /* the batch whose outputs are being found room for */
    struct mc_error failure;         /* of the first batch that failed; code 0 until then */

    /* Of a pipeline that drops; 0 in others. Batches wait here while so many results are in the
     * daemon or have not been pulled. */
    uint32_t backlog;
    const struct mc_plan *plan;
    /* The gap before the first waiting batch. It closes only at a multiple of the period, so that
     * the steps' frames keep their grid. */
    uint32_t dropped;         /* batches */
    uint64_t missing, period; /* steps along the first axis */
};

void mc_feed_init(struct mc_feed *feed, uint32_t window);
void mc_feed_free(struct mc_feed *feed);

/* Make sure that the input of one more batch can be held. */
bool mc_feed_reserve(struct mc_queue *queue);

/* Append an accepted result, which has the batch at the flow's input. */
void mc_feed_append(struct mc_queue *queue, struct mc_result *result);

/* Send what fits in the window or, after a failure, end what waits. */
void mc_feed_advance(struct mc_queue *queue);

/* Drop the oldest batch that waits, if there is one and the pipeline drops. */
bool mc_feed_shed(struct mc_queue *queue);

/* Widen a gap to its period, as far as the waiting batches reach, and go on. */
void mc_feed_close_gap(struct mc_queue *queue);

static inline bool mc_feed_is_off_grid(const struct mc_feed *feed)
{
    return feed->missing && feed->missing % feed->period;
}

/* After an outcome was given to its result. */
void mc_feed_note(struct mc_queue *queue, const struct mc_outcome *outcome);

static inline bool mc_feed_awaits_checkpoint(const struct mc_feed *feed)
{
    return feed->released < feed->answered;
}

#endif
