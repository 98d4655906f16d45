/* What a user hands to wsnctl outside its arguments: files, standard input and passwords. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

bool input_is_terminal(void);

/* Appends the bytes of a file or, for "-", of standard input. */
bool input_read(const char *path, struct buffer *bytes, struct error *error);

/* Each returns a password, for secret_free(): the first line of what input_read() gives, in any encoding;
 * or what is typed, unseen, at the terminal. */
char *input_password_file(const char *path, struct error *error);
char *input_ask_password(const char *prompt, struct error *error);
