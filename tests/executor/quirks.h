/* The values of the parameter `how` of quirks.peek and quirks.misbehave. */
#ifndef MC_TESTS_EXECUTOR_QUIRKS_H
#define MC_TESTS_EXECUTOR_QUIRKS_H

/* quirks.join gives this many elements of its first input, then of its second, and so on. */
enum { STRIPE = 256 };

enum { PINNED, SCRATCH };
enum {
    BEHAVES,
    TOO_LONG,
    STORES_TOO_LONG,
    STORES_SHORT,
    DEVICE_STATUS,
    SILENT,
    FALSE_STOP,
    CHATTY,
    EXITS,
    FALSE_END,
    FALSE_LOSS,
    SEGFAULTS,
};

#endif
