#include "net/subject.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <openssl/err.h>
#include <openssl/x509.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_PARTS = 64,
    MAX_TYPE_SIZE = 128
};

static void write_part(struct buffer *output, const ASN1_OBJECT *type, const unsigned char *value,
                       size_t size)
{
    char dotted[MAX_TYPE_SIZE];
    int known = OBJ_obj2nid(type);

    OBJ_obj2txt(dotted, sizeof dotted, type, 1);
    buffer_printf(output, "%s=", known == NID_undef ? dotted : OBJ_nid2sn(known));
    for (size_t i = 0; i < size; i++) {
        bool is_outer_space = value[i] == ' ' && (i == 0 || i + 1 == size);

        if (value[i] < ' ')
            buffer_printf(output, "\\%02X", value[i]);
        else
            buffer_printf(output, "%s%c", is_outer_space || strchr("\\,+\"#", value[i]) ? "\\" : "",
                          value[i]);
    }
}

static bool write_string_part(struct buffer *output, const ASN1_OBJECT *type, const ASN1_STRING *value)
{
    unsigned char *text = NULL;
    int size = ASN1_STRING_to_UTF8(&text, value);

    if (size >= 0)
        write_part(output, type, text, (size_t)size);
    OPENSSL_free(text);
    return size >= 0;
}

char *subject_spell(const X509_NAME *name)
{
    struct buffer text = {0};

    for (int i = X509_NAME_entry_count(name); i-- > 0;) {
        const X509_NAME_ENTRY *entry = X509_NAME_get_entry(name, i);

        if (text.size)
            buffer_append_byte(&text, ',');
        if (!write_string_part(&text, X509_NAME_ENTRY_get_object(entry), X509_NAME_ENTRY_get_data(entry))) {
            ERR_clear_error();
            buffer_fini(&text);
            return NULL;
        }
    }
    return buffer_take(&text);
}

/* Two common names, or a NUL in one, would let a certificate pass for somebody else's. */
char *subject_common_name(const X509_NAME *name)
{
    int place = X509_NAME_get_index_by_NID(name, NID_commonName, -1);
    if (place < 0 || X509_NAME_get_index_by_NID(name, NID_commonName, place) >= 0)
        return NULL;

    unsigned char *text = NULL;
    int size = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, place)));
    char *common = size > 0 && !memchr(text, '\0', (size_t)size) ? memory_copy(text, (size_t)size) : NULL;
    OPENSSL_free(text);
    return common;
}

static ASN1_OBJECT *find_type(const char *word)
{
    static const struct {
        const char *word;
        int type;
    } others[] = {
        {"CN", NID_commonName},
        {"O", NID_organizationName},
        {"OU", NID_organizationalUnitName},
        {"C", NID_countryName},
        {"L", NID_localityName},
        {"S", NID_stateOrProvinceName},
        {"ST", NID_stateOrProvinceName},
        {"DC", NID_domainComponent},
        {"UID", NID_userId},
        {"STREET", NID_streetAddress},
        {"E", NID_pkcs9_emailAddress},
        {"EMAILADDRESS", NID_pkcs9_emailAddress},
        {"SERIALNUMBER", NID_serialNumber},
        {"SURNAME", NID_surname},
        {"G", NID_givenName},
        {"GIVENNAME", NID_givenName},
        {"T", NID_title},
    };

    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcasecmp(word, others[i].word) == 0)
            return OBJ_nid2obj(others[i].type);
    return strlen(word) < MAX_TYPE_SIZE ? OBJ_txt2obj(word + (text_starts(word, "OID.") ? 4 : 0), 0) : NULL;
}

static bool starts_with_hex_pair(const char *at)
{
    return isxdigit((unsigned char)at[0]) && isxdigit((unsigned char)at[1]);
}

static char hex_pair(const char *at)
{
    return (char)(OPENSSL_hexchar2int((unsigned char)at[0]) * 16 + OPENSSL_hexchar2int((unsigned char)at[1]));
}

/* "#" and the DER of a string, as Java writes an e-mail address. */
static bool read_encoded_value(struct buffer *part, const ASN1_OBJECT *type, const char **at)
{
    struct buffer bytes = {0};

    for (++*at; starts_with_hex_pair(*at); *at += 2)
        buffer_append_byte(&bytes, hex_pair(*at));

    const unsigned char *data = (const unsigned char *)buffer_text(&bytes);
    ASN1_STRING *value = d2i_ASN1_PRINTABLE(NULL, &data, (long)bytes.size);
    bool sound = value && write_string_part(part, type, value);

    ASN1_STRING_free(value);
    buffer_fini(&bytes);
    return sound;
}

static bool read_value(struct buffer *part, const ASN1_OBJECT *type, const char **position,
                       const char *separators)
{
    const char *at = *position;
    bool quoted = *at == '"';
    struct buffer value = {0};
    size_t kept = 0; /* without the blanks before the separator */

    for (at += quoted; *at && !strchr(quoted ? "\"" : separators, *at); at++) {
        bool escaped = *at == '\\' && at[1];

        at += escaped;
        if (escaped && starts_with_hex_pair(at))
            buffer_append_byte(&value, hex_pair(at++));
        else
            buffer_append_byte(&value, *at);
        if (quoted || escaped || !isspace((unsigned char)*at))
            kept = value.size;
    }
    write_part(part, type, (const unsigned char *)buffer_text(&value), kept);
    buffer_fini(&value);
    *position = at + (quoted && *at);
    return !quoted || *at;
}

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

static bool read_part(struct buffer *part, const char **at, const char *separators, struct error *error)
{
    size_t size = strcspn(*at, "=");
    char *word = text_trimmed(*at, size);
    ASN1_OBJECT *type = (*at)[size] ? find_type(word) : NULL;
    bool sound = type != NULL;

    if (sound) {
        *at = skip_space(*at + size + 1);
        sound = **at == '#' ? read_encoded_value(part, type, at) : read_value(part, type, at, separators);
        *at = skip_space(*at);
        sound = (sound && (!**at || strchr(separators, **at))) ||
                error_set(error, ERROR_INVALID, "the value of %s cannot be read", word);
    } else {
        error_set(
            error, ERROR_INVALID,
            "\"%.60s\" is no part of a name; write it like CN=site-b,O=Example, with a backslash before "
            "a comma or plus sign in a value",
            word);
    }
    ASN1_OBJECT_free(type);
    free(word);
    return sound;
}

bool subject_parse(const char *text, char *spellings[2], struct error *error)
{
    struct buffer parts[MAX_PARTS] = {0};
    size_t count = 0;
    const char *at = skip_space(text);

    at = skip_space(at + (text_starts(at, "subject=") ? strlen("subject=") : 0));

    const char *separators = *at == '/' ? "/" : ",+";
    bool sound = true;

    at += *at == '/';
    do
        sound = count < MAX_PARTS ? read_part(&parts[count++], &at, separators, error)
                                  : error_set(error, ERROR_INVALID, "a name has at most %d parts", MAX_PARTS);
    while (sound && *at++);

    for (size_t way = 0; sound && way < 2; way++) {
        struct buffer joined = {0};

        for (size_t i = 0; i < count; i++)
            buffer_printf(&joined, "%s%s", i ? "," : "", parts[way ? count - 1 - i : i].data);
        spellings[way] = buffer_take(&joined);
    }
    for (size_t i = 0; i < count; i++)
        buffer_fini(&parts[i]);
    ERR_clear_error();
    return sound;
}
