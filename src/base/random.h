/* Unguessable values, and the jitter that spreads retries. Any thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    RANDOM_ID_SIZE = 33
}; /* 128 bits in hexadecimal, and a NUL */

void random_bytes(void *target, size_t size);
uint64_t random_number(void);
void random_id(char id[RANDOM_ID_SIZE]);

/* The wait after `failures` failures in a row: `first`, doubling up to `longest`, less up to a quarter. */
int64_t random_backoff(unsigned failures, int64_t first, int64_t longest);
