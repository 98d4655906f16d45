/* What the walk over ordinary values shares with the one over valuetypes. */
#pragma once

#include "base/map.h"
#include "giop/any.h"

struct walker {
    struct cdr_reader *reader;
    struct cdr_writer *copy; /* NULL for none */
    struct any_walk *walk;
    bool visiting;
    unsigned depth;
    struct buffer text; /* of the scalar in hand */

    size_t start;      /* of the outermost Any */
    bool reaches_back; /* an indirection has led to something before that */
    struct map values; /* from the place of each valuetype to its place in the copy */
};

static inline bool walker_goes_on(const struct walker *walker)
{
    return !walker->reader->failure && !walker->walk->endless;
}

bool walker_spend(struct walker *walker, size_t steps);
void walker_visit(struct walker *walker, enum any_step step, const struct typecode *type, const char *name);
void walk_value(struct walker *walker, const struct typecode *type, const char *name);
void walk_members(struct walker *walker, const struct typecode *type);
void walk_valuetype(struct walker *walker, const struct typecode *type, const char *name);

/* The text of a scalar, from its bits or bytes. */
void any_format_number(struct buffer *text, const struct typecode *type, uint64_t bits);
void any_format_long_double(struct buffer *text, uint64_t high_bits);
void any_format_fixed(struct buffer *text, const char *digits, size_t size, int scale);
