#include "shm/wire/pace.h"
#include "tests/support/check.h"

#define SPIN_NS (2 * MC_MS)

/* Gives the time of the last arrival. Each task's result is work too, just after it. */
static uint64_t arrive(struct mc_pace *pace, uint64_t gap_ns, int count, uint64_t spin_ns)
{
    uint64_t now_ns = mc_max(pace->worked_ns, 1000 * MC_SECOND);
    while (count--) {
        mc_pace_note_work(pace, now_ns += gap_ns, spin_ns);
        mc_pace_note_work(pace, now_ns += 10 * MC_US, spin_ns);
    }
    return now_ns;
}

TEST(loop_sleeps_through_most_of_a_gap_and_is_awake_at_its_end)
{
    struct mc_pace pace = {0};
    uint64_t last_ns = arrive(&pace, 20 * MC_MS, 3, SPIN_NS);
    assert_in_range(mc_pace_due_ns(&pace, last_ns + SPIN_NS, SPIN_NS) - last_ns, 18 * MC_MS,
                    19 * MC_MS);
    assert_int_equal(mc_pace_due_ns(&pace, last_ns + 21 * MC_MS, SPIN_NS), last_ns + 21 * MC_MS);
}

TEST(loop_sleeps_on_when_the_work_does_not_come)
{
    struct mc_pace pace = {0};
    uint64_t last_ns = arrive(&pace, 20 * MC_MS, 10, SPIN_NS);
    assert_int_equal(mc_pace_due_ns(&pace, last_ns + 22 * MC_MS, SPIN_NS), MC_NEVER);
}

TEST(new_gaps_replace_the_old)
{
    struct mc_pace pace = {0};
    arrive(&pace, 3 * MC_MS, 10, SPIN_NS);
    uint64_t last_ns = arrive(&pace, 40 * MC_MS, 4, SPIN_NS);
    assert_true(mc_pace_due_ns(&pace, last_ns + SPIN_NS, SPIN_NS) > last_ns + 35 * MC_MS);
}

TEST(nothing_is_due_after_long_gaps_or_without_spinning)
{
    struct mc_pace rare = {0}, crowded = {0};
    assert_int_equal(mc_pace_due_ns(&rare, arrive(&rare, MC_SECOND, 10, SPIN_NS), SPIN_NS),
                     MC_NEVER);
    assert_int_equal(mc_pace_due_ns(&crowded, arrive(&crowded, 20 * MC_MS, 10, SPIN_NS), 0),
                     MC_NEVER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loop_sleeps_through_most_of_a_gap_and_is_awake_at_its_end),
        cmocka_unit_test(loop_sleeps_on_when_the_work_does_not_come),
        cmocka_unit_test(new_gaps_replace_the_old),
        cmocka_unit_test(nothing_is_due_after_long_gaps_or_without_spinning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
