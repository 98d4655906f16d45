/* Exclusive canonicalisation writes a declaration only at an element whose own name or attribute names use
 * the prefix, or if the signature lists the prefix. So under the topic "t:ACME", xmlns:t can be changed and
 * the signature stays valid.
 *
 * The walk keeps two meanings for each prefix in scope: the document's, and the one that a reader of the
 * canonical bytes would have. A declaration sets the first. Using the prefix in a name, or declaring a listed
 * one, copies the first to the second. Text that uses a prefix whose meanings differ is reported. */
#include "soap/security/unsigned_prefixes.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "topic/expression.h"
#include "xml/document.h"

#include <stdlib.h>
#include <string.h>

struct meaning {
    const char *uri;
    const char *signed_uri;
};

struct known_prefix {
    struct meaning meaning;
    bool listed;
    char name[];
};

struct change {
    struct known_prefix *prefix;
    struct meaning before;
};

struct walk {
    struct map prefixes;
    struct buffer changes; /* an array of struct change, to undo on the way up */
    const xmlNode *element;
    bool (*accept)(const struct unsigned_prefix *use, void *context);
    void *context;
    bool refused;
};

static struct known_prefix *prefix_named(struct walk *walk, const char *name, size_t size)
{
    struct known_prefix *prefix = map_get(&walk->prefixes, name, size);

    if (!prefix) {
        prefix = memory_new(sizeof *prefix + size + 1);
        memcpy(prefix->name, name, size);
        map_put(&walk->prefixes, name, size, prefix);
    }
    return prefix;
}

static struct known_prefix *begin_change(struct walk *walk, const xmlNs *space)
{
    const char *name = space && space->prefix ? (const char *)space->prefix : "";
    struct known_prefix *prefix = prefix_named(walk, name, strlen(name));

    buffer_append(&walk->changes, &(struct change){prefix, prefix->meaning}, sizeof(struct change));
    return prefix;
}

static void declare(struct walk *walk, const xmlNode *element)
{
    for (const xmlNs *declaration = element->nsDef; declaration; declaration = declaration->next) {
        struct known_prefix *prefix = begin_change(walk, declaration);

        prefix->meaning.uri =
            declaration->href && *declaration->href ? (const char *)declaration->href : NULL;
        if (prefix->listed)
            prefix->meaning.signed_uri = prefix->meaning.uri;
    }
}

static void use_in_name(struct walk *walk, const xmlNs *space)
{
    struct known_prefix *prefix = begin_change(walk, space);

    prefix->meaning.signed_uri = prefix->meaning.uri;
}

static void report(struct walk *walk, const struct known_prefix *prefix)
{
    if (prefix && !walk->refused && !text_equal(prefix->meaning.uri, prefix->meaning.signed_uri))
        walk->refused =
            !walk->accept(&(struct unsigned_prefix){walk->element, prefix->name, prefix->meaning.uri,
                                                    prefix->meaning.signed_uri},
                          walk->context);
}

static const struct namespace_binding *note_use(const void *context, const char *name, size_t size)
{
    struct walk *walk = (struct walk *)context;

    if (size && size <= UNSIGNED_PREFIXES_LONGEST)
        report(walk, map_get(&walk->prefixes, name, size));
    return NULL;
}

/* Prefixes are found by the function that finds them for topics and filters. */
static const char *check_text(struct walk *walk, const xmlNode *node)
{
    const char *text =
        node && node->type == XML_TEXT_NODE && node->content ? (const char *)node->content : "";

    if (strchr(text, ':'))
        namespaces_unref(namespaces_gather(note_use, walk, text));
    return text;
}

/* Any text could be a name without a prefix, so the default namespace counts only where one is expected. */
static bool holds_names(const xmlNode *element)
{
    const char *name = (const char *)element->name;
    const xmlAttr *dialect = xmlHasProp(element, BAD_CAST "Dialect");

    return text_equal(name, "Topic") || text_ends(name, "TopicExpression") || text_equal(name, "EventType") ||
           text_ends(name, "ResourceProperty") ||
           (dialect && dialect->children && xmlStrstr(dialect->children->content, BAD_CAST "Topic"));
}

static bool has_bare_name(const char *text)
{
    for (; *(text += strspn(text, " \t\r\n|/")); text += strcspn(text, "|"))
        if (text[strcspn(text, ":/|")] != ':')
            return true;
    return false;
}

static void check_default(struct walk *walk, const char *text)
{
    const struct known_prefix *prefix = prefix_named(walk, "", 0);

    if (has_bare_name(text) && (topic_takes_default_namespace(prefix->meaning.uri) ||
                                topic_takes_default_namespace(prefix->meaning.signed_uri)))
        report(walk, prefix);
}

static void check_attributes(struct walk *walk, const xmlNode *element)
{
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next) {
        const char *value = check_text(walk, attribute->children);

        if (attribute->ns && xmlStrEqual(attribute->name, BAD_CAST "type") &&
            xmlStrEqual(attribute->ns->href, BAD_CAST "http://www.w3.org/2001/XMLSchema-instance"))
            check_default(walk, value);
    }
}

/* The scan has bounded the depth, here and in the next. */
static void visit(struct walk *walk, const xmlNode *element) // NOLINT(misc-no-recursion)
{
    size_t mark = walk->changes.size;
    bool has_names = holds_names(element);

    declare(walk, element);
    use_in_name(walk, element->ns);
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next)
        if (attribute->ns)
            use_in_name(walk, attribute->ns);
    walk->element = element;
    check_attributes(walk, element);
    for (const xmlNode *child = element->children; child && !walk->refused; child = child->next) {
        walk->element = element;
        const char *text = check_text(walk, child);

        if (has_names)
            check_default(walk, text);
        if (child->type == XML_ELEMENT_NODE)
            visit(walk, child);
    }
    while (walk->changes.size > mark) {
        struct change change;

        memcpy(&change, walk->changes.data + walk->changes.size - sizeof change, sizeof change);
        change.prefix->meaning = change.before;
        buffer_truncate(&walk->changes, walk->changes.size - sizeof change);
    }
}

static void declare_above(struct walk *walk, const xmlNode *element) // NOLINT(misc-no-recursion)
{
    if (!element || element->type != XML_ELEMENT_NODE)
        return;
    declare_above(walk, element->parent);
    declare(walk, element);
}

bool unsigned_prefixes_visit(const xmlNode *element, const char *prefix_list,
                             bool (*accept)(const struct unsigned_prefix *use, void *context), void *context)
{
    struct walk walk = {.accept = accept, .context = context};

    for (const char *at = prefix_list ? prefix_list : ""; *(at += strspn(at, " ")); at += strcspn(at, " ")) {
        size_t size = strcspn(at, " ");
        bool is_default = size == strlen("#default") && text_starts(at, "#default");

        prefix_named(&walk, at, is_default ? 0 : size)->listed = true;
    }
    declare_above(&walk, element->parent);
    visit(&walk, element);
    map_fini(&walk.prefixes, free);
    buffer_fini(&walk.changes);
    return !walk.refused;
}
