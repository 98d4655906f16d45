#include "giop/ior.h"

#include "base/memory.h"
#include "base/text.h"
#include "giop/message.h"
#include "net/address.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    COMPONENT_CODE_SETS = 1,
    COMPONENT_ALTERNATE_ADDRESS = 3,
    COMPONENT_TLS = 20,

    /* Association options. */
    NO_PROTECTION = 0x01,
    PROTECTION = 0x06, /* integrity and confidentiality */
    MUTUAL_TRUST = 0x60,

    DEFAULT_PORT = 2809
};

/* A name or address of a host, with nothing that could forge a line of the log. */
static bool is_host(const char *host)
{
    size_t size = 0;

    while (isalnum((unsigned char)host[size]) || (host[size] && strchr(".-_:%", host[size])))
        size++;
    return size && size < ADDRESS_HOST_SIZE && !host[size];
}

static void add_endpoint(struct ior *ior, struct ior_endpoint endpoint, const char *host)
{
    if (ior->endpoint_count == IOR_MOST_ENDPOINTS || !endpoint.port || !is_host(host))
        return;
    endpoint.host = text_duplicate(host);
    ior->endpoints[ior->endpoint_count++] = endpoint;
}

/* The native code set, then those that it converts from. */
static bool offers_utf8(struct cdr_reader *component)
{
    bool found = cdr_read_ulong(component) == GIOP_CODE_SET_UTF8;

    for (uint32_t left = cdr_read_count(component, 4); left; left--)
        found |= cdr_read_ulong(component) == GIOP_CODE_SET_UTF8;
    return found;
}

/* A server that offers TLS and does not demand it is called without: its certificate may be unknown here. */
static void read_tls(struct cdr_reader *component, struct ior_endpoint *endpoint)
{
    cdr_read_ushort(component);

    uint16_t required = cdr_read_ushort(component);
    uint16_t port = cdr_read_ushort(component);
    if (port && (!endpoint->port || (required & PROTECTION && !(required & NO_PROTECTION)))) {
        endpoint->port = port;
        endpoint->secure = true;
    }
}

static void read_profile(struct ior *ior, struct cdr_reader *profile)
{
    uint8_t major = cdr_read_octet(profile);
    uint8_t minor = cdr_read_octet(profile);
    const char *host = cdr_read_identifier(profile);
    struct ior_endpoint endpoint = {.port = cdr_read_ushort(profile),
                                    .format = {.minor = minor < 2 ? minor : 2, .little_endian = true}};
    struct cdr_reader alternates[IOR_MOST_ENDPOINTS];
    size_t alternate_count = 0;

    endpoint.key = cdr_read_octets(profile, &endpoint.key_size);
    for (uint32_t left = minor ? cdr_read_count(profile, 8) : 0; left && !profile->failure; left--) {
        uint32_t tag = cdr_read_ulong(profile);
        struct cdr_reader component = cdr_read_encapsulation(profile);

        if (tag == COMPONENT_CODE_SETS) {
            endpoint.has_code_sets = true;
            endpoint.format.utf8 = offers_utf8(&component);
        } else if (tag == COMPONENT_TLS) {
            read_tls(&component, &endpoint);
        } else if (tag == COMPONENT_ALTERNATE_ADDRESS && alternate_count < COUNT_OF(alternates)) {
            alternates[alternate_count++] = component;
        }
    }
    if (major != 1 || profile->failure)
        return;
    add_endpoint(ior, endpoint, host);
    for (size_t i = 0; i < alternate_count && !endpoint.secure; i++) {
        host = cdr_read_identifier(&alternates[i]);
        endpoint.port = cdr_read_ushort(&alternates[i]);
        add_endpoint(ior, endpoint, host);
    }
}

/* From a sound encapsulation. NULL if it has no profile. */
static struct ior *ior_take(struct cdr_writer *encoded)
{
    struct ior *ior = memory_new(sizeof *ior);
    struct cdr_reader reader = cdr_encapsulation_of(encoded->bytes.data, encoded->bytes.size);

    ior->encoded = encoded->bytes;
    ior->type_id = cdr_read_identifier(&reader);

    uint32_t count = cdr_read_ulong(&reader);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t tag = cdr_read_ulong(&reader);
        struct cdr_reader profile = cdr_read_encapsulation(&reader);

        if (tag == IOR_PROFILE_IIOP)
            read_profile(ior, &profile);
    }
    if (count)
        return ior;
    ior_free(ior);
    return NULL;
}

void ior_free(struct ior *ior)
{
    if (!ior)
        return;
    for (size_t i = 0; i < ior->endpoint_count; i++)
        free(ior->endpoints[i].host);
    buffer_fini(&ior->encoded);
    free(ior);
}

static void copy_encoded(struct cdr_writer *writer, struct cdr_reader *reader)
{
    cdr_write_identifier(writer, cdr_read_identifier(reader));

    uint32_t count = cdr_read_count(reader, 8);
    cdr_write_ulong(writer, count);
    for (; count && !reader->failure; count--) {
        size_t size = 0;

        cdr_write_ulong(writer, cdr_read_ulong(reader));

        const char *profile = cdr_read_octets(reader, &size);
        cdr_write_octets(writer, profile, size);
    }
}

struct ior *ior_read(struct cdr_reader *reader)
{
    struct cdr_writer encoded = cdr_encapsulation_new();

    copy_encoded(&encoded, reader);
    if (encoded.bytes.size > IOR_MOST_BYTES)
        cdr_fail(reader, CDR_MALFORMED, "an object reference is too large");
    if (!reader->failure)
        return ior_take(&encoded);
    buffer_fini(&encoded.bytes);
    return NULL;
}

void ior_write(struct cdr_writer *writer, const struct ior *ior)
{
    if (!ior) {
        cdr_write_identifier(writer, "");
        cdr_write_ulong(writer, 0);
        return;
    }

    struct cdr_reader reader = cdr_encapsulation_of(ior->encoded.data, ior->encoded.size);
    copy_encoded(writer, &reader);
}

struct ior *ior_copy(const struct ior *ior)
{
    struct cdr_writer encoded = {0};

    if (!ior)
        return NULL;
    buffer_append(&encoded.bytes, ior->encoded.data, ior->encoded.size);
    return ior_take(&encoded);
}

static void write_code_sets(struct cdr_writer *profile)
{
    static const uint32_t words[] = {GIOP_CODE_SET_UTF8, 1, GIOP_CODE_SET_LATIN1, GIOP_CODE_SET_UTF16, 0};
    struct cdr_writer component = cdr_encapsulation_new();

    for (size_t i = 0; i < COUNT_OF(words); i++)
        cdr_write_ulong(&component, words[i]);
    cdr_write_ulong(profile, COMPONENT_CODE_SETS);
    cdr_write_encapsulation_take(profile, &component);
}

static void write_tls(struct cdr_writer *profile, uint16_t port)
{
    struct cdr_writer component = cdr_encapsulation_new();

    cdr_write_ushort(&component, PROTECTION | MUTUAL_TRUST);
    cdr_write_ushort(&component, PROTECTION | MUTUAL_TRUST);
    cdr_write_ushort(&component, port);
    cdr_write_ulong(profile, COMPONENT_TLS);
    cdr_write_encapsulation_take(profile, &component);
}

/* Of `endpoint` it takes the key, the version and whether to name code sets. */
static void write_profile(struct cdr_writer *writer, const struct ior_address *address,
                          const struct ior_endpoint *endpoint)
{
    struct cdr_writer profile = cdr_encapsulation_new();

    cdr_write_octet(&profile, 1);
    cdr_write_octet(&profile, endpoint->format.minor);
    cdr_write_identifier(&profile, address->host);
    cdr_write_ushort(&profile, address->secure ? 0 : address->port);
    cdr_write_octets(&profile, endpoint->key, endpoint->key_size);
    if (endpoint->format.minor)
        cdr_write_ulong(&profile, endpoint->has_code_sets + address->secure);
    if (endpoint->has_code_sets)
        write_code_sets(&profile);
    if (address->secure)
        write_tls(&profile, address->port);
    cdr_write_ulong(writer, IOR_PROFILE_IIOP);
    cdr_write_encapsulation_take(writer, &profile);
}

struct ior *ior_new(const char *type_id, const struct ior_address *address, const void *key, size_t key_size)
{
    struct cdr_writer encoded = cdr_encapsulation_new();

    cdr_write_identifier(&encoded, type_id);
    cdr_write_ulong(&encoded, 1);
    write_profile(
        &encoded, address,
        &(struct ior_endpoint){.key = key, .key_size = key_size, .format.minor = 2, .has_code_sets = true});
    return ior_take(&encoded);
}

static bool skip_word(const char **text, const char *word)
{
    bool found = strncasecmp(*text, word, strlen(word)) == 0;

    if (found)
        *text += strlen(word);
    return found;
}

static bool read_hex_byte(const char **text, struct buffer *bytes)
{
    if (!isxdigit((unsigned char)(*text)[0]) || !isxdigit((unsigned char)(*text)[1]))
        return false;
    buffer_append_byte(bytes, (char)strtol((char[]){(*text)[0], (*text)[1], '\0'}, NULL, 16));
    *text += 2;
    return true;
}

/* Mail and editors break so long a line, so white space inside is passed over. */
static bool parse_hex(struct cdr_writer *encoded, const char *text, struct error *error)
{
    struct buffer digits = {0};
    struct buffer bytes = {0};

    for (; *text; text++)
        if (!isspace((unsigned char)*text))
            buffer_append_byte(&digits, *text);
    for (text = buffer_text(&digits); read_hex_byte(&text, &bytes);)
        continue;

    struct cdr_reader reader = cdr_encapsulation_of(bytes.data, bytes.size);
    copy_encoded(encoded, &reader);
    if (*text)
        error_set(error, ERROR_INVALID, "an IOR has only pairs of hexadecimal digits after \"IOR:\"");
    else if (reader.failure)
        error_set(error, ERROR_INVALID, "the IOR is cut short or damaged: %s", reader.problem);

    bool sound = !*text && !reader.failure;
    buffer_fini(&digits);
    buffer_fini(&bytes);
    return sound;
}

/* One of the addresses between commas: ":1.2@host:port". */
static bool parse_address(struct cdr_writer *encoded, const char **text, const struct buffer *key)
{
    struct ior_address address = {.secure = skip_word(text, "ssliop:"), .port = DEFAULT_PORT};
    struct ior_endpoint endpoint = {.key = key->data, .key_size = key->size};

    if (!address.secure && !skip_word(text, "iiop:") && !skip_word(text, ":"))
        return false;
    endpoint.format.minor = skip_word(text, "1.2@") ? 2 : skip_word(text, "1.1@") ? 1 : 0;
    skip_word(text, "1.0@");
    if (address.secure && !endpoint.format.minor)
        endpoint.format.minor = 1; /* the first with components */

    bool bracketed = skip_word(text, "[");
    size_t size = strcspn(*text, bracketed ? "]" : ":,/");
    char *host = memory_copy(*text, size);

    *text += size;
    bool sound = is_host(host) && (!bracketed || skip_word(text, "]"));
    if (skip_word(text, ":")) {
        unsigned long port = strtoul(*text, NULL, 10);

        size = strspn(*text, "0123456789");
        sound &= size && port && port <= UINT16_MAX;
        *text += size;
        address.port = (uint16_t)port;
    }
    address.host = host;
    write_profile(encoded, &address, &endpoint);
    free(host);
    return sound;
}

static bool parse_corbaloc(struct cdr_writer *encoded, const char *text, struct error *error)
{
    const char *slash = strchr(text, '/');
    struct buffer key = {0};
    bool sound = slash != NULL;
    uint32_t count = 0;

    for (const char *at = slash ? slash + 1 : ""; sound && *at;) {
        if (skip_word(&at, "%"))
            sound = read_hex_byte(&at, &key);
        else
            buffer_append_byte(&key, *at++);
    }
    cdr_write_identifier(encoded, "");

    size_t count_place = cdr_reserve_ulong(encoded);
    do
        sound = sound && ++count <= IOR_MOST_ENDPOINTS && parse_address(encoded, &text, &key);
    while (sound && skip_word(&text, ","));
    cdr_patch_ulong(encoded, count_place, count);
    buffer_fini(&key);
    return (sound && text == slash) ||
           error_set(error, ERROR_INVALID,
                     "a corbaloc URL looks like corbaloc::HOST:PORT/KEY, or corbaloc::1.2@HOST:PORT/KEY");
}

struct ior *ior_parse(const char *text, struct error *error)
{
    skip_word(&text, "\uFEFF");

    char *trimmed = text_trimmed(text, strlen(text));
    struct cdr_writer encoded = cdr_encapsulation_new();
    bool sound = false;

    text = trimmed;
    if (skip_word(&text, "IOR:"))
        sound = parse_hex(&encoded, text, error);
    else if (skip_word(&text, "corbaloc:"))
        sound = parse_corbaloc(&encoded, text, error);
    else
        error_set(error, ERROR_INVALID, "an object reference starts with \"IOR:\" or \"corbaloc:\"");
    free(trimmed);
    if (sound && encoded.bytes.size > IOR_MOST_BYTES)
        sound =
            error_set(error, ERROR_INVALID, "the object reference has more than %d bytes", IOR_MOST_BYTES);
    if (!sound) {
        buffer_fini(&encoded.bytes);
        return NULL;
    }

    struct ior *ior = ior_take(&encoded);
    if (ior_check(ior, error))
        return ior;
    ior_free(ior);
    return NULL;
}

bool ior_check(const struct ior *ior, struct error *error)
{
    return (ior && ior->endpoint_count) ||
           error_set(error, ERROR_INVALID, "the object reference %s", ior ? "has no IIOP address" : "is nil");
}

char *ior_text(const struct ior *ior)
{
    struct cdr_writer encoded = cdr_encapsulation_new();
    struct buffer text = {0};

    ior_write(&encoded, ior);
    buffer_append_text(&text, "IOR:");
    text_hex(buffer_reserve(&text, 2 * encoded.bytes.size), encoded.bytes.data, encoded.bytes.size);
    buffer_advance(&text, 2 * encoded.bytes.size);
    buffer_fini(&encoded.bytes);
    return buffer_take(&text);
}

struct cdr_format ior_format(const struct ior *ior)
{
    return ior && ior->endpoint_count ? ior->endpoints[0].format : CDR_FULL_FORMAT;
}
