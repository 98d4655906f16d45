/* Where the authority lies in an address of any scheme: "scheme://login@host:port/rest". It is found, not
 * checked; net/url.h checks the URLs that wsnd connects to. */
#pragma once

#include <stdbool.h>

/* Places in the text, in order. */
struct authority {
    const char *login; /* just after "://"; the same as `host` if there is no login */
    const char *host;  /* just after the last "@"; the port follows the host */
    const char *end;   /* at the "/", "?" or "#" that follows, or at the end */
};

/* If the text has no "://" before its path, returns false and sets all three to its start. */
bool authority_find(struct authority *authority, const char *text);
