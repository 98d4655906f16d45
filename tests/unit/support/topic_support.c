#include "topic_support.h"

#include "base/memory.h"

#include <string.h>

struct namespaces *test_topic_bindings(void)
{
    static const struct namespace_binding bindings[] = {
        {"a", "urn:a"},
        {"b", "urn:b"},
        {"other", "urn:a"},
        {"sys", TOPIC_SYSTEM_NAMESPACE},
        {"wstop", TOPIC_SET_NAMESPACE},
    };
    return namespaces_new(bindings, COUNT_OF(bindings));
}

struct topic_expression *test_topic_try(const char *dialect, const char *text, struct error *error)
{
    struct namespaces *bindings = test_topic_bindings();
    struct topic_source source = {.dialect = dialect, .text = text, .namespaces = bindings, .strict = true};
    struct topic_expression *expression = topic_expression_parse(&source, NULL, error);
    namespaces_unref(bindings);
    return expression;
}

struct topic_expression *test_topic_parse(const char *dialect, const char *text)
{
    struct error error;
    struct topic_expression *expression = test_topic_try(dialect, text, &error);
    if (!expression)
        unit_fail(error.text, __FILE__, __LINE__);
    return expression;
}

void test_topic_check_refusal(const struct error *error, enum error_code code, const char *words,
                              const char *file, unsigned line)
{
    unit_check_text(strstr(error->text, words) ? words : error->text, words, file, line);
    CU_assertImplementation(error->code == code, line, error->text, file, "", CU_FALSE);
}
