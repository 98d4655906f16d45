#include "wsnd/health.h"

#include "base/text.h"

static void answer(struct http_request *request, void *broker)
{
    struct error error;

    http_reply_header(request, "Cache-Control", "no-store");
    if (!text_equal(request->method, "GET")) {
        http_reply_header(request, "Allow", "GET, HEAD");
        http_reply_text(request, 405, "/healthz takes GET");
    } else if (broker_is_healthy(broker, &error)) {
        /* A 503 would have the load balancer take out every node for one damaged message. */
        http_reply_text(request, 200, "%s", broker_is_undamaged(broker, &error) ? "ok" : error.text);
    } else {
        http_reply_text(request, 503, "%s", error.text);
    }
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    (void)error;
    http_listener_route(
        wiring->listener,
        &(struct http_route){.prefix = "/healthz", .handle = answer, .context = wiring->broker});
    return wiring->broker;
}

const struct module health_module = {.create = create};
