/* The name=value lists of HTTP and MIME headers. */
#pragma once

/* A parameter of a header such as Content-Type, unquoted, for free(); or NULL. `header` may be NULL. */
char *media_type_parameter(const char *header, const char *name);

/* The same in a list of name=value with `separator`, a comma or semicolon, between them. */
char *header_parameter(const char *list, char separator, const char *name);
