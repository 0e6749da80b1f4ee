/* Writing results into a client's ring, and keeping those that find no room. */
#ifndef MC_CONTROL_RESULTS_H
#define MC_CONTROL_RESULTS_H

#include "daemon/control/queue.h"

/* An executor's event, checked. It is the `detail` of an ending. */
struct completion {
    const struct mc_event *event;
    const struct mc_extent *extents;
    const char *text; /* the message and the report */
    size_t text_bytes;
};

struct result {
    uint32_t cookie;
    uint16_t attempts;
    uint64_t submitted_ns;         /* 0 if it was refused at once */
    const struct library *library; /* of its last run */
    /* For the trace. */
    const struct job *job;
    const struct function *function;
    uint64_t released;
};

/* Settles one of the results that the queue is owed. */
void results_send(struct queue *queue, const struct result *result, const struct ending *ending);
void results_send_checkpoint(struct queue *queue, uint64_t released);

/* Gives how many results found room. */
uint32_t results_flush_backlog(struct queue *queue);
void results_discard(struct queue *queue);
/* Let clients see what was written, and wake those that sleep. */
void results_publish(struct daemon *daemon);

#endif
