/* One walk reads, copies and visits. Every value costs a step of the reader's budget, which bounds the types
 * that take no bytes, such as an array of a million empty structs.
 *
 * When the walk has met an opaque value, its copy is thrown away and the whole Any is copied byte for byte.
 * That is right only if the value lands at the same offset modulo 8. A TypeCode starts at a multiple of 4, so
 * the value can be off by 4 and by nothing else; four spare bytes at the end of the TypeCode's encapsulation
 * make up for that. */
#include "giop/any_private.h"

#include "giop/ior.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_DEPTH = 512,
    LABELS_PER_STEP = 16
};

bool walker_spend(struct walker *walker, size_t steps)
{
    if (steps > walker->reader->steps)
        return cdr_fail(walker->reader, CDR_MALFORMED, "an Any holds too many values for its size");
    walker->reader->steps -= steps;
    return true;
}

static void visit_item(struct walker *walker, struct any_item item)
{
    if (walker->visiting && !walker->reader->failure)
        walker->visiting = walker->walk->visit(&item, walker->walk->context);
}

void walker_visit(struct walker *walker, enum any_step step, const struct typecode *type, const char *name)
{
    visit_item(walker, (struct any_item){step, type, name, NULL, 0, false});
}

static void visit_text(struct walker *walker, const struct typecode *type, const char *name)
{
    visit_item(walker, (struct any_item){ANY_SCALAR, type, name, buffer_text(&walker->text),
                                         walker->text.size, false});
    buffer_truncate(&walker->text, 0);
}

static void visit_number(struct walker *walker, const struct typecode *type, const char *name, uint64_t bits)
{
    if (!walker->visiting)
        return;
    any_format_number(&walker->text, type, bits);
    visit_text(walker, type, name);
}

static uint64_t pass_number(struct walker *walker, const struct typecode *type)
{
    size_t size = typecode_number_size(type->kind);
    uint64_t bits = cdr_read_number(walker->reader, size);

    if (type->kind == TK_ENUM && bits >= type->member_count)
        cdr_fail(walker->reader, CDR_MALFORMED, "an enum's value is not one of its members");
    if (walker->copy)
        cdr_write_number(walker->copy, bits, size);
    return bits;
}

static void walk_wchar(struct walker *walker, const struct typecode *type, const char *name)
{
    uint16_t unit = cdr_read_wchar(walker->reader);

    if (walker->copy)
        cdr_write_wchar(walker->copy, unit);
    visit_number(walker, type, name, unit);
}

static void walk_long_double(struct walker *walker, const struct typecode *type, const char *name)
{
    uint64_t halves[2]; /* the high one first */

    for (int i = 0; i < 2; i++)
        halves[i ^ walker->reader->source.format.little_endian] = cdr_read_ulonglong(walker->reader);
    for (int i = 0; i < 2 && walker->copy; i++)
        cdr_write_ulonglong(walker->copy, halves[i ^ walker->copy->format.little_endian]);
    any_format_long_double(&walker->text, halves[0]);
    visit_text(walker, type, name);
}

static void walk_fixed(struct walker *walker, const struct typecode *type, const char *name)
{
    size_t size = type->length / 2 + 1;
    const char *digits = cdr_read_bytes(walker->reader, size);

    if (!digits)
        return;
    if (walker->copy)
        buffer_append(&walker->copy->bytes, digits, size);
    any_format_fixed(&walker->text, digits, size, type->scale);
    visit_text(walker, type, name);
}

static void walk_string(struct walker *walker, const struct typecode *type, const char *name)
{
    if (type->kind == TK_STRING)
        cdr_read_text(walker->reader, &walker->text);
    else
        cdr_read_wide_text(walker->reader, &walker->text);
    if (walker->copy && type->kind == TK_STRING)
        cdr_write_string(walker->copy, buffer_text(&walker->text));
    else if (walker->copy)
        cdr_write_wide_text(walker->copy, walker->text.data, walker->text.size);
    visit_text(walker, type, name);
}

static void walk_reference(struct walker *walker, const struct typecode *type, const char *name)
{
    struct ior *ior = ior_read(walker->reader);
    char *text = ior && walker->visiting ? ior_text(ior) : NULL;

    if (walker->copy)
        ior_write(walker->copy, ior);
    visit_item(walker, (struct any_item){ANY_SCALAR, type, name, text, text ? strlen(text) : 0, false});
    free(text);
    ior_free(ior);
}

/* For an Any, with the value that follows. */
static void walk_typecode(struct walker *walker, const struct typecode *type, const char *name)
{
    struct typecode *inner = typecode_read(walker->reader);

    if (!inner)
        return;
    if (walker->copy)
        typecode_write(walker->copy, inner);
    if (type->kind == TK_ANY)
        walk_value(walker, inner, name);
    else
        visit_item(walker, (struct any_item){ANY_SCALAR, type, name, inner->id, strlen(inner->id), false});
    typecode_free(inner);
}

static void walk_list(struct walker *walker, const struct typecode *type, const char *name)
{
    uint32_t count = type->kind == TK_ARRAY ? type->length : cdr_read_count(walker->reader, 1);

    if (walker->copy && type->kind != TK_ARRAY)
        cdr_write_ulong(walker->copy, count);
    if (type->kind == TK_PRINCIPAL || typecode_unaliased(type->content)->kind == TK_OCTET) {
        const char *octets = cdr_read_bytes(walker->reader, count);

        if (octets && walker->copy)
            buffer_append(&walker->copy->bytes, octets, count);
        visit_item(walker, (struct any_item){ANY_SCALAR, type, name, octets, count, false});
        return;
    }
    walker_visit(walker, ANY_BEGIN, type, name);
    for (uint32_t i = 0; i < count && walker_goes_on(walker); i++)
        walk_value(walker, type->content, NULL);
    walker_visit(walker, ANY_END, type, name);
}

void walk_members(struct walker *walker, const struct typecode *type)
{
    for (uint32_t i = 0; i < type->member_count && walker_goes_on(walker); i++)
        walk_value(walker, type->members[i].type, type->members[i].name);
}

static void walk_union(struct walker *walker, const struct typecode *type)
{
    uint64_t label = pass_number(walker, type->content);
    int64_t chosen = type->default_member;

    if (!walker_spend(walker, type->member_count / LABELS_PER_STEP))
        return;
    for (int64_t i = 0; i < type->member_count; i++)
        if (i != type->default_member && type->members[i].label == label)
            chosen = i;
    any_format_number(&walker->text, type->content, label);
    visit_item(walker, (struct any_item){ANY_SCALAR, type->content, "_d", walker->text.data,
                                         walker->text.size, chosen >= 0 && chosen == type->default_member});
    buffer_truncate(&walker->text, 0);
    if (chosen >= 0)
        walk_value(walker, type->members[chosen].type, type->members[chosen].name);
}

static void walk_record(struct walker *walker, const struct typecode *type, const char *name)
{
    walker_visit(walker, ANY_BEGIN, type, name);
    if (type->kind == TK_EXCEPT) {
        const char *id = cdr_read_identifier(walker->reader);

        if (walker->copy)
            cdr_write_identifier(walker->copy, id);
    }
    if (type->kind == TK_UNION)
        walk_union(walker, type);
    else
        walk_members(walker, type);
    walker_visit(walker, ANY_END, type, name);
}

static void walk_abstract(struct walker *walker, const struct typecode *type, const char *name)
{
    bool is_reference = cdr_read_boolean(walker->reader);

    if (walker->copy)
        cdr_write_boolean(walker->copy, is_reference);
    (is_reference ? walk_reference : walk_valuetype)(walker, type, name);
}

static void walk_nothing(struct walker *walker, const struct typecode *type, const char *name)
{
    walker_visit(walker, ANY_SCALAR, type, name);
}

void walk_value(struct walker *walker, const struct typecode *type, const char *name)
{
    static void (*const walks[TK_EVENT + 1])(struct walker *, const struct typecode *, const char *) = {
        [TK_NULL] = walk_nothing,        [TK_VOID] = walk_nothing,
        [TK_WCHAR] = walk_wchar,         [TK_LONGDOUBLE] = walk_long_double,
        [TK_FIXED] = walk_fixed,         [TK_STRING] = walk_string,
        [TK_WSTRING] = walk_string,      [TK_OBJREF] = walk_reference,
        [TK_COMPONENT] = walk_reference, [TK_HOME] = walk_reference,
        [TK_ANY] = walk_typecode,        [TK_TYPECODE] = walk_typecode,
        [TK_SEQUENCE] = walk_list,       [TK_ARRAY] = walk_list,
        [TK_PRINCIPAL] = walk_list,      [TK_STRUCT] = walk_record,
        [TK_EXCEPT] = walk_record,       [TK_UNION] = walk_record,
        [TK_VALUE] = walk_valuetype,     [TK_EVENT] = walk_valuetype,
        [TK_VALUE_BOX] = walk_valuetype, [TK_ABSTRACT_INTERFACE] = walk_abstract};

    if (walker->depth >= MOST_DEPTH)
        cdr_fail(walker->reader, CDR_MALFORMED, "an Any is nested too deeply");
    if (!walker_goes_on(walker) || !walker_spend(walker, 1))
        return;
    type = typecode_unaliased(type);
    walker->depth++;
    if (typecode_number_size(type->kind))
        visit_number(walker, type, name, pass_number(walker, type));
    else if (walks[type->kind])
        walks[type->kind](walker, type, name);
    else
        cdr_fail(walker->reader, CDR_MALFORMED, "a native type or a local interface cannot be sent");
    walker->depth--;
}

/* `whole` is an Any that has been walked. */
static void copy_bytes(struct cdr_writer *copy, struct cdr_slice whole)
{
    struct cdr_reader reader = cdr_reader_of(whole);
    uint32_t kind = TK_ANY;
    size_t size = 0;

    while (kind == TK_ANY) {
        kind = cdr_read_ulong(&reader);
        cdr_write_ulong(copy, kind);
    }

    const char *parameters = cdr_read_octets(&reader, &size);
    struct cdr_slice value = cdr_read_rest(&reader);
    size_t spare = (copy->bytes.size + 4 + size - value.phase) % 8;

    cdr_write_ulong(copy, (uint32_t)(size + spare));
    buffer_append(&copy->bytes, parameters, size);
    buffer_append(&copy->bytes, "\0\0\0", spare);
    buffer_append(&copy->bytes, value.data, value.size);
}

static struct walker begin_walk(struct cdr_reader *reader, struct any_walk *walk)
{
    walk->opaque = walk->endless = false;
    return (struct walker){.reader = reader,
                           .copy = walk->copy,
                           .walk = walk,
                           .visiting = walk->visit != NULL,
                           .start = reader->at};
}

static bool end_walk(struct walker *walker)
{
    buffer_fini(&walker->text);
    map_fini(&walker->values, free);
    return !walker->reader->failure && !(walker->copy && walker->copy->failure);
}

bool any_walk(struct cdr_reader *reader, struct any_walk *walk)
{
    struct walker walker = begin_walk(reader, walk);
    size_t copy_start = walk->copy ? walk->copy->bytes.size : 0;

    walk_value(&walker, &(struct typecode){.kind = TK_ANY}, NULL);
    if (!walk->opaque || !walk->copy || reader->failure)
        return end_walk(&walker);

    struct cdr_slice whole = cdr_slice_since(reader, walker.start);
    buffer_truncate(&walk->copy->bytes, copy_start);
    if (walker.reaches_back)
        cdr_writer_fail(walk->copy, CDR_OPAQUE,
                        "a valuetype that cannot be rewritten shares data with an earlier Any");
    else if (!cdr_format_equal(whole.format, walk->copy->format))
        cdr_writer_fail(walk->copy, CDR_OPAQUE,
                        "a valuetype cannot be rewritten for another byte order, code set or GIOP version");
    else if (!reader->failure)
        copy_bytes(walk->copy, whole);
    return end_walk(&walker);
}

bool any_walk_value(struct cdr_reader *reader, const struct typecode *type, struct any_walk *walk)
{
    struct walker walker = begin_walk(reader, walk);

    walk_value(&walker, type, NULL);
    if (walk->opaque)
        cdr_fail(reader, CDR_OPAQUE, "a valuetype's TypeCode does not tell its layout");
    return end_walk(&walker);
}

bool any_copy(struct cdr_writer *writer, struct cdr_reader *reader, bool last)
{
    return any_walk(reader, &(struct any_walk){.copy = writer, .last = last});
}
