/* Writes the tree as a wstop:TopicSet element. */
#include "base/text.h"
#include "topic/node.h"

#include <stdlib.h>

struct writer {
    struct buffer *output;
    struct buffer key;
    const struct namespaces *preferred;
    const struct namespaces *documented;
    bool (*visible)(const char *key, void *context);
    void *context;
};

/* Each qualified element declares its own prefix, so one made-up prefix serves every namespace. */
static const char *prefix_for(const struct writer *writer, const char *uri)
{
    if (text_equal(uri, XML_PREFIX_NAMESPACE))
        return "xml";
    const char *prefix = namespaces_prefix_of(writer->preferred, uri);
    if (!prefix)
        prefix = namespaces_prefix_of(writer->documented, uri);
    return prefix && !text_equal(prefix, "wstop") ? prefix : "tns";
}

static void write_name(struct buffer *output, const char *prefix, const struct node *node)
{
    if (prefix)
        buffer_printf(output, "%s:", prefix);
    buffer_append_text(output, node->text + node->step.qualifier_size);
}

/* Writes nothing unless some topic at or below the node is visible. */
static void write_node(struct writer *writer, const struct node *node)
{
    if (!step_is_qname(&node->step))
        return;
    struct buffer *output = writer->output;
    size_t start = output->size;
    size_t parent_key_size = writer->key.size;
    node_extend_key(node, &writer->key);
    bool is_topic = node->kind != TOPIC_ABSENT &&
                    (!writer->visible || writer->visible(writer->key.data, writer->context));

    char *uri = step_has_namespace(&node->step) ? step_namespace(&node->step) : NULL;
    const char *prefix = uri ? prefix_for(writer, uri) : NULL;
    buffer_append_byte(output, '<');
    write_name(output, prefix, node);
    if (uri)
        namespaces_write_binding(output, prefix, uri);
    free(uri);
    buffer_append_text(output, is_topic ? " wstop:topic=\"true\">" : ">");

    size_t content = output->size;
    LIST_EACH (link, &node->child_list)
        write_node(writer, NODE_OF(link));
    buffer_truncate(&writer->key, parent_key_size);

    if (output->size > content) {
        buffer_append_text(output, "</");
        write_name(output, prefix, node);
        buffer_append_byte(output, '>');
    } else if (is_topic) {
        buffer_truncate(output, content - 1);
        buffer_append_text(output, "/>");
    } else {
        buffer_truncate(output, start);
    }
}

void topic_tree_write(const struct topic_tree *tree, struct buffer *output,
                      const struct namespaces *preferred, bool (*visible)(const char *key, void *context),
                      void *context)
{
    struct writer writer = {output, {0}, preferred, tree->prefixes, visible, context};
    buffer_append_text(output, "<wstop:TopicSet xmlns:wstop=\"" TOPIC_SET_NAMESPACE "\" xmlns=\"\">");
    LIST_EACH (link, &tree->top->child_list)
        write_node(&writer, NODE_OF(link));
    buffer_append_text(output, "</wstop:TopicSet>");
    buffer_fini(&writer.key);
}
