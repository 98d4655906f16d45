#include "frontend/api_arguments.h"

#include "base/text.h"
#include "net/url.h"
#include "json/span.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_VALUES = 10000
};

/* Parsed, a value can take a hundred times the room of its text. */
static bool has_few_values(const char *text)
{
    size_t count = 0;
    bool quoted = false;

    for (const char *at = text; *at && count <= MOST_VALUES; at++) {
        if (quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted && (*at == ',' || *at == '[' || *at == '{'))
            count++;
    }
    return count <= MOST_VALUES;
}

static json_t *read_body(const struct http_request *request, struct error *error)
{
    const char *text = request->body;
    size_t size = request->body_size;
    json_error_t problem;

    if (request->query && *request->query) {
        error_set(error, ERROR_INVALID, "a POST takes its arguments in a JSON body, not in the query");
        return NULL;
    }
    if (!span_check_text(&text, &size, error))
        return NULL;
    if (!has_few_values(text)) {
        error_set(error, ERROR_TOO_LARGE, "the body has more than %d JSON values", MOST_VALUES);
        return NULL;
    }
    json_t *body =
        text[strspn(text, " \t\r\n")] ? json_loads(text, JSON_REJECT_DUPLICATES, &problem) : json_object();
    if (json_is_object(body))
        return body;
    if (body)
        error_set(error, ERROR_INVALID, "the body must be a JSON object");
    else
        error_set(error, ERROR_MALFORMED, "the body is not JSON: line %d, column %d: %s", problem.line,
                  problem.column, problem.text);
    json_decref(body);
    return NULL;
}

static bool add_parameter(json_t *arguments, const char *pair, struct error *error)
{
    char *name = text_trimmed(pair, strcspn(pair, "=&"));
    char *value = url_query_value(pair, name);
    char *trimmed = value ? text_trimmed(value, strlen(value)) : NULL;
    bool added = false;

    if (json_object_get(arguments, name))
        error_set(error, ERROR_INVALID, "\"%.60s\" is given twice", name);
    else if (json_object_set_new(arguments, name, json_string(trimmed)) != 0)
        error_set(error, ERROR_MALFORMED, "the query is not percent-encoded UTF-8");
    else
        added = true;
    free(trimmed);
    free(value);
    free(name);
    return added;
}

static json_t *read_query(const struct http_request *request, struct error *error)
{
    if (request->body_size) {
        error_set(error, ERROR_INVALID, "a %s takes its arguments in the query, not in a body",
                  request->method);
        return NULL;
    }
    json_t *arguments = json_object();
    for (const char *pair = request->query; pair && *(pair += strspn(pair, "&")); pair += strcspn(pair, "&"))
        if (!add_parameter(arguments, pair, error)) {
            json_decref(arguments);
            return NULL;
        }
    return arguments;
}

static bool is_listed(const char *name, const char *names)
{
    for (const char *at = names; *(at += strspn(at, " ")); at += strcspn(at, " "))
        if (strcspn(at, " ") == strlen(name) && text_starts(at, name))
            return true;
    return false;
}

json_t *api_arguments_read(const struct http_request *request, const char *names, struct error *error)
{
    json_t *arguments =
        text_equal(request->method, "POST") ? read_body(request, error) : read_query(request, error);
    const char *name;
    json_t *value;

    json_object_foreach (arguments, name, value) {
        if (is_listed(name, names))
            continue;
        error_set(error, ERROR_INVALID, "unknown argument \"%.60s\"; this route takes %s%s", name,
                  *names ? "these: " : "none", names);
        json_decref(arguments);
        return NULL;
    }
    return arguments;
}

static const json_t *given(const json_t *arguments, const char *name)
{
    const json_t *value = json_object_get(arguments, name);

    return json_is_null(value) || text_equal(json_string_value(value), "") ? NULL : value;
}

bool api_argument_text(const json_t *arguments, const char *name, const char **value, struct error *error)
{
    const json_t *argument = given(arguments, name);

    if (argument && !json_is_string(argument))
        return error_set(error, ERROR_INVALID, "\"%s\" must be a string", name);
    if (argument)
        *value = json_string_value(argument);
    return true;
}

const char *api_argument_required(const json_t *arguments, const char *name, struct error *error)
{
    const char *value = NULL;

    if (api_argument_text(arguments, name, &value, error) && !value)
        error_set(error, ERROR_INVALID, "\"%s\" is missing", name);
    return value;
}

bool api_argument_number(const json_t *arguments, const char *name, int64_t highest, int64_t *value,
                         struct error *error)
{
    const json_t *argument = given(arguments, name);
    int64_t number = json_is_integer(argument) ? json_integer_value(argument) : -1;

    if (!argument)
        return true;
    if (json_is_string(argument)) {
        char *end;

        errno = 0;
        number = strtoll(json_string_value(argument), &end, 10);
        if (*end || errno)
            number = -1;
    }
    if (number < 0 || number > highest)
        return error_set(error, ERROR_INVALID, "\"%s\" must be a whole number from 0 to %" PRId64, name,
                         highest);
    *value = number;
    return true;
}

bool api_argument_choice(const json_t *arguments, const char *name, const char *const *words, size_t *value,
                         struct error *error)
{
    const char *word = NULL;
    struct buffer choices = {0};

    if (!api_argument_text(arguments, name, &word, error))
        return false;
    if (!word)
        return true;
    for (size_t i = 0; words[i]; i++)
        if (text_equal(words[i], word)) {
            *value = i;
            return true;
        }
    for (size_t i = 0; words[i]; i++)
        buffer_printf(&choices, "%s%s", i ? ", " : "", words[i]);
    error_set(error, ERROR_INVALID, "\"%s\" must be one of %s", name, buffer_text(&choices));
    buffer_fini(&choices);
    return false;
}

bool page_read(struct page *page, const json_t *arguments, struct error *error)
{
    const char *search = "";
    int64_t offset = 0;
    int64_t limit = PAGE_DEFAULT_LIMIT;

    if (!api_argument_text(arguments, "search", &search, error) ||
        !api_argument_number(arguments, "offset", INT32_MAX, &offset, error) ||
        !api_argument_number(arguments, "limit", PAGE_HIGHEST_LIMIT, &limit, error))
        return false;
    *page = (struct page){search, (size_t)offset, (size_t)limit};
    return true;
}

size_t page_size(const struct page *page, size_t total)
{
    size_t left = total > page->offset ? total - page->offset : 0;

    return left < page->limit ? left : page->limit;
}
