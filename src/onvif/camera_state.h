/* A camera's stored properties, and the drafting of one commit that changes them and publishes the messages
 * that go with the change. On any one thread.
 *
 * A property is in doubt from the loss of the subscription until the camera mentions it again: a doubt starts
 * a new epoch, and each property notes its own. One that is in doubt is not replayed. */
#pragma once

#include "core/publish.h"
#include "onvif/camera.h"

struct state_draft {
    struct message **messages;
    size_t count;
    size_t repeats;      /* events that `drop_repeats` left out */
    bool overflowed;     /* a property could not be kept */
    int64_t next_expiry; /* after ENDING_EXPIRED: when the next detection is due, or TIME_NEVER */
    json_t *properties;  /* those that change; null removes one */

    /* Its own. */
    const struct camera *camera;
    struct message_parts origin;
    struct message_header headers[2]; /* the second is only for what tells of no change */
    json_t *last_events;
    char *kind;
    uint64_t version;
    json_int_t epoch;
    json_int_t heard;
    json_int_t order;
    bool guarded; /* it rests on the state, or changes it */
    bool grown;
    size_t capacity;
    struct record_change *changes;
    size_t change_count;
};

enum ending {
    ENDING_IN_DOUBT, /* the camera has not confirmed them: all go, and a detection that is on is ended */
    ENDING_EXPIRED   /* detections that have been on for `auto_off` */
};

void state_draft_init(struct state_draft *draft, const struct camera *camera);
void state_draft_fini(struct state_draft *draft);

/* One of these for each draft. */
void state_draft_events(struct state_draft *draft, struct message *const *events, size_t count);
void state_draft_replay(struct state_draft *draft);
void state_draft_doubt(struct state_draft *draft);

/* With `singly`, one property only. The one whose key is `unannounced` goes without a message. */
void state_draft_endings(struct state_draft *draft, enum ending ending, bool singly, const char *unannounced);

/* Fills in the messages and changes. It fails with ERROR_CONFLICT if another node has committed meanwhile. */
void state_draft_seal(struct state_draft *draft, struct publication *publication);

/* Whether any node has taken an event since the last doubt. */
bool camera_state_has_heard(const struct camera *camera);
