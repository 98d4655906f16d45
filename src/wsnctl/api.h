/* Calls the broker's JSON API, and waits for the reply. */
#pragma once

#include "wsnctl/session.h"

#define API_PATH "/api/v1"

/* `path` follows API_PATH and is encoded already, as in "/subscriptions?limit=10". `body` may be NULL.
 * Returns the reply of a 2xx, for the caller to release; an empty one is JSON's null. */
json_t *api_call(struct session *session, const char *method, const char *path, const json_t *body,
                 struct error *error);
