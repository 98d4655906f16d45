/* The arguments of an API call: the members of a POST's JSON body, or else the query's parameters.
 * No argument is ignored: an unknown one, or one of the wrong type, is refused. */
#pragma once

#include "net/http/server.h"

#include <jansson.h>

/* A new object. `names` has those that are allowed, with spaces between them. */
json_t *api_arguments_read(const struct http_request *request, const char *names, struct error *error);

/* An argument that is absent, null or "" leaves `*value` as it is. Text is borrowed. */
bool api_argument_text(const json_t *arguments, const char *name, const char **value, struct error *error);
bool api_argument_number(const json_t *arguments, const char *name, int64_t highest, int64_t *value,
                         struct error *error);

/* `*value` becomes the word's place in `words`, which ends with NULL. */
bool api_argument_choice(const json_t *arguments, const char *name, const char *const *words, size_t *value,
                         struct error *error);

/* NULL, with an error, when it is absent. */
const char *api_argument_required(const json_t *arguments, const char *name, struct error *error);

/* Which part of a list is asked for. */
struct page {
    const char *search; /* "" for all */
    size_t offset;
    size_t limit;
};

enum {
    PAGE_DEFAULT_LIMIT = 100,
    PAGE_HIGHEST_LIMIT = 1000
};

bool page_read(struct page *page, const json_t *arguments, struct error *error);

/* How many of `total` items are on the page. */
size_t page_size(const struct page *page, size_t total);
