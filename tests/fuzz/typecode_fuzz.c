/* TypeCodes: one that can be read can be written in the other byte order, and read again. */
#include "giop/typecode.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cdr_reader reader = cdr_reader_of((struct cdr_slice){.data = (const char *)data, .size = size});
    struct cdr_writer writer = {.format = CDR_FULL_FORMAT};
    struct typecode *type = typecode_read(&reader);

    if (!type)
        return 0;
    typecode_write(&writer, type);
    reader = cdr_reader_of(cdr_written(&writer));

    struct typecode *again = typecode_read(&reader);
    assert(again && typecode_unaliased(again)->kind == typecode_unaliased(type)->kind &&
           again->member_count == type->member_count);
    typecode_free(type);
    typecode_free(again);
    buffer_fini(&writer.bytes);
    return 0;
}
