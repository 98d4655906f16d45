/* Files that the build puts into the program, so that it needs no data folder. gen/embed writes the tables.
 */
#pragma once

#include <stddef.h>
#include <string.h>

struct embedded_file {
    const char *name; /* without its folder; NULL ends a table */
    const char *data; /* followed by a NUL */
    size_t size;
};

/* The contents of wsdl/. */
extern const struct embedded_file embedded_wsdl[];

static inline const struct embedded_file *embedded_find(const struct embedded_file *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->name ? table : NULL;
}
