#include "shm/flow/formula.h"
#include "tests/support/check.h"

#include <string.h>

static const char *const names[] = {"in", "in.bytes", NULL, "n", "minimum"};
static const double values[] = {10, 40, 99, 4, 7};

static int compile(const char *text, struct mc_formula **formula_out)
{
    return mc_formula_create(text, names, MC_COUNT(names), formula_out, ERR);
}

static uint64_t value_of(const char *text)
{
    struct mc_formula *formula;
    assert_ok(compile(text, &formula));
    uint64_t value = mc_formula_evaluate(formula, values);
    mc_formula_destroy(formula);
    return value;
}

TEST(operators_bind_as_in_c)
{
    assert_int_equal(value_of("1 + 2 * 3"), 7);
    assert_int_equal(value_of("(1 + 2) * 3"), 9);
    assert_int_equal(value_of("20 - 5 - 3"), 12);
    assert_int_equal(value_of("64 / 4 / 2"), 8);
    assert_int_equal(value_of("1 + 1 == 2"), 1);
    assert_int_equal(value_of("(n < in) * 5 + (n > in) * 9"), 5);
    assert_int_equal(value_of(" max(min(in, n), 3)\n"), 4);
    assert_int_equal(value_of("2 * floor(7 / 2) + floor(0 - 0.5)"), 5);
}

TEST(names_are_matched_whole)
{
    assert_int_equal(value_of("in.bytes - in"), 30);
    assert_int_equal(value_of("minimum"), 7);
}

TEST(only_the_result_is_rounded_and_upwards)
{
    assert_int_equal(value_of("in / n"), 3);
    assert_int_equal(value_of("in / n * n"), 10);
    assert_int_equal(value_of("0.25 * in"), 3);
}

TEST(every_result_is_a_size)
{
    assert_int_equal(value_of(NULL), 0);
    assert_int_equal(value_of(""), 0);
    assert_int_equal(value_of("n - in"), 0);
    assert_int_equal(value_of("0 / 0"), 0);
    assert_int_equal(value_of("1 / 0"), MC_FORMULA_MAX);
    assert_int_equal(value_of("99999999999 * 99999999999"), MC_FORMULA_MAX);
}

TEST(bad_formula_is_refused_at_its_place)
{
    struct mc_formula *formula;
    assert_fails(compile("in + out * 2", &formula), MC_ERR_INVALID, "at \"out * 2\"");
    for (const char *const *text =
             OPTIONS("in +", "(in", "in)", "in n", "min(1)", "-1", "in.", " ");
         *text; text++)
        assert_fails(compile(*text, &formula), MC_ERR_INVALID, "goes wrong");
}

TEST(huge_formula_is_refused)
{
    struct mc_formula *formula;
    char text[202] = "";
    memset(text, '(', 100);
    text[100] = '1';
    memset(text + 101, ')', 100);
    assert_fails(compile(text, &formula), MC_ERR_INVALID, "goes wrong");
    char sum[400] = "";
    for (size_t i = 0; i < sizeof sum - 1; i++)
        sum[i] = "1+"[i % 2];
    assert_fails(compile(sum, &formula), MC_ERR_INVALID, "at most 256");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_c),
        cmocka_unit_test(names_are_matched_whole),
        cmocka_unit_test(only_the_result_is_rounded_and_upwards),
        cmocka_unit_test(every_result_is_a_size),
        cmocka_unit_test(bad_formula_is_refused_at_its_place),
        cmocka_unit_test(huge_formula_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
