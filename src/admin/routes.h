/* The handlers that the table in routes.c names, by the file that has them. */
#pragma once

#include "frontend/api.h"
#include "xml/times.h"

/* The module's state. */
struct admin {
    int64_t started;
    struct backup *backup;
};

static inline const struct admin *admin_of(const struct api_call *call)
{
    return call->module;
}

extern const struct api_route admin_routes[];

/* status.c */
api_step status_show, status_namespaces, status_types, status_properties, status_cluster;

/* metrics.c */
api_step metrics_scrape;

/* The values of metrics.def, by name; a name with a label has an object, by the label's value. */
json_t *metrics_to_json(const struct metrics *metrics);

/* topics.c */
api_step topics_list, topics_create, topics_delete, topics_current;
extern const char *const topics_kind_names[]; /* by enum topic_kind */

/* resources.c */
api_step resources_list, resources_show, resources_pause, resources_resume, resources_skip, resources_rewind,
    resources_head, resources_remove;
api_step resources_show_created; /* answers 201 with the call's resource */

/* messages.c */
api_step messages_publish, messages_explain;

/* Answers with the call's message, which was looked up `via` that way, cut as the argument "max_payload"
 * says. */
bool messages_show(struct api_call *call, const char *via, struct error *error);
bool messages_read_payload_limit(const struct api_call *call, size_t *limit, struct error *error);

/* tails.c */
api_step tails_create, tails_pull, tails_remove;

/* subscribe.c */
api_step subscribe_create;

/* filter.c */
api_step filter_count_topics;

/* A record's filter, from the arguments "topics", "where" and "selector"; the topics come first. */
json_t *filter_arguments_read(const struct api_call *call, struct error *error);

/* Of such a filter that has topics. Read strictly, an unknown prefix is refused. */
struct topic_expression *filter_arguments_topics(const json_t *filter, bool strict, struct error *error);

/* history.c. An age, such as "1h", becomes a time in `spare`; all else stays as it is. */
const char *history_read_place(const struct api_call *call, const char *text, char spare[XSD_TIME_SIZE]);

/* dead_letters.c */
api_step letters_list, letters_show, letters_retry, letters_purge;

enum {
    LETTER_PREVIEW_SIZE = 4096
};
json_t *letters_describe(const struct api_call *call, const struct dead_letter *letter, size_t payload_limit);

/* dead_letter_search.c. Among those of `subscription`, or all for "". */
bool letters_search(struct api_call *call, const char *subscription, struct error *error);

/* backup.c */
api_step backup_create, backup_read, backup_remove;
