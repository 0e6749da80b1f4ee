/* Checking a job before anything runs. The planner is the daemon's own, run here so that a mistake
 * gets its line through a gateway too. */
#include "shm/base/value.h"
#include "shm/client/connection/arena.h"
#include "shm/flow/plan.h"
#include "tools/cli/color/color.h"
#include "tools/cli/submit/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A port's number in the flow. */
static int number_of(const struct cli_job *job, size_t step, int port)
{
    return mc_flow_steps(&job->space.flow)[step].first_port + port;
}

/* With no name, the first port that leads that way. */
static int find_port(const struct mc_signature *signature, const char *name, bool output,
                     struct mc_error *err)
{
    const char *noun = output ? "output" : "input";
    int first = output ? signature->first_output : signature->first_input;
    int port = name ? mc_signature_find_port(signature, name, err) : first;
    if (port < 0 && !name)
        return mc_fail(err, MC_ERR_INVALID, "%s has no %s", signature->name, noun);
    if (port >= 0 && signature->ports[port].output != output)
        return mc_fail(err, MC_ERR_INVALID, "port %s of %s is no %s", name, signature->name, noun);
    return port;
}

static int describe_steps(struct cli_job *job, struct cli_peer *peer, struct mc_error *err)
{
    struct mc_flow *flow = &job->space.flow;
    flow->step_count = job->file.step_count;
    for (uint32_t i = 0; i < flow->step_count; i++) {
        const struct mc_ini_entry *function = job->file.steps[i].function;
        int rc = cli_peer_describe(peer, function->value, &job->signatures[i], err);
        const struct mc_signature *signature = job->signatures[i];
        if (!rc && !signature->runnable)
            rc = mc_fail(err, MC_ERR_UNSUPPORTED, "%s has no body for the daemon's back end",
                         function->value);
        if (!rc && ((flow->port_count += signature->port_count) > MC_FLOW_PORTS_MAX ||
                    (flow->param_count += signature->param_count) > MC_FLOW_PARAMS_MAX))
            rc =
                mc_fail(err, MC_ERR_INVALID, "a flow has at most %d ports and %d parameters in all",
                        MC_FLOW_PORTS_MAX, MC_FLOW_PARAMS_MAX);
        if (rc)
            return mc_ini_blame(rc, function->place, err);
        mc_flow_set_step(flow, i, 0, signature);
    }
    return 0;
}

/* Give a step's parameters their values, and find the `input` and `output` that are none. */
static int check_params(struct cli_job *job, size_t step, struct mc_error *err)
{
    const struct mc_signature *signature = job->signatures[step];
    struct mc_flow *flow = &job->space.flow;
    union mc_number *values = mc_flow_params(flow) + mc_flow_steps(flow)[step].first_param;
    for (uint32_t i = 0; i < signature->param_count; i++)
        values[i] = signature->params[i].initial;
    for (struct mc_taskfile_item *item = job->file.items;
         item < job->file.items + job->file.item_count; item++) {
        if (item->step != step || item->role != MC_ITEM_PARAM)
            continue;
        const char *text = item->entry->value;
        int rc = 0, at = mc_signature_find_param(signature, item->entry->key, err);
        if (at < 0 && (rc = mc_taskfile_reread(&job->file, item, err)))
            return rc;
        if (at < 0)
            rc = item->role == MC_ITEM_PARAM ? at : 0;
        else if (signature->params[at].kind == MC_TEXT)
            values[at].integer = rc = mc_flow_add(flow, text, strlen(text) + 1, err);
        else
            rc = mc_param_parse(&signature->params[at], text, &values[at], err);
        if (rc < 0)
            return mc_ini_blame(rc, item->entry->place, err);
    }
    return 0;
}

static int check_format(const struct cli_port *port, const struct mc_ini_entry *format,
                        struct mc_error *err)
{
    int rc =
        cli_port_is(port, "graph")
            ? mc_value_choice(format->key, format->value, MC_GRAPH_FORMATS, &(uint32_t){0}, err)
            : mc_sample_options_check(&(struct mc_sample_options){.format = format->value}, err);
    enum mc_type type = mc_sample_type_of_format(format->value);
    if (!rc && type && !cli_port_fit(port, type))
        rc = mc_fail(err, MC_ERR_INVALID, "%s = %s, but the input '%s' takes %s", format->key,
                     format->value, port->spec->name, cli_join(port->types, "|").text);
    return mc_ini_blame(rc, format->place, err);
}

/* `header` and `fields` hold for every graph of the file. */
static int choose_options(const struct cli_job *job, struct cli_inlet *at,
                          const struct mc_ini_entry *format, struct mc_error *err)
{
    const struct mc_taskfile_step *step = &job->file.steps[at->step];
    const struct mc_ini_entry *partial = step->name
                                             ? mc_ini_entry(step->files, "partial")
                                             : mc_taskfile_find(&job->file, "params.partial");
    enum cli_rule rule = cli_rule_of(partial ? partial->value : NULL, NULL);
    at->tells_columns =
        partial && mc_signature_find_param(job->signatures[at->step], "columns", NULL) >= 0;
    at->options = (struct mc_graph_options){.format = format ? format->value : NULL,
                                            .header = mc_taskfile_value(&job->file, "header"),
                                            .fields = mc_taskfile_value(&job->file, "fields"),
                                            .rectangular = rule >= CLI_ROWS,
                                            .side = cli_rule_side(rule),
                                            .wide_offsets = !cli_port_takes(&at->port, MC_I32)};
    return format ? check_format(&at->port, format, err) : 0;
}

static int check_graph_keys(const struct cli_job *job, struct mc_error *err)
{
    const struct mc_ini_entry *header = mc_ini_entry(job->file.task, "header");
    const struct mc_ini_entry *fields = mc_ini_entry(job->file.task, "fields");
    if (header && mc_value_choice("header", header->value, MC_GRAPH_HEADERS, &(uint32_t){0}, err))
        return mc_ini_blame(MC_ERR_INVALID, header->place, err);
    if (fields && mc_graph_options_check(&(struct mc_graph_options){.fields = fields->value}, err))
        return mc_ini_blame(MC_ERR_INVALID, fields->place, err);
    return 0;
}

/* The keys that speak of the task's input, if that is samples, and of sound that is written. */
static int read_sample_keys(struct cli_job *job, struct mc_error *err)
{
    struct cli_inlet *at = &job->input.at;
    const char *keys[] = {"rate", "channels", "skip", "full_scale"};
    const char **values[] = {&at->samples.rate, &at->samples.channels, &at->samples.skip,
                             &at->samples.full_scale};
    for (size_t i = 0; i < MC_COUNT(keys); i++) {
        const struct mc_ini_entry *entry = mc_ini_entry(job->file.task, keys[i]);
        *values[i] = entry ? entry->value : NULL;
        if (entry && (!at->port.spec || cli_port_is(&at->port, "graph")))
            return mc_fail(err, MC_ERR_INVALID, "%s: %s is only for an `input` of samples",
                           entry->place, entry->key);
        if (entry && mc_sample_options_check(&at->samples, err))
            return mc_ini_blame(MC_ERR_INVALID, entry->place, err);
    }
    const struct mc_ini_entry *bits = mc_ini_entry(job->file.task, "bits");
    job->pipes_sound = bits && !cli_job_makes_sound(job) && cli_job_takes_stdout(job);
    at->needs_rate = job->pipes_sound || cli_job_makes_sound(job);
    job->bits = bits ? (uint32_t)strtoul(bits->value, NULL, 10) : 0;
    /* Sound that is written as floats lies within 1, whatever the recording's integers were. */
    if (at->needs_rate && at->port.spec && cli_port_is(&at->port, "samples") &&
        !at->samples.full_scale)
        at->samples.full_scale =
            cli_port_takes(&at->port, MC_F32) || cli_port_takes(&at->port, MC_CF32) ? "yes" : NULL;
    return 0;
}

/* Have a file (for a `source` of -1) or a link fill an input. A graph's file fills two. */
static int fill(struct cli_job *job, size_t step, int port, int source, struct mc_error *err)
{
    const struct mc_signature *signature = job->signatures[step];
    struct cli_port first = cli_port_at(signature, port);
    int end = port + 1 + (source < 0 && cli_port_is(&first, "graph"));
    for (; port < end && port < (int)signature->port_count; port++) {
        struct mc_payload *payload = mc_flow_ports(&job->space.flow) + number_of(job, step, port);
        if (payload->type)
            return mc_fail(err, MC_ERR_INVALID, "the input '%s' is filled already",
                           signature->ports[port].name);
        *payload = (struct mc_payload){.type = __builtin_ctz(signature->ports[port].types),
                                       .marks = source < 0 ? 0 : MC_LINKED,
                                       .source = source};
    }
    return 0;
}

static int bind_input(struct cli_job *job, struct mc_error *err)
{
    int port = find_port(job->signatures[0], NULL, false, err);
    const char *place = job->file.steps[0].function->place;
    if (port < 0)
        return mc_ini_blame(port, place, err);
    job->input.at.port = cli_port_at(job->signatures[0], port);
    job->input.number = port;
    if (job->file.stream && cli_port_is(&job->input.at.port, "graph"))
        return mc_fail(err, MC_ERR_INVALID, "%s: a graph does not stream; use mode = multi", place);
    return fill(job, 0, port, -1, err)
               ?: choose_options(job, &job->input.at, mc_ini_entry(job->file.task, "format"), err);
}

int cli_job_peek(const struct cli_binding *input, const char *path, enum mc_type *type_out,
                 struct mc_error *err)
{
    struct mc_sample_reader *reader = NULL;
    int rc = 0;
    if (!cli_port_is(&input->at.port, "graph") && cli_path_is_regular(path))
        rc = cli_inlet_open(&input->at, path, &reader, err);
    *type_out = reader ? mc_sample_reader_info(reader)->type : MC_NO_TYPE;
    mc_sample_reader_close(reader);
    return mc_ini_blame(rc, input->entry->place, err);
}

/* For input.PORT, format.PORT, and the other way round. */
static const struct mc_ini_entry *twin_of(const struct cli_job *job,
                                          const struct mc_taskfile_item *item)
{
    char key[64];
    snprintf(key, sizeof key, "%s.%s", item->role == MC_ITEM_INPUT ? "format" : "input",
             item->port);
    return mc_ini_entry(job->file.steps[item->step].files, key);
}

static int bind_shared(struct cli_job *job, const struct mc_taskfile_item *item, int port,
                       struct mc_error *err)
{
    const char *path = item->entry->value;
    int rc = cli_job_protect(job, &path, 1, err) ?: fill(job, item->step, port, -1, err);
    if (!rc && job->file.stream && port == job->signatures[item->step]->first_input)
        rc = mc_fail(err, MC_ERR_INVALID,
                     "the input '%s' takes the batches; link it, or leave it out", item->port);
    if (!rc && cli_path_drains_stdin(path) && job->stdin_readers++)
        rc = mc_fail(err, MC_ERR_INVALID, "standard input serves one input; name a file here");
    if (!rc && !cli_path_is_standard(path) && access(path, R_OK))
        rc = mc_fail_errno(err, "cannot open %s", path);
    if (rc)
        return mc_ini_blame(rc, item->entry->place, err);
    struct cli_binding *binding = &job->shared[job->shared_count++];
    *binding = (struct cli_binding){
        item->entry, .at = {item->step, .port = cli_port_at(job->signatures[item->step], port)}};
    binding->number = number_of(job, item->step, port);
    return choose_options(job, &binding->at, twin_of(job, item), err)
               ?: cli_job_peek(binding, path, &binding->type, err);
}

static int bind_link(struct cli_job *job, const struct mc_taskfile_item *link, int port,
                     struct mc_error *err)
{
    bool from_step = link->source != MC_SOURCE_TASK;
    size_t step = from_step ? link->source : 0;
    int source = find_port(job->signatures[step], link->source_port, from_step, err);
    if (source >= 0 && (link->step || port != job->signatures[0]->first_input))
        return fill(job, link->step, port, number_of(job, step, source), err);
    if (source < 0 || !from_step)
        return source < 0 ? source : 0;
    return mc_fail(err, MC_ERR_INVALID,
                   "the first step takes the flow's input, so %.100s would make a cycle or come "
                   "too late; put first a step that takes @task",
                   link->entry->value);
}

static int bind_item(struct cli_job *job, struct mc_taskfile_item *item, struct mc_error *err)
{
    const struct mc_signature *signature = job->signatures[item->step];
    if (item->role == MC_ITEM_FORMAT && !twin_of(job, item))
        return mc_fail(err, MC_ERR_INVALID, "%s: %s needs an input.%s", item->entry->place,
                       item->entry->key, item->port);
    if (item->role == MC_ITEM_PARAM || item->role == MC_ITEM_FORMAT)
        return 0;
    int port = find_port(signature, item->port, item->role == MC_ITEM_OUTPUT, err);
    if (port < 0 || item->role == MC_ITEM_LINK)
        return mc_ini_blame(port < 0 ? port : bind_link(job, item, port, err), item->entry->place,
                            err);
    if (item->role == MC_ITEM_INPUT)
        return bind_shared(job, item, port, err);
    /* A channel knows outputs by name, but for the one that every pipeline gives. */
    bool is_main = job->file.stream && item->step + 1 == job->file.step_count &&
                   port == signature->first_output;
    item->port = is_main ? NULL : signature->ports[port].name;
    job->outputs[job->output_count++] =
        (struct cli_binding){item->entry,
                             {item->step, .port = cli_port_at(signature, port)},
                             .number = number_of(job, item->step, port),
                             .item = item - job->file.items};
    return 0;
}

/* A first input that nothing fills takes the step before. Any output may serve a link. */
static int complete_step(struct cli_job *job, size_t step, struct mc_error *err)
{
    const struct mc_signature *signature = job->signatures[step];
    struct mc_payload *ports = mc_flow_ports(&job->space.flow) + number_of(job, step, 0);
    int before = step ? job->signatures[step - 1]->first_output : -1;
    for (int i = 0; i < (int)signature->port_count; i++) {
        const struct mc_port_spec *spec = &signature->ports[i];
        bool is_first = i == signature->first_input, is_main = is_first && !step;
        if (spec->output)
            ports[i].type = MC_U8;
        else if (!ports[i].type && is_first && before >= 0)
            fill(job, step, i, number_of(job, step - 1, before), err);
        else if (!ports[i].type && !spec->optional)
            return mc_fail(
                err, MC_ERR_INVALID, "%s: %s needs data for '%s'; add input%s%s = FILE%s",
                job->file.steps[step].function->place, signature->name, spec->name,
                is_main ? "" : ".", is_main ? "" : spec->name,
                is_main || !job->file.steps[step].name ? "" : ", or a link: @STEP or @task");
    }
    return 0;
}

/* Those that are named, and those that the last step gives in any case. */
static int count_outputs(const struct cli_job *job, struct mc_error *err)
{
    size_t last = job->file.step_count - 1, count = 0;
    const struct mc_signature *signature = job->signatures[last];
    bool goes[MC_FLOW_PORTS_MAX] = {0};
    for (int i = 0; i < (int)signature->port_count; i++)
        count += goes[number_of(job, last, i)] =
            signature->ports[i].output &&
            (!signature->ports[i].optional || (job->file.stream && i == signature->first_output));
    for (const struct cli_binding *at = job->outputs; at < job->outputs + job->output_count; at++) {
        count += !goes[at->number];
        goes[at->number] = true;
        if (count > MC_LEASE_MAX)
            return mc_fail(
                err, MC_ERR_TOO_LARGE,
                "%s: a flow gives at most %d outputs, the last step's among them; ask for fewer",
                at->entry->place, MC_LEASE_MAX);
    }
    return 0;
}

static int plan_steps(const struct cli_job *job, enum mc_type type, union mc_flow_space *space,
                      struct mc_error *err)
{
    struct mc_step_plan steps[MC_STEPS_MAX];
    struct mc_plan plan = {.steps = steps};
    *space = job->space;
    for (size_t i = 0; i < job->file.step_count; i++)
        steps[i].signature = job->signatures[i];
    for (size_t i = 0; i <= job->shared_count; i++) {
        const struct cli_binding *input = i ? &job->shared[i - 1] : &job->input;
        if (input->at.port.spec && cli_port_takes(&input->at.port, input->type ?: type))
            mc_flow_ports(&space->flow)[input->number].type = input->type ?: type;
    }
    int rc = mc_flow_plan(&space->flow, &plan, err);
    return mc_ini_blame(rc, mc_taskfile_place(&job->file, plan.culprit), err);
}

int cli_job_plan(const struct cli_job *job, enum mc_type type, struct mc_error *err)
{
    union mc_flow_space space;
    int rc = plan_steps(job, type, &space, err);
    if (rc) /* a function of [task] is left to refuse each input itself */
        return job->file.steps[0].name ? rc : 0;
    for (size_t i = 0; !rc && i < job->output_count; i++)
        rc = cli_job_check_type(&job->outputs[i],
                                mc_flow_ports(&space.flow)[job->outputs[i].number].type, err);
    return rc;
}

int cli_job_check(struct cli_job *job, struct cli_peer *peer, struct mc_error *err)
{
    struct mc_taskfile *file = &job->file;
    int rc = check_graph_keys(job, err) ?: describe_steps(job, peer, err);
    for (size_t i = 0; !rc && i < file->step_count; i++)
        rc = check_params(job, i, err);
    if (!rc && (file->stream || job->input.entry))
        rc = bind_input(job, err);
    for (size_t i = 0; !rc && i < file->item_count; i++)
        rc = bind_item(job, &file->items[i], err);
    for (size_t i = 0; !rc && i < file->step_count; i++)
        rc = complete_step(job, i, err);
    if (rc || (rc = count_outputs(job, err)) || (rc = read_sample_keys(job, err)) ||
        (rc = cli_job_check_outputs(job, err)))
        return rc;
    if (job->input.at.needs_rate && job->inputs.count == 1 &&
        (rc = cli_job_peek(&job->input, job->inputs.items[0], &(enum mc_type){0}, err)))
        return rc;
    /* The inputs may differ in type, so only what fails for every type is refused here. */
    union mc_flow_space space;
    rc = cli_job_plan(job, MC_F32, err);
    for (enum mc_type type = MC_U8; rc && mc_type_size(type); type++)
        if (!plan_steps(job, type, &space, NULL))
            rc = cli_job_plan(job, type, err);
    return rc;
}
