#include "tools/gateway/tenants/tally.h"

#include "shm/base/numbers.h"
#include "shm/base/text.h"

#include <stdlib.h>
#include <string.h>

struct entry {
    struct mc_link link;
    struct mc_text function;
    struct gw_tally tally;
};

void gw_tallies_init(struct gw_tallies *tallies)
{
    pthread_mutex_init(&tallies->lock, NULL);
    mc_list_init(&tallies->all);
}

void gw_tallies_free(struct gw_tallies *tallies)
{
    MC_LIST_EACH (struct entry, entry, &tallies->all, link)
        free(entry);
}

static struct entry *find(const struct gw_tallies *tallies, const char *function)
{
    MC_LIST_EACH (struct entry, entry, &tallies->all, link)
        if (strcmp(entry->function.text, function) == 0)
            return entry;
    return NULL;
}

static void add(struct gw_tally *sum, const struct gw_tally *more)
{
    sum->latest_ms = mc_max(sum->latest_ms, more->latest_ms);
    sum->failed += more->failed;
    sum->failed_ns += more->failed_ns;
    sum->ok += more->ok;
    sum->ok_ns += more->ok_ns;
    sum->wait_ns += more->wait_ns;
    sum->run_ns += more->run_ns;
    sum->tasks += more->tasks;
    sum->executions += more->executions;
}

void gw_tallies_count(struct gw_tallies *tallies, const char *function, const struct gw_tally *call)
{
    pthread_mutex_lock(&tallies->lock);
    struct entry *entry = find(tallies, function);
    if (!entry && (entry = calloc(1, sizeof *entry))) {
        mc_text_copy(entry->function.text, sizeof entry->function.text, function);
        mc_list_append(&tallies->all, &entry->link);
    }
    if (entry)
        add(&entry->tally, call);
    pthread_mutex_unlock(&tallies->lock);
}

void gw_tallies_read(struct gw_tallies *tallies, const char *function, struct gw_tally *sum)
{
    pthread_mutex_lock(&tallies->lock);
    const struct entry *entry = find(tallies, function);
    if (entry)
        add(sum, &entry->tally);
    pthread_mutex_unlock(&tallies->lock);
}
