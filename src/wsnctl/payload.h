/* The XML that a user gives, in an argument, a file or standard input. */
#pragma once

#include "wsnctl/session.h"

/* Each returns one self-contained element in UTF-8, for free(). The XML may be in any encoding, and may use
 * the prefixes of prefixes.h without declaring them. The argument or path "-" is standard input. */
char *payload_of_argument(struct session *session, const char *argument, struct error *error);
char *payload_of_file(struct session *session, const char *path, struct error *error);
