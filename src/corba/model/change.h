/* A change to some objects: stored all or not at all, and then followed by all that depends on it. Those are
 * a made channel's topic, the subscriptions, and the callbacks to consumers and suppliers.
 *
 * A change is built from the objects as they were read, and fails with ERROR_CONFLICT if one of them has
 * changed since; its maker then builds it again. Whatever adds to a channel takes a number from the channel's
 * record, so two that would together pass a limit, or leave an orphan, conflict. One loop uses a change. */
#pragma once

#include "base/completion.h"
#include "base/map.h"
#include "corba/model/directory.h"
#include "corba/service.h"

enum {
    CORBA_MOST_CONFLICTS = 1000 /* after which a maker gives up */
};

struct corba_edit {
    struct corba_object *before; /* NULL for a new one */
    json_t *after;               /* NULL for one that is removed */
};

/* Set `service`, and zero the rest. */
struct corba_change {
    const struct corba_service *service;
    struct map edits;    /* by key */
    const char *leaving; /* the key of a proxy whose peer needs no disconnect callback */

    /* Its own. */
    struct completion step;
    struct completion *completion;
    json_t *proxies;
    const char *channel; /* whose event types it may change */
    json_t *types_before[2];
    struct map_entry *next_topic;
    struct error failure;
};

/* Leaves it ready for another use. */
void corba_change_clear(struct corba_change *change);

/* The record that the object will have, to be changed in place. */
json_t *corba_change_edit(struct corba_change *change, const struct corba_object *object);

/* An object that is being made. Both are borrowed from the change. */
struct corba_made {
    const char *key;
    json_t *record;
    int32_t number;
};

struct corba_made corba_change_add_factory(struct corba_change *change);

/* With its default admins. A configured one has a `name` and a `topic`; a made one has neither. */
struct corba_made corba_change_add_channel(struct corba_change *change, const struct corba_object *factory,
                                           const char *name, const char *topic, const char *owner,
                                           bool typed);

/* An admin, proxy or filter, under the lowest object of `parents`. */
struct corba_made corba_change_add(struct corba_change *change, enum corba_kind kind,
                                   const struct corba_lineage *parents, const char *owner);

/* The same with some members given, its "key" and "owner" among them. */
void corba_change_add_given(struct corba_change *change, enum corba_kind kind,
                            const struct corba_lineage *parents, const json_t *given);

/* With all that is under it. */
void corba_change_remove(struct corba_change *change, const struct corba_object *object);

/* Also fails with ERROR_QUOTA or ERROR_TOO_LARGE, with the store's error, or with the core's objection to a
 * subscription or a topic, for which it puts the records back. */
void corba_change_commit(struct corba_change *change, struct completion *completion);

/* For work that is no request's: calls `build` with the object
 * of that key if there still is one; commits; and starts again after a conflict. `completion` may be NULL. */
typedef void corba_builder(struct corba_change *change, const struct corba_object *object,
                           const json_t *given);
void corba_change_object_take(const struct corba_service *service, struct loop *loop, const char *key,
                              corba_builder *build, json_t *given, struct completion *completion);

/* Two such builders: the second is for a proxy whose peer has gone. */
corba_builder corba_build_removal, corba_build_silent_removal;
