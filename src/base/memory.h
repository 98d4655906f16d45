/* Allocation that cannot fail: out of memory ends the process, and the store makes that safe.
 * Sizes that come from outside are checked against a limit first. Release with free(). */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
/* Of a struct whose flexible array, `member`, holds `bytes`. Those may fill the struct's padding. */
#define FLEXIBLE_SIZE(type, member, bytes)                                                                   \
    (offsetof(type, member) + (bytes) > sizeof(type) ? offsetof(type, member) + (bytes) : sizeof(type))
#define MEMORY_RETURNS __attribute__((returns_nonnull, warn_unused_result))

void *memory_new(size_t size) MEMORY_RETURNS;                 /* zeroed */
void *memory_array(size_t count, size_t size) MEMORY_RETURNS; /* zeroed */
void *memory_allocate(size_t size) MEMORY_RETURNS;            /* not zeroed */
void *memory_resize(void *block, size_t count, size_t size) MEMORY_RETURNS;
void *memory_copy(const void *data, size_t size) MEMORY_RETURNS; /* with a NUL after it */

/* Returns `array` with room for at least `needed` items, and updates `capacity`. */
void *memory_reserve(void *array, size_t *capacity, size_t needed, size_t size) MEMORY_RETURNS;
