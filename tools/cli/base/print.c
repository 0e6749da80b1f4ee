#include "tools/cli/base/print.h"

#include "shm/base/clock.h"
#include "shm/base/numbers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LINE_BYTES = 8192 };
#define FIRST_DELAY_NS (250 * MC_MS)
#define PERIOD_NS (100 * MC_MS)

/* A process has one terminal. */
static struct {
    uint64_t due_ns; /* 0 before the first call */
    bool shown;
} progress;

static bool is_due(void)
{
    uint64_t now_ns = mc_clock_ns();
    if (!progress.due_ns) {
        const char *terminal = getenv("TERM");
        bool able = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
        progress.due_ns = able ? now_ns + FIRST_DELAY_NS : MC_NEVER;
    }
    if (now_ns < progress.due_ns)
        return false;
    progress.due_ns = now_ns + PERIOD_NS;
    return true;
}

static size_t terminal_width(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

void cli_progress(uint64_t done, uint64_t total, const char *format, ...)
{
    if (!is_due())
        return;
    char text[256], bar[] = "....................";
    int used = 0;
    if (total) {
        double share = (double)mc_min(done, total) / (double)total;
        memset(bar, '#', (size_t)(share * (double)strlen(bar)));
        used = snprintf(text, sizeof text, "[%s] %3d%% ", bar, (int)(share * 100));
    }
    va_list args;
    va_start(args, format);
    vsnprintf(text + used, mc_min(sizeof text, mc_max(terminal_width(), used + 1)) - used, format,
              args);
    va_end(args);
    mc_text_make_printable(text);
    fprintf(stderr, "\r%s\033[K", text);
    progress.shown = true;
}

void cli_progress_clear(void)
{
    if (progress.shown)
        fputs("\r\033[K", stderr);
    progress.shown = false;
}

static void print_line(FILE *out, const char *start, const char *format, va_list args)
{
    char line[LINE_BYTES];
    vsnprintf(line, sizeof line, format, args);
    mc_text_make_printable(line);
    size_t length = strlen(line);
    while (length && line[length - 1] == ' ')
        line[--length] = '\0';
    cli_progress_clear();
    /* A message is one line, so a pilcrow stands between the lines of a plugin's traceback. */
    static const char traceback[] = "Traceback (most recent call last):", pilcrow[] = " \u00b6 ";
    char *rest = line;
    for (char *end, *from = strstr(line, traceback); from && (end = strstr(from, pilcrow));
         start = "  ") {
        fprintf(out, "%s%.*s\n", start, (int)(end - rest), rest);
        from = rest = end + strlen(pilcrow);
    }
    fprintf(out, "%s%s\n", start, rest);
}

void cli_line(FILE *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(out, "", format, args);
    va_end(args);
}

void cli_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fflush(stdout);
    print_line(stderr, "manycore: ", format, args);
    va_end(args);
}

void cli_print_json(FILE *out, const json_t *value)
{
    cli_progress_clear();
    json_dumpf(value, out, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fputc('\n', out);
}

void cli_say(bool json, json_t *answer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (json)
        cli_print_json(stdout, answer);
    else
        print_line(stdout, "", format, args);
    va_end(args);
    json_decref(answer);
}

const char *cli_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

json_t *cli_json_text(const char *text)
{
    return json_string(text) ?: mc_json_printable(text);
}

double cli_ms(uint64_t span_ns)
{
    uint64_t span_us = (span_ns + 500) / 1000;
    return (double)span_us / 1000;
}

long long cli_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

double cli_real(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

struct mc_text cli_bytes(const json_t *object, const char *key)
{
    return mc_text_bytes((uint64_t)cli_integer(object, key));
}

struct mc_text cli_age(const json_t *object, const char *key)
{
    double seconds = cli_real(object, key);
    if (seconds < 120)
        return mc_text_duration((uint64_t)(seconds * 10) * 100 * MC_MS);
    struct mc_text out;
    bool hours = seconds >= 7200;
    snprintf(out.text, sizeof out.text, "%.0f %s", seconds / (hours ? 3600 : 60),
             hours ? "h" : "min");
    return out;
}

struct cli_joined cli_join(const json_t *array, const char *joint)
{
    struct cli_joined out = {""};
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *word = json_string_value(json_array_get(array, i));
        size_t used = strlen(out.text);
        snprintf(out.text + used, sizeof out.text - used, "%s%s", i ? joint : "", word ? word : "");
    }
    return out;
}
