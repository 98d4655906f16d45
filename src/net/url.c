#include "net/url.h"

#include "base/authority.h"
#include "base/memory.h"
#include "base/text.h"
#include "net/address.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST_URL = 8192
};

static const struct url_scheme web_schemes[] = {
    {"http", 80, false},
    {"https", 443, true},
};

/* The parts of a URL while it is read. */
struct parts {
    const struct url_scheme *scheme;
    uint16_t port;
    char host[ADDRESS_HOST_SIZE];
    char *user;
    char *password;
    const char *target;
};

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

static char *decode(const char *text, size_t size, bool plus_is_space)
{
    char *result = memory_new(size + 1);
    size_t used = 0;

    for (size_t i = 0; i < size; i++) {
        char byte = text[i];

        if (byte == '%') {
            bool whole =
                size - i > 2 && isxdigit((unsigned char)text[i + 1]) && isxdigit((unsigned char)text[i + 2]);

            byte = (char)(whole ? hex_value(text[i + 1]) * 16 + hex_value(text[i + 2]) : 0);
            i += 2;
        } else if (byte == '+' && plus_is_space) {
            byte = ' ';
        }
        if (!byte) {
            free(result);
            return NULL;
        }
        result[used++] = byte;
    }
    return result;
}

static const struct url_scheme *find_scheme(const char *text, const struct url_scheme schemes[2])
{
    for (const struct url_scheme *scheme = schemes; scheme < schemes + 2; scheme++) {
        size_t size = strlen(scheme->name);

        if (strncasecmp(text, scheme->name, size) == 0 && text_starts(text + size, "://"))
            return scheme;
    }
    return NULL;
}

const struct url_scheme *url_scheme_of(const char *text)
{
    return find_scheme(text, web_schemes);
}

char *url_mask(const char *text)
{
    const char *scheme_end = text ? strstr(text, "://") : NULL; /* even in a URL inside another address */
    struct authority found;

    if (!scheme_end || !authority_find(&found, scheme_end))
        return text_duplicate(text);

    const char *colon = memchr(found.login, ':', (size_t)(found.host - found.login));

    return colon ? text_format("%.*s:***@%s", (int)(colon - text), text, found.host) : text_duplicate(text);
}

char *url_decode(const char *text, size_t size)
{
    return decode(text, size, false);
}

static bool is_unreserved(unsigned char byte)
{
    return byte && byte < 0x80 && (isalnum(byte) || strchr("-._~", byte));
}

void url_encode(struct buffer *buffer, const char *text, const char *keep)
{
    for (; *text; text++) {
        if (is_unreserved((unsigned char)*text) || (keep && strchr(keep, *text)))
            buffer_append_byte(buffer, *text);
        else
            buffer_printf(buffer, "%%%02X", (unsigned char)*text);
    }
}

char *url_query_value(const char *query, const char *name)
{
    for (const char *pair = query; pair && *pair;) {
        size_t size = strcspn(pair, "&");
        size_t name_size = strcspn(pair, "&=");
        size_t skip = name_size + (name_size < size);
        char *found = decode(pair, name_size, true);
        bool wanted = text_equal(found, name);

        free(found);
        if (wanted)
            return decode(pair + skip, size - skip, true);
        pair += size + (pair[size] == '&');
    }
    return NULL;
}

static bool read_credentials(struct parts *parts, const char *start, const char *end, struct error *error)
{
    const char *colon = memchr(start, ':', (size_t)(end - start));

    parts->user = url_decode(start, (size_t)((colon ? colon : end) - start));
    parts->password = colon ? url_decode(colon + 1, (size_t)(end - colon - 1)) : text_duplicate("");
    if (!parts->user || !parts->password)
        return error_set(error, ERROR_INVALID,
                         "the URL's credentials hold a broken escape; write %% as %%25");
    return true;
}

/* Returns where the host ends. */
static const char *read_host(struct parts *parts, const char *start, const char *end, struct error *error)
{
    bool bracketed = start < end && *start == '[';
    const char *stop = start += bracketed;
    struct address address;

    while (stop < end && *stop != (bracketed ? ']' : ':'))
        stop++;
    size_t size = (size_t)(stop - start);
    bool valid = size > 0 && size < sizeof parts->host && (!bracketed || stop < end);
    for (size_t i = 0; valid && i < size; i++) {
        parts->host[i] = (char)tolower((unsigned char)start[i]);
        valid = bracketed || is_unreserved((unsigned char)start[i]);
    }
    if (valid && bracketed)
        valid = strchr(parts->host, ':') && address_parse(&address, parts->host);
    if (valid)
        return stop + bracketed;
    error_set(error, ERROR_INVALID,
              "the URL's host must be a name in ASCII, an IPv4 address, or an IPv6 address in brackets");
    return NULL;
}

static bool read_port(struct parts *parts, const char *start, const char *end, struct error *error)
{
    parts->port = parts->scheme->default_port;
    if (start == end || (*start == ':' && start + 1 == end))
        return true;

    unsigned long number = strtoul(start + 1, NULL, 10);
    if (*start != ':' || start + 1 + strspn(start + 1, "0123456789") != end || !number || number > UINT16_MAX)
        return error_set(error, ERROR_INVALID, "the URL's port is not a number from 1 to 65535");
    parts->port = (uint16_t)number;
    return true;
}

static bool read_parts(struct parts *parts, const char *text, struct error *error)
{
    if (strlen(text) > LONGEST_URL)
        return error_set(error, ERROR_INVALID, "the URL is longer than %d bytes", LONGEST_URL);
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            return error_set(error, ERROR_INVALID, "the URL holds a control character or a line break");

    struct authority found;
    authority_find(&found, text);
    if (found.host > found.login && !read_credentials(parts, found.login, found.host - 1, error))
        return false;
    parts->target = found.end;
    const char *port = read_host(parts, found.host, found.end, error);
    return port && read_port(parts, port, found.end, error);
}

/* Ends the string that is being written, and returns the offset of the next. */
static size_t next_string(struct buffer *block)
{
    buffer_append_byte(block, '\0');
    return block->size;
}

static struct url *assemble(const struct parts *parts)
{
    struct url url = {.scheme = parts->scheme->name, .secure = parts->scheme->secure, .port = parts->port};
    struct buffer block = {0};
    const char *opening = strchr(parts->host, ':') ? "[" : "";
    const char *closing = *opening ? "]" : "";

    buffer_append(&block, &url, sizeof url);
    buffer_append_text(&block, parts->host);
    size_t authority = next_string(&block);
    buffer_printf(&block, "%s%s%s", opening, parts->host, closing);
    if (url.port != parts->scheme->default_port)
        buffer_printf(&block, ":%u", url.port);
    size_t origin = next_string(&block);
    buffer_printf(&block, "%s://%s%s%s:%u", url.scheme, opening, parts->host, closing, url.port);
    size_t target = next_string(&block);
    if (*parts->target != '/')
        buffer_append_byte(&block, '/');
    url_encode(&block, parts->target, "!$%&'()*+,/:;=?@[]^`{|}");
    size_t user = next_string(&block);
    buffer_append_text(&block, parts->user ? parts->user : "");
    size_t password = next_string(&block);
    buffer_append_text(&block, parts->password ? parts->password : "");

    char *bytes = memory_copy(block.data, block.size);
    buffer_fini(&block);
    url.host = bytes + sizeof url;
    url.authority = bytes + authority;
    url.origin = bytes + origin;
    url.target = bytes + target;
    url.user = parts->user ? bytes + user : NULL;
    url.password = parts->user ? bytes + password : NULL;
    return memcpy(bytes, &url, sizeof url);
}

struct url *url_parse(const char *text, struct error *error)
{
    return url_parse_as(text, web_schemes, error);
}

struct url *url_parse_as(const char *text, const struct url_scheme schemes[2], struct error *error)
{
    char *trimmed = text_trimmed(text, strlen(text));
    struct parts parts = {.scheme = find_scheme(trimmed, schemes)};
    struct url *url = NULL;

    trimmed[strcspn(trimmed, "#")] = '\0';
    if (!parts.scheme)
        error_set(error, ERROR_INVALID, "the URL must start with %s:// or %s://", schemes[0].name,
                  schemes[1].name);
    else if (read_parts(&parts, trimmed, error))
        url = assemble(&parts);
    free(parts.user);
    free(parts.password);
    free(trimmed);
    return url;
}

void url_free(struct url *url)
{
    free(url);
}
