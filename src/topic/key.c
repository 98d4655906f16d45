#include "topic/key.h"

#include "base/memory.h"
#include "base/text.h"
#include "topic/expression.h"
#include "topic/grammar.h"
#include "topic/parse_cache.h"
#include "topic/spelling.h"

#include <stdlib.h>

bool topic_key_next(const char **cursor, struct topic_step *step)
{
    const char *text = *cursor;
    if (!*text || *text == '|')
        return false;
    const char *name = text;
    const char *end;
    if (*text == '<') {
        end = text + strcspn(text, "|");
    } else {
        end = *text == '{' ? strchrnul(text, '}') : text + strcspn(text, ":/|");
        if (*end == '}' || *end == ':') {
            name = end + 1;
            end = name + strcspn(name, "/|");
        }
    }
    *step = (struct topic_step){text, (size_t)(end - text), (size_t)(name - text)};
    *cursor = *end == '/' ? end + 1 : end;
    return true;
}

static bool is_ncname(const char *text, size_t size)
{
    return size > 0 && xml_ncname_span(text, size) == size;
}

static bool is_valid_step(const struct topic_step *step)
{
    if (!is_ncname(step->text + step->qualifier_size, step->size - step->qualifier_size))
        return false;
    if (step_has_namespace(step))
        return path_allows_namespace(step->text + 1, step->qualifier_size - 2) &&
               !text_starts(step->text, "{" TOPIC_AD_HOC_NAMESPACE "}") &&
               !text_starts(step->text, "{http://www.w3.org/2000/xmlns/}"); /* no prefix may stand for it */
    return step->qualifier_size == 0 || is_ncname(step->text, step->qualifier_size - 1);
}

bool topic_key_is_valid(const char *text)
{
    size_t size = strlen(text);
    if (size == 0 || size > TOPIC_MAX_KEY_SIZE || text[size - 1] == '/')
        return false;
    if (text[0] == '<')
        return text[size - 1] == '>' && path_allows_opaque(text + 1, size - 2);
    struct topic_step step;
    for (size_t depth = 1; topic_key_next(&text, &step); depth++)
        if (depth > TOPIC_MAX_DEPTH || !is_valid_step(&step))
            return false;
    return !*text;
}

bool topic_key_is_system(const char *key)
{
    return text_starts(key, TOPIC_SYSTEM_KEY(""));
}

bool topic_key_is_simple(const char *key)
{
    struct topic_step root;
    return topic_key_next(&key, &root) && !*key;
}

/* Cameras publish on "a/b/" and "a/b//.", and mean "a/b". The end of a URI is part of its name. */
static char *without_loose_end(const char *text)
{
    char *trimmed = text_trimmed(text, strlen(text));
    size_t loose = text_ends(trimmed, "//.") ? 3 : text_ends(trimmed, "/") ? 1 : 0;
    if (loose == 0 || loose == strlen(trimmed)) {
        free(trimmed);
        return NULL;
    }
    trimmed[strlen(trimmed) - loose] = '\0';
    return trimmed;
}

static struct topic_expression *parse_published(const struct topic_source *source, const char **leniency,
                                                struct error *error)
{
    struct topic_expression *whole = topic_expression_parse(source, leniency, error);
    if (source->strict || (whole && topic_expression_key(whole)))
        return whole;

    char *text = without_loose_end(source->text);
    struct topic_source shorter = *source;
    shorter.text = text;
    struct topic_expression *stripped = text ? topic_expression_parse(&shorter, NULL, NULL) : NULL;
    free(text);
    if (!stripped)
        return whole;
    topic_expression_unref(whole);
    if (leniency)
        *leniency = "a published topic that ends in \"/\" or \"//.\"";
    return stripped;
}

static bool read_published(struct parsed_topic *topic, const struct topic_source *source, struct error *error)
{
    struct topic_expression *expression = parse_published(source, &topic->leniency, error);
    if (!expression)
        return false;
    topic->key = text_duplicate(topic_expression_key(expression));
    topic_expression_unref(expression);
    if (!topic->key)
        return error_set(error, ERROR_TOPIC_MULTIPLE, "\"%.200s\" can name several topics; name exactly one",
                         source->text);
    struct namespaces *publishers = grammar_bindings(source, NULL);
    topic_key_spell(topic->key, publishers, &topic->spelling);
    namespaces_unref(publishers);
    return true;
}

char *topic_key_parse(const struct topic_source *source, struct topic_spelling *spelling,
                      const char **leniency, struct error *error)
{
    struct parsed_topic *topic = parse_cache_open(source);
    if (!topic->key && !read_published(topic, source, error))
        return NULL;
    if (leniency && topic->leniency)
        *leniency = topic->leniency;
    if (spelling)
        *spelling = (struct topic_spelling){text_duplicate(topic->spelling.text),
                                            namespaces_ref(topic->spelling.namespaces)};
    return text_duplicate(topic->key);
}

void topic_key_spell(const char *key, const struct namespaces *preferred, struct topic_spelling *spelling)
{
    spelling_of_paths(spelling, key, preferred);
}

void topic_spelling_fini(struct topic_spelling *spelling)
{
    free(spelling->text);
    namespaces_unref(spelling->namespaces);
    *spelling = (struct topic_spelling){0};
}
