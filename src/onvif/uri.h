/* The addresses that cameras hand out. Pure functions; each result is for free(). */
#pragma once

#include "net/url.h"

/* Where to connect for `given`. A missing or unspecified host becomes that of `device`, and a doubled port
 * single. With `rewrite` the scheme, host and port are all those of `device`. */
char *uri_repair(const char *given, const struct url *device, bool rewrite);

/* A stream or snapshot address with no login before the host, in the query or in the path.
 * NULL if `password`, which may be NULL, shows even then. */
char *uri_without_login(const char *given, const char *password);
