/* The first line is the Content-Type, and the rest the body. */
#include "base/memory.h"
#include "xml/mtom.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t max_size = 1 << 16;
    const uint8_t *newline = size ? memchr(data, '\n', size) : NULL;

    if (!newline)
        return 0;

    size_t header_size = (size_t)(newline - data);
    char *content_type = memory_copy(data, header_size);
    struct xml_scan_options options = {.content_type = content_type};
    struct buffer output = {0};
    bool unwrapped =
        mtom_is_multipart(content_type) &&
        mtom_unwrap(&output, (const char *)newline + 1, size - header_size - 1, &options, max_size, NULL);

    assert(output.size <= (unwrapped ? max_size : 0));
    buffer_fini(&output);
    free(content_type);
    return 0;
}
