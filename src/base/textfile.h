/* Text files as editors save them: UTF-8, UTF-16 or Windows-1252, with or without a byte order mark, and
 * with any kind of line end. The result is UTF-8 with "\n" line ends, for the caller to free. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stddef.h>

/* Blocks. Refuses a file over 64 MiB. Errors start with the path. */
char *textfile_read(const char *path, struct error *error);

/* A password or a token: a file's first line, or for the path "env:NAME" that environment variable. */
#define TEXTFILE_VARIABLE "env:"
char *textfile_read_secret(const char *path, struct error *error);

char *textfile_decode(const void *data, size_t size, struct error *error);

/* Appends the bytes as they are, for a format that declares its own encoding. Otherwise as textfile_read().
 */
bool textfile_read_bytes(const char *path, struct buffer *bytes, struct error *error);
