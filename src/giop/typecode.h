/* TypeCodes, which describe the value of an Any. Pure functions. */
#pragma once

#include "giop/cdr.h"

enum typecode_kind {
    TK_NULL,
    TK_VOID,
    TK_SHORT,
    TK_LONG,
    TK_USHORT,
    TK_ULONG,
    TK_FLOAT,
    TK_DOUBLE,
    TK_BOOLEAN,
    TK_CHAR,
    TK_OCTET,
    TK_ANY,
    TK_TYPECODE,
    TK_PRINCIPAL,
    TK_OBJREF,
    TK_STRUCT,
    TK_UNION,
    TK_ENUM,
    TK_STRING,
    TK_SEQUENCE,
    TK_ARRAY,
    TK_ALIAS,
    TK_EXCEPT,
    TK_LONGLONG,
    TK_ULONGLONG,
    TK_LONGDOUBLE,
    TK_WCHAR,
    TK_WSTRING,
    TK_FIXED,
    TK_VALUE,
    TK_VALUE_BOX,
    TK_NATIVE,
    TK_ABSTRACT_INTERFACE,
    TK_LOCAL_INTERFACE,
    TK_COMPONENT,
    TK_HOME,
    TK_EVENT
};

struct typecode_member {
    const char *name;
    const struct typecode *type; /* NULL in an enum */
    uint64_t label;              /* in a union: the discriminator's bits */
};

/* Names and ids are UTF-8, and borrowed from the reader's bytes. They may be "", never NULL. */
struct typecode {
    enum typecode_kind kind;
    const char *id; /* the repository id */
    const char *name;
    const struct typecode *content; /* element, aliased or boxed type, discriminator, or a value's base */
    struct typecode_member *members;
    uint32_t member_count;
    uint32_t length;        /* of an array; the bound of a sequence or string; the digits of a fixed */
    int32_t default_member; /* of a union; negative for none */
    int16_t scale;          /* of a fixed */
    bool custom;            /* a value that marshals itself */

    struct cdr_slice encapsulation; /* its parameters as they were sent, if the kind has them in one */
    struct typecode *next;          /* the others that were read with the outermost one */
};

/* NULL if the reader fails, as it does for a type that is nested too deeply or that contains itself. */
struct typecode *typecode_read(struct cdr_reader *reader);
void typecode_free(struct typecode *type);

/* Writes one that typecode_read() returned. */
void typecode_write(struct cdr_writer *writer, const struct typecode *type);

const struct typecode *typecode_unaliased(const struct typecode *type);

/* The bytes of a number, character, boolean or enum; 0 for other kinds, wide characters and long doubles. */
size_t typecode_number_size(enum typecode_kind kind);

/* Writing TypeCodes of one's own. A simple one is a kind without parameters, or an unbounded string. */
void typecode_write_simple(struct cdr_writer *writer, enum typecode_kind kind);

/* For the others: begin, write the remaining parameters to the result, and end, which frees that. A sequence
 * and an array have no `id` and `name`. */
struct cdr_writer typecode_begin(const char *id, const char *name);
void typecode_end(struct cdr_writer *writer, enum typecode_kind kind, struct cdr_writer *parameters);
