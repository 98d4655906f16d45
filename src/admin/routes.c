/* The routes that are no other module's. A test holds docs/api.md to the routes of all. */
#include "admin/routes.h"

#define V1 API_PATH
#define PAGE "search offset limit"
#define MESSAGE "topic payload namespaces qos"

static bool list_routes(struct api_call *call, struct error *error)
{
    json_t *routes = json_array();

    (void)error;
    for (struct api_cursor at = {.wiring = call->wiring}; api_next_route(&at);)
        json_array_append_new(routes, json_pack("{ss ss ss sb}", "method", at.route->method, "path",
                                                at.route->path, "arguments", at.route->arguments, "admin",
                                                !(at.route->flags & API_ANY_USER)));
    return api_reply_take(call, 200, json_pack("{so}", "routes", routes));
}

const struct api_route admin_routes[] = {
    {"GET", "/metrics", metrics_scrape, "", NULL, API_ANY_USER | API_NO_SYNC},
    {"GET", V1, list_routes, "", NULL, API_NO_SYNC},
    {"GET", V1 "/status", status_show, "", NULL, API_NO_SYNC},
    {"GET", V1 "/namespaces", status_namespaces, "", NULL, API_ANY_USER | API_NO_SYNC},
    {"GET", V1 "/types", status_types, "", NULL, API_NO_SYNC},
    {"GET", V1 "/properties", status_properties, "", NULL, 0},

    {"GET", V1 "/topics", topics_list, PAGE " folded", NULL, 0},
    {"POST", V1 "/topics", topics_create, "topic namespaces", "create topic", API_ANY_USER},
    {"DELETE", V1 "/topics", topics_delete, "topic", "delete topic", API_ANY_USER},
    {"GET", V1 "/topics/current", topics_current, "topic max_payload", NULL, 0},
    {"GET", V1 "/topics/count", filter_count_topics, "topics", NULL, 0},

    {"GET", V1 "/subscriptions", resources_list, PAGE " state sort section", NULL, API_ANY_USER},
    {"POST", V1 "/subscriptions", subscribe_create,
     "consumer format topics where selector namespaces policy since lease id", "create subscription", 0},
    {"GET", V1 "/subscriptions/{id}", resources_show, "", NULL, API_ANY_USER},
    {"DELETE", V1 "/subscriptions/{id}", resources_remove, "", "remove subscription", 0},
    {"POST", V1 "/subscriptions/{id}/pause", resources_pause, "", "pause subscription", 0},
    {"POST", V1 "/subscriptions/{id}/resume", resources_resume, "", "resume subscription", 0},
    {"GET", V1 "/subscriptions/{id}/head", resources_head, "max_payload", NULL, 0},
    {"POST", V1 "/subscriptions/{id}/skip", resources_skip, "message_id", "skip message", 0},
    {"POST", V1 "/subscriptions/{id}/rewind", resources_rewind, "since", "rewind subscription", 0},
    {"POST", V1 "/subscriptions/{id}/explain", messages_explain, MESSAGE " producer camera action", NULL, 0},
    {"GET", V1 "/pull-points", resources_list, PAGE " sort", NULL, API_ANY_USER},
    {"GET", V1 "/pull-points/{id}", resources_show, "", NULL, API_ANY_USER},
    {"DELETE", V1 "/pull-points/{id}", resources_remove, "", "remove pull point", 0},
    {"GET", V1 "/publishers", resources_list, PAGE, NULL, API_ANY_USER},
    {"GET", V1 "/publishers/{id}", resources_show, "", NULL, API_ANY_USER},
    {"DELETE", V1 "/publishers/{id}", resources_remove, "", "remove publisher", 0},

    {"POST", V1 "/messages", messages_publish, MESSAGE " idempotency_key", NULL, 0},
    {"POST", V1 "/tails", tails_create, "topics where selector namespaces", "start tail", 0},
    {"POST", V1 "/tails/{id}/pull", tails_pull, "wait limit", NULL, API_NO_SYNC},
    {"DELETE", V1 "/tails/{id}", tails_remove, "", NULL, API_NO_SYNC},

    {"GET", V1 "/dead-letters", letters_list, "subscription after sort " PAGE, NULL, 0},
    {"GET", V1 "/dead-letters/{id}", letters_show, "max_payload", NULL, 0},
    {"POST", V1 "/dead-letters/retry", letters_retry, "id subscription all", "retry dead letters", 0},
    {"POST", V1 "/dead-letters/purge", letters_purge, "id subscription all", "purge dead letters", 0},

    {"GET", V1 "/cluster", status_cluster, "", NULL, API_NO_SYNC},

    {"POST", V1 "/backups", backup_create, "", "backup", API_NO_SYNC},
    {"GET", V1 "/backups/{id}", backup_read, "offset", NULL, API_NO_SYNC},
    {"DELETE", V1 "/backups/{id}", backup_remove, "", NULL, API_NO_SYNC},
    {0},
};
