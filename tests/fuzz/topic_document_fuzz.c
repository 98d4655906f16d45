/* A topic document. The tree that it gives must hold valid keys, and write a well-formed TopicSet. */
#include "topic/tree.h"
#include "xml/document.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_topic(const char *key, enum topic_kind kind, const struct topic_rules *rules, void *tree)
{
    struct topic_target target;
    assert(topic_key_is_valid(key) && rules);
    bool accepted = topic_tree_check_publish(tree, key, &target, NULL);
    assert(accepted || kind == TOPIC_ALIAS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    xml_library_init();
    struct error error;
    struct topic_tree *tree =
        topic_tree_new(&(struct topic_document){"input", (const char *)data, size}, 1, false, &error);
    if (!tree)
        return 0;
    topic_tree_each(tree, NULL, check_topic, tree);
    struct buffer written = {0};
    topic_tree_write(tree, &written, NULL, NULL, NULL);
    xmlDoc *document = xml_document_parse(written.data, written.size, XML_DOCUMENT_PORTABLE, &error);
    assert(document);
    xmlFreeDoc(document);
    buffer_fini(&written);
    topic_tree_free(tree);
    return 0;
}
