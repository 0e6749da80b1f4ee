#include "tools/cli/submit/submit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Tasks without inputs are all alike, and so are their failures. */
enum { NAMELESS_FAILURES_SHOWN = 10 };

static void set_text(json_t *line, const char *key, const char *text)
{
    if (text && *text)
        json_object_set_new(line, key, cli_json_text(text));
}

static void print_json(const struct cli_tally *tally, const struct cli_ending *ending)
{
    const struct cli_result *result = &ending->result;
    json_t *line = json_pack("{sI ss sI sf sf sI}", "id", (json_int_t)result->id, "status",
                             mc_error_name(result->status), "attempts",
                             (json_int_t)result->attempts, "wait_ms", cli_ms(result->wait_ns),
                             "run_ms", cli_ms(result->run_ns), "index", (json_int_t)ending->index);
    set_text(line, "input", ending->input);
    set_text(line, "output", result->status ? NULL : ending->output);
    set_text(line, "message", result->message);
    set_text(line, "version", result->version);
    if (ending->rate != 0 && !result->status)
        json_object_set_new(line, "rate", json_real(ending->rate));
    if (tally->pipelines)
        json_object_update_new(line,
                               json_pack("{sI sI sI sO*}", "batches", (json_int_t)ending->batches,
                                         "dropped", (json_int_t)result->dropped, "missing",
                                         (json_int_t)result->missing, "gaps", ending->gaps));
    else if (result->report && strcmp(result->report, "{}") != 0)
        json_object_set_new(line, "report", json_loads(result->report, 0, NULL));
    cli_print_json(tally->out, line);
    json_decref(line);
}

/* For people; NULL if there is none. */
static const char *input_of(const struct cli_ending *ending)
{
    return cli_path_is_standard(ending->input) ? "standard input" : ending->input;
}

static struct mc_text number_of(const struct cli_tally *tally, const struct cli_ending *ending)
{
    struct mc_text name;
    snprintf(name.text, sizeof name.text, "%s %" PRIu64, tally->pipelines ? "pipeline" : "task",
             ending->index);
    return name;
}

static void print_success(const struct cli_tally *tally, const struct cli_ending *ending)
{
    const struct cli_result *result = &ending->result;
    json_t *report = json_loads(result->report, 0, NULL);
    char *words = json_object_size(report) ? json_dumps(report, JSON_REAL_PRECISION(15)) : NULL;
    const char *output = cli_path_is_stdout(ending->output) ? "" : ending->output;
    struct mc_text how;
    if (tally->pipelines)
        snprintf(how.text, sizeof how.text, "%" PRIu64 " batch%s", ending->batches,
                 ending->batches == 1 ? "" : "es");
    else
        snprintf(how.text, sizeof how.text, "waited %.20s, ran %.20s",
                 mc_text_duration(result->wait_ns).text, mc_text_duration(result->run_ns).text);
    cli_line(tally->out, "%s%s%s: %s %s",
             ending->input ? input_of(ending) : number_of(tally, ending).text,
             *output ? " -> " : "", output, how.text, words ? words : "");
    free(words);
    json_decref(report);
}

static void print_failure(struct cli_tally *tally, const struct cli_ending *ending)
{
    const char *input = input_of(ending), *message = ending->result.message;
    const char *name = mc_error_name(ending->result.status);
    if (input && !tally->failed_inputs)
        tally->failed_inputs = json_object();
    if (input)
        json_object_set_new_nocheck(tally->failed_inputs, input, json_string(name));
    if (input && strncmp(message, input, strlen(input)) == 0 && message[strlen(input)] == ':')
        cli_note("%s", message);
    else if (input || tally->failed <= NAMELESS_FAILURES_SHOWN)
        cli_note("%s: %s: %s", input ? input : number_of(tally, ending).text, name, message);
}

void cli_tally_add(struct cli_tally *tally, const struct cli_ending *ending)
{
    int status = ending->result.status;
    tally->dropped += tally->pipelines ? ending->result.dropped : 0;
    tally->missing += ending->result.missing;
    if (tally->json)
        print_json(tally, ending);
    if (status == MC_ERR_CANCELLED && cli_interrupted()) {
        tally->cancelled++;
    } else if (status) {
        tally->failed++;
        print_failure(tally, ending);
    } else {
        tally->ok++;
        if (tally->verbose && !tally->json)
            print_success(tally, ending);
    }
}

void cli_tally_show_progress(const struct cli_tally *tally)
{
    uint64_t done = tally->ok + tally->failed + tally->cancelled;
    cli_progress(done, tally->total, "%" PRIu64 " of %" PRIu64 " tasks, %" PRIu64 " failed", done,
                 tally->total, tally->failed);
}

static struct mc_text part(uint64_t count, const char *what)
{
    struct mc_text out = {""};
    if (count)
        snprintf(out.text, sizeof out.text, ", %" PRIu64 " %s", count, what);
    return out;
}

int cli_tally_finish(struct cli_tally *tally)
{
    FILE *out = tally->json ? stderr : tally->out;
    uint64_t unstarted = tally->total - tally->ok - tally->failed - tally->cancelled;
    bool well = tally->ok == tally->total;
    if (!tally->json || !well || tally->dropped)
        cli_line(
            out, "%" PRIu64 " %s%s in %s: %" PRIu64 " ok%s%s%s%s%s", tally->total,
            tally->pipelines ? "pipeline" : "task", cli_plural(tally->total),
            mc_text_duration(mc_clock_ns() - tally->began_ns).text, tally->ok,
            part(tally->failed, "failed").text, part(tally->cancelled, "cancelled").text,
            part(unstarted, "not started").text,
            part(tally->dropped, tally->dropped == 1 ? "batch dropped" : "batches dropped").text,
            part(tally->missing, "samples missing").text);
    const char *input;
    json_t *why;
    json_object_foreach (tally->failed_inputs, input, why)
        cli_line(out, "  failed: %s (%s)", input, json_string_value(why));
    json_decref(tally->failed_inputs);
    return well ? 0 : CLI_FAILED;
}
