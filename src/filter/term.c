#include "filter/term.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_PACKED = 1024 /* unpacking reads all the texts, and no meter counts that */
};

void term_free(struct term *term)
{
    if (!term)
        return;
    for (struct term *child = term->first, *next = NULL; child; child = next) {
        next = child->next;
        term_free(child);
    }
    free(term);
}

const char *term_uri(const struct term *term)
{
    return term->text + strlen(term->text) + 1;
}

const struct term *term_last(const struct term *term)
{
    const struct term *last = NULL;

    TERM_EACH (child, term)
        last = child;
    return last;
}

bool term_any(const struct term *term, bool (*test)(const struct term *term))
{
    TERM_EACH (child, term)
        if (term_any(child, test))
            return true;
    return test(term);
}

void term_write_key(const struct term *term, struct buffer *output)
{
    const char *uri = term_uri(term);
    char head[] = {(char)('A' + term->kind), (char)('a' + term->detail), (char)('a' + term->test)};

    buffer_append(output, head, sizeof head);
    buffer_append(output, term->text, (size_t)(uri - term->text) + strlen(uri) + 1);
    TERM_EACH (child, term)
        term_write_key(child, output);
    buffer_append_byte(output, ')');
}

/* A packed term is this, then its number unless that is 0, its text and its URI, and then its children. */
struct packed_term {
    uint32_t column;
    uint8_t kind;
    uint8_t detail;
    uint8_t test;
    unsigned type : 2;
    bool has_number : 1;
    bool has_children : 1;
    bool has_next : 1;
};

static bool pack(const struct term *term, struct buffer *output, size_t *left)
{
    for (; term; term = term->next) {
        const char *uri = term_uri(term);
        struct packed_term head = {term->column,        term->kind,
                                   term->detail,        term->test,
                                   term->type,          term->number != 0 || signbit(term->number),
                                   term->first != NULL, term->next != NULL};

        if (!(*left)--)
            return false;
        buffer_append(output, &head, sizeof head);
        buffer_append(output, &term->number, head.has_number ? sizeof term->number : 0);
        buffer_append(output, term->text, (size_t)(uri - term->text) + strlen(uri) + 1);
        if (!pack(term->first, output, left))
            return false;
    }
    return true;
}

bool term_pack(const struct term *tree, struct buffer *output)
{
    size_t left = TERM_ROOM_TERMS;

    return pack(tree, output, &left) && output->size <= LARGEST_PACKED;
}

struct unpacking {
    const char *at;
    struct term *free_term;
};

/* A term, with its children and the terms that follow it. */
static struct term *unpack(struct unpacking *unpacking)
{
    struct term *term = unpacking->free_term++;
    struct packed_term head;

    memcpy(&head, unpacking->at, sizeof head);
    unpacking->at += sizeof head;
    *term = (struct term){.kind = head.kind,
                          .type = head.type,
                          .detail = head.detail,
                          .test = head.test,
                          .column = head.column};
    if (head.has_number) {
        memcpy(&term->number, unpacking->at, sizeof term->number);
        unpacking->at += sizeof term->number;
    }
    term->text = unpacking->at;
    const char *uri = term_uri(term);
    unpacking->at = uri + strlen(uri) + 1;
    term->first = head.has_children ? unpack(unpacking) : NULL;
    term->next = head.has_next ? unpack(unpacking) : NULL;
    return term;
}

const struct term *term_unpack(const char *packed, struct term_room *room)
{
    return unpack(&(struct unpacking){packed, room->terms});
}
