/* The OMG's extended trader constraint language. Private to src/filter; docs/filters.md defines it. */
#pragma once

#include "filter/event.h"
#include "filter/meter.h"
#include "filter/term.h"

/* With `omg`, it also takes what filter/constraint_omg.h describes. */
struct term *constraint_parse(const char *text, bool omg, struct error *error);

/* The event has a root. The result means nothing if the meter has overrun. */
bool constraint_holds(const struct term *tree, struct event *event, struct meter *meter);

/* The decimal number that the whole text is, apart from outer white space; otherwise NaN. */
double constraint_number(const char *text);
