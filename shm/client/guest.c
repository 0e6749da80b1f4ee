/* A program with a GPU context of its own, which the daemon tells when its turn is. */
#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/client/connection/connection.h"
#include "shm/client/connection/options.h"

#include <stdlib.h>

struct mc_guest {
    struct mc_client *client;
    struct mc_socket socket;
    uint64_t id, heard_ns;
    bool has_turn;
    struct mc_error end;
};

static int read_terms(const struct mc_client *client, const char *const *options,
                      struct mc_terms *terms, struct mc_error *err)
{
    static const char *const keys[] = {"priority", "mode"};
    int rc = mc_options_check(options, "name|priority|mode", err);
    *terms = mc_terms_default(client->max_priority);
    for (size_t i = 0; rc == 0 && i < MC_COUNT(keys); i++)
        if (mc_options_find(options, keys[i], NULL))
            rc = mc_terms_set(terms, client->max_priority, keys[i],
                              mc_options_find(options, keys[i], NULL), err);
    return rc;
}

int mc_guest_open(struct mc_client *client, const char *const *options, struct mc_guest **guest_out,
                  struct mc_error *err)
{
    struct mc_terms terms;
    int rc = read_terms(client, options, &terms, err);
    struct mc_guest *guest = rc < 0 ? NULL : calloc(1, sizeof *guest);
    if (!guest)
        return rc < 0 ? rc : mc_fail_memory(err);
    struct mc_message reply;
    json_t *request = mc_request_naming("guest", "name", mc_options_find(options, "name", ""));
    json_object_update_new(request,
                           json_pack("{si si}", "priority", terms.priority, "mode", terms.mode));
    if ((rc = mc_client_request(client, request, -1, &reply, err)) < 0) {
        free(guest);
        return rc;
    }
    guest->client = client;
    guest->heard_ns = mc_clock_ns();
    guest->id = mc_json_count(reply.json, "id");
    mc_socket_adopt(&guest->socket, reply.fd);
    json_decref(reply.json);
    *guest_out = guest;
    return 0;
}

int mc_guest_fd(struct mc_guest *guest)
{
    return mc_client_is_inherited(guest->client) ? MC_ERR_FORKED : guest->socket.fd;
}

int mc_guest_check(struct mc_guest *guest, bool *has_turn_out, struct mc_error *err)
{
    int rc = mc_client_check(guest->client, err);
    while (rc == 0 && !guest->end.code) {
        struct mc_message news;
        struct mc_error cause;
        int got = mc_reply_take(guest->socket.fd, &news, &cause);
        if (got == MC_ERR_AGAIN)
            break;
        if (got < 0 || mc_reply_check(&news, &cause) < 0) {
            guest->end = cause;
        } else {
            guest->has_turn = mc_json_flag(news.json, "turn");
            guest->heard_ns = mc_clock_ns();
            mc_message_free(&news);
        }
    }
    /* A daemon that stands still gives nobody else a turn. */
    *has_turn_out = guest->has_turn || (!guest->end.code &&
                                        mc_clock_ns() - guest->heard_ns > MC_SILENCE_S * MC_SECOND);
    return rc == 0 && guest->end.code ? mc_fail(err, guest->end.code, "%s", guest->end.message)
                                      : rc;
}

void mc_guest_close(struct mc_guest *guest, bool has_failed)
{
    if (!guest || mc_client_is_inherited(guest->client))
        return;
    json_t *request =
        json_pack("{ss sI sb}", "op", "leave", "id", (json_int_t)guest->id, "failed", has_failed);
    mc_channel_send(guest->client->socket.fd, request, -1, MC_CHANNEL_WAIT, NULL);
    mc_socket_close(&guest->socket);
    free(guest);
}
