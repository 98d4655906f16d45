/* Writes any bytes as XML that a parser reads back as the same text.
 * Broken UTF-8, and characters that XML 1.0 forbids, become U+FFFD. */
#pragma once

#include "base/buffer.h"

/* As the content of an element. */
void xml_escape_text(struct buffer *output, const char *text);

/* As an attribute's value, between quotes of either kind; the caller writes the quotes. */
void xml_escape_attribute(struct buffer *output, const char *text);

/* Makes the replacements and escapes nothing: for markup, or for text that another writer will escape. */
void xml_sanitize(struct buffer *output, const char *text, size_t size);
