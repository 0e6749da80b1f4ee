#include "tests/abuse/visitor.h"

#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SKIPPED = 77 };

gid_t visitors_group;

void visitors_need_root(void)
{
    if (geteuid() != 0) {
        puts("skipped: only root can act as several users");
        exit(SKIPPED);
    }
}

void visitors_start_daemon(const char *settings, char *whole, size_t size_bytes)
{
    const struct group *entry = getgrnam("nogroup") ?: getgrnam("nobody");
    require(entry && setgroups(0, NULL) == 0);
    visitors_group = entry->gr_gid;
    snprintf(whole, size_bytes, "%s[daemon]\nsocket_group = %s\n", settings, entry->gr_name);
    test_daemon_start(whole);
    require(chmod(test_daemon.folder, 0711) == 0);
}

void become(uid_t user)
{
    require(seteuid(0) == 0 && setegid(user && user != OUTSIDER ? visitors_group : user) == 0 &&
            seteuid(user) == 0);
}

struct mc_client *connect_as(uid_t user)
{
    become(user);
    struct mc_client *client = test_connect();
    become(0);
    return client;
}

struct visitor arrive(uid_t user)
{
    struct visitor visitor = {.client = connect_as(user)};
    assert_ok(mc_queue_open(visitor.client, NULL, &visitor.queue, ERR));
    return visitor;
}

void leave(struct visitor visitor)
{
    mc_queue_close(visitor.queue);
    mc_client_close(visitor.client);
}

json_t *ask_as(struct visitor visitor, test_query *query)
{
    char *text;
    assert_ok(query(visitor.client, &text, ERR));
    return test_parse(text);
}
