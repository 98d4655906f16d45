/* One Bayeux client: a pull point, the subscriptions that feed it, and its commands in their order.
 *
 * A session belongs to one loop, and outlives every connection. Its clientId is its only credential, and its
 * first two digits pick that loop, so finding a session takes no lock. The pull point is local, or else the
 * session is this node's copy of a stored one: see stored.h. */
#pragma once

#include "bayeux/exchange.h"
#include "core/pull.h"
#include "topic/channel.h"

struct channel;

enum {
    CLIENT_ID_SIZE = 2 * RANDOM_ID_SIZE - 1 /* a stored session's is the longer */
};

/* What connect.c keeps. */
struct polling {
    struct command *held;
    uint64_t connects;
    struct pull pull;
    uint64_t
        pulling_for; /* the number of the connect that `pull` was started for; 0 while it is not in use */

    /* What was sent last, and is sent again unless the next connect shows that it arrived. */
    int64_t batch_number;
    char batch[PULL_BATCH_SIZE];
    bool unsent;         /* the last pull got messages that no connect took */
    size_t notices_sent; /* bytes at the front of `notices` */

    struct buffer notices; /* JSON messages, each with a comma after it */
    int64_t dropped_told;
};

struct session {
    struct bayeux_loop *per_loop;
    char client[CLIENT_ID_SIZE];
    bool stored;
    struct identity *identity; /* this and the next are NULL in a copy that has yet to be read */
    struct resource *pull_point;
    bool acknowledges;
    enum topic_channel_alphabet alphabet; /* of the channels that its wildcards catch */

    struct map channels;      /* `struct channel`, by name */
    struct map subscriptions; /* the same, by the id of its subscription */
    struct polling polling;

    struct list commands; /* not yet begun */
    bool busy;            /* a command waits for the core, and the others for that */
    bool synced;          /* a copy has caught up with the other nodes, for the next command */
    bool ended;
    unsigned references;
    struct list unconnected;
    struct timer expiry;
};

/* Takes the pull point's reference, and a place that the caller has counted in `bayeux->sessions`. */
struct session *session_new(struct bayeux_loop *per_loop, const struct identity *identity,
                            struct resource *pull_point);

/* Takes what the handshake settled from the form of the pull point. */
void session_read_form(struct session *session, const json_t *form);

/* The first takes the channel, which has its subscription, in place of any of that name. The second frees it.
 */
void session_add_channel(struct session *session, struct channel *channel);
void session_remove_channel(struct session *session, struct channel *channel);

/* Answers what waits, and ends the pull point; of a stored session it ends only the copy. That is freed
 * unless a reference is held. */
void session_end(struct session *session);

struct session *session_ref(struct session *session);
void session_unref(struct session *session);

/* Where the session with that clientId lives, if there is one. It reads two bytes. Any loop. */
struct bayeux_loop *session_home(struct bayeux *bayeux, const char *client);

/* Gives each open command of the exchange to its session, or refuses it. */
void session_receive(struct bayeux_loop *per_loop, struct exchange *exchange);

/* Around a command's wait for the core: no other begins, and the session is not freed, though it may end. */
void session_pause(struct session *session);
void session_resume(struct session *session);

/* The session expires unless a connect is held in time. */
void session_await_connect(struct session *session);
void session_note_connect(struct session *session);

/* Sets the error for a clientId that names no session. Returns false. */
bool session_unknown(struct error *error);

/* Sets the error for a command of a session that has ended. */
void session_explain_end(const struct session *session, struct error *error);
