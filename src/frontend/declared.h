/* Subscriptions that sections of the configuration make and keep.
 *
 * A module only says, in its `declare`, which ones a configuration asks for, and adds their sink in its
 * `create`. The daemon makes them before any module's `start`. At a reload it makes and changes them before
 * any module's `reload`, and ends those that have gone after the last. Each is an ordinary subscription that
 * may read every topic, keeps its id, backlog and pause through a change, and ends only with its section.
 *
 * Its name is its section's, such as "mqtt home". It is delivered on the node where broker_drives() holds for
 * that name, and on broker_loop_for() that name. Secrets stay out of the record: a sink finds its own section
 * by resource_declared_name(). That section can be missing, during a reload or on a node whose file differs;
 * the sink then finishes with DELIVERY_FAILED and DECLARED_ELSEWHERE, and the messages wait. */
#pragma once

#include "base/config.h"
#include "core/broker.h"
#include "xml/namespaces.h"

#define DECLARED_ELSEWHERE "its section is not in the configuration of the node that delivers it"

/* What one configuration declares. Main thread. */
struct declarations;

struct declaration {
    const char *kind; /* of the section, such as "mqtt" */
    const struct section *section;
    const char *topics_key; /* which must be given; by default "topics" */
    const char *suffix;     /* for a further subscription of one section, whose name then ends in this word */
    bool own_filter;        /* no key is read but policy; the caller adds the parts of the filter */
    const char *sink;
    const char *consumer; /* an address to show; those with one scheme, host and port share their health */
    bool single;          /* a delivery has one message */
    bool leaves_out_own;  /* not the messages that have its section as a HEADER_ORIGIN */
};

/* Also reads whichever of the keys where, selector, type and policy that kind of section has. Errors name the
 * file and line. Returns the record of core/resource.h, borrowed, for the caller to add a "form" or parts of
 * the "filter". Any further member must always be set, to null where it is not wanted. */
json_t *declarations_add(struct declarations *declarations, const struct declaration *declaration,
                         struct error *error);

/* For a section that is added to a running broker. Its module stores declarations_records() as a
 * RECORD_ADDED_DECLARATIONS, and removes that with the section. Every node then keeps those subscriptions as
 * it keeps those of its file, which go first. Any thread. */
struct declarations *declarations_new_added(struct broker *broker, const struct settings *settings,
                                            const struct namespaces *prefixes);

/* The rest is for the daemon. The set borrows its arguments while it is added to. */
struct declarations *declarations_new(const struct config *config, const struct settings *running,
                                      const struct topic_definitions *definitions);
void declarations_free(struct declarations *declarations);

/* {"KIND NAME": record}, borrowed. */
json_t *declarations_records(const struct declarations *declarations);
