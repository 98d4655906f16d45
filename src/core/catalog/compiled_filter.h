/* The compiled filter of a resource. Immutable and counted, so threads may share it. */
#pragma once

#include "core/message.h"
#include "filter/types.h"
#include "topic/tree.h"

enum label_kind {
    LABEL_TYPE,
    LABEL_PRODUCER,
    LABEL_CAMERA,
    LABEL_ACTION
};

/* A part that compares one name with the message's. */
struct label {
    enum label_kind kind;
    char *text;
};

struct compiled_filter {
    struct topic_expression **topics; /* aliases not expanded */
    size_t topic_count;
    struct label *labels;
    size_t label_count;
    struct selector *selector; /* all of them in one; NULL for none */
    struct selector *precondition;
    bool broken; /* a stored filter that does not compile: it matches nothing */
    atomic_uint references;
};

/* From a record's "filter", which may be NULL. `max_length` bounds each text. */
struct compiled_filter *compiled_filter_new(const json_t *filter, size_t max_length, struct error *error);
struct compiled_filter *compiled_filter_broken(void);
struct compiled_filter *compiled_filter_ref(struct compiled_filter *compiled);
void compiled_filter_unref(struct compiled_filter *compiled);

/* Whether the topics can be subscribed to, the types are known, and the selector fits them. */
bool compiled_filter_check(const struct compiled_filter *compiled, const struct topic_tree *tree,
                           const struct event_types *types, struct error *error);

bool label_holds(const struct label *label, const struct message *message, const struct event *event,
                 const struct event_types *types);
