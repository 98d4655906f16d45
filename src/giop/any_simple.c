/* Scalars as text, and Anys that hold one. */
#include "giop/any_private.h"

#include "base/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

/* With the fewest digits that give the same number back. */
static void format_real(struct buffer *text, double value, bool single)
{
    char digits[32];

    if (!isfinite(value)) {
        buffer_append_text(text, isnan(value) ? "NaN" : value > 0 ? "INF" : "-INF");
        return;
    }
    for (int precision = single ? 6 : 15; precision <= 17; precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, value);
        if ((single ? strtof(digits, NULL) : strtod(digits, NULL)) == value)
            break;
    }
    buffer_append_text(text, digits);
}

static void format_character(struct buffer *text, ucs4_t character)
{
    int size = u8_uctomb((uint8_t *)buffer_reserve(text, 4), character, 4);

    if (size > 0)
        buffer_advance(text, (size_t)size);
    else
        buffer_append_text(text, "\uFFFD"); /* half of a surrogate pair */
}

void any_format_number(struct buffer *text, const struct typecode *type, uint64_t bits)
{
    union {
        uint64_t bits;
        double value;
    } wide = {bits};
    union {
        uint32_t bits;
        float value;
    } single = {(uint32_t)bits};

    if (type->kind == TK_FLOAT || type->kind == TK_DOUBLE)
        format_real(text, type->kind == TK_FLOAT ? single.value : wide.value, type->kind == TK_FLOAT);
    else if (type->kind == TK_CHAR || type->kind == TK_WCHAR)
        format_character(text, (ucs4_t)bits);
    else if (type->kind == TK_BOOLEAN)
        buffer_append_text(text, bits ? "true" : "false");
    else if (type->kind == TK_ENUM && bits < type->member_count && *type->members[bits].name)
        buffer_append_text(text, type->members[bits].name);
    else if (type->kind == TK_SHORT)
        buffer_printf(text, "%d", (int16_t)bits);
    else if (type->kind == TK_LONG)
        buffer_printf(text, "%" PRId32, (int32_t)bits);
    else if (type->kind == TK_LONGLONG)
        buffer_printf(text, "%" PRId64, (int64_t)bits);
    else
        buffer_printf(text, "%" PRIu64, bits);
}

/* The high half of IEEE's 128 bits has the sign, 15 bits of exponent and 48 of the fraction. */
void any_format_long_double(struct buffer *text, uint64_t high_bits)
{
    int exponent = (int)(high_bits >> 48 & 0x7fff);
    uint64_t fraction = high_bits & 0xffffffffffff;
    double value =
        exponent == 0x7fff && fraction ? NAN : ldexp((double)(fraction | 1ULL << 48), exponent - 16383 - 48);

    format_real(text, high_bits >> 63 ? -value : value, false);
}

/* Two decimal digits to a byte; the last half is the sign. */
void any_format_fixed(struct buffer *text, const char *digits, size_t size, int scale)
{
    enum {
        NEGATIVE = 0xd
    };
    int count = (int)size * 2 - 1;
    bool begun = false;

    if ((digits[size - 1] & 0xf) == NEGATIVE)
        buffer_append_byte(text, '-');
    for (int i = 0; i < count; i++) {
        int digit = ((uint8_t)digits[i / 2] >> (i % 2 ? 0 : 4) & 0xf) % 10;

        if (i == count - scale)
            buffer_append_text(text, begun ? "." : "0.");
        begun |= digit || i >= count - scale || i == count - 1;
        if (begun)
            buffer_append_byte(text, (char)('0' + digit));
    }
    if (scale < 0 || scale > count)
        buffer_printf(text, "E%d", -scale);
}

static bool take_simple(const struct any_item *item, void *context)
{
    struct any_simple *simple = context;
    enum typecode_kind kind = item->type->kind;

    simple->kind = kind;
    if (item->step != ANY_SCALAR || !item->text)
        return false;
    simple->text = memory_copy(item->text, item->size);
    simple->is_integer =
        typecode_number_size(kind) && kind != TK_FLOAT && kind != TK_DOUBLE && kind != TK_CHAR;
    if (simple->is_integer)
        simple->integer = kind == TK_BOOLEAN ? simple->text[0] == 't' : strtoll(simple->text, NULL, 10);
    for (uint32_t i = 0; kind == TK_ENUM && i < item->type->member_count; i++)
        if (strcmp(item->type->members[i].name, simple->text) == 0)
            simple->integer = i;
    return false;
}

struct any_simple any_read_simple(struct cdr_reader *reader)
{
    struct any_simple simple = {0};

    any_walk(reader, &(struct any_walk){.visit = take_simple, .context = &simple});
    return simple;
}

void any_write_integer(struct cdr_writer *writer, enum typecode_kind kind, int64_t value)
{
    typecode_write_simple(writer, kind);
    cdr_write_number(writer, (uint64_t)value, typecode_number_size(kind));
}

void any_write_string(struct cdr_writer *writer, const char *text)
{
    typecode_write_simple(writer, TK_STRING);
    cdr_write_string(writer, text);
}

void any_write_octets(struct cdr_writer *writer, const void *data, size_t size)
{
    struct cdr_writer parameters = typecode_begin(NULL, NULL);

    typecode_write_simple(&parameters, TK_OCTET);
    cdr_write_ulong(&parameters, 0);
    typecode_end(writer, TK_SEQUENCE, &parameters);
    cdr_write_octets(writer, data, size);
}

void any_write_null(struct cdr_writer *writer)
{
    typecode_write_simple(writer, TK_NULL);
}
