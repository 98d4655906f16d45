/* URLs, queries, listen addresses, lists of networks and Retry-After. Nothing here opens a socket. */
#include "base/memory.h"
#include "base/text.h"
#include "net/egress.h"
#include "net/http/wire.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* What goes on the wire must be one clean request line, and must mean the same when it is read again. */
static void check_url(const struct url *url)
{
    char *text = text_format("%s%s", url->origin, url->target);
    struct url *again = url_parse(text, NULL);

    for (const char *at = text; *at; at++)
        assert(*at > ' ' && *at < 0x7f);
    assert(again || strlen(text) > 8192);
    assert(!again || (text_equal(again->host, url->host) && again->port == url->port &&
                      text_equal(again->target, url->target) && !again->user));
    url_free(again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memory_copy(data, size);
    struct url *url = url_parse(text, NULL);
    char host[ADDRESS_HOST_SIZE];
    uint16_t port = 0;

    if (url)
        check_url(url);
    url_free(url);
    free(url_decode((const char *)data, size));
    free(url_query_value(text, "a"));
    egress_free(egress_new(text, false, NULL));
    address_split(text, host, &port, NULL);
    assert(http_retry_after(text, 0) >= 0);
    free(text);
    return 0;
}
