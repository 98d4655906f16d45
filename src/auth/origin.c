#include "auth/origin.h"

#include "base/authority.h"
#include "base/memory.h"
#include "base/text.h"
#include "net/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS ", "

struct site {
    const struct url_scheme *scheme;
    char host[256]; /* in lower case, without brackets */
    unsigned long port;
};

/* Reads "host", "host:port" or "[v6]:port", which ends at a slash or the end. `scheme` may be NULL. */
static bool read_authority(const char *text, const struct url_scheme *scheme, struct site *site)
{
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    size_t size = strcspn(host, bracketed ? "]/" : ":/");
    const char *rest = host + size;

    if (!size || size >= sizeof site->host || (bracketed && *rest++ != ']'))
        return false;
    *site = (struct site){.scheme = scheme, .port = scheme ? scheme->default_port : 0};
    for (size_t i = 0; i < size; i++)
        site->host[i] = (char)tolower((unsigned char)host[i]);
    if (rest[0] == ':' && isdigit((unsigned char)rest[1])) {
        char *end;

        site->port = strtoul(rest + 1, &end, 10);
        rest = end;
    }
    return !*rest || *rest == '/';
}

static bool read_url(const char *text, struct site *site)
{
    const struct url_scheme *scheme = text ? url_scheme_of(text) : NULL;
    struct authority found;

    return scheme && authority_find(&found, text) && read_authority(found.login, scheme, site);
}

static bool same_site(const struct site *left, const struct site *right)
{
    return left->scheme == right->scheme && left->port == right->port && text_equal(left->host, right->host);
}

/* A comma parts the entries of a list, but in a header it may be part of a stranger's name. */
static bool read_entry(const char *at, struct site *site)
{
    char *entry = memory_copy(at, strcspn(at, SEPARATORS));
    bool valid = read_url(entry, site) && !strpbrk(site->host, "*@");

    free(entry);
    return valid;
}

bool origin_check_list(const char *allowed, struct error *error)
{
    struct site listed;

    for (const char *at = allowed; at && *(at += strspn(at, SEPARATORS)); at += strcspn(at, SEPARATORS))
        if (!read_entry(at, &listed))
            return error_set(error, ERROR_INVALID,
                             "\"%.*s\" is not an origin such as https://app.example:8443; name each one, "
                             "with its scheme and no wildcard",
                             (int)strcspn(at, SEPARATORS), at);
    return true;
}

bool origin_is_listed(const char *origin, const char *allowed)
{
    struct site page;
    struct site listed;

    if (!allowed || !read_url(origin, &page))
        return false;
    for (const char *at = allowed; *(at += strspn(at, SEPARATORS)); at += strcspn(at, SEPARATORS))
        if (read_entry(at, &listed) && same_site(&page, &listed))
            return true;
    return false;
}

static bool is_own_host(const struct origin_request *request)
{
    struct site asked;
    struct site public;
    struct in6_addr address;

    if (!read_authority(request->host, NULL, &asked))
        return false;
    return text_equal(asked.host, "localhost") || text_equal(asked.host, "localhost.") ||
           inet_pton(AF_INET, asked.host, &address) == 1 || inet_pton(AF_INET6, asked.host, &address) == 1 ||
           (read_url(request->public_url, &public) && text_equal(asked.host, public.host));
}

/* The scheme is taken from the page, since a proxy in front may have ended TLS. */
static bool is_own_origin(const struct origin_request *request)
{
    struct site page;
    struct site own;

    return read_url(request->origin, &page) &&
           ((request->host && read_authority(request->host, page.scheme, &own) && same_site(&page, &own)) ||
            (read_url(request->public_url, &own) && same_site(&page, &own)));
}

bool origin_check(const struct origin_request *request, struct error *error)
{
    if (request->check_host && request->host && !is_own_host(request))
        return error_set(
            error, ERROR_FORBIDDEN,
            "a broker without users does not answer to the name \"%.100s\"; use its IP address or "
            "localhost, or set server.public_url",
            request->host);
    if (request->origin && !is_own_origin(request) && !origin_is_listed(request->origin, request->allowed))
        return error_set(error, ERROR_FORBIDDEN,
                         "pages of \"%.100s\" may not call this broker; see auth.origins", request->origin);
    return true;
}
