/* What the topic tests share. The prefixes a, b and sys are bound in all of them. */
#pragma once

#include "topic/tree.h"

#include "unit.h"

#define SIMPLE TOPIC_DIALECT_SIMPLE_URI
#define CONCRETE TOPIC_DIALECT_CONCRETE_URI
#define FULL TOPIC_DIALECT_FULL_URI
#define CONCRETE_SET TOPIC_DIALECT_CONCRETE_SET_URI
#define XPATH TOPIC_DIALECT_XPATH_URI

struct namespaces *test_topic_bindings(void);

/* Strictly; NULL if it is refused. */
struct topic_expression *test_topic_try(const char *dialect, const char *text, struct error *error);

/* Strictly; the test ends if it is refused. */
struct topic_expression *test_topic_parse(const char *dialect, const char *text);

/* Checks the code, and that the sentence holds `words`. */
#define CHECK_REFUSAL(error, code, words) test_topic_check_refusal(error, code, words, __FILE__, __LINE__)
void test_topic_check_refusal(const struct error *error, enum error_code code, const char *words,
                              const char *file, unsigned line);
