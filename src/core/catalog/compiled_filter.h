/* The compiled filter of a resource. Immutable and counted, so threads may share it. */
#pragma once

#include "core/message.h"
#include "filter/types.h"
#include "topic/tree.h"
#include "json/span.h"

enum label_kind {
    LABEL_TYPE,
    LABEL_PRODUCER,
    LABEL_CAMERA,
    LABEL_CHANGES,
    LABEL_NOT_FROM,
    LABEL_ACTION
};

/* A part that compares one name with the message's. */
struct label {
    enum label_kind kind;
    char *text;
};

/* A part that lets every message pass, and gives those that its selector matches a value. */
struct mapping {
    struct selector *selector;
    bool is_lifetime; /* in milliseconds, with 0 for no end; otherwise a priority */
    int64_t value;
};

struct compiled_filter {
    struct label *labels;
    struct selector *selector; /* all of them in one; NULL for none */
    struct selector *precondition;
    struct mapping *mappings;
    atomic_uint references;
    uint32_t size; /* of its texts, with each prefix counted as its namespace */
    uint16_t topic_count;
    uint16_t label_count;
    uint16_t mapping_count;
    bool has_query;                    /* among its topics */
    bool broken;                       /* a stored filter that does not compile: it matches nothing */
    struct topic_expression *topics[]; /* aliases not expanded */
};

/* From a record's "filter", which may be NULL or absent. A stored filter has no `limits`. */
struct compiled_filter *compiled_filter_new(const json_t *filter, const struct settings *limits,
                                            struct error *error);
struct compiled_filter *compiled_filter_read(struct span filter, const struct settings *limits,
                                             struct error *error);
struct compiled_filter *compiled_filter_broken(void);
struct compiled_filter *compiled_filter_ref(struct compiled_filter *compiled);
void compiled_filter_unref(struct compiled_filter *compiled);

/* As topic_expression_is_literal(), for any of its topics. */
bool compiled_filter_find_literal_topics(const struct compiled_filter *compiled, json_t *prefixes);

/* What it counts against limits.max_filter_bytes_per_user: nothing, for one of a usual size. */
int64_t compiled_filter_charge(const struct compiled_filter *compiled);

/* False if it cannot match a message on `topic`, which may be NULL, whatever its topic parts select. */
bool compiled_filter_can_take(const struct compiled_filter *compiled, const char *topic);

/* A message as filters see it. It borrows the message until event_fini(). */
void event_init_message(struct event *event, const struct message *message, int64_t now,
                        struct metrics *metrics);

bool compiled_filter_labels_hold(const struct compiled_filter *compiled, const struct message *message,
                                 const struct event *event, const struct event_types *types);

/* How one queue is to treat a message. */
struct queue_terms {
    int64_t expires;
    int16_t priority;
};

/* Those of the first mappings that match the message's `event`, or else the message's own. False if the
 * budget ran out first; on the pool, all mappings together have about `limits.max_filter_time`. */
bool compiled_filter_map(const struct compiled_filter *compiled, struct evaluator *evaluator,
                         const struct message *message, struct event *event, enum budget budget,
                         const struct settings *settings, struct queue_terms *terms);

/* Makes `*mapped`, which is NULL or an earlier result for this message, a reference to the message on those
 * terms, and returns it. Queues in a row that have the same terms thus share one copy. */
struct message *queue_terms_apply(struct queue_terms terms, struct message *message, struct message **mapped);

/* Whether the topics other than queries can be subscribed to, the types are known, and the selector fits
 * them. */
bool compiled_filter_check(const struct compiled_filter *compiled, const struct topic_tree *tree,
                           const struct event_types *types, struct error *error);

bool label_holds(const struct label *label, const struct message *message, const struct event *event,
                 const struct event_types *types);
