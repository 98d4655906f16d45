/* What a WS-Notification call asks for, and of whom; and the steps that its operations share.
 *
 * The operations are the functions that the generated skeleton calls, __wsnd__Subscribe() and so on. Each
 * answers its call, at once or later, and returns CALL_TAKEN. */
#pragma once

#include "core/manage.h"
#include "soap/call.h"
#include "wsn/consumer_form.h"
#include "wsn/server/options.h"

#define WSN_BROKER RESOURCE_KINDS /* as a target's kind */

struct wsn_target {
    struct wsn_services *services;
    const struct wsn_version *version;
    const struct wsn_operation *operation;
    enum resource_kind kind;
    char id[RANDOM_ID_SIZE]; /* empty for the broker, and for an address that no resource can have */

    /* For another standard that shares these steps: its own faults; what runs in place of the skeleton. */
    void (*refuse)(struct call *call, const struct error *error);
    void (*run)(struct call *call);
};

static inline struct wsn_target *wsn_target(struct call *call)
{
    return (struct wsn_target *)call->state;
}

/* Reads a resource's path, such as "/wsn/pullpoints/ID". False, and nothing changed, for any other path. */
bool wsn_path_parse(const char *path, enum resource_kind *kind, char id[RANDOM_ID_SIZE]);

bool wsn_is_notify(const struct wsn_target *target);

/* For a service's `accept`: sets `kind` and `id` from where the call was sent. `operation` must be set. */
void wsn_locate(struct wsn_target *target, const struct call *call);

/* The `understands` and the `prepare` of a service whose state begins with a target. */
bool wsn_understands(const struct xml_element *header);
void wsn_prepare(struct call *call);

/* The address of a resource, as this caller reaches the broker; for free(). */
char *wsn_address(struct call *call, const struct resource *resource);

/* A caller that sent no addressing header is answered in the version of a reference that it did send. */
void wsn_reply_in(struct call *call, const struct reference *reference);

/* Whether it is in a namespace that is neither its parent's nor WS-Notification's. */
bool wsn_is_extension(const struct xml_element *child);

/* Refuses a child that is no extension, and not among `names`, which are separated by ", ". */
bool wsn_check_children(const struct xml_element *parent, const char *names, struct error *error);

/* A `check_topics` for struct terms, whose context is the call. */
bool wsn_check_subscribe(void *call, const struct topic_expression *topics, struct error *error);

/* Each of these refuses the call when it fails. */

/* Whether the call was sent to the broker itself. */
bool wsn_expect_broker(struct call *call);

/* A reference to the resource that the call was sent to, if it is a `kind` that the caller may manage. */
struct resource *wsn_expect_resource(struct call *call, enum resource_kind kind);

/* Answers after a change that succeeded. `resource` is as it now is, or NULL after its end. */
typedef void wsn_answer(struct call *call, const struct resource *resource);

/* Each changes the store, and then calls `answer` or refuses the call. The last two work on the resource that
 * the call was sent to, and check it as wsn_expect_resource() does. Creating sets the record's owner. */
void wsn_create_take(struct call *call, enum resource_kind kind, json_t *record, wsn_answer *answer);
void wsn_update_take(struct call *call, enum resource_kind kind, json_t *patch, wsn_answer *answer);
void wsn_destroy(struct call *call, enum resource_kind kind, wsn_answer *answer);
