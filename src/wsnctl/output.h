/* All that wsnctl prints and did not write itself goes through here, so that no payload, topic or fault can
 * drive the terminal: control characters, direction overrides and broken UTF-8 come out as escapes. */
#pragma once

#include "xml/tree.h"

/* Each adds a line end, and escapes any in the text. The second is for standard error, after "wsnctl: ". */
void output_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
void output_notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Appends `text` escaped in that way, for a caller that lines up columns. */
void output_escape(struct buffer *output, const char *text);

/* On one line. */
void output_json(const json_t *value);
void output_json_take(json_t *value);

/* XML, with its own line ends and tabs, and then a line end. `label`, unless NULL, and a space come first. */
void output_xml(const char *label, const char *text, size_t size);

/* The same for an element, with only those namespace declarations that it has a use for. */
void output_element(const char *label, const struct xml_element *element);

/* Whether all so far has been written: false once a pipe's reader has gone. */
bool output_flush(struct error *error);
