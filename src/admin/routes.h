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

/* resources.c */
api_step resources_list, resources_show, resources_pause, resources_resume, resources_skip, resources_rewind,
    resources_remove;

/* messages.c */
api_step messages_publish, messages_explain;

/* tails.c */
api_step tails_create, tails_pull, tails_remove;

/* From the arguments "topics", "where" and "selector"; the topics come first. */
json_t *tails_read_filter(const struct api_call *call, struct error *error);

/* history.c. An age, such as "1h", becomes a time in `spare`; all else stays as it is. */
const char *history_read_place(const struct api_call *call, const char *text, char spare[XSD_TIME_SIZE]);

/* dead_letters.c */
api_step letters_list, letters_show, letters_retry, letters_purge;

/* backup.c */
api_step backup_create, backup_read, backup_remove;
