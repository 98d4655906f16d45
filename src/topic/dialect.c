#include "topic/dialect.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define DRAFT "http://docs.oasis-open.org/wsn/2004/06/TopicExpression/"
#define IBM "http://www.ibm.com/xmlns/stdwip/web-services/WS-Topics/TopicExpression/"

static const struct {
    const char *name;
    const char *uris[TOPIC_GENERATION_IBM + 1];
} dialects[TOPIC_DIALECT_COUNT] = {
    [TOPIC_SIMPLE] = {"Simple", {TOPIC_DIALECT_SIMPLE_URI, DRAFT "Simple", IBM "simple"}},
    [TOPIC_CONCRETE] = {"Concrete", {TOPIC_DIALECT_CONCRETE_URI, DRAFT "Concrete", IBM "concreteTopicPath"}},
    [TOPIC_FULL] = {"Full", {TOPIC_DIALECT_FULL_URI, DRAFT "Full", IBM "FullTopicPath"}},
    [TOPIC_CONCRETE_SET] = {"ConcreteSet", {TOPIC_DIALECT_CONCRETE_SET_URI}},
    [TOPIC_XPATH] = {"XPath", {TOPIC_DIALECT_XPATH_URI}},
};

/* What deployed software writes in front of "Simple", "Concrete" and "Full". */
static const char *const misspellings[] = {
    "http://docs.oasis-open.org/wsn/t1/TopicExpression/",
    "http://doc.oasis-open.org/wsn/t-1/TopicExpression/",
    "http://doc.oasis-open.org/wsn/t1/TopicExpression/",
};

static bool find_standard(const char *uri, enum topic_dialect *dialect)
{
    for (*dialect = TOPIC_SIMPLE; *dialect < TOPIC_DIALECT_COUNT; (*dialect)++)
        for (size_t i = 0; i < COUNT_OF(dialects[0].uris); i++)
            if (text_equal(dialects[*dialect].uris[i], uri))
                return true;
    return false;
}

static bool find_misspelt(const char *uri, enum topic_dialect *dialect)
{
    for (size_t i = 0; i < COUNT_OF(misspellings); i++) {
        if (!text_starts(uri, misspellings[i]))
            continue;
        for (*dialect = TOPIC_SIMPLE; *dialect <= TOPIC_FULL; (*dialect)++)
            if (text_equal(uri + strlen(misspellings[i]), dialects[*dialect].name))
                return true;
    }
    return false;
}

static bool identify(const char *uri, const struct topic_source *source, enum topic_dialect *dialect,
                     const char **leniency, struct error *error)
{
    const char *quirk = NULL;
    if (!*uri) {
        *dialect = TOPIC_CONCRETE;
        quirk = source->dialect_optional ? NULL : "a topic with no Dialect";
        if (quirk && source->strict)
            return error_set(error, ERROR_TOPIC_DIALECT, "the topic has no dialect; add Dialect=\"%s\"",
                             TOPIC_DIALECT_CONCRETE_URI);
    } else if (!find_standard(uri, dialect)) {
        if (!find_misspelt(uri, dialect))
            return error_set(error, ERROR_TOPIC_DIALECT,
                             "unknown topic dialect \"%.200s\"; use %s, or the same ending in Simple or "
                             "Concrete, or %s",
                             uri, TOPIC_DIALECT_FULL_URI, TOPIC_DIALECT_XPATH_URI);
        if (source->strict)
            return error_set(error, ERROR_TOPIC_DIALECT, "unknown topic dialect \"%s\"; did you mean \"%s\"?",
                             uri, dialects[*dialect].uris[0]);
        quirk = "a misspelt topic dialect";
    }
    if (quirk && leniency)
        *leniency = quirk;
    return true;
}

bool topic_dialect_of(const struct topic_source *source, enum topic_dialect *dialect, const char **leniency,
                      struct error *error)
{
    const char *given = source->dialect ? source->dialect : "";
    char *uri = text_trimmed(given, strlen(given));
    bool known = identify(uri, source, dialect, leniency, error);
    free(uri);
    return known;
}

const char *topic_dialect_uri(enum topic_dialect dialect, enum topic_generation generation)
{
    const char *uri = dialects[dialect].uris[generation];
    return uri ? uri : dialects[dialect].uris[0];
}

const char *topic_dialect_name(enum topic_dialect dialect)
{
    return dialects[dialect].name;
}
