/* Anys: a TypeCode and a value. An Any has no length, and its padding depends on where it lies, so the only
 * way past one, and the only way to move one, is to walk it. Pure functions, whose time and memory are in
 * proportion to the reader's size.
 *
 * Some valuetypes are *opaque*, since their TypeCode does not tell their layout: custom and truncatable ones,
 * Java's Serializables, and those of a type derived from the declared one. An Any that holds one is copied
 * byte for byte, which takes a writer of the reader's format. The end of a custom or truncatable value can be
 * found; an Any with one of the others must be the last thing in the reader, which the caller says by `last`.
 */
#pragma once

#include "giop/typecode.h"

enum any_step {
    ANY_SCALAR, /* also a null value or reference, and a sequence or array of octets */
    ANY_BEGIN,  /* a struct, exception, union, sequence, array or valuetype */
    ANY_END,
    ANY_OPAQUE, /* an opaque value. If it is endless, only ANY_ENDs follow */
};

/* Valid during the visit. Aliases, value boxes and nested Anys are looked through. A union holds its
 * discriminator, named "_d", and then its member if it has one. A value that the Any has held before is a
 * scalar with no text. */
struct any_item {
    enum any_step step;
    const struct typecode *type; /* not an alias */
    const char *name;            /* as a member; NULL for an element, and for the Any's own value */

    /* A scalar as UTF-8: numbers as in XML Schema, "true", an enumerator's name, "IOR:...", a TypeCode's id.
     * Octets are the bytes themselves. NULL for null and void, a null value and a nil reference. */
    const char *text;
    size_t size;
    bool is_default; /* of a discriminator: it chooses the default member */
};

/* Returning false ends the visits, but not the walk. */
typedef bool any_visitor(const struct any_item *item, void *context);

/* Zero-initialise it. */
struct any_walk {
    struct cdr_writer *copy; /* gets the same Any in its own format and alignment; may be NULL */
    any_visitor *visit;      /* may be NULL */
    void *context;
    bool last;   /* nothing follows the Any in the reader; and nothing will in the copy, if it is `endless` */
    bool opaque; /* set by the walk: it met an opaque value */
    bool endless; /* set by the walk: and took the rest of the reader for it */
};

/* Reads one Any. If it returns false, the reader or the copy has failed. */
bool any_walk(struct cdr_reader *reader, struct any_walk *walk);

/* The same for a bare value of a known type. It fails on an opaque value. */
bool any_walk_value(struct cdr_reader *reader, const struct typecode *type, struct any_walk *walk);

bool any_copy(struct cdr_writer *writer, struct cdr_reader *reader, bool last);

/* An Any that should hold one number, boolean, enum or string, such as a property's. */
struct any_simple {
    enum typecode_kind kind; /* behind any aliases; of whatever it holds */
    bool is_integer;         /* a whole number, an octet, a boolean or an enum */
    int64_t integer;         /* held to INT64_MAX */
    char *text;              /* as in `struct any_item`; NULL unless it is a scalar. For free() */
};

struct any_simple any_read_simple(struct cdr_reader *reader);

/* `kind` is a whole number's, TK_OCTET or TK_BOOLEAN. For other types write a TypeCode, then the value. */
void any_write_integer(struct cdr_writer *writer, enum typecode_kind kind, int64_t value);
void any_write_string(struct cdr_writer *writer, const char *text);
void any_write_octets(struct cdr_writer *writer, const void *data, size_t size);
void any_write_null(struct cdr_writer *writer);
