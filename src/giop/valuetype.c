/* A valuetype is null, or an indirection to one that came before, or a tag, repository ids and its state.
 *
 * The state can be walked if it is of the declared type and in one piece. Custom and truncatable values come
 * in chunks, each with its length; nested values lie between the chunks, and a negative number ends all
 * values down to that depth. So those can be passed over, but not understood. Nothing tells where any other
 * value ends.
 *
 * An indirection may lead to an earlier Any of the message. The copy then gets that value in full. */
#include "giop/any_private.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    VALUE_TAG = 0x7fffff00,
    HAS_CODEBASE = 1,
    ID_FLAGS = 6,
    HAS_ID = 2,
    HAS_IDS = 6,
    CHUNKED = 8,
    INDIRECTION = -1
};

static int32_t read_long(struct cdr_reader *reader)
{
    return (int32_t)cdr_read_ulong(reader);
}

/* After the mark of an indirection: the place that it leads to. */
static size_t read_target(struct walker *walker)
{
    struct cdr_reader *reader = walker->reader;
    int64_t offset = read_long(reader);
    int64_t target = (int64_t)reader->at - 4 + offset;

    if (offset >= -4 || target < 0)
        cdr_fail(reader, CDR_MALFORMED, "an indirection in a valuetype leads outside the data");
    if (reader->failure)
        return 0;
    walker->reaches_back |= (size_t)target < walker->start;
    return (size_t)target;
}

/* If an indirection comes next, moves to its target and returns the place to come back to; otherwise 0. */
static size_t follow(struct walker *walker)
{
    struct cdr_reader *reader = walker->reader;
    size_t here = reader->at;

    if (read_long(reader) != INDIRECTION) {
        reader->at = here;
        return 0;
    }

    size_t target = read_target(walker);
    here = reader->at;
    reader->at = target;
    return here;
}

static const char *read_id(struct walker *walker)
{
    size_t back = follow(walker);
    const char *id = cdr_read_identifier(walker->reader);

    if (back) {
        walker->reader->at = back;
        walker_spend(walker, strlen(id));
    }
    return id;
}

/* Returns the value's own repository id, or "". */
static const char *read_header(struct walker *walker, int32_t tag)
{
    if (tag & HAS_CODEBASE)
        read_id(walker);
    if ((tag & ID_FLAGS) != HAS_IDS)
        return (tag & ID_FLAGS) == HAS_ID ? read_id(walker) : "";

    size_t back = follow(walker);
    uint32_t count = cdr_read_count(walker->reader, 4);
    const char *id = count ? read_id(walker) : "";

    for (uint32_t i = 1; i < count && !back && !walker->reader->failure; i++)
        read_id(walker);
    if (back)
        walker->reader->at = back;
    return id;
}

/* Returns whether it found the end. */
static bool skip_chunks(struct walker *walker)
{
    for (int64_t depth = 1; depth > 0 && !walker->reader->failure;) {
        int64_t mark = read_long(walker->reader);

        if (mark >= VALUE_TAG) {
            if (!(mark & CHUNKED))
                return false;
            read_header(walker, (int32_t)mark);
            depth++;
        } else if (mark >= 0) {
            cdr_read_bytes(walker->reader, (size_t)mark);
        } else if (-mark <= depth) {
            depth = -mark - 1;
        } else {
            return false; /* its sender counts the values around it too */
        }
    }
    return true;
}

static void pass_opaque(struct walker *walker, int32_t tag)
{
    struct cdr_reader *reader = walker->reader;

    walker->walk->opaque = true;
    if (reader->at <= walker->start)
        cdr_fail(reader, CDR_OPAQUE, "a valuetype that cannot be rewritten is shared by two Anys");
    if (tag & CHUNKED && skip_chunks(walker))
        return;
    if (!walker->walk->last)
        cdr_fail(reader, CDR_OPAQUE,
                 "the end of a valuetype cannot be found from its TypeCode; send it as the last value of the "
                 "call");
    cdr_read_bytes(reader, cdr_remaining(reader));
    walker->walk->endless = true;
}

static bool is_value(const struct typecode *type)
{
    return type->kind == TK_VALUE || type->kind == TK_EVENT;
}

/* Java's classes may write more than their fields, and other ones than their TypeCode lists. */
static bool can_walk(const struct typecode *type, int32_t tag, const char *id)
{
    if (tag & CHUNKED)
        return false;
    return type->kind == TK_VALUE_BOX ||
           (is_value(type) && !type->custom && (!*id || text_equal(id, type->id)) &&
            !text_starts(type->id, "RMI:"));
}

/* The members of the base come first. */
static void walk_state(struct walker *walker, const struct typecode *type, unsigned bases)
{
    enum {
        MOST_BASES = 16
    };
    const struct typecode *base = typecode_unaliased(type->content);

    if (bases == MOST_BASES)
        cdr_fail(walker->reader, CDR_MALFORMED, "a valuetype has too many bases");
    else if (is_value(base) && walker_spend(walker, 1))
        walk_state(walker, base, bases + 1);
    walk_members(walker, type);
}

static void walk_indirection(struct walker *walker, const struct typecode *type, const char *name)
{
    struct cdr_reader *reader = walker->reader;
    size_t target = read_target(walker);
    size_t back = reader->at;
    const size_t *copied = map_get(&walker->values, &target, sizeof target);

    if (copied || (target >= walker->start && walker->walk->opaque)) {
        if (copied && walker->copy) {
            cdr_write_ulong(walker->copy, (uint32_t)INDIRECTION);
            cdr_write_ulong(walker->copy, (uint32_t)(*copied - walker->copy->bytes.size));
        }
        walker_visit(walker, ANY_SCALAR, type, name);
    } else if (target >= walker->start) {
        cdr_fail(reader, CDR_MALFORMED, "an indirection leads to no valuetype");
    } else {
        reader->at = target;
        walk_value(walker, type, name);
        if (reader->at > walker->start)
            cdr_fail(reader, CDR_MALFORMED, "an indirection leads to no valuetype");
        walker_spend(walker, reader->at - target);
        reader->at = back;
    }
}

void walk_valuetype(struct walker *walker, const struct typecode *type, const char *name)
{
    int32_t tag = read_long(walker->reader);
    size_t place = walker->reader->at - 4;

    if (tag == INDIRECTION) {
        walk_indirection(walker, type, name);
        return;
    }
    if (tag == 0) {
        if (walker->copy)
            cdr_write_ulong(walker->copy, 0);
        walker_visit(walker, ANY_SCALAR, type, name);
        return;
    }
    if (tag < VALUE_TAG) {
        cdr_fail(walker->reader, CDR_MALFORMED, "a valuetype has no tag");
        return;
    }

    const char *id = read_header(walker, tag);
    if (!can_walk(type, tag, id)) {
        pass_opaque(walker, tag);
        walker_visit(walker, ANY_OPAQUE, type, name);
        return;
    }

    size_t copied = 0;
    if (walker->copy) {
        cdr_write_ulong(walker->copy, *id ? VALUE_TAG | HAS_ID : VALUE_TAG);
        copied = walker->copy->bytes.size - 4;
        if (*id)
            cdr_write_identifier(walker->copy, id);
    }
    free(map_put(&walker->values, &place, sizeof place, memory_copy(&copied, sizeof copied)));
    if (type->kind == TK_VALUE_BOX) {
        walk_value(walker, type->content, name);
        return;
    }
    walker_visit(walker, ANY_BEGIN, type, name);
    walk_state(walker, type, 0);
    walker_visit(walker, ANY_END, type, name);
}
