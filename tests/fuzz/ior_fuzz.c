/* Object references, as text and as an encapsulation. Nothing here opens a socket. */
#include "base/memory.h"
#include "base/text.h"
#include "giop/ior.h"

#include <assert.h>
#include <stdlib.h>

/* Frees it. */
static void check_reference(struct ior *ior)
{
    char *text = ior_text(ior);
    struct ior *again = ior_parse(text, NULL);

    assert(!again == !ior_check(ior, NULL));
    for (size_t i = 0; again && i < ior->endpoint_count; i++)
        assert(text_equal(again->endpoints[i].host, ior->endpoints[i].host) &&
               again->endpoints[i].port == ior->endpoints[i].port);
    ior_free(again);
    ior_free(ior);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cdr_reader reader = cdr_encapsulation_of((const char *)data, size);
    char *text = memory_copy(data, size);

    check_reference(ior_read(&reader));
    check_reference(ior_parse(text, NULL));
    free(text);
    return 0;
}
