/* Leaves the processing instructions out of well-formed XML content, and every other byte as it is.
 * Pure functions. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* Hands `take` the pieces that remain, in order. Each points into `data`, or is a constant: an empty comment
 * stands in for an instruction whose neighbours would mean something else if they met. */
void xml_split_at_instructions(const char *data, size_t size,
                               void take(void *context, const char *piece, size_t size), void *context);

/* Appends those pieces. Returns false, and appends nothing, if there is no instruction. */
bool xml_copy_without_instructions(struct buffer *output, const char *data, size_t size);

/* The same for what `text` holds from `start` on. An XML declaration there stays. */
void xml_remove_instructions(struct buffer *text, size_t start);
