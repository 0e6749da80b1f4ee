#include "shm/chain.h"
#include "tests/support/check.h"

#include <string.h>

enum { IN, TAPS, OUT, PEAKS };
enum { DECIMATE, GAIN, WINDOW, EXACT };

/* With ' for ". */
static const char filter_text[] =
    "{'name': 'demo.filter', 'scratch_bytes': 'in.bytes', 'state_bytes': 'taps * 4',"
    " 'host_state_bytes': 8, 'max_batch': 1000, 'ports': ["
    " {'name': 'in', 'types': ['f32', 'i16', 'ci16']},"
    " {'name': 'taps', 'optional': true, 'types': ['f32'], 'width': '2'},"
    " {'name': 'out', 'output': true, 'types': ['f32', 'cf32'], 'max_length': 'in / decimate'},"
    " {'name': 'peaks', 'output': true, 'optional': true, 'types': ['u64'], 'max_length': '6',"
    "  'width': '3'}], 'params': ["
    " {'name': 'decimate', 'type': 'integer', 'default': '2', 'min': 1, 'max': 16},"
    " {'name': 'gain', 'type': 'real', 'default': '0.5'},"
    " {'name': 'window', 'type': 'choice', 'default': 'hann', 'choices': ['flat', 'hann']},"
    " {'name': 'exact', 'type': 'boolean', 'default': 'yes'}]}";

static struct mc_signature *filter;

static int create(const char *text, struct mc_signature **signature_out)
{
    char quoted[1024] = "";
    for (size_t i = 0; text[i]; i++)
        quoted[i] = text[i] == '\'' ? '"' : text[i];
    json_t *json = json_loads(quoted, 0, NULL);
    require(json);
    int rc = mc_signature_create(json, signature_out, ERR);
    json_decref(json);
    return rc;
}

static struct mc_step call_with(enum mc_type type, uint64_t length)
{
    struct mc_step call = {.signature = filter, .ports[IN] = {.type = type, .length = length}};
    for (uint32_t i = 0; i < filter->param_count; i++)
        call.params[i] = filter->params[i].initial;
    return call;
}

static int plan(struct mc_step *call)
{
    return mc_signature_plan(filter, call->ports, call->params, &call->plan, ERR);
}

TEST(description_gives_ports_and_defaults)
{
    assert_int_equal(filter->first_input, IN);
    assert_int_equal(filter->first_output, OUT);
    assert_int_equal(filter->max_batch, MC_GROUP_MAX);
    assert_int_equal(filter->params[DECIMATE].initial.integer, 2);
    assert_true(filter->params[GAIN].initial.real == 0.5);
    assert_int_equal(filter->params[WINDOW].initial.integer, 1);
    assert_int_equal(filter->params[EXACT].initial.integer, 1);
}

TEST(bad_description_is_refused_with_the_function)
{
    struct mc_signature *signature;
    assert_fails(create("{'name': 'a.b', 'ports': [{'name': 'in', 'types': ['f7']}]}", &signature),
                 MC_ERR_INVALID, "a.b: port in lists no type");
    assert_fails(create("{'params': [{'name': 'n', 'type': 'integer', 'default': '0', 'min': 1,"
                        " 'max': 2}]}",
                        &signature),
                 MC_ERR_INVALID, "default");
    assert_fails(create("{'ports': [{'name': 'out', 'output': true, 'types': ['u8'],"
                        " 'max_length': 'out'}]}",
                        &signature),
                 MC_ERR_INVALID, "formula");
    assert_fails(create("{'ports': [0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]}", &signature),
                 MC_ERR_INVALID, "17 ports");
}

TEST(misspelt_name_gets_the_nearest)
{
    assert_int_equal(mc_signature_find_port(filter, "peaks", ERR), PEAKS);
    assert_int_equal(mc_signature_find_param(filter, "gain", ERR), GAIN);
    assert_fails(mc_signature_find_port(filter, "tapz", ERR), MC_ERR_INVALID, "'taps'");
    assert_fails(mc_signature_find_param(filter, "decimat", ERR), MC_ERR_INVALID, "'decimate'");
}

TEST(bad_value_gets_the_range_and_changes_nothing)
{
    union mc_number value = {.integer = 7};
    assert_fails(mc_param_parse(&filter->params[DECIMATE], "17", &value, ERR), MC_ERR_INVALID,
                 "1 to 16");
    assert_fails(mc_param_parse(&filter->params[WINDOW], "han", &value, ERR), MC_ERR_INVALID,
                 "flat or hann");
    assert_fails(mc_param_parse(&filter->params[GAIN], "nan", &value, ERR), MC_ERR_INVALID, "gain");
    assert_int_equal(value.integer, 7);
}

TEST(plan_sizes_the_outputs_that_are_wanted)
{
    struct mc_step call = call_with(MC_I16, 101);
    assert_ok(plan(&call));
    assert_int_equal(call.ports[OUT].length, 51);
    assert_int_equal(call.plan.scratch_bytes, 202);
    assert_int_equal(call.plan.state_bytes, 0);
    assert_int_equal(call.ports[PEAKS].type, MC_NO_TYPE);
    call.ports[PEAKS].type = MC_U8;
    assert_ok(plan(&call));
    assert_int_equal(call.ports[PEAKS].type, MC_U64);
    assert_int_equal(call.ports[PEAKS].width, 3);
}

TEST(output_is_real_or_complex_as_the_input_is)
{
    static const enum mc_type pairs[][2] = {{MC_F32, MC_F32}, {MC_I16, MC_F32}, {MC_CI16, MC_CF32}};
    for (size_t i = 0; i < MC_COUNT(pairs); i++) {
        struct mc_step call = call_with(pairs[i][0], 8);
        assert_ok(plan(&call));
        assert_int_equal(call.ports[OUT].type, pairs[i][1]);
    }
}

TEST(plan_refuses_bad_inputs_and_parameters)
{
    struct mc_step call = call_with(MC_NO_TYPE, 0);
    assert_fails(plan(&call), MC_ERR_INVALID, "needs an input at port in");
    call = call_with(MC_U8, 8);
    assert_fails(plan(&call), MC_ERR_INVALID, "use i16, f32, ci16");
    call.ports[IN].type = 200;
    assert_fails(plan(&call), MC_ERR_INVALID, "cannot take");
    call = call_with(MC_F32, UINT64_MAX);
    assert_fails(plan(&call), MC_ERR_INVALID, "port in");
    call = call_with(MC_F32, 8);
    call.ports[TAPS] = (struct mc_payload){.type = MC_F32, .length = 3};
    assert_fails(plan(&call), MC_ERR_INVALID, "rows of 2");
    call = call_with(MC_F32, 8);
    call.params[DECIMATE].integer = 0;
    assert_fails(plan(&call), MC_ERR_INVALID, "decimate = 0");
}

TEST(chain_feeds_each_bound_to_the_next_step)
{
    static struct mc_chain chain;
    assert_fails(mc_chain_plan(&chain, ERR), MC_ERR_INVALID, "at least one step");
    chain.step_count = 2;
    chain.steps[0] = call_with(MC_I16, 1000);
    chain.steps[1] = call_with(MC_NO_TYPE, 0);
    assert_ok(mc_chain_plan(&chain, ERR));
    assert_int_equal(mc_step_output(&chain.steps[1])->length, 250);
    assert_int_equal(chain.param_count, 8);
    assert_int_equal(chain.checkpoint_bytes, 2 * MC_ALIGNMENT);
    chain.steps[0].ports[IN].type = MC_CI16;
    assert_fails(mc_chain_plan(&chain, ERR), MC_ERR_INVALID, "step 2: port in");
}

TEST(batch_may_need_no_more_than_the_opening)
{
    struct mc_step opened = call_with(MC_F32, 1000);
    assert_ok(plan(&opened));
    struct mc_step call = opened;
    call.params[DECIMATE].integer = 4;
    assert_ok(mc_step_plan_within(&call, &opened, ERR));
    call.params[DECIMATE].integer = 1;
    assert_fails(mc_step_plan_within(&call, &opened, ERR), MC_ERR_INVALID, "more memory");
}

static int set_up(void **state)
{
    (void)state;
    return create(filter_text, &filter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(description_gives_ports_and_defaults),
        cmocka_unit_test(bad_description_is_refused_with_the_function),
        cmocka_unit_test(misspelt_name_gets_the_nearest),
        cmocka_unit_test(bad_value_gets_the_range_and_changes_nothing),
        cmocka_unit_test(plan_sizes_the_outputs_that_are_wanted),
        cmocka_unit_test(output_is_real_or_complex_as_the_input_is),
        cmocka_unit_test(plan_refuses_bad_inputs_and_parameters),
        cmocka_unit_test(chain_feeds_each_bound_to_the_next_step),
        cmocka_unit_test(batch_may_need_no_more_than_the_opening),
    };
    int failed = cmocka_run_group_tests(tests, set_up, NULL);
    mc_signature_destroy(filter);
    return failed;
}
