/* The first byte chooses a dialect, or a channel; the rest is its text. What is accepted must read back. */
#include "base/memory.h"
#include "base/text.h"
#include "topic/channel.h"
#include "topic/index.h"
#include "xml/document.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void note_match(void *value, void *context)
{
    (void)context;
    *(bool *)value = true;
}

static void check_key(const char *key, const struct namespaces *prefixes)
{
    assert(topic_key_is_valid(key));
    for (enum topic_channel_alphabet alphabet = 0; alphabet <= TOPIC_CHANNEL_COMETD; alphabet++) {
        struct buffer channel = {0};
        topic_channel_write(&channel, key, prefixes, alphabet);
        char *again = topic_channel_to_key(channel.data, prefixes, NULL);
        assert(text_equal(again, key));
        free(again);
        buffer_fini(&channel);
    }
}

static void check_expression(const struct topic_expression *expression, const struct namespaces *prefixes)
{
    const char *key = topic_expression_key(expression);
    if (key)
        check_key(key, prefixes);
    else
        key = "{urn:a}x/y/{urn:b}z";

    bool found = false;
    struct topic_index *index = topic_index_new();
    struct topic_entry *entry = topic_index_add(index, expression, &found);
    topic_index_match(index, key, note_match, NULL);
    topic_index_remove(index, entry);
    topic_index_free(index);
    assert(found || topic_expression_path_count(expression) == 0 ||
           !topic_expression_matches(expression, key));
    assert(topic_expression_overlaps(expression, expression));

    struct topic_spelling spelling;
    topic_expression_spell(expression, prefixes, &spelling);
    topic_spelling_fini(&spelling);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    xml_library_init();
    struct namespaces *prefixes =
        namespaces_new((struct namespace_binding[]){{"a", "urn:a"}, {"b", "urn:b"}}, 2);
    char *text = memory_copy(data + 1, size - 1);
    unsigned choice = data[0] % (TOPIC_DIALECT_COUNT + 1);
    struct error error;
    struct topic_expression *expression;
    if (choice == TOPIC_DIALECT_COUNT) {
        expression = topic_channel_to_expression(text, prefixes, &error);
    } else {
        struct topic_source source = {
            .dialect = topic_dialect_uri(choice, TOPIC_GENERATION_1_3), .text = text, .namespaces = prefixes};
        expression = topic_expression_parse(&source, NULL, &error);
        free(topic_key_parse(&source, NULL, NULL, &error));
    }
    if (expression)
        check_expression(expression, prefixes);
    if (topic_key_is_valid(text))
        check_key(text, prefixes);
    topic_expression_unref(expression);
    free(text);
    namespaces_unref(prefixes);
    return 0;
}
