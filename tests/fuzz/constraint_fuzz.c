#include "selector_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_selector(SELECTOR_DIALECT_CONSTRAINT, data, size);
    fuzz_selector(SELECTOR_DIALECT_OMG, data, size);
    return 0;
}
