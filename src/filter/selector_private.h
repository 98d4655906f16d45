/* The inside of selectors and evaluators, for the other files of src/filter. */
#pragma once

#include "filter/selector.h"
#include "filter/term.h"

#include <stdatomic.h>

enum selector_form {
    SELECTOR_PACKED,
    SELECTOR_TREE,
    SELECTOR_BOTH /* the conjunction of two parts */
};

enum {
    SELECTOR_CANONICAL_SIZE = 23 /* a digest, in base64 */
};

struct selector {
    atomic_uint references;
    uint8_t form;
    bool is_constraint;
    bool is_plain_xpath;
    bool far_reaching; /* its string work can be many times the size of the payload */
    char canonical[SELECTOR_CANONICAL_SIZE];
    union {
        struct term *tree;
        struct selector *part;
    } body[]; /* by the form: the bytes of term_pack(), one tree, or two parts */
};

/* Not for a conjunction. The tree lasts as long as `room`, and its texts as long as the selector. */
const struct term *selector_tree(const struct selector *selector, struct term_room *room);

/* Of a conjunction: 0 or 1. */
static inline const struct selector *selector_part(const struct selector *selector, size_t number)
{
    return selector->body[number].part;
}

struct evaluator {
    const struct settings *settings;
    struct xpath_machine *machine; /* made at first use */
};
