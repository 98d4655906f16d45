/* How one far side fares, such as a link's upstream or a camera: its status in the management API, its lines
 * in the log, and its Up and Down events. Only the node that drives a peer shows a status.
 * One thread at a time. */
#pragma once

#include "frontend/module.h"

/* In rising order of concern. */
enum peer_state {
    PEER_NOT_DRIVEN, /* by this node */
    PEER_IDLE,
    PEER_UP,
    PEER_DEGRADED, /* up, but not all that it sent has arrived */
    PEER_CONNECTING,
    PEER_DOWN
};

/* What the peers of one kind have in common. It outlives them. */
struct peer_kind {
    const char *name;     /* for broker_statuses() */
    const char *up_event; /* system events; both NULL for none */
    const char *down_event;
    const char *down_words;  /* in the log, between the peer's title and the cause */
    const char *received;    /* the names of the counts in the status */
    const char *refused;     /* NULL for no such count */
    bool logs_each_sentence; /* while down, a cause is new if its sentence is, and not only if its code is */
};

struct peer_status;

/* In PEER_NOT_DRIVEN. Describe it before any other call. */
struct peer_status *peer_status_new(const struct module_wiring *wiring, const struct peer_kind *kind,
                                    const char *name);

/* Leaves the last status on show; enter PEER_NOT_DRIVEN first to remove that. */
void peer_status_free(struct peer_status *status);

/* `title` begins its lines in the log. `details` is an object whose members join the status; its "url" goes
 * into the events too. The next call below shows them. */
void peer_status_describe_take(struct peer_status *status, const char *title, json_t *details);

/* Sets the last error, which is the cause of a PEER_DOWN. The next call below shows it. */
void peer_status_note_error(struct peer_status *status, const struct error *error);

enum peer_state peer_status_state(const struct peer_status *status);

/* A repeat is neither logged nor announced. `remark`, which may be NULL, follows "is up" in the log. */
void peer_status_enter(struct peer_status *status, enum peer_state state, const char *remark);

void peer_status_count(struct peer_status *status, size_t received, size_t refused);

/* Logs the title, `words` and `problem`, at most once a minute: for trouble that leaves the peer up. */
void peer_status_warn(struct peer_status *status, const char *words, const char *problem);

void peer_status_show(const struct peer_status *status);
