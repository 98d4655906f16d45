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

/* The same with both Digest and Basic. After a wrong Digest it is Basic alone, for a client that prefers
 * Digest and whose user has no secret for it. */
void http_login_invite(struct auth *auth, struct http_request *request, const struct login_outcome *outcome);

/* Whether this may be the empty POST with which curl asks for a Digest challenge before it sends its body.
 * Its lack of a body is no reason to refuse it with anything but a 401. */
bool http_login_is_probe(struct auth *auth, const struct http_request *request);
