/* Inside src/xml: finds its way in markup without parsing it. Safe on any bytes; exact on well-formed ones.
 */
#pragma once

#include "xml/tree.h"

bool markup_starts(const char *at, const char *end, const char *text);
const char *markup_skip_space(const char *at, const char *end);
unsigned markup_count_lines(const char *at, const char *end);

/* Past the comment, instruction or CDATA section at `at` (`end` if it is left open); NULL if there is none.
 */
const char *markup_skip_section(const char *at, const char *end);

/* Past the name of the tag that opens at `at`. */
const char *markup_skip_tag_name(const char *at, const char *end);

/* Reads the attribute after `*at` and moves past it. False at the end of the tag. */
bool markup_next_attribute(const char **at, const char *end, struct xml_range *name, struct xml_range *value);

/* Whether `name` is "prefix:local", or "local" for the prefix "". */
bool markup_name_is(struct xml_range name, const char *prefix, const char *local);
