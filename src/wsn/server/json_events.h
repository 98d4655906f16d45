/* The part of POST /wsn/topics/PATH that takes JSON and CloudEvents. */
#pragma once

#include "frontend/module.h"

/* Whether a request is for json_events_take(), rather than XML. */
bool json_events_claims(const struct http_request *request);

/* Logs the caller in, publishes all that the request holds or none of it, and answers in plain text. Takes
 * `topic`, a key; if that is NULL, it answers with `error` instead. */
void json_events_take(const struct module_wiring *wiring, struct http_request *request, char *topic,
                      const struct error *error);
