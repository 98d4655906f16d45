/* Joins an HTTP request to src/auth, for every front end, SOAP or not. */
#pragma once

#include "auth/login.h"
#include "net/http/server.h"

/* Refuses, as ERROR_FORBIDDEN, a request that a page on another site made a browser send. */
bool http_login_check_origin(struct auth *auth, const struct settings *settings,
                             const struct http_request *request, struct error *error);

/* What the request's headers and connection offer, for auth_login(). */
struct login_request http_login_credentials(const struct http_request *request);

/* Adds the headers of a 401 to the coming reply. */
void http_login_challenge(struct auth *auth, struct http_request *request, unsigned schemes, bool stale);
