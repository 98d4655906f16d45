/* Prints JSON objects as lined-up columns, escaped as output.h does. */
#pragma once

#include "wsnctl/session.h"

/* A list of them ends with a zeroed one. */
struct column {
    const char *title;
    const char *member; /* "state", or through an inner object "delivery.backlog" */
};

/* Prints `nothing` as a notice if the array is empty. A missing value is "-", and numbers stand right. */
void table_print(const json_t *items, const struct column *columns, const char *nothing);

/* The whole of a command that shows the array `member` of one GET: as a table, or with --json the reply. */
bool table_fetch(struct session *session, const char *path, const char *member, const struct column *columns,
                 const char *nothing, struct error *error);

/* The string at such a path, or NULL. */
const char *table_text(const json_t *object, const char *member);
