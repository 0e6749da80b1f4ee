#include "tools/bench/report.h"

#include <math.h>
#include <string.h>

#define TABLE_LINE "%-20s %10s %10s %-8s %7s  %-7s %s\n"

enum { TABLE_WIDTH = 100 };

json_t *bench_number(double value)
{
    if (!isfinite(value))
        return json_null();
    if (value == floor(value) && fabs(value) < 1e15)
        return json_integer((json_int_t)value);
    return json_real(value);
}

/* Messages hold file names, which need not be UTF-8. */
static json_t *printable_string(const char *text)
{
    char copy[sizeof(struct mc_error)];
    mc_text_copy(copy, sizeof copy, text);
    mc_text_make_printable(copy);
    return json_string(copy);
}

void bench_extra(struct bench_result *result, const char *name, double value)
{
    json_object_set_new(result->extra, name, bench_number(value));
}

void bench_extra_text(struct bench_result *result, const char *name, const char *format, ...)
{
    char text[sizeof(struct mc_error)];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    json_object_set_new(result->extra, name, printable_string(text));
}

struct mc_text bench_report_figure(double value)
{
    struct mc_text shown = {"-"};
    if (isfinite(value))
        snprintf(shown.text, sizeof shown.text, fabs(value) >= 1000 ? "%.0f" : "%.4g", value);
    return shown;
}

/* The object's numbers, strings and truth values, indented and wrapped. */
static void print_fields(FILE *out, json_t *object)
{
    size_t column = 0;
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        struct mc_text number = bench_report_figure(json_number_value(value));
        const char *text = json_is_number(value) ? number.text : json_string_value(value);
        if (json_is_boolean(value))
            text = json_is_true(value) ? "yes" : "no";
        if (!text)
            continue;
        if (column > 0 && column + strlen(name) + strlen(text) + 3 > TABLE_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += (size_t)fprintf(out, "%s%s=%s", column ? "  " : "    ", name, text);
    }
    if (column > 0)
        fputc('\n', out);
    fflush(out);
}

void bench_detail(struct bench_result *result, json_t *object)
{
    FILE *out = result->bench->options->json ? stderr : stdout;
    if (!json_object_get(result->extra, "details")) {
        json_object_set_new(result->extra, "details", json_array());
        fprintf(out, "%s:\n", result->row->id);
    }
    print_fields(out, object);
    json_array_append_new(json_object_get(result->extra, "details"), object);
}

void bench_report_json(json_t *object)
{
    json_dumpf(object, stdout, JSON_REAL_PRECISION(6));
    json_decref(object);
    putchar('\n');
    fflush(stdout);
}

void bench_report_heading(const struct bench *bench)
{
    if (bench->options->json)
        return;
    printf("Device: %s\n", bench->device);
    if (bench->options->smoke)
        puts("This is a smoke test: its figures measure nothing.");
    printf("\n" TABLE_LINE, "ID", "OURS", "BASELINE", "UNIT", "RATIO", "RESULT", "TARGET");
    fflush(stdout);
}

struct bench_result bench_report_begin(const struct bench *bench, const struct bench_row *row)
{
    return (struct bench_result){.row = row,
                                 .bench = bench,
                                 .ours = NAN,
                                 .baseline = NAN,
                                 .ratio = NAN,
                                 .extra = json_object()};
}

/* Whether the target is met; null where this run cannot tell. */
static json_t *verdict(const struct bench_result *result)
{
    const struct bench_row *row = result->row;
    if (result->bench->options->smoke)
        return json_null();
    if (row->max_ours > 0 && result->bench->on_gpu && !isnan(result->ours))
        return json_boolean(result->ours <= row->max_ours && !result->missed);
    if (row->max_ours == 0 && !isnan(result->ratio))
        return json_boolean(result->ratio >= row->min_ratio && !result->missed);
    return json_null();
}

static void print_json(const struct bench_result *result, const struct mc_error *failure)
{
    const struct bench_row *row = result->row;
    const struct bench *bench = result->bench;
    const char *status = !failure                              ? "ok"
                         : failure->code == MC_ERR_UNSUPPORTED ? "skipped"
                                                               : "failed";
    json_t *line =
        json_pack("{ss ss so so ss so ss so ss ss sb ss*}", "id", row->id, "status", status, "ours",
                  bench_number(result->ours), "baseline", bench_number(result->baseline), "unit",
                  row->unit, "ratio", bench_number(result->ratio), "target", row->target, "met",
                  verdict(result), "gpu", bench->device, "backend", bench->on_gpu ? "cuda" : "cpu",
                  "smoke", bench->options->smoke, "baseline_is", row->baseline);
    if (failure)
        json_object_set_new(line, "reason", printable_string(failure->message));
    json_object_update_missing(line, result->extra);
    bench_report_json(line);
}

static void print_table_line(const struct bench_result *result, const struct mc_error *failure)
{
    const struct bench_row *row = result->row;
    if (failure) {
        printf("%-20s %s %s\n", row->id,
               failure->code == MC_ERR_UNSUPPORTED ? "cannot run, because" : "FAILED:",
               failure->message);
    } else {
        json_t *met = verdict(result);
        const char *word = json_is_null(met) ? "-" : json_is_true(met) ? "met" : "MISSED";
        printf(TABLE_LINE, row->id, bench_report_figure(result->ours).text,
               bench_report_figure(result->baseline).text, row->unit,
               bench_report_figure(result->ratio).text, word, row->target);
        if (row->baseline && !isnan(result->baseline))
            printf("    baseline: %s\n", row->baseline);
    }
    print_fields(stdout, result->extra);
}

void bench_report_end(struct bench_result *result, const struct mc_error *failure)
{
    if (failure)
        result->ours = result->baseline = result->ratio = NAN;
    if (isnan(result->ratio))
        result->ratio = result->row->higher_is_better ? result->ours / result->baseline
                                                      : result->baseline / result->ours;
    if (result->bench->options->json)
        print_json(result, failure);
    else
        print_table_line(result, failure);
    json_decref(result->extra);
}
