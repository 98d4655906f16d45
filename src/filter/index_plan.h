/* What must be true of an event for a selector to hold, in terms that an index can look up. Private to
 * src/filter.
 *
 * A plan may let through events that the selector refuses, and never the reverse. So it can ignore what is
 * awkward: namespaces, positions, strict against loose bounds, and all of a path but its last two names. */
#pragma once

#include "filter/selector.h"

/* In order of preference for an index. */
enum clause_kind {
    CLAUSE_TEXT,
    CLAUSE_NUMBER,
    CLAUSE_RANGE,
    CLAUSE_PRESENT
};

/* How a value becomes a number. */
enum reading {
    READING_XPATH,
    READING_DECIMAL,
    READING_DECIMAL_OR_TEXT /* text that is no number may be in any range */
};

#define PARENT_ANY ""
#define PARENT_ROOT "/"

/* Some element or attribute called `name`, inside one called `parent`, has `text`, or has the number `low`,
 * or is there at all. For a range, some is at least `low` and some is at most `high`: where a name repeats
 * they need not be the same one, so `low` may be above `high`. The strings belong to the selector. */
struct clause {
    enum clause_kind kind;
    enum reading reading;
    const char *name;
    const char *parent;
    const char *text;
    double low;
    double high;
};

enum {
    PLAN_MAX_CLAUSES = 4
};

/* All of its clauses are true. The most useful come first. */
struct alternative {
    size_t count;
    struct clause clauses[PLAN_MAX_CLAUSES];
};

/* At least one of its alternatives is true. With none, nothing is known. */
struct index_plan {
    size_t count;
    struct alternative *alternatives; /* for free() */
};

struct index_plan index_plan_selector(const struct selector *selector);
