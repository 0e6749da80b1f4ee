/* The values of the parameter `how` of quirks.peek and quirks.misbehave. */
#ifndef MC_TESTS_EXECUTOR_QUIRKS_H
#define MC_TESTS_EXECUTOR_QUIRKS_H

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
};

#endif
