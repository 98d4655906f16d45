/* All objects by key, as this node's catalog has them. The store's thread keeps it; any thread reads it. */
#pragma once

#include "corba/model/object.h"
#include "core/broker.h"

struct corba_directory;

/* Before the broker starts. Free it after the broker has stopped. */
struct corba_directory *corba_directory_new(struct broker *broker, struct metrics *metrics);
void corba_directory_free(struct corba_directory *directory);

/* A reference, or NULL. `key` may be NULL. */
struct corba_object *corba_directory_find(struct corba_directory *directory, const char *key);

struct corba_objects {
    struct corba_object **items;
    size_t count;
    size_t capacity;
};

void corba_objects_fini(struct corba_objects *objects);

/* Those that pass `test`, by kind, channel and number. It looks at all, so `test` must be quick, and must not
 * use the directory. */
struct corba_objects corba_directory_select(struct corba_directory *directory,
                                            bool (*test)(const struct corba_object *object,
                                                         const void *context),
                                            const void *context);

/* Those of one kind, in the channel or directly under the admin whose key is `within`; NULL for anywhere. */
struct corba_objects corba_directory_list(struct corba_directory *directory, enum corba_kind kind,
                                          const char *within);

struct corba_usage {
    int64_t count;
    int64_t bytes;
};

struct corba_usage corba_directory_usage(struct corba_directory *directory, const char *owner);

/* A proxy, an admin or a channel, and what stands above it. The members that do not apply are NULL. */
struct corba_lineage {
    struct corba_object *proxy;
    struct corba_object *admin;
    struct corba_object *channel;
};

/* False if one of them has gone. Finish it in either case. */
bool corba_lineage_init(struct corba_lineage *lineage, struct corba_directory *directory,
                        const struct corba_object *object);
void corba_lineage_fini(struct corba_lineage *lineage);

/* The filters that are attached to a proxy or an admin, and have not been destroyed. */
struct corba_objects corba_directory_filters(struct corba_directory *directory,
                                             const struct corba_object *holder);
