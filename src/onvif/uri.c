#include "onvif/uri.h"

#include "base/authority.h"
#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    TELLTALE_PASSWORD_SIZE = 6 /* a shorter one may be in any address by chance */
};

static void append_authority(struct buffer *output, struct authority authority, const struct url *device)
{
    size_t size = (size_t)(authority.end - authority.host);
    const char *bracket = memchr(authority.host, ']', size);
    const char *port = bracket ? bracket + 1 : authority.host + strcspn(authority.host, ":/?#");
    char *host = memory_copy(authority.host, (size_t)(port - authority.host));
    int digits = *port == ':' ? (int)strspn(port + 1, "0123456789") : 0;

    if (*host && !text_equal(host, "0.0.0.0") && !text_equal(host, "[::]"))
        buffer_append_text(output, host);
    else if (!digits)
        buffer_append_text(output, device->authority);
    else
        buffer_printf(output, strchr(device->host, ':') ? "[%s]" : "%s", device->host);
    if (digits)
        buffer_printf(output, ":%.*s", digits, port + 1);
    free(host);
}

char *uri_repair(const char *given, const struct url *device, bool rewrite)
{
    struct authority authority;
    authority_find(&authority, given);
    struct buffer repaired = {0};
    if (rewrite || authority.end == given) {
        buffer_printf(&repaired, "%s://%s", device->scheme, device->authority);
    } else {
        buffer_append(&repaired, given, (size_t)(authority.login - given));
        append_authority(&repaired, authority, device);
    }
    buffer_printf(&repaired, "%s%s", *authority.end == '/' ? "" : "/", authority.end);
    return buffer_take(&repaired);
}

/* The size of the "name=" at `text`, if it is that of a credential; else 0. */
static size_t credential_at(const char *text)
{
    static const char *const names[] = {
        "user=",   "username=", "usr=",      "login=",    "loginuse=", "pass=",
        "passwd=", "pwd=",      "password=", "loginpas=", "auth=",     "account="};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strncasecmp(text, names[i], strlen(names[i])) == 0)
            return strlen(names[i]);
    return 0;
}

/* In a path, as in "/user=admin_password=x_channel=1", a value ends at the "_" before the next name. */
static const char *skip_value(const char *value, const char *password, bool in_query)
{
    const char *end = password && text_starts(value, password) ? value + strlen(password) : value;
    for (; *end && !strchr(in_query ? "&;" : "&;/?", *end); end++)
        if (!in_query && *end == '_' && end[1 + strcspn(end + 1, "=_&;/?")] == '=')
            break;
    return end;
}

static bool shows(const char *text, const char *password)
{
    if (!password || strlen(password) < TELLTALE_PASSWORD_SIZE)
        return false;
    char *decoded = url_decode(text, strlen(text));
    bool found = strstr(text, password) || (decoded && strstr(decoded, password));
    free(decoded);
    return found;
}

/* A camera may write its password unescaped, with a "/" or "?" that would seem to end the host. */
static const char *skip_login(struct authority authority, const char *password)
{
    const char *colon = authority.login + strcspn(authority.login, ":/");
    if (password && *colon == ':' && text_starts(colon + 1, password) && colon[1 + strlen(password)] == '@')
        return colon + strlen(password) + 2;
    return authority.host;
}

char *uri_without_login(const char *given, const char *password)
{
    struct authority authority;
    authority_find(&authority, given);
    struct buffer clean = {0};
    bool in_query = false;
    buffer_append(&clean, given, (size_t)(authority.login - given));
    for (const char *at = skip_login(authority, password); *at;) {
        size_t name = clean.size && strchr("?&;/_", clean.data[clean.size - 1]) ? credential_at(at) : 0;
        if (!name) {
            in_query = in_query || *at == '?';
            buffer_append_byte(&clean, *at++);
            continue;
        }
        at = skip_value(at + name, password, in_query);
        if (*at && *at != '?')
            at++;
        else if (clean.data[clean.size - 1] != '/')
            buffer_truncate(&clean, clean.size - 1);
    }
    if (shows(buffer_text(&clean), password)) {
        buffer_fini(&clean);
        return NULL;
    }
    return buffer_take(&clean);
}
