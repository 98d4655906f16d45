/* The predicate tree that both languages compile to. Private to src/filter.
 *
 * Logic, comparisons, arithmetic and literals are shared. The languages differ in how they reach into the
 * event: XPath has TERM_PATH, and constraints have TERM_FIELD. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

enum term_kind {
    TERM_OR, /* any number of operands */
    TERM_AND,
    TERM_NOT,
    TERM_COMPARE,    /* detail: enum operation */
    TERM_ARITHMETIC, /* detail: enum operation */
    TERM_NEGATE,
    TERM_STRING, /* text; and number, which is NaN unless the text reads as one */
    TERM_NUMBER, /* number, and text as written */

    TERM_PATH,     /* detail: enum path_start; children: the primary if it starts at one, then steps */
    TERM_STEP,     /* detail: enum axis; test, text and URI; children: predicates */
    TERM_FILTER,   /* children: a primary, then predicates */
    TERM_UNION,    /* two operands */
    TERM_FUNCTION, /* text: its name; children: arguments */

    TERM_FIELD,    /* children: components, which are the kinds up to TERM_REPOSITORY_ID */
    TERM_NAME,     /* .text */
    TERM_POSITION, /* .number */
    TERM_INDEX,    /* [number] */
    TERM_CASE,     /* .(text): a union's member; detail: 1 for the default one */
    TERM_LENGTH,
    TERM_TYPE_ID,
    TERM_REPOSITORY_ID,
    TERM_DEFAULT,    /* of a union's discriminator */
    TERM_GUARD,      /* its operand, or false if that fails */
    TERM_EVENT_TYPE, /* children: patterns for the domain and the type */
    TERM_EXIST,
    TERM_IN,
    TERM_SUBSTRING,
    TERM_BOOLEAN, /* number: 0 or 1 */
    TERM_NOW,
};

enum {
    FIELD_OR_HEADER = 1 /* the detail of a TERM_FIELD that is written $name, without the dot */
};

enum operation {
    OPERATION_EQUAL,
    OPERATION_UNEQUAL,
    OPERATION_LESS,
    OPERATION_LESS_EQUAL,
    OPERATION_GREATER,
    OPERATION_GREATER_EQUAL,
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_DIVIDE,
    OPERATION_MODULO,
};

enum path_start {
    PATH_FROM_CONTEXT,
    PATH_FROM_DOCUMENT,
    PATH_FROM_PRIMARY
};

/* Those up to AXIS_NAMESPACE go at most one level down, and never reach one node from two others. */
enum axis {
    AXIS_SELF,
    AXIS_CHILD,
    AXIS_ATTRIBUTE,
    AXIS_NAMESPACE,
    AXIS_DESCENDANT,
    AXIS_DESCENDANT_OR_SELF,
    AXIS_PARENT,
    AXIS_ANCESTOR,
    AXIS_ANCESTOR_OR_SELF,
    AXIS_FOLLOWING,
    AXIS_FOLLOWING_SIBLING,
    AXIS_PRECEDING,
    AXIS_PRECEDING_SIBLING,
    AXIS_COUNT
};

enum node_test {
    TEST_NAME,
    TEST_ANY_NAME, /* "*", or "prefix:*" when the step has a URI */
    TEST_NODE,
    TEST_TEXT,
    TEST_COMMENT,
    TEST_INSTRUCTION,
    TEST_NAMED_INSTRUCTION,
    TEST_COUNT
};

/* The `test` of a TERM_FIELD. */
enum {
    FIELD_OMG = 1
};

enum term_type {
    TYPE_BOOLEAN,
    TYPE_NUMBER,
    TYPE_STRING,
    TYPE_NODES /* a node-set; or a field, whose type only the event can tell */
};

struct term {
    uint8_t kind;
    uint8_t type;
    uint8_t detail;
    uint8_t test;
    uint32_t column;
    double number;
    struct term *first;
    struct term *next;
    const char *text; /* followed by the URI */
};

#define TERM_EACH(child, parent) for (const struct term *child = (parent)->first; child; child = child->next)

void term_free(struct term *term);

/* The namespace of a step's name; "" for none. */
const char *term_uri(const struct term *term);

/* The last child, or NULL. */
const struct term *term_last(const struct term *term);

/* Whether `test` holds for the term or for any below it. */
bool term_any(const struct term *term, bool (*test)(const struct term *term));

/* Appends bytes that are equal for equal trees only. */
void term_write_key(const struct term *term, struct buffer *output);

/* A small tree can be kept packed, in a quarter of the memory, and be unpacked on the stack for each use. */
enum {
    TERM_ROOM_TERMS = 24
};

struct term_room {
    struct term terms[TERM_ROOM_TERMS];
};

/* Into an empty buffer. False if the tree is not small. */
bool term_pack(const struct term *tree, struct buffer *output);

/* The tree lies in `room`, and its texts in `packed`. */
const struct term *term_unpack(const char *packed, struct term_room *room);
