/* One counted copy of each distinct run of bytes, for what very many objects have in common. Any thread may
 * call these. */
#pragma once

#include <stddef.h>

/* The copy is aligned for any type, has a NUL after it, and never changes. */
const void *intern(const void *data, size_t size);
void intern_release(const void *copy); /* accepts NULL */
