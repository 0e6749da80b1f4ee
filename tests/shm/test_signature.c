#include "shm/flow/plan.h"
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

struct call {
    const struct mc_signature *signature;
    struct mc_payload ports[MC_PORTS_MAX];
    union mc_number params[MC_PARAMS_MAX];
    struct mc_needs plan;
};

static struct call call_with(enum mc_type type, uint64_t length)
{
    struct call call = {.signature = filter, .ports[IN] = {.type = type, .length = length}};
    for (uint32_t i = 0; i < filter->param_count; i++)
        call.params[i] = filter->params[i].initial;
    return call;
}

static int plan(struct call *call)
{
    return mc_signature_plan(filter, call->ports, NULL, call->params, &call->plan, ERR);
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
    struct call call = call_with(MC_I16, 101);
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
        struct call call = call_with(pairs[i][0], 8);
        assert_ok(plan(&call));
        assert_int_equal(call.ports[OUT].type, pairs[i][1]);
    }
}

TEST(plan_refuses_bad_inputs_and_parameters)
{
    struct call call = call_with(MC_NO_TYPE, 0);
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

static union mc_flow_space space;
static struct mc_step_plan planned[MC_STEPS_MAX];
static struct mc_plan flow_plan = {.steps = planned};

/* Filters, each of which takes the output of the step in `sources`, or with -1 this input. */
static int plan_flow(const int *sources, uint32_t count, enum mc_type type)
{
    struct mc_flow *flow = &space.flow;
    *flow = (struct mc_flow){count, count * filter->port_count, count * filter->param_count, 0};
    for (uint32_t i = 0; i < count; i++) {
        struct call call = call_with(type, 1000);
        call.ports[IN].marks = sources[i] < 0 ? 0 : MC_LINKED;
        call.ports[IN].source = sources[i] * filter->port_count + OUT;
        struct mc_step step = mc_flow_set_step(flow, i, 0, planned[i].signature = filter);
        memcpy(mc_flow_ports(flow) + step.first_port, call.ports,
               step.port_count * sizeof *call.ports);
        memcpy(mc_flow_params(flow) + step.first_param, call.params,
               step.param_count * sizeof *call.params);
    }
    require(mc_flow_is_whole(flow, mc_flow_bytes(flow)));
    return mc_flow_plan(flow, &flow_plan, ERR);
}

TEST(flow_feeds_each_bound_to_the_steps_that_take_it)
{
    assert_ok(plan_flow((int[]){-1, 2, 0}, 3, MC_I16));
    assert_memory_equal(flow_plan.order, ((uint8_t[]){0, 2, 1}), 3);
    assert_int_equal(mc_flow_ports(&space.flow)[filter->port_count + OUT].length, 125);
    mc_flow_lay_out(&space.flow, true, &flow_plan, NULL);
    assert_int_equal(flow_plan.checkpoint_bytes, 3 * MC_ALIGNMENT);
    assert_fails(plan_flow((int[]){-1, 0}, 2, MC_CI16), MC_ERR_INVALID, "port in");
    assert_int_equal(flow_plan.culprit, 1);
}

TEST(cycle_is_laid_on_a_step_that_is_part_of_it)
{
    assert_fails(plan_flow((int[]){-1, 3, 3, 2}, 4, MC_F32), MC_ERR_INVALID, "cycle");
    assert_in_range(flow_plan.culprit, 2, 3);
    assert_fails(plan_flow((int[]){0}, 1, MC_F32), MC_ERR_INVALID, "cycle");
}

static int check_room(struct call *call, const struct call *opened)
{
    assert_ok(plan(call));
    return mc_step_check_room(filter, call->ports, &call->plan, opened->ports, &opened->plan, ERR);
}

TEST(batch_may_need_no_more_than_the_opening)
{
    struct call opened = call_with(MC_F32, 1000);
    assert_ok(plan(&opened));
    struct call call = opened;
    call.params[DECIMATE].integer = 4;
    assert_ok(check_room(&call, &opened));
    call.params[DECIMATE].integer = 1;
    assert_fails(check_room(&call, &opened), MC_ERR_INVALID, "more memory");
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
        cmocka_unit_test(flow_feeds_each_bound_to_the_steps_that_take_it),
        cmocka_unit_test(cycle_is_laid_on_a_step_that_is_part_of_it),
        cmocka_unit_test(batch_may_need_no_more_than_the_opening),
    };
    int failed = cmocka_run_group_tests(tests, set_up, NULL);
    mc_signature_destroy(filter);
    return failed;
}
