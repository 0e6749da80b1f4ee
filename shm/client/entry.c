#include "shm/client/entry.h"

#include "shm/base/fail.h"
#include "shm/client/queue.h"

#include <stdlib.h>
#include <string.h>

void mc_entry_release(struct mc_entry *entry)
{
    if (--entry->references)
        return;
    mc_signature_destroy(entry->signature);
    free(entry);
}

void mc_entry_evict(struct mc_entry *entry)
{
    mc_list_remove(&entry->link);
    mc_entry_release(entry);
}

static int create(const json_t *reply, struct mc_entry **entry_out, struct mc_error *err)
{
    struct mc_signature *signature;
    int rc = mc_signature_create(json_object_get(reply, "function"), &signature, err);
    if (rc < 0)
        return rc;
    if (!(*entry_out = malloc(sizeof **entry_out))) {
        mc_signature_destroy(signature);
        return mc_fail_memory(err);
    }
    **entry_out = (struct mc_entry){
        .references = 1, .id = mc_json_count(reply, "id"), .signature = signature};
    return 0;
}

/* `cached` holds what the cache had, or NULL, and gets what it has now. */
static int describe(struct mc_queue *queue, const char *name, struct mc_entry **cached,
                    struct mc_error *err)
{
    struct mc_message reply;
    json_t *request = mc_request_naming("describe", "function", name);
    int rc = mc_client_request(queue->client, request, -1, &reply, err);
    if (rc < 0)
        return rc;
    struct mc_entry *old = *cached;
    bool same = old && old->id == mc_json_count(reply.json, "id");
    if (!same && (rc = create(reply.json, cached, err)) == 0) {
        mc_list_append(&queue->entries, &(*cached)->link);
        if (old)
            mc_entry_evict(old);
    }
    if (rc == 0)
        (*cached)->catalog = mc_json_count(reply.json, "catalog");
    mc_message_free(&reply);
    return rc;
}

int mc_entry_find(struct mc_queue *queue, const char *name, struct mc_entry **entry_out,
                  struct mc_error *err)
{
    struct mc_entry *found = NULL;
    MC_LIST_EACH (struct mc_entry, entry, &queue->entries, link)
        if (strcmp(entry->signature->name, name) == 0)
            found = entry;
    int rc = found && mc_queue_knows(queue, found) ? 0 : describe(queue, name, &found, err);
    if (rc < 0)
        return rc;
    found->references++;
    *entry_out = found;
    return 0;
}
