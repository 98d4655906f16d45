/* What the files of this folder share. Everything of a bridge belongs to its loop. */
#pragma once

#include "base/list.h"
#include "bridge/bridge.h"
#include "frontend/peer_status.h"
#include "frontend/publish_each.h"
#include "net/dial.h"

/* What has come in and is not yet acknowledged: inbox.c. */
struct inbox {
    struct list waiting;
    struct list storing; /* the front of them, which `each` publishes */
    size_t count;        /* of both */
    size_t bytes;
    struct publish_each each;
    struct message *messages[BRIDGE_WINDOW];
    struct inbox_entry *published[BRIDGE_WINDOW]; /* whose messages those are */
    size_t letters;                               /* dead letters on their way to the store */
    struct error letter_failure;
    struct timer retry;
};

/* The deliveries that the core has handed over: outbox.c. */
struct outbox {
    struct list batches;
    uint64_t last_ticket;
    struct buffer path;
    bool outage_told; /* to the core, by failing one delivery */

    /* After the far broker has ended a connection, what was in flight goes singly. */
    size_t singly;
    uint64_t suspect;
    unsigned strikes;
};

enum bridge_phase {
    PHASE_IDLE, /* it has no section, or this node does not drive it */
    PHASE_WAITING,
    PHASE_DIALLING,
    PHASE_OPEN,
    PHASE_LEAVING, /* it takes nothing new, and finishes what it has begun */
    PHASE_CLOSING  /* the session has said goodbye, and the far broker has yet to hang up */
};

struct bridge {
    const struct module_wiring *wiring;
    const struct bridge_protocol *protocol;
    struct loop *loop;
    struct dialer *dialer;
    char *title;
    char client_id[sizeof "wsnd" + 16];
    struct namespaces *prefixes;

    struct bridge_definition *definition; /* NULL without a section */
    struct bridge_definition *successor;  /* takes its place when the connection has ended, if `superseded` */
    bool superseded;
    bool awaits_section; /* the daemon is starting, and has yet to say whether it has one */
    bool stopping;

    enum bridge_phase phase;
    struct timer deadline; /* of the phase */
    struct timer round;
    struct dial *dial;
    struct stream *stream;
    void *session;
    uint64_t session_number;
    struct buffer output;
    bool serving; /* in a round that has yet to write it */
    bool up;
    bool paused;
    bool dropped;
    struct error failure; /* of the present connection */
    struct error last_cause;
    unsigned failures; /* in a row */
    int64_t up_since;

    struct inbox inbox;
    struct outbox outbox;

    struct peer_kind kind;
    struct peer_status *status;
    size_t sent;
    size_t unsent;
    bool counts_changed;
};

struct bridge *bridge_new(const struct module_wiring *wiring, const struct bridge_protocol *protocol,
                          struct dialer *dialer, const char *title);
void bridge_free(struct bridge *bridge); /* the loop stands still */
void bridge_define_take(struct bridge *bridge, struct bridge_definition *definition); /* NULL removes it */
void bridge_review(struct bridge *bridge); /* starts or leaves, as its section and the cluster call for */
void bridge_stop(struct bridge *bridge);   /* it is over once the phase is PHASE_IDLE */
void bridge_halt(struct bridge *bridge);   /* ends that at once */

void inbox_init(struct bridge *bridge);
void inbox_fini(struct bridge *bridge);
void inbox_serve(struct bridge *bridge);
bool inbox_is_full(const struct inbox *inbox);

void outbox_add(struct bridge *bridge, struct delivery *delivery, const char *part);
void outbox_cancel(struct delivery *delivery);
void outbox_serve(struct bridge *bridge);            /* finishes the deliveries that are settled */
bool outbox_is_sending(const struct outbox *outbox); /* it has begun a batch */
void outbox_rewind(struct bridge *bridge);           /* the connection has ended */
void outbox_tell_outage(struct bridge *bridge, const char *cause);
void outbox_give_back(struct bridge *bridge); /* all of them: the node stops */
