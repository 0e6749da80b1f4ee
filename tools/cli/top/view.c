/* One picture of a daemon's status. */
#include "shm/base/clock.h"
#include "shm/base/numbers.h"
#include "shm/base/terms.h"
#include "tools/cli/base/print.h"
#include "tools/cli/top/gpus.h"
#include "tools/cli/top/screen.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

enum { NARROWEST = 20, NAMES_FROM = 36, DETAILS_FROM = 76 };
enum { NUMBER_WIDTH = 6, PERCENT_WIDTH = 6 };

/* Each width but the bar's holds a space after the text, and is 0 for a field that is left out. */
struct cell {
    int width, id, function, user, priority, bar;
};

static struct cell lay_out(int width)
{
    struct cell cell = {.width = width};
    if (width >= DETAILS_FROM)
        cell = (struct cell){width, .id = 16, .function = width / 4, .user = 11, .priority = 7};
    else if (width >= NAMES_FROM)
        cell = (struct cell){width, .function = width / 3 + 1, .user = width / 6 + 1};
    cell.bar = width - NUMBER_WIDTH - PERCENT_WIDTH;
    cell.bar -= cell.id + cell.function + cell.user + cell.priority;
    return cell;
}

static void print_field(struct top_pen *pen, enum top_style style, int width, const char *text)
{
    if (width) {
        top_print(pen, style, width - 1, "%s", text);
        top_print(pen, style, 1, " ");
    }
}

static void draw_heading(struct top_pen pen, const struct cell *cell)
{
    top_print(&pen, TOP_TITLE, NUMBER_WIDTH, " # ON");
    print_field(&pen, TOP_TITLE, cell->id, "ID");
    print_field(&pen, TOP_TITLE, cell->function, "TASK");
    print_field(&pen, TOP_TITLE, cell->user, "OWNER");
    print_field(&pen, TOP_TITLE, cell->priority, "PRIO");
    top_print(&pen, TOP_TITLE, cell->bar + PERCENT_WIDTH, "OCCUPANCY");
}

static enum top_style style_of(const json_t *slot)
{
    const char *priority = mc_json_text(slot, "priority");
    if (strcmp(priority, "urgent") == 0)
        return TOP_RED;
    if (strcmp(priority, "high") == 0)
        return TOP_YELLOW;
    return strcmp(priority, "low") == 0 ? TOP_CYAN : TOP_GREEN;
}

static const char *work_of(const json_t *slot)
{
    if (!mc_json_flag(slot, "busy"))
        return mc_json_flag(slot, "reserved") ? "(reserved)" : "";
    return json_object_get(slot, "function") ? mc_json_text(slot, "function") : "(another's)";
}

static void draw_slot(struct top_pen pen, const struct cell *cell, size_t index, const json_t *slot)
{
    bool valid = mc_json_flag(slot, "valid");
    enum top_style style = valid || mc_json_flag(slot, "busy") ? TOP_PLAIN : TOP_DIM;
    double occupancy = cli_real(slot, "occupancy");
    char id[24] = "";
    if (json_object_get(slot, "task"))
        snprintf(id, sizeof id, "%lld", cli_integer(slot, "task"));

    top_print(&pen, style, NUMBER_WIDTH, "%2zu %2d", index, valid);
    print_field(&pen, style, cell->id, id);
    print_field(&pen, style, cell->function, work_of(slot));
    print_field(&pen, style, cell->user, mc_json_text(slot, "user"));
    print_field(&pen, style_of(slot), cell->priority, mc_json_text(slot, "priority"));
    top_print_bar(&pen, style_of(slot), cell->bar, occupancy);
    top_print(&pen, style, 0, " %3.0f%%", 100 * occupancy);
}

/* From row `top`, in as many columns as `height` calls for. Gives the row that follows. */
static int draw_slots(const json_t *slots, int top, int height, int width)
{
    int count = (int)json_array_size(slots), columns = 1;
    while (columns * (height - 1) < count && width / (columns + 1) >= NARROWEST)
        columns++;
    int rows = (count + columns - 1) / columns;
    struct cell cell = lay_out(width / columns);
    for (int i = 0; i < count; i++) {
        struct top_pen pen = {top, i / rows * cell.width, (i / rows + 1) * cell.width};
        if (i % rows == 0)
            draw_heading(pen, &cell);
        pen.row += 1 + i % rows;
        draw_slot(pen, &cell, (size_t)i, json_array_get(slots, (size_t)i));
    }
    return top + 1 + rows;
}

/* Rows below the slots, and of those, the ones that pools leave to events. */
enum { FOOT_ROWS = 4, EVENT_ROWS = 2, POOL_BAR_WIDTH = 20, USER_BAR_WIDTH = 7 };

struct page {
    int row, end_row, width;
};

static struct top_pen next_line(struct page *page)
{
    int row = page->row++;
    return (struct top_pen){row, 0, row < page->end_row ? page->width : 0};
}

static void draw_title(struct top_pen pen, const json_t *status)
{
    const char *state = mc_json_text(status, "state");
    top_print(&pen, TOP_TITLE, 0, " mode %-6s ", mc_json_text(status, "mode"));
    top_print(&pen, strcmp(state, "ready") == 0 ? TOP_GREEN : TOP_RED, 0, " %s", state);
    const json_t *memory = json_object_get(status, "device_memory");
    top_print(&pen, TOP_PLAIN, 0, ", up %s   %s of %s   %s: %s", cli_age(status, "uptime_s").text,
              cli_bytes(memory, "used_bytes").text, cli_bytes(memory, "total_bytes").text,
              mc_json_text(status, "backend"), mc_json_text(status, "device"));
}

static double growth(const json_t *before, const json_t *now, const char *key)
{
    return fmax(cli_real(now, key) - cli_real(before, key), 0);
}

static struct mc_text time_text(const char *sign, double seconds)
{
    struct mc_text out;
    snprintf(out.text, sizeof out.text, "%s%.20s", sign,
             mc_text_duration((uint64_t)llround(seconds * MC_SECOND)).text);
    return out;
}

/* The bound of the first bucket that holds `count` results. */
static struct mc_text quantile(const json_t *before, const json_t *now, double count)
{
    const json_t *earlier = json_object_get(before, "buckets"), *bucket;
    double bound_s = 0;
    size_t i;
    json_array_foreach (json_object_get(now, "buckets"), i, bucket) {
        bound_s = cli_real(bucket, "le_s");
        if (growth(json_array_get(earlier, i), bucket, "count") >= count)
            return time_text("<", bound_s);
    }
    return time_text(">", bound_s);
}

/* What has ended since `before` or, if that is NULL, since the daemon's start. */
static void draw_rates(struct top_pen pen, const json_t *before, const json_t *now)
{
    const json_t *old = json_object_get(before, "tasks"), *new = json_object_get(now, "tasks");
    double span_s = growth(before, now, "uptime_s") ?: INFINITY;
    top_print(&pen, TOP_PLAIN, 0, "%.0f tasks/s, %.0f batches/s   ",
              (growth(old, new, "ok") + growth(old, new, "failed")) / span_s,
              growth(old, new, "batches") / span_s);
    old = json_object_get(before, "latency");
    new = json_object_get(now, "latency");
    double count = growth(old, new, "count");
    if (count > 0)
        top_print(&pen, TOP_PLAIN, 0, "latency %s, p50 %s, p99 %s",
                  time_text("", growth(old, new, "sum_s") / count).text,
                  quantile(old, new, 0.5 * count).text, quantile(old, new, 0.99 * count).text);
    else
        top_print(&pen, TOP_PLAIN, 0, "latency -, p50 -, p99 -");
}

/* Whole or not at all, since a number that is cut would read as another. */
MC_PRINTF(3)
static void print_if_room(struct top_pen *pen, enum top_style style, const char *format, ...)
{
    char text[64];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (length <= pen->end - pen->column)
        top_print(pen, style, 0, "%s", text);
}

static void draw_queues(struct top_pen pen, const json_t *status)
{
    top_print(&pen, TOP_PLAIN, 0, "waiting");
    for (uint32_t priority = MC_PRIORITY_COUNT; priority-- > 0;) {
        const char *name = mc_priority_name(priority);
        long long count = cli_integer(json_object_get(status, "waiting"), name);
        top_print(&pen, count ? TOP_YELLOW : TOP_PLAIN, 0, " %lld %s%s", count, name,
                  priority ? "," : "");
    }
    top_print(&pen, TOP_PLAIN, 0, "  ");
    static const char *const counts[] = {"crashes", "kills", "stops", "switches"};
    for (size_t i = 0; i < MC_COUNT(counts); i++) {
        long long count = cli_integer(status, counts[i]);
        if (count)
            print_if_room(&pen, i ? TOP_PLAIN : TOP_RED, " %s %lld", counts[i], count);
    }
}

/* A list is known by a letter and a colour, in its pool's bar and on its own line. */
static void print_list_mark(struct top_pen *pen, size_t index)
{
    static const enum top_style styles[] = {TOP_GREEN, TOP_CYAN, TOP_YELLOW};
    top_print(pen, styles[index % MC_COUNT(styles)], 0, "%c", (int)('a' + index % 26));
}

static void draw_pool(struct top_pen pen, const json_t *pool)
{
    const json_t *lists = json_object_get(pool, "lists"), *list;
    double size = fmax(cli_real(pool, "size_bytes"), 1), leased = 0;
    int cells = 0;
    size_t i;
    top_print(&pen, TOP_PLAIN, 14, "pool %s", mc_json_text(pool, "user"));
    top_print(&pen, TOP_PLAIN, 0, " [");
    json_array_foreach (lists, i, list) {
        leased += cli_real(list, "bytes");
        for (; cells < ceil(fmin(leased / size, 1) * POOL_BAR_WIDTH); cells++)
            print_list_mark(&pen, i);
    }
    for (; cells < POOL_BAR_WIDTH; cells++)
        top_print(&pen, TOP_DIM, 0, ".");
    top_print(&pen, TOP_PLAIN, 0, "] %s of %s, %zu list%s, %lld slides",
              cli_bytes(pool, "leased_bytes").text, cli_bytes(pool, "size_bytes").text,
              json_array_size(lists), cli_plural(json_array_size(lists)),
              cli_integer(pool, "slides"));
}

static void draw_list(struct top_pen pen, size_t index, const json_t *list)
{
    const char *tenant = mc_json_text(list, "tenant");
    long long runs = cli_integer(list, "runs");
    top_print(&pen, TOP_PLAIN, 0, "   ");
    print_list_mark(&pen, index);
    top_print(&pen, TOP_PLAIN, 0, " %9s in %lld run%s, quota %s, pid %lld%s%s",
              cli_bytes(list, "bytes").text, runs, cli_plural((uint64_t)runs),
              cli_bytes(list, "quota_bytes").text, cli_integer(list, "pid"),
              *tenant ? ", tenant " : "", tenant);
}

/* Every pool gets a line before any list does. */
static void draw_pools(struct page *page, const json_t *pools, int end_row)
{
    const json_t *pool;
    size_t i;
    json_array_foreach (pools, i, pool) {
        const json_t *lists = json_object_get(pool, "lists");
        int later = (int)(json_array_size(pools) - i - 1);
        if (page->row < end_row)
            draw_pool(next_line(page), pool);
        for (size_t j = 0; j < json_array_size(lists) && page->row + later < end_row; j++)
            draw_list(next_line(page), j, json_array_get(lists, j));
    }
}

static const json_t *users_of(const json_t *status)
{
    return json_object_get(json_object_get(status, "usage"), "users");
}

static const json_t *find_user(const json_t *status, const char *name)
{
    const json_t *user;
    size_t i;
    json_array_foreach (users_of(status), i, user)
        if (strcmp(mc_json_text(user, "user"), name) == 0)
            return user;
    return NULL;
}

static void draw_user(struct top_pen pen, const json_t *user, double part)
{
    top_print(&pen, TOP_PLAIN, 15, "user %s", mc_json_text(user, "user"));
    top_print_bar(&pen, TOP_GREEN, USER_BAR_WIDTH, part);
    print_if_room(&pen, TOP_PLAIN, " %3.0f%%, %lld unfinished", 100 * part,
                  cli_integer(user, "unfinished"));
    print_if_room(&pen, TOP_PLAIN, ", device %s", cli_bytes(user, "device_bytes").text);
    if (cli_integer(user, "array_bytes"))
        print_if_room(&pen, TOP_PLAIN, ", arrays %s", cli_bytes(user, "array_bytes").text);
    print_if_room(&pen, TOP_PLAIN, ", %s in all", cli_age(user, "gpu_s").text);
}

/* Those who have work now come first. The bar is their part of the GPU's time since `before`. */
static void draw_users(struct page *page, const json_t *before, const json_t *now, int end_row)
{
    double span_s = growth(before, now, "uptime_s") ?: INFINITY;
    const json_t *user;
    size_t i;
    for (int is_idle = 0; is_idle < 2; is_idle++) {
        json_array_foreach (users_of(now), i, user) {
            const json_t *earlier = find_user(before, mc_json_text(user, "user"));
            double part = fmin(growth(earlier, user, "gpu_s") / span_s, 1);
            if (page->row < end_row && is_idle == (part == 0 && !cli_integer(user, "unfinished")))
                draw_user(next_line(page), user, part);
        }
    }
}

static void draw_events(struct page *page, const json_t *events)
{
    for (size_t i = json_array_size(events); i-- > 0 && page->row < page->end_row;) {
        const json_t *event = json_array_get(events, i);
        const char *kind = mc_json_text(event, "kind");
        bool routine = strcmp(kind, "switch") == 0 || strcmp(kind, "handover") == 0;
        struct top_pen pen = next_line(page);
        top_print(&pen, TOP_DIM, 0, "%7s ago ", cli_age(event, "age_s").text);
        top_print(&pen, routine ? TOP_CYAN : TOP_RED, 9, "%s", kind);
        top_print(&pen, TOP_PLAIN, 0, "%s", mc_json_text(event, "reason"));
    }
}

static struct page begin_page(const struct top_gpus *gpus)
{
    struct page page = {0};
    top_screen_begin(&page.end_row, &page.width);
    page.row = gpus ? top_gpus_draw(gpus, page.width) : 0;
    return page;
}

void top_view_draw(const struct top_gpus *gpus, const json_t *before, const json_t *status)
{
    struct page page = begin_page(gpus);
    draw_title(next_line(&page), status);
    draw_rates(next_line(&page), before, status);
    draw_queues(next_line(&page), status);
    int user_rows = (int)mc_min(json_array_size(users_of(status)), page.end_row / 4);
    page.row = draw_slots(json_object_get(status, "slots"), page.row,
                          page.end_row - page.row - (int)mc_max(FOOT_ROWS, user_rows + EVENT_ROWS),
                          page.width);
    draw_users(&page, before, status, page.row + user_rows);
    const json_t *events = json_object_get(status, "events");
    int share = (int)fmax(EVENT_ROWS, (page.end_row - page.row) / 2.0);
    draw_pools(&page, json_object_get(status, "pools"),
               page.end_row - (int)mc_min(json_array_size(events), (uint64_t)share));
    draw_events(&page, events);
}

void top_view_draw_trouble(const struct top_gpus *gpus, const char *message)
{
    struct page page = begin_page(gpus);
    if (!message)
        return;
    struct top_pen title = next_line(&page), cause = next_line(&page);
    top_print(&title, TOP_RED, 0, "The daemon is gone. Waiting for it to return; q quits.");
    top_print(&cause, TOP_PLAIN, 0, "%s", message);
}
