#include "frontend/http_login.h"

#include "auth/origin.h"
#include "base/text.h"

bool http_login_check_origin(struct auth *auth, const struct settings *settings,
                             const struct http_request *request, struct error *error)
{
    const struct origin_request facts = {
        .host = http_request_header(request, "Host"),
        .origin = http_request_header(request, "Origin"),
        .public_url = settings->server_public_url,
        .allowed = settings->auth_origins,
        .check_host = http_listener_is_loopback(request->listener) && !auth_has_users(auth),
    };
    return origin_check(&facts, error);
}

struct login_request http_login_credentials(const struct http_request *request)
{
    return (struct login_request){
        .authorization = http_request_header(request, "Authorization"),
        .method = request->is_head ? "HEAD" : request->method,
        .path = request->path,
        .query = request->query,
        .certificate_name = request->certificate_name,
        .certificate_subject = request->certificate_subject,
        .peer = request->peer,
    };
}

static void add_challenge(void *request, const char *value)
{
    http_reply_header(request, "WWW-Authenticate", value);
}

void http_login_challenge(struct auth *auth, struct http_request *request, unsigned schemes, bool stale)
{
    auth_challenge(auth, schemes, stale, add_challenge, request);
}

void http_login_invite(struct auth *auth, struct http_request *request, const struct login_outcome *outcome)
{
    http_login_challenge(auth, request,
                         outcome->wrong_digest ? CHALLENGE_BASIC : CHALLENGE_BASIC | CHALLENGE_DIGEST,
                         outcome->stale);
}

bool http_login_is_probe(struct auth *auth, const struct http_request *request)
{
    return !request->body_size && text_equal(request->method, "POST") && !request->certificate_name &&
           !http_request_header(request, "Authorization") && auth_has_users(auth);
}
