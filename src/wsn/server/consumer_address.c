#include "wsn/server/consumer_address.h"

#include "base/text.h"
#include "wsn/server/request.h"

#include <stdlib.h>
#include <string.h>

/* Under another of its names the broker is not recognised here; then its own name in the message's path stops
 * the loop. */
static bool is_this_broker(const struct url *url, const char *base_url)
{
    char *text = text_format("%s" WSN_PATH, base_url);
    struct url *own = url_parse(text, NULL);
    bool same = own && text_equal(own->origin, url->origin) && text_starts(url->target, own->target) &&
                strchr("/?", url->target[strlen(own->target)]);
    url_free(own);
    free(text);
    return same;
}

static bool is_placeholder(const char *address)
{
    for (enum addressing_version each = 0; each < ADDRESSING_VERSION_COUNT; each++)
        if (text_starts(address, addressing_versions[each].uri))
            return true;
    return false;
}

bool consumer_address_check(const struct module_wiring *wiring, const struct identity *caller,
                            const char *base_url, const char *address, struct error *error)
{
    if (is_placeholder(address))
        return error_set(error, ERROR_INVALID,
                         "nothing can be sent to \"%.200s\"; give an http URL, or use a pull point", address);
    struct url *url = url_parse(address, error);
    if (!url)
        return false;
    bool allowed =
        !is_this_broker(url, base_url) ||
        error_set(error, ERROR_INVALID,
                  "the address is this broker's own, and is no pull point that exists; give another");
    if (allowed && !egress_check_url(wiring->egress, url, error)) {
        identity_audit(caller, "connect", url->origin, error);
        error->code = ERROR_INVALID; /* the address is at fault, not the caller's rights */
        allowed = false;
    }
    url_free(url);
    return allowed;
}

bool consumer_address_resolve(const struct module_wiring *wiring, const struct identity *caller,
                              const char *base_url, const char *address, char pull_point[RANDOM_ID_SIZE],
                              struct error *error)
{
    /* An id cannot be guessed, so it proves that the pull point is ours, whatever the host is called. */
    const char *path = strstr(address, WSN_PULL_POINTS_PATH);
    enum resource_kind kind;
    if (path && wsn_path_parse(path, &kind, pull_point)) {
        struct resource *found = broker_find(wiring->broker, kind, pull_point, NULL);
        if (found) {
            resource_unref(found);
            return true;
        }
    }
    *pull_point = '\0';
    return consumer_address_check(wiring, caller, base_url, address, error);
}
