/* The inside of selectors and evaluators, for the other files of src/filter. */
#pragma once

#include "filter/selector.h"
#include "filter/term.h"

#include <stdatomic.h>

struct selector {
    atomic_uint references;
    bool is_constraint;
    bool is_plain_xpath;
    bool far_reaching; /* its string work can be many times the size of the payload */
    struct term *tree; /* NULL if it is the conjunction of two parts */
    struct selector *parts[2];
    char canonical[];
};

struct evaluator {
    const struct settings *settings;
    struct xpath_machine *machine; /* made at first use */
};
