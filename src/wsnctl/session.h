/* One run of wsnctl: its arguments, the broker that they name, and calls that wait for their reply.
 *
 *   reply = session_wait(session, client_pause(session_request(session, address)), error); */
#pragma once

#include "frontend/module.h"
#include "wsn/client/operations.h"
#include "wsnctl/arguments.h"

struct session_signals;

struct session {
    const struct arguments *arguments;
    bool json;        /* --json */
    char *url;        /* the broker's base, with no final "/" */
    char *endpoint;   /* its /wsn */
    bool interrupted; /* since session_catch_signals() */

    int64_t longest_lease; /* what the last call's fault says that the broker would grant, or 0 */

    struct namespaces *namespaces; /* see prefixes.h */
    bool asked_for_prefixes;

    struct reactor *reactor;
    struct client_request request; /* HTTP client, loop, credentials, TLS and timeout */

    struct settings *settings; /* all at their defaults */

    /* Its own. */
    char *password;
    struct module_wiring signing_wiring;
    struct metrics signing_metrics;
    struct reference target;
    atomic_uchar action_memo;
    struct client_reply *reply;
    bool awake;
    struct session_signals *signals;
};

/* Connects to nothing yet. Call session_fini() even after a failure. */
bool session_init(struct session *session, const struct arguments *arguments, struct error *error);
void session_fini(struct session *session);

/* For one call to `address`, or for NULL to the broker. Valid until the next. */
const struct client_request *session_request(struct session *session, const char *address);

/* Returns the reply if it is a success, for client_reply_free(). */
struct client_reply *session_wait(struct session *session, struct client_call *call, struct error *error);

/* The same where only success matters. */
bool session_confirm(struct session *session, struct client_call *call, struct error *error);

/* The same for a call that makes a resource: returns its address, for free(). `termination`, unless NULL,
 * gets the time that the reply gives or NULL, for free(). */
char *session_create(struct session *session, struct client_call *call, char **termination,
                     struct error *error);

/* The address that `word` stands for, for free(): a URL, "subscriptions/ID" and the like, or an ID under
 * `path`, such as WSN_SUBSCRIPTIONS_PATH. */
char *session_address(const struct session *session, const char *word, const char *path);

/* Calls `operation` on the address of each of the command's words. It goes on after a failure, and reports
 * all but the last itself. */
bool session_apply(struct session *session, const char *path,
                   struct client_call *(*operation)(const struct client_request *request),
                   struct error *error);

/* From now on the first SIGINT, SIGTERM or SIGHUP sets `interrupted` and ends the wait under way, so that the
 * command can clean up. A second one ends the program. */
void session_catch_signals(struct session *session);
void session_sleep(struct session *session, int64_t duration);

/* Adds to a failure of HTTP what a user of wsnctl can do about it. Returns false. */
bool session_advise(const struct session *session, bool unreachable, struct error *error);
