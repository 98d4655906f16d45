/* The parameters of a constructed type lie in an encapsulation, which has its own byte order and alignment.
 * So a TypeCode is written again by copying its bytes.
 *
 * An indirection is the distance back to a type within the same outermost TypeCode. If that type is still
 * being read, it is recursive. IDL allows that only through a sequence or a valuetype, which can be empty or
 * null and so end the recursion. The parser counts how many of those it is inside, and refuses a way back
 * that passes none. */
#include "giop/typecode.h"

#include "base/charset.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_DEPTH = 64,
    MOST_PARTS = 65536, /* types and members */
    MODIFIER_CUSTOM = 1,
    FINISHED = -1
};

#define INDIRECTION UINT32_MAX

struct entry {
    const char *place; /* of its kind */
    struct typecode *type;
    int optional_depth; /* the parser's when it began, or FINISHED */
};

struct parser {
    struct entry *entries; /* in the order of their places */
    size_t count;
    size_t capacity;
    size_t parts;
    int depth;
    int optional_depth; /* sequences and valuetypes that are being read */
};

static const struct typecode unreadable = {.kind = TK_NULL, .id = "", .name = ""};

static const struct typecode *read_type(struct parser *parser, struct cdr_reader *reader);

size_t typecode_number_size(enum typecode_kind kind)
{
    static const uint8_t sizes[TK_EVENT + 1] = {
        [TK_BOOLEAN] = 1, [TK_CHAR] = 1,   [TK_OCTET] = 1,    [TK_SHORT] = 2,
        [TK_USHORT] = 2,  [TK_LONG] = 4,   [TK_ULONG] = 4,    [TK_FLOAT] = 4,
        [TK_ENUM] = 4,    [TK_DOUBLE] = 8, [TK_LONGLONG] = 8, [TK_ULONGLONG] = 8};

    return sizes[kind];
}

const struct typecode *typecode_unaliased(const struct typecode *type)
{
    while (type->kind == TK_ALIAS && type->content)
        type = type->content;
    return type;
}

static bool has_encapsulation(enum typecode_kind kind)
{
    return (kind >= TK_OBJREF && kind <= TK_EXCEPT && kind != TK_STRING) || kind >= TK_VALUE;
}

static bool add_parts(struct parser *parser, struct cdr_reader *reader, size_t count)
{
    parser->parts += count;
    return parser->parts <= MOST_PARTS || cdr_fail(reader, CDR_MALFORMED, "a TypeCode has too many parts");
}

static const char *read_name(struct cdr_reader *reader)
{
    const char *name = cdr_read_identifier(reader);
    size_t size = strlen(name);

    return utf8_span(name, size) == size ? name : "";
}

static void read_members(struct parser *parser, struct cdr_reader *reader, struct typecode *type,
                         size_t label_size)
{
    uint32_t count = cdr_read_count(reader, 4);

    if (!count || !add_parts(parser, reader, count))
        return;
    type->members = memory_array(count, sizeof *type->members);
    for (; type->member_count < count && !reader->failure; type->member_count++) {
        struct typecode_member *member = &type->members[type->member_count];

        if (label_size)
            member->label = cdr_read_number(reader, label_size);
        member->name = read_name(reader);
        if (type->kind != TK_ENUM)
            member->type = read_type(parser, reader);
        if (type->kind == TK_VALUE || type->kind == TK_EVENT)
            cdr_read_ushort(reader); /* its visibility */
    }
}

static void read_union(struct parser *parser, struct cdr_reader *reader, struct typecode *type)
{
    type->content = typecode_unaliased(read_type(parser, reader));
    type->default_member = (int32_t)cdr_read_ulong(reader);

    enum typecode_kind kind = type->content->kind;
    if (!typecode_number_size(kind) || kind == TK_FLOAT || kind == TK_DOUBLE)
        cdr_fail(reader, CDR_MALFORMED,
                 "a union's discriminator is not a whole number, char, boolean or enum");
    read_members(parser, reader, type, typecode_number_size(kind));
    if (type->default_member >= (int64_t)type->member_count)
        cdr_fail(reader, CDR_MALFORMED, "a union's default is not one of its members");
}

/* An alias of an alias is taken as one of the type behind both, so that no chain is ever followed. */
static void read_alias(struct parser *parser, struct cdr_reader *reader, struct typecode *type)
{
    type->content = typecode_unaliased(read_type(parser, reader));
}

static void read_parameters(struct parser *parser, struct cdr_reader *reader, struct typecode *type)
{
    if (type->kind != TK_SEQUENCE && type->kind != TK_ARRAY) {
        type->id = read_name(reader);
        type->name = read_name(reader);
    }
    switch (type->kind) {
    case TK_STRUCT:
    case TK_EXCEPT:
    case TK_ENUM:
        read_members(parser, reader, type, 0);
        break;
    case TK_UNION:
        read_union(parser, reader, type);
        break;
    case TK_ALIAS:
        read_alias(parser, reader, type);
        break;
    case TK_SEQUENCE:
    case TK_ARRAY:
    case TK_VALUE_BOX:
        parser->optional_depth += type->kind != TK_ARRAY;
        type->content = read_type(parser, reader);
        parser->optional_depth -= type->kind != TK_ARRAY;
        if (type->kind != TK_VALUE_BOX)
            type->length = cdr_read_ulong(reader);
        break;
    case TK_VALUE:
    case TK_EVENT:
        type->custom = cdr_read_ushort(reader) == MODIFIER_CUSTOM;
        type->content = read_type(parser, reader);
        parser->optional_depth++;
        read_members(parser, reader, type, 0);
        parser->optional_depth--;
        break;
    default:
        break;
    }
}

static int compare_place(const void *place, const void *entry)
{
    uintptr_t wanted = *(const uintptr_t *)place;
    uintptr_t found = (uintptr_t)((const struct entry *)entry)->place;

    return (wanted > found) - (wanted < found);
}

static const struct typecode *follow_indirection(const struct parser *parser, struct cdr_reader *reader)
{
    int32_t offset = (int32_t)cdr_read_ulong(reader);
    uintptr_t place = (uintptr_t)(reader->source.data + reader->at) - 4 + (uintptr_t)(intptr_t)offset;
    const struct entry *entry =
        parser->count ? bsearch(&place, parser->entries, parser->count, sizeof *entry, compare_place) : NULL;

    if (!entry)
        cdr_fail(reader, CDR_MALFORMED, "an indirection in a TypeCode leads to no type");
    else if (entry->optional_depth == parser->optional_depth)
        cdr_fail(reader, CDR_MALFORMED, "a type contains itself");
    return entry && !reader->failure ? entry->type : &unreadable;
}

static struct typecode *add_type(struct parser *parser, const char *place, enum typecode_kind kind)
{
    struct typecode *type = memory_allocate(sizeof *type);

    *type = (struct typecode){.kind = kind, .id = "", .name = ""};
    if (parser->count)
        parser->entries[parser->count - 1].type->next = type;
    parser->entries =
        memory_reserve(parser->entries, &parser->capacity, parser->count + 1, sizeof *parser->entries);
    parser->entries[parser->count++] = (struct entry){place, type, parser->optional_depth};
    return type;
}

static const struct typecode *read_type(struct parser *parser, struct cdr_reader *reader)
{
    uint32_t kind = cdr_read_ulong(reader);

    if (kind == INDIRECTION)
        return follow_indirection(parser, reader);
    if (kind > TK_EVENT)
        cdr_fail(reader, CDR_MALFORMED, "a TypeCode is of no known kind");
    if (parser->depth == MOST_DEPTH)
        cdr_fail(reader, CDR_MALFORMED, "a TypeCode is nested too deeply");
    if (reader->failure || !add_parts(parser, reader, 1))
        return &unreadable;

    size_t index = parser->count;
    struct typecode *type = add_type(parser, reader->source.data + reader->at - 4, kind);
    if (kind == TK_STRING || kind == TK_WSTRING) {
        type->length = cdr_read_ulong(reader);
    } else if (kind == TK_FIXED) {
        type->length = cdr_read_ushort(reader);
        type->scale = (int16_t)cdr_read_ushort(reader);
    } else if (has_encapsulation(kind)) {
        struct cdr_reader parameters = cdr_read_encapsulation(reader);

        type->encapsulation = parameters.source;
        parser->depth++;
        read_parameters(parser, &parameters, type);
        parser->depth--;
        if (parameters.failure)
            cdr_fail(reader, parameters.failure, parameters.problem);
    }
    parser->entries[index].optional_depth = FINISHED;
    return reader->failure ? &unreadable : type;
}

struct typecode *typecode_read(struct cdr_reader *reader)
{
    struct parser parser = {0};

    read_type(&parser, reader);

    struct typecode *type = parser.count ? parser.entries[0].type : NULL;
    free(parser.entries);
    if (!reader->failure)
        return type;
    typecode_free(type);
    return NULL;
}

void typecode_free(struct typecode *type)
{
    for (struct typecode *next = NULL; type; type = next) {
        next = type->next;
        free(type->members);
        free(type);
    }
}

void typecode_write(struct cdr_writer *writer, const struct typecode *type)
{
    cdr_write_ulong(writer, type->kind);
    if (type->kind == TK_STRING || type->kind == TK_WSTRING) {
        cdr_write_ulong(writer, type->length);
    } else if (type->kind == TK_FIXED) {
        cdr_write_ushort(writer, (uint16_t)type->length);
        cdr_write_ushort(writer, (uint16_t)type->scale);
    } else if (has_encapsulation(type->kind)) {
        cdr_write_octets(writer, type->encapsulation.data, type->encapsulation.size);
    }
}

void typecode_write_simple(struct cdr_writer *writer, enum typecode_kind kind)
{
    typecode_write(writer, &(struct typecode){.kind = kind});
}

struct cdr_writer typecode_begin(const char *id, const char *name)
{
    struct cdr_writer parameters = cdr_encapsulation_new();

    if (id) {
        cdr_write_identifier(&parameters, id);
        cdr_write_identifier(&parameters, name);
    }
    return parameters;
}

void typecode_end(struct cdr_writer *writer, enum typecode_kind kind, struct cdr_writer *parameters)
{
    cdr_write_ulong(writer, kind);
    cdr_write_encapsulation_take(writer, parameters);
}
