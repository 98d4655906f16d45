/* What the server's connections share with their requests. A connection belongs to its loop. */
#pragma once

#include "base/log.h"
#include "giop/message.h"
#include "giop/server.h"

struct giop_server {
    struct reactor *reactor;
    const struct settings *settings;
    struct metrics *metrics;
    struct giop_server_options options;
    struct listener_group *own_listeners;
    struct listener *listener;
    struct metrics admitted; /* the listener's counts, apart from those of HTTP */
    atomic_size_t unanswered;
    atomic_bool stopping;
    struct log_gate warnings;
    struct list *connections; /* one list for each loop */
};

enum state {
    SERVING,
    DRAINING,  /* takes no more requests, and answers those that it has */
    LINGERING, /* has said its last, and drops what comes */
    CLOSED
};

struct connection {
    struct giop_server *server;
    struct list link;
    struct listener_arrival arrival;
    char *peer_name;
    char *peer_subject;
    enum state state;
    struct buffer unread; /* what had been read when it had to wait */
    struct giop_framer framer;
    struct cdr_format format; /* of the last message, with the code set that was agreed on */
    bool spoke;               /* it has sent a whole message */
    bool says_goodbye;        /* no request was cut short, so it may send the unanswered ones again */
    bool is_open;             /* a TLS handshake, if any, has finished */
    bool has_oneway;          /* in hand */
    bool paused;

    struct list in_hand;
    struct list parked;
    size_t in_hand_count;
    size_t parked_count;
    size_t request_bytes;
    int64_t buffered; /* its part of the gauge */

    struct timer review; /* at once, after an answer */
    struct timer patience;
    int64_t last_active;
    size_t transferred; /* since `patience` was started */
};

/* Finishes `head`, and frees it. */
void giop_send_message(struct connection *connection, struct cdr_writer *head, struct cdr_slice body);

/* Takes the message, whose arguments `reader` is at. */
void giop_take_request(struct connection *connection, struct giop_message *message, struct cdr_reader *reader,
                       const struct giop_request_header *header);
void giop_take_cancel(struct connection *connection, struct cdr_reader *reader);

void giop_cancel_parked(struct connection *connection);
void giop_free_requests(struct connection *connection);
