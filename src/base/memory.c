#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_CACHED_BLOCK = 1024
};

static void *checked(void *block)
{
    if (!block) {
        (void)fputs("out of memory\n", stderr);
        abort();
    }
    return block;
}

/* Before glibc 2.41, calloc() passes over the thread's cache of small blocks. The compiler would turn
 * malloc() and memset() back into it. */
void *memory_new(size_t size)
{
    if (size > LARGEST_CACHED_BLOCK)
        return checked(calloc(1, size));
    void *block = memory_allocate(size);

    explicit_bzero(block, size);
    return block;
}

void *memory_array(size_t count, size_t size)
{
    size_t total = 0;

    return __builtin_mul_overflow(count, size, &total) ? checked(NULL) : memory_new(total);
}

void *memory_allocate(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *memory_resize(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, count ? count : 1, size ? size : 1));
}

void *memory_copy(const void *data, size_t size)
{
    char *copy = memory_allocate(size + 1);

    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

void *memory_reserve(void *array, size_t *capacity, size_t needed, size_t size)
{
    if (array && needed <= *capacity)
        return array;
    *capacity = needed > 2 * *capacity ? needed : 2 * *capacity;
    if (*capacity < 4)
        *capacity = 4;
    return memory_resize(array, *capacity, size);
}
