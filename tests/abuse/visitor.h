/* Ordinary Unix users on the test's daemon. It takes root to become them. */
#ifndef MC_TESTS_VISITOR_H
#define MC_TESTS_VISITOR_H

#include "tests/support/work.h"

enum { ANN = 61001, BOB = 61002, OUTSIDER = 61003, DAN = 61004, CAT = 61006 };

struct visitor {
    struct mc_client *client;
    struct mc_queue *queue;
};

extern gid_t visitors_group;

/* Ends the program as skipped otherwise. */
void visitors_need_root(void);
/* `whole` gets the settings file's text, which ends in [daemon]. */
void visitors_start_daemon(const char *settings, char *whole, size_t size_bytes);

/* The daemon knows a client by who it was when it connected. */
void become(uid_t user);
struct mc_client *connect_as(uid_t user);
struct visitor arrive(uid_t user);
void leave(struct visitor visitor);
json_t *ask_as(struct visitor visitor, test_query *query);

#endif
