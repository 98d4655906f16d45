#include "base/random.h"

#include "base/text.h"

#include <openssl/rand.h>
#include <stdlib.h>

void random_bytes(void *target, size_t size)
{
    if (RAND_bytes(target, (int)size) != 1)
        abort();
}

uint64_t random_number(void)
{
    uint64_t number = 0;

    random_bytes(&number, sizeof number);
    return number;
}

void random_id(char id[RANDOM_ID_SIZE])
{
    unsigned char bytes[RANDOM_ID_SIZE / 2];

    random_bytes(bytes, sizeof bytes);
    text_hex(id, bytes, sizeof bytes);
}

int64_t random_backoff(unsigned failures, int64_t first, int64_t longest)
{
    int64_t wait = first;

    for (; failures > 1 && wait < longest; failures--)
        wait *= 2;
    if (wait > longest)
        wait = longest;
    return wait - (int64_t)(random_number() % (uint64_t)(wait / 4 + 1));
}
