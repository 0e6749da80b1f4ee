/* The signal functions with a state that a client has spoilt. */
#include "shm/base/numbers.h"
#include "tests/signal/rig.h"

#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { ROUNDS = 400 };

/* One word at a time, so that the rest still looks like a state that can be resumed. */
static void spoil(void *state, size_t size_bytes, unsigned *seed)
{
    static const int32_t words[] = {-1, -1000, 31, 1000, INT32_MAX, INT32_MIN};
    memcpy((int32_t *)state + rand_r(seed) % (size_bytes / sizeof(int32_t)),
           &words[rand_r(seed) % MC_COUNT(words)], sizeof(int32_t));
}

static void spoilt_state_stays_in_bounds(void **opaque)
{
    const struct subject *subject = *opaque;
    size_t size_bytes = find_function(subject->name)->host_state_bytes;
    struct mc_call call = open_call(subject);
    for (unsigned round = 0, seed = 1; round < ROUNDS; round++) {
        call.flags = round % 5 == 4 ? MC_CALL_LAST_BATCH : 0;
        int status = run_batch(subject, call, 1 + rand_r(&seed) % BATCH_MAX);
        assert_true(round || status == 0);
        if (status)
            memset(call.host_state, 0, size_bytes);
        spoil(call.host_state, size_bytes, &seed);
    }
    close_call(subject, &call);
}

/* The state is the phase, and each batch adds a whole number to it. So a month is one product. */
static void mixer_keeps_its_phase_for_a_month(void **opaque)
{
    (void)opaque;
    const struct subject mixer = {"shift", 0, {{.text = "1000003"}}};
    struct mc_call call = open_call(&mixer);
    assert_int_equal(run_batch(&mixer, call, BATCH_MAX), 0);
    uint64_t batches = UINT64_C(30) * 86400 * RATE / BATCH_MAX + 1;
    double turns = ldexp((double)(*(uint64_t *)call.host_state * batches), -64);
    assert_true(fabs(turns - (double)(batches * BATCH_MAX % RATE * 1000003 % RATE) / RATE) < 1e-6);
    close_call(&mixer, &call);
}

int main(void)
{
    const union mc_value none = {.text = ""}, pfa = {.real = 0.01};
    struct subject subjects[] = {
        {"window", 0, {{16}, {5}}},
        {"window", 9, {{16}, {5}}},
        {"fft", 2, {{16}}},
        {"fir", 0, {{3}, {20}, none}},
        {"fir", 2, {{1}, {150}, none}},
        {"resample", 2, {{6}, {4}}},
        {"demod", 2, {{0}, none}},
        {"iir", 2, {{.text = "9k"}, {.text = "1k"}, {3}, {.text = "75us"}}},
        {"channelize", 2, {{4}, {3}}},
        {"average", 3, {{70}}},
        {"transpose", 0, {{9}, {10}}},
        {"cfar", 0, {{6}, {2}, pfa}},
        {"cfar", 12, {{3}, {1}, pfa, {0}, {2}, {1}, {1}}},
    };
    struct CMUnitTest tests[1 + MC_COUNT(subjects)] = {
        cmocka_unit_test(mixer_keeps_its_phase_for_a_month)};
    for (size_t i = 0; i < MC_COUNT(subjects); i++)
        tests[1 + i] = (struct CMUnitTest){subjects[i].name, spoilt_state_stays_in_bounds,
                                           .initial_state = &subjects[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
