/* Inside net/http: makes sense of the HTTP that small devices write. Pure functions, safe on any bytes. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* Whether `head` has a first line, and ends with an empty one. */
bool sloppy_head_is_whole(const struct buffer *head);

/* Appends a whole `head` as it should have been written. Stray white space and control characters go, and so
 * do lines that are no header, and each Content-Length but the first sound one of a body with no chunks. */
void sloppy_mend_head(struct buffer *output, const struct buffer *head);

/* Whether `body` is an XML document up to the end tag of its root, whatever its announced length. */
bool sloppy_body_is_whole(const struct buffer *body);
