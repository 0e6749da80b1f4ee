#include "tools/cli/color/color.h"

#include <stdlib.h>

static json_t *describe_graph(const struct cli_color_facts *facts)
{
    const struct mc_graph *graph = facts->graph;
    json_t *all = json_pack("{si sI si sb ss sI sI si si sf sf}", "vertices",
                            cli_rule_count(facts->rule, graph), "edges", (json_int_t)graph->edges,
                            "colors", facts->verdict.colors, "valid", facts->verdict.valid,
                            "format", graph->format, "loops", (json_int_t)graph->loops, "repeats",
                            (json_int_t)graph->repeats, "smallest_class", facts->verdict.smallest,
                            "largest_class", facts->verdict.largest, "read_ms",
                            cli_ms(facts->read_ns), "verify_ms", cli_ms(facts->verify_ns));
    const struct mc_graph_field *ends = graph->fields;
    if (ends[0].number)
        json_object_set_new(
            all, "fields",
            json_pack("[II]", (json_int_t)ends[0].number, (json_int_t)ends[1].number));
    if (*ends[0].heading.text || *ends[1].heading.text)
        json_object_set_new(all, "headings",
                            json_pack("[ss]", ends[0].heading.text, ends[1].heading.text));
    if (facts->rule >= CLI_ROWS)
        json_object_update_new(
            all, json_pack("{si si}", "rows", graph->rows, "columns", graph->columns));
    return all;
}

/* The plugin's report never overrides what was checked here. */
static json_t *describe(const struct cli_color_facts *facts)
{
    json_t *all = describe_graph(facts);
    const struct cli_result *result = facts->result;
    json_object_update_new(all, json_pack("{sn ss?}", "algorithm", "backend", facts->backend));
    if (!result)
        return all;
    json_t *report = json_loads(result->report, 0, NULL);
    json_object_set(all, "algorithm", json_object_get(report, "algorithm"));
    json_object_update_new(all, json_pack("{sI sf sf}", "attempts", (json_int_t)result->attempts,
                                          "wait_ms", cli_ms(result->wait_ns), "run_ms",
                                          cli_ms(result->run_ns)));
    json_object_update_missing_new(all, report);
    return all;
}

static void print_graph(FILE *out, const struct cli_color_facts *facts)
{
    const struct mc_graph *graph = facts->graph;
    char size[96], dropped[96] = "", taken[256] = "";
    unsigned long long edges = graph->edges, loops = graph->loops, repeats = graph->repeats;
    if (facts->rule >= CLI_ROWS)
        snprintf(size, sizeof size, "%d x %d, %llu entr%s", graph->rows, graph->columns, edges,
                 edges == 1 ? "y" : "ies");
    else
        snprintf(size, sizeof size, "%d vert%s, %llu edge%s", graph->rows,
                 graph->rows == 1 ? "ex" : "ices", edges, cli_plural(edges));
    if (loops || repeats)
        snprintf(dropped, sizeof dropped, "; dropped %llu loop%s and %llu repeat%s", loops,
                 cli_plural(loops), repeats, cli_plural(repeats));
    const struct mc_graph_field *ends = graph->fields;
    if (*ends[0].heading.text || *ends[1].heading.text)
        snprintf(taken, sizeof taken, ", columns %zu '%s' and %zu '%s'", ends[0].number,
                 ends[0].heading.text, ends[1].number, ends[1].heading.text);
    else if (ends[0].number)
        snprintf(taken, sizeof taken, ", columns %zu and %zu", ends[0].number, ends[1].number);
    cli_line(out, "%s: %s (%s%s, read in %s%s)", facts->path, size, graph->format, taken,
             mc_text_duration(facts->read_ns).text, dropped);
}

static void print_rounds(FILE *out, const json_t *all)
{
    const json_t *rounds = json_object_get(all, "rounds"), *round;
    size_t i;
    if (json_array_size(rounds))
        cli_line(out, "%7s  %-12s %12s %12s", "round", "stage", "active", "settled");
    json_array_foreach (rounds, i, round)
        cli_line(out, "%7zu  %-12s %12lld %12lld", i + 1, mc_json_text(round, "stage"),
                 cli_integer(round, "active"), cli_integer(round, "settled"));
    if (json_object_get(all, "recolorings_per_vertex"))
        cli_line(out, "recolourings per vertex: %.3g", cli_real(all, "recolorings_per_vertex"));
    if (cli_integer(all, "serial_from_round"))
        cli_line(out, "the serial stage took over in round %lld, with %lld left to colour",
                 cli_integer(all, "serial_from_round"), cli_integer(all, "serial_vertices"));
}

static void print_details(FILE *out, const struct cli_color_facts *facts, const json_t *all)
{
    print_rounds(out, all);
    cli_line(out, "class sizes: %d to %d", facts->verdict.smallest, facts->verdict.largest);
    if (facts->result)
        cli_line(out,
                 "ms: waiting %g, running %g (checking the input %g, colouring %g, validating %g), "
                 "verifying %g",
                 cli_real(all, "wait_ms"), cli_real(all, "run_ms"), cli_real(all, "check_ms"),
                 cli_real(all, "color_ms"), cli_real(all, "validate_ms"),
                 cli_real(all, "verify_ms"));
}

static void print_outcome(FILE *out, const struct cli_color_facts *facts, const json_t *all)
{
    static const char *const rules[] = {
        "", " at distance 2", " in stars", " without cycles", " for the rows", " for the columns"};
    char maker[160] = "";
    if (facts->result)
        snprintf(maker, sizeof maker, " (%.31s on %.15s, %s)", mc_json_text(all, "algorithm"),
                 facts->backend, mc_text_duration(facts->result->run_ns).text);
    cli_line(out, "%d colour%s%s, %s%s", facts->verdict.colors,
             cli_plural((uint64_t)facts->verdict.colors), rules[facts->rule],
             facts->verdict.valid ? "valid" : "NOT valid", maker);
    long long bound = cli_integer(all, "lower_bound");
    if (bound && bound < facts->verdict.colors)
        cli_line(out, "at least %lld are needed; the search spent an effort of %.3g", bound,
                 cli_real(all, "effort"));
    else if (bound)
        cli_line(out, "no colouring has fewer");
}

void cli_color_report(FILE *out, const struct cli_color_facts *facts, bool json, bool verbose)
{
    json_t *all = describe(facts);
    if (json) {
        cli_print_json(out, all);
    } else {
        print_graph(out, facts);
        if (verbose)
            print_details(out, facts, all);
        print_outcome(out, facts, all);
    }
    json_decref(all);
}

int cli_color_refuse(const struct cli_color_facts *facts, struct mc_error *err)
{
    static const char *const ties[] = {[CLI_DISTANCE_2] = "are at most two edges apart",
                                       [CLI_ROWS] = "are rows that share a column",
                                       [CLI_COLUMNS] = "are columns that share a row"};
    const struct cli_color_verdict *verdict = &facts->verdict;
    struct mc_name_buffer buffers[2];
    const char *first = mc_names_get(facts->graph->names, verdict->first, &buffers[0]);
    const char *second = mc_names_get(facts->graph->names, verdict->second, &buffers[1]);
    int32_t color = facts->colors[verdict->first];
    switch (verdict->fault) {
    case CLI_NO_COLOR:
        return mc_fail(err, MC_ERR_FAILED, "%s has no colour", first);
    case CLI_PRESET_LOST:
        return mc_fail(err, MC_ERR_FAILED, "%s has colour %d, and not its preset %d", first, color,
                       facts->given.preset[verdict->first]);
    case CLI_PAST_LIMIT:
        return mc_fail(err, MC_ERR_FAILED,
                       "%s has colour %d, but the file's 'f' lines allow only 0 to %d%s", first,
                       color, facts->given.color_limit - 1,
                       facts->result ? "; use --algorithm search with more --effort" : "");
    case CLI_BAD_PAIR:
        return mc_fail(err, MC_ERR_FAILED,
                       "the edge between %s and %s lies %s that has only the colours %d and %d",
                       first, second,
                       facts->rule == CLI_STAR ? "amid a path of four vertices" : "on a cycle",
                       color, facts->colors[verdict->second]);
    case CLI_CLASH:
        break;
    }
    return mc_fail(err, MC_ERR_FAILED, "%s and %s %s, and both have colour %d", first, second,
                   ties[facts->rule] ?: "are neighbours", color);
}

/* Each free vertex gets a colour of its own, above the preset ones. */
bool cli_color_refuse_preset(const struct cli_color_facts *facts, struct mc_error *err)
{
    int32_t count = cli_rule_count(facts->rule, facts->graph), *preset = facts->given.preset;
    int32_t *colors = preset ? calloc((size_t)count + 1, sizeof *colors) : NULL;
    int64_t next = 0;
    for (int32_t vertex = 0; colors && vertex < count; vertex++)
        next = preset[vertex] < next ? next : preset[vertex] + INT64_C(1);
    for (int32_t vertex = 0; colors && vertex < count; vertex++)
        colors[vertex] = preset[vertex] < 0 ? (int32_t)mc_min(next++, INT32_MAX) : preset[vertex];
    struct cli_color_facts trial = *facts;
    trial.colors = colors;
    bool clashes = colors && next <= INT32_MAX &&
                   !cli_color_check(facts->graph, facts->rule, &(struct cli_color_given){0}, colors,
                                    &trial.verdict, NULL) &&
                   !trial.verdict.valid;
    if (clashes) {
        cli_color_refuse(&trial, err);
        mc_error_prefix(err, "%s: the preset colours clash", facts->path);
    }
    free(colors);
    return clashes;
}
