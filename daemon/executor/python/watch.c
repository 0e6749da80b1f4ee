/* A Python body cannot be trusted to look at its stop flag, and one that never lets go of the GIL
 * holds up every other. So a watcher, which never takes the GIL, looks at the bodies that are
 * running. It sends a visitor in to interrupt those that are to stop, and ends the process if the
 * visitor does not come back. The control unit then finds the guilty task as after any crash. */
#include "daemon/executor/python/python.h"

#include "shm/base/fail.h"
#include "shm/base/text.h"

#define LOOK_NS (4 * MC_MS)
/* How long other tasks wait for the GIL while a task that should have stopped may be holding it. */
#define STOP_PATIENCE_NS (2 * MC_SECOND)
enum { LOOKS_A_VISIT = 50, LOOKS_UNTIL_IDLE = 250 };

struct guest {
    const struct mc_slot *_Atomic slot; /* from before its call takes the GIL */
    _Atomic uint32_t ticket;
    unsigned long thread; /* under the GIL: while it may be interrupted, or 0 */
    PyGILState_STATE state;
};

/* A process has one interpreter. */
static struct {
    struct guest guests[MC_SLOTS_MAX];
    struct mc_futex visit; /* 1 from the sending of the visitor to its return */
    struct mc_futex calls; /* so far */
    uint64_t hang_ns;
    PyObject *interruption;
} watch;

static struct guest *guest_of(const struct mc_call *call)
{
    return &watch.guests[mc_pass_of(call)->slot->stream->index];
}

void mc_python_enter(const struct mc_call *call)
{
    static _Thread_local bool is_known;
    struct guest *guest = guest_of(call);
    guest->ticket = call->stop.ticket;
    guest->slot = mc_pass_of(call)->slot;
    watch.calls.word++;
    mc_futex_wake(&watch.calls, 1);
    guest->state = PyGILState_Ensure();
    /* A hold that is never released keeps the thread's state, and with it what libraries cache. */
    if (!is_known)
        PyGILState_Ensure();
    is_known = true;
    guest->thread = PyThread_get_thread_ident();
}

void mc_python_leave(const struct mc_call *call)
{
    struct guest *guest = guest_of(call);
    if (!guest->thread) /* the interruption may not have been raised yet */
        PyThreadState_SetAsyncExc(PyThread_get_thread_ident(), NULL);
    guest->thread = 0;
    guest->slot = NULL;
    PyGILState_Release(guest->state);
}

static bool is_to_stop(const struct guest *guest)
{
    const struct mc_slot *slot = guest->slot;
    return slot && __atomic_load_n(&slot->stop_flag, __ATOMIC_RELAXED) == guest->ticket;
}

static void *visit(void *arg)
{
    for (;;) {
        mc_futex_await_change(&watch.visit, 0, 0);
        PyGILState_STATE state = PyGILState_Ensure();
        for (struct guest *guest = watch.guests; guest < watch.guests + MC_SLOTS_MAX; guest++) {
            if (guest->thread && is_to_stop(guest)) {
                PyThreadState_SetAsyncExc(guest->thread, watch.interruption);
                guest->thread = 0;
            }
        }
        PyGILState_Release(state);
        watch.visit.word = 0;
    }
    return arg;
}

/* Time is counted in looks, so a pause of the whole process ends nothing. */
static void *look(void *arg)
{
    for (uint64_t looks = 0, quiet = 0, held_ns = 0;; looks++) {
        mc_sleep_ns(LOOK_NS);
        uint32_t calls = watch.calls.word, running = 0, stopping = 0;
        for (uint32_t i = 0; i < MC_SLOTS_MAX; i++) {
            running += watch.guests[i].slot != NULL;
            stopping += is_to_stop(&watch.guests[i]);
        }
        quiet = running ? 0 : quiet + 1;
        if (quiet >= LOOKS_UNTIL_IDLE)
            mc_futex_await_change(&watch.calls, calls, 0);
        held_ns = running && watch.visit.word ? held_ns + LOOK_NS : 0;
        if (held_ns >= watch.hang_ns ||
            (held_ns >= STOP_PATIENCE_NS && stopping && running > stopping)) {
            struct mc_error cause;
            mc_error_set(&cause, MC_ERR_CRASHED, "a Python function hung for %s, holding the GIL",
                         mc_text_duration(held_ns).text);
            mc_uplink_abandon(&cause);
        }
        if (!watch.visit.word && (stopping || (running && looks % LOOKS_A_VISIT == 0))) {
            watch.visit.word = 1;
            mc_futex_wake(&watch.visit, 1);
        }
    }
    return arg;
}

int mc_python_start_watch(PyObject *interruption, uint64_t hang_ns, struct mc_error *err)
{
    pthread_t thread;
    if (watch.hang_ns)
        return 0;
    watch.interruption = interruption;
    watch.hang_ns = mc_max(hang_ns, MC_SECOND);
    if ((errno = pthread_create(&thread, NULL, visit, NULL)) ||
        (errno = pthread_create(&thread, NULL, look, NULL)))
        return mc_fail_errno(err, "cannot start a thread");
    return 0;
}
