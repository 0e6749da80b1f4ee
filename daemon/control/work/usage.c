#include "daemon/control/work/usage.h"

#include "shm/base/fail.h"
#include "shm/base/log.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Lines that a slow disk has not taken yet. Beyond this they are counted, and left out. */
#define LOG_BYTES_MAX (256 * MC_MIB)

/* A line of the log, as the loop notes it. Three texts follow: user, tenant and function. */
struct entry {
    uint32_t size_bytes;
    int status;
    uint64_t id, end_ns, age_ns, busy_ns;
    uint16_t attempts;
    uint8_t mode, priority;
};

void job_describe(const struct job *job, struct job_facts *facts)
{
    if (job->is_guest) {
        const struct guest *guest = guest_of(job);
        facts->client = guest->client;
        facts->tenant = guest->tenant;
        facts->submitted_ns = guest->arrived_ns;
        stpcpy(facts->name, guest->name);
        return;
    }
    const struct work *work = work_of(job);
    facts->client = job_queue(job)->client;
    facts->tenant = job_queue(job)->tenant;
    facts->submitted_ns = work->submitted_ns;
    char *end = facts->name;
    for (uint32_t i = 0; i < work->flow->step_count; i++)
        end += sprintf(end, "%s%.63s", i ? "," : "", work->functions[i]->signature->name);
}

static void count_end(struct usage *usage, bool is_batch, int status)
{
    *(is_batch ? &usage->batches : &usage->tasks) += 1;
    usage->failed += status != 0;
}

/* NULL without memory. */
static struct usage *usage_of(struct user *user, uint32_t function)
{
    if (function >= user->function_count) {
        struct usage *all = reallocarray(user->functions, function + 1, sizeof *all);
        if (!all)
            return NULL;
        memset(all + user->function_count, 0, (function + 1 - user->function_count) * sizeof *all);
        user->functions = all;
        user->function_count = function + 1;
    }
    return &user->functions[function];
}

/* The members of a group, and the steps of a flow, have equal parts of its time. A moment counts
 * once, though batches overlap, and an attempt that is cut short may then end its job too. */
void usage_count(const struct job *job, const struct ending *ending, bool has_ended)
{
    struct work *work = work_of(job);
    const struct queue *queue = job_queue(job);
    struct user *user = queue->client->user;
    uint32_t steps = work->flow->step_count;
    uint64_t from_ns = mc_max(ending->start_ns, work->counted_ns);
    double run_ns = (double)(ending->end_ns - mc_min(from_ns, ending->end_ns));
    work->counted_ns = mc_max(work->counted_ns, ending->end_ns);
    run_ns /= ending->company ?: 1;
    work->busy_ns += (uint64_t)run_ns;
    user->active_ns = shell_now(queue->roster->shell);
    for (uint32_t i = 0; i < steps; i++) {
        struct usage *usage = usage_of(user, work->functions[i]->id);
        if (usage)
            usage->time.busy_ns += steps > 1 ? run_ns / steps : run_ns;
        if (usage && has_ended)
            count_end(usage, job->pipeline, ending->status);
    }
    if (has_ended) {
        count_end(&user->usage, job->pipeline, ending->status);
        count_end(queue->tenant->usage, job->pipeline, ending->status);
    }
}

static char *reserve(struct usage_log *log, size_t size_bytes)
{
    if (log->gathered.size_bytes + size_bytes > log->room_bytes) {
        size_t room_bytes = 2 * (log->room_bytes + size_bytes);
        char *bytes = room_bytes <= LOG_BYTES_MAX ? realloc(log->gathered.bytes, room_bytes) : NULL;
        if (!bytes)
            return NULL;
        log->gathered.bytes = bytes;
        log->room_bytes = room_bytes;
    }
    log->gathered.size_bytes += size_bytes;
    return log->gathered.bytes + log->gathered.size_bytes - size_bytes;
}

static void note_line(const struct job *job, int status, uint64_t busy_ns)
{
    struct job_facts facts;
    job_describe(job, &facts);
    struct roster *roster = facts.client->roster;
    const struct shell *shell = roster->shell;
    const char *texts[] = {facts.client->user->name, facts.tenant->label, facts.name};
    struct entry entry = {sizeof entry,
                          status,
                          job->id,
                          shell_now(shell),
                          shell_now(shell) - facts.submitted_ns,
                          busy_ns,
                          job->attempts,
                          job->terms.mode,
                          job->terms.priority};
    for (size_t i = 0; i < MC_COUNT(texts); i++)
        entry.size_bytes += strlen(texts[i]) + 1;
    char *at = reserve(&roster->usage_log, entry.size_bytes);
    roster->usage_log.lost += !at;
    at = at ? mempcpy(at, &entry, sizeof entry) : NULL;
    for (size_t i = 0; at && i < MC_COUNT(texts); i++)
        at = stpcpy(at, texts[i]) + 1;
}

void usage_log_job(const struct job *job, const struct ending *ending)
{
    note_line(job, ending->status == MC_ERR_END ? 0 : ending->status, work_of(job)->busy_ns);
}

void usage_count_guest(const struct guest *guest, int status)
{
    count_end(&guest->client->user->usage, false, status);
    count_end(guest->tenant->usage, false, status);
    if (guest->client->roster->shell->settings.usage_log[0])
        note_line(&guest->job, status, (uint64_t)guest->time.busy_ns);
}

static json_t *line_of(const struct entry *entry, const char *user, double epoch_s)
{
    const char *tenant = user + strlen(user) + 1, *function = tenant + strlen(tenant) + 1;
    return json_pack("{sf sI ss so ss ss ss ss si sf sf}", "time_s",
                     epoch_s + (double)entry->end_ns / 1e9, "id", (json_int_t)entry->id, "user",
                     user, "tenant", mc_json_printable(tenant), "function", function, "mode",
                     mc_mode_name(entry->mode), "priority", mc_priority_name(entry->priority),
                     "status", mc_error_name(entry->status), "attempts", entry->attempts, "age_s",
                     (double)entry->age_ns / 1e9, "busy_s", (double)entry->busy_ns / 1e9);
}

/* The file is opened anew each time, so it can be rotated by renaming it. */
static void write_lines(struct errand *errand)
{
    struct usage_log *log = MC_CONTAINER(errand, struct usage_log, errand);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double epoch_s = (double)now.tv_sec + ((double)now.tv_nsec - (double)mc_clock_ns()) / 1e9;
    int fd = open(log->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0640);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "a");
    for (size_t at = 0; file && at < log->written.size_bytes;) {
        struct entry entry;
        memcpy(&entry, log->written.bytes + at, sizeof entry);
        json_t *line = line_of(&entry, log->written.bytes + at + sizeof entry, epoch_s);
        if (json_dumpf(line, file, JSON_COMPACT | JSON_REAL_PRECISION(13)) == 0)
            fputc('\n', file);
        json_decref(line);
        at += entry.size_bytes;
    }
    log->failure = !file || (ferror(file) | fclose(file)) ? errno ?: EIO : 0;
    if (!file && fd >= 0)
        close(fd);
}

static void on_written(struct errand *errand)
{
    struct usage_log *log = MC_CONTAINER(errand, struct usage_log, errand);
    struct mc_error err;
    errno = log->failure;
    mc_error_set_errno(&err, "lines of the usage_log %.900s are lost", log->path);
    if (log->failure && log->failure != log->told_failure)
        mc_log(MC_LOG_ERROR, "%s", err.message);
    log->told_failure = log->failure;
    free(log->written.bytes);
    log->written.bytes = NULL;
}

void usage_flush_log(struct roster *roster)
{
    struct shell *shell = roster->shell;
    struct usage_log *log = &roster->usage_log;
    if (!log->gathered.bytes || log->written.bytes)
        return;
    if (log->lost)
        mc_log(MC_LOG_ERROR, "the usage_log cannot keep up, and lacks %ju lines",
               (uintmax_t)log->lost);
    if (shell->settings.usage_log[0])
        memcpy(log->path, shell->settings.usage_log, sizeof log->path);
    log->written = log->gathered;
    log->gathered = (struct log_lines){0};
    log->room_bytes = log->lost = 0;
    log->errand = (struct errand){.run = write_lines, .done = on_written};
    if (errand_start(shell, &log->errand, NULL) < 0) {
        write_lines(&log->errand);
        on_written(&log->errand);
    }
}
