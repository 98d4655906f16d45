#include "base/authority.h"

#include <string.h>

bool authority_find(struct authority *authority, const char *text)
{
    const char *slashes = text + strcspn(text, "/?#");

    *authority = (struct authority){text, text, text};
    if (slashes == text || strncmp(slashes - 1, "://", 3) != 0)
        return false;

    const char *start = slashes + 2;
    size_t size = strcspn(start, "/?#");
    const char *sign = memrchr(start, '@', size);

    *authority = (struct authority){start, sign ? sign + 1 : start, start + size};
    return true;
}
