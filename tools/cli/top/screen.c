#include "tools/cli/top/screen.h"

#include "shm/base/clock.h"
#include "shm/base/numbers.h"
#include "shm/base/text.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

enum { TEXT_BYTES = 1024, EIGHTHS = 8 };

static const struct {
    attr_t attributes;
    short color; /* of the pair that has the style's number, or 0 for none */
} styles[] = {
    [TOP_PLAIN] = {A_NORMAL, 0},         [TOP_DIM] = {A_DIM, 0},
    [TOP_TITLE] = {A_REVERSE, 0},        [TOP_GREEN] = {A_NORMAL, COLOR_GREEN},
    [TOP_CYAN] = {A_NORMAL, COLOR_CYAN}, [TOP_YELLOW] = {A_NORMAL, COLOR_YELLOW},
    [TOP_RED] = {A_BOLD, COLOR_RED},
};

static void start_colors(void)
{
    const char *refusal = getenv("NO_COLOR");
    if ((refusal && *refusal) || !has_colors() || start_color() == ERR)
        return;
    short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
    for (size_t style = 0; style < MC_COUNT(styles); style++)
        if (styles[style].color)
            init_pair((short)style, styles[style].color, background);
}

int top_screen_open(struct mc_error *err)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return mc_fail(err, MC_ERR_INVALID, "top needs a terminal; use --json, or manycore status");
    setlocale(LC_CTYPE, "");
    if (!newterm(NULL, stdout, stdin)) {
        const char *name = getenv("TERM");
        return mc_fail(err, MC_ERR_UNSUPPORTED, "the terminal '%s' is unknown; try TERM=xterm",
                       name ? name : "");
    }
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    curs_set(0);
    start_colors();
    return 0;
}

void top_screen_close(void)
{
    endwin();
}

void top_screen_begin(int *rows_out, int *columns_out)
{
    erase();
    getmaxyx(stdscr, *rows_out, *columns_out);
}

enum top_wish top_screen_show(uint64_t until_ns)
{
    refresh();
    for (uint64_t now_ns; (now_ns = mc_clock_ns()) < until_ns;) {
        timeout((int)((until_ns - now_ns) / MC_MS + 1));
        int key = getch();
        /* A terminal that has hung up gives ERR at once, for ever. */
        if (key == 'q' || key == 'Q' || (key == ERR && !isatty(STDIN_FILENO)))
            return TOP_QUIT;
        if (key == '\t' || key == KEY_RIGHT)
            return TOP_NEXT_GPU;
        if (key == KEY_BTAB || key == KEY_LEFT)
            return TOP_PREVIOUS_GPU;
        if (key == KEY_RESIZE)
            break;
    }
    return TOP_STAY;
}

static void put(struct top_pen *pen, wchar_t letter)
{
    mvaddnwstr(pen->row, pen->column, &letter, 1);
    pen->column += wcwidth(letter);
}

static void set_style(enum top_style style)
{
    attr_set(styles[style].attributes, styles[style].color && COLORS ? (short)style : 0, NULL);
}

/* A letter that takes no room, such as one that turns the text's direction, comes back as '?'. */
static wchar_t take_letter(const char **text)
{
    wchar_t letter;
    int length = mbtowc(&letter, *text, MB_CUR_MAX);
    *text += length > 0 ? length : 1;
    return length > 0 && wcwidth(letter) > 0 ? letter : L'?';
}

void top_print(struct top_pen *pen, enum top_style style, int width, const char *format, ...)
{
    char text[TEXT_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    mc_text_make_printable(text);

    int end = width > 0 && pen->column + width < pen->end ? pen->column + width : pen->end;
    set_style(style);
    for (const char *at = text; *at;) {
        wchar_t letter = take_letter(&at);
        if (pen->column + wcwidth(letter) > end)
            break;
        put(pen, letter);
    }
    while (width > 0 && pen->column < end)
        put(pen, L' ');
}

void top_print_bar(struct top_pen *pen, enum top_style style, int width, double share)
{
    bool unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    const wchar_t *cells = unicode ? L"·▏▎▍▌▋▊▉█" : L"....#####";
    long left = lround(fmin(fmax(share, 0), 1) * width * EIGHTHS);
    for (int i = 0; i < width && pen->column < pen->end; i++) {
        long filled = left < EIGHTHS ? left : EIGHTHS;
        set_style(filled ? style : TOP_DIM);
        put(pen, cells[filled]);
        left -= filled;
    }
}
