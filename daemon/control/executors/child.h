/* One executor process: its start, its messages and its end. */
#ifndef MC_CONTROL_CHILD_H
#define MC_CONTROL_CHILD_H

#include "daemon/control/core/model.h"
#include "daemon/control/plugins/library.h"

#include <systemd/sd-event.h>

struct fleet;

/* A user's pool as shared memory. */
struct segment {
    int fd; /* or -1 */
    uint32_t number;
    uint64_t mapped_bytes; /* the most that it can ever have */
    uint64_t size_bytes;   /* of the chunks that have memory */
    uint8_t *chunks;       /* the state of each */
    uint32_t chunk_end;    /* the file has none beyond */
};

enum chunk_state {
    CHUNK_ABSENT,
    CHUNK_COMING,
    CHUNK_HELD,
    CHUNK_LEAVING, /* executors may still have it pinned */
    CHUNK_GOING,
};

/* An executor's event, checked. It is the `detail` of an ending. */
struct completion {
    const struct mc_event *event;
    const char *text;  /* the message and the report, after the shapes */
    size_t size_bytes; /* of all that follows the event */
};

enum child_stage { CHILD_SETTING_UP, CHILD_LOADING, CHILD_WARMING, CHILD_READY };

struct child {
    struct executor executor;
    struct fleet *fleet;
    struct mc_link link;
    pid_t pid;
    int socket;
    int tether[2]; /* a pipe that kills its process group by closing; or -1 */
    sd_event_source *on_socket, *on_exit;
    struct mc_executor_page *page;
    struct mc_ring commands, events;
    bool unflushed;
    struct mc_link outbox;                 /* descriptors that its socket has had no room for */
    uint64_t extents[MC_EXTENTS_MAX / 64]; /* a bit for each that it was given */

    bool in_python;
    enum child_stage stage;
    uint64_t pin_by_ns; /* while it is ready but still pins the pools; otherwise 0 */
    struct swap *swap;  /* that it is tried for, or NULL */
    /* It loads `wanted` in order, leaving out a library whose name an earlier one has taken. */
    struct lineup wanted, loaded;
    uint32_t next_wanted;
    uint32_t firsts[2 * LIBRARIES_MAX]; /* the number of each loaded library's first function */
    uint32_t function_count;

    bool has_served;
    bool lingers;     /* it was retired unused, and has yet to be told to quit */
    uint64_t kill_ns; /* when a dying one gets its signal; 0 if none is owed */
    uint64_t heartbeat;
    uint64_t still_ns; /* how long it has shown no progress */
    bool at_fault;
    struct mc_error cause; /* of its death, if known before it is reaped */
    uint64_t note;         /* the number, plus 1, of the note on its death */
};

static inline struct child *child_of(const struct executor *executor)
{
    return MC_CONTAINER(executor, struct child, executor);
}

/* What it is loading, or died on; or NULL. */
static inline struct library *child_loading(const struct child *child)
{
    return child->stage == CHILD_LOADING ? child->wanted.libraries[child->next_wanted] : NULL;
}

/* Of one that has died: its interpreter never came as far as the executor. */
static inline bool child_lacks_python(const struct child *child)
{
    return child->in_python && child->stage == CHILD_SETTING_UP &&
           child->cause.code == MC_ERR_CRASHED;
}

/* program.c */
struct program {
    char *words[5]; /* ended by NULL; the first may be a name to find on the PATH */
    char paths[3][PATH_MAX];
};
int program_choose(const struct mc_settings *settings, bool in_python, struct program *program,
                   struct mc_error *err);

int child_start(struct fleet *fleet, const struct lineup *wanted, struct swap *swap,
                struct child **child_out, struct mc_error *err);
/* Kill it for a cause that `at_fault` lays on the code that it ran. The core is not on the stack.
 */
MC_PRINTF(3) void child_fail(struct child *child, bool at_fault, const char *format, ...);

/* The same while the core is on the stack: the loop then sees it die. */
void child_abandon(struct child *child, const char *cause);

/* The executor sees commands after child_flush(). A dying one takes only those that free things. */
void child_command(struct child *child, struct mc_command *command, const struct mc_flow *flow);
/* A command with the descriptor that it is about. Takes over `packet`. */
void child_give(struct child *child, struct mc_command *command, json_t *packet, int fd);
void child_flush(struct child *child);
void child_empty_outbox(struct child *child);
/* Pass its events to the core. True if there were any. */
bool child_poll(struct child *child);

#endif
