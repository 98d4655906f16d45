#include "amqp/value.h"

#include "base/base64.h"
#include "base/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistr.h>

/* With the fewest digits that give the same value back, so that 0.1 stays 0.1. */
static void write_real(struct buffer *output, double value, bool is_float)
{
    char text[32];

    if (!isfinite(value)) {
        buffer_append_text(output, isnan(value) ? "NaN" : value < 0 ? "-INF" : "INF");
        return;
    }
    for (int digits = is_float ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((is_float ? strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    buffer_append_text(output, text);
}

static void write_uuid(struct buffer *output, const pn_uuid_t *uuid)
{
    char hex[2 * sizeof uuid->bytes + 1];

    text_hex(hex, uuid->bytes, sizeof uuid->bytes);
    buffer_printf(output, "%.8s-%.4s-%.4s-%.4s-%s", hex, hex + 8, hex + 12, hex + 16, hex + 20);
}

static bool write_character(struct buffer *output, pn_char_t character)
{
    uint8_t bytes[4];
    int size = u8_uctomb(bytes, character, sizeof bytes);

    if (size > 0)
        buffer_append(output, bytes, (size_t)size);
    return size > 0;
}

static bool read_signed(const pn_atom_t *atom, int64_t *number)
{
    switch (atom->type) {
    case PN_UBYTE:
        *number = atom->u.as_ubyte;
        return true;
    case PN_BYTE:
        *number = (int64_t)atom->u.as_byte;
        return true;
    case PN_USHORT:
        *number = atom->u.as_ushort;
        return true;
    case PN_SHORT:
        *number = atom->u.as_short;
        return true;
    case PN_UINT:
        *number = atom->u.as_uint;
        return true;
    case PN_INT:
        *number = atom->u.as_int;
        return true;
    case PN_LONG:
    case PN_TIMESTAMP:
        *number = atom->u.as_long;
        return true;
    default:
        return false;
    }
}

bool amqp_value_write_text(struct buffer *output, pn_data_t *data, enum header_type *type)
{
    pn_atom_t atom = pn_data_get_atom(data);
    int64_t number;

    *type = HEADER_TEXT;
    switch (atom.type) {
    case PN_BINARY:
    case PN_STRING:
    case PN_SYMBOL:
        *type = atom.type == PN_BINARY ? HEADER_BYTES : HEADER_TEXT;
        buffer_append(output, atom.u.as_bytes.start, atom.u.as_bytes.size);
        return true;
    case PN_UUID:
        write_uuid(output, &atom.u.as_uuid);
        return true;
    case PN_CHAR:
        return write_character(output, atom.u.as_char);
    case PN_BOOL:
        *type = HEADER_BOOLEAN;
        buffer_append_text(output, atom.u.as_bool ? "true" : "false");
        return true;
    case PN_FLOAT:
    case PN_DOUBLE:
        *type = HEADER_DOUBLE;
        write_real(output, atom.type == PN_FLOAT ? atom.u.as_float : atom.u.as_double, atom.type == PN_FLOAT);
        return true;
    case PN_ULONG:
        *type = HEADER_INTEGER;
        buffer_printf(output, "%" PRIu64, atom.u.as_ulong);
        return true;
    default:
        if (!read_signed(&atom, &number))
            return false;
        *type = HEADER_INTEGER;
        buffer_printf(output, "%" PRId64, number);
        return true;
    }
}

static bool write_json_string(struct buffer *output, const struct buffer *text, struct error *error)
{
    json_t *string = json_stringn(buffer_text(text), text->size);
    if (!string)
        return error_set(error, ERROR_MALFORMED, "a string in its body is not UTF-8");

    char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    buffer_append_text(output, quoted);
    free(quoted);
    json_decref(string);
    return true;
}

static bool is_finite(pn_data_t *data)
{
    return isfinite(pn_data_type(data) == PN_FLOAT ? pn_data_get_float(data) : pn_data_get_double(data));
}

static bool write_json_simple(struct buffer *output, pn_data_t *data, bool is_key, struct error *error)
{
    struct buffer text = {0};
    enum header_type type;
    bool good = true;

    if (!amqp_value_write_text(&text, data, &type)) {
        good =
            error_set(error, ERROR_UNSUPPORTED, "its body has a %s of AMQP's type %s, which JSON cannot hold",
                      is_key ? "key" : "value", pn_type_name(pn_data_type(data)));
    } else if (type == HEADER_BYTES) {
        buffer_append_byte(output, '"');
        base64_encode(output, buffer_text(&text), text.size);
        buffer_append_byte(output, '"');
    } else if (is_key || type == HEADER_TEXT || (type == HEADER_DOUBLE && !is_finite(data))) {
        good = write_json_string(output, &text, error);
    } else {
        buffer_append(output, text.data, text.size);
    }
    buffer_fini(&text);
    return good;
}

static bool write_json_members(struct buffer *output, pn_data_t *data, bool is_map, struct error *error)
{
    bool has_descriptor = pn_data_is_array_described(data);
    bool good = true;

    buffer_append_byte(output, is_map ? '{' : '[');
    pn_data_enter(data);
    if (has_descriptor)
        pn_data_next(data);
    for (size_t i = 0; good && pn_data_next(data); i++) {
        if (i)
            buffer_append_byte(output, is_map && i % 2 ? ':' : ',');
        good = is_map && i % 2 == 0 ? write_json_simple(output, data, true, error)
                                    : amqp_value_write_json(output, data, error);
    }
    pn_data_exit(data);
    buffer_append_byte(output, is_map ? '}' : ']');
    return good;
}

static bool write_json_described(struct buffer *output, pn_data_t *data, struct error *error)
{
    pn_data_enter(data);
    pn_data_next(data);
    pn_data_next(data);
    bool good = amqp_value_write_json(output, data, error);
    pn_data_exit(data);
    return good;
}

bool amqp_value_write_json(struct buffer *output, pn_data_t *data, struct error *error)
{
    switch (pn_data_type(data)) {
    case PN_NULL:
        buffer_append_text(output, "null");
        return true;
    case PN_MAP:
    case PN_LIST:
    case PN_ARRAY:
        return write_json_members(output, data, pn_data_type(data) == PN_MAP, error);
    case PN_DESCRIBED:
        return write_json_described(output, data, error);
    default:
        return write_json_simple(output, data, false, error);
    }
}
