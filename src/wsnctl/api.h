/* Calls the broker's JSON API, and waits for the reply. */
#pragma once

#include "wsnctl/session.h"

#define API_PATH "/api/v1"

/* `path` follows API_PATH and is encoded already, as in "/subscriptions?limit=10". `body` may be NULL.
 * Returns the reply of a 2xx, for the caller to release; an empty one is JSON's null. */
json_t *api_call(struct session *session, const char *method, const char *path, const json_t *body,
                 struct error *error);

/* A GET whose reply is not JSON. Appends it. */
bool api_fetch(struct session *session, const char *path, struct buffer *bytes, struct error *error);

/* For a command that only changes something: prints the reply with --json, and "{}" for an empty one. */
bool api_change(struct session *session, const char *method, const char *path, const json_t *body,
                struct error *error);

/* Appends "?name=value" or "&name=value" to a path, encoded; nothing for a NULL value. */
void api_add_parameter(struct buffer *path, const char *name, const char *value);

/* The key of one concrete topic, for free(). A key, such as "{uri}a/b", stands for itself. */
char *api_topic_key(struct session *session, const char *text, struct error *error);

/* The id that a word stands for, encoded: the word, or the end of an address. For free(). */
char *api_id(const char *word);
