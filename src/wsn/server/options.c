#include "wsn/server/options.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

struct endpoint wsn_endpoint(const struct wsn_services *services)
{
    return (struct endpoint){.wiring = {.settings = services->settings,
                                        .clock = services->wiring->clock,
                                        .metrics = services->wiring->metrics,
                                        .pool = services->wiring->pool,
                                        .auth = services->wiring->auth,
                                        .security = module_state(services->wiring, &security_module)}};
}

static bool is_authority(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]");
    return size > 0 && size < ADDRESS_HOST_SIZE && !text[size];
}

char *wsn_base_url(const struct wsn_services *services, const struct http_request *request)
{
    const char *public_url = services->settings->server_public_url;
    if (public_url)
        return memory_copy(public_url, strlen(public_url) - text_ends(public_url, "/"));
    const char *host = http_request_header(request, "Host");
    if (host && is_authority(host))
        return text_format("%s://%s", request->secure ? "https" : "http", host);
    return text_duplicate(http_listener_url(request->listener));
}
