#include "core/catalog/action_filter.h"

#include <string.h>
#include <strings.h>

#define SPACE " \t\r\n"
#define NOTIFY_ACTION "http://docs.oasis-open.org/wsn/bw-2/NotificationConsumer/Notify"

/* The size of its scheme, and of its authority if it has one. */
static size_t caseless_size(const char *uri)
{
    size_t size = strcspn(uri, ":/");

    if (uri[size] != ':')
        return 0;
    return strncmp(uri + size, "://", 3) == 0 ? size + 3 + strcspn(uri + size + 3, "/?#") : size;
}

bool action_filter_matches(const char *list, const char *action)
{
    action = action ? action : NOTIFY_ACTION;
    size_t length = strlen(action);
    size_t caseless = caseless_size(action);

    for (const char *uri = list; *(uri += strspn(uri, SPACE)); uri += strcspn(uri, SPACE)) {
        size_t size = strcspn(uri, SPACE);

        size -= uri[size - 1] == '/';
        if (size >= caseless && size <= length && (!action[size] || action[size] == '/') &&
            strncasecmp(uri, action, caseless) == 0 &&
            memcmp(uri + caseless, action + caseless, size - caseless) == 0)
            return true;
    }
    return false;
}
