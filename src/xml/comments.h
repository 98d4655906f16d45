/* Takes the comments out of well-formed XML. */
#pragma once

#include "xml/tree.h"

/* Appends the rest and returns true; or, if there are none, appends nothing and returns false. The text on
 * both sides of a comment is joined, so scan the result again. */
bool xml_copy_without_comments(struct buffer *output, struct xml_range text);
