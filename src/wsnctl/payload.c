#include "wsnctl/payload.h"

#include "base/text.h"
#include "wsnctl/input.h"
#include "wsnctl/prefixes.h"
#include "xml/capture.h"
#include "xml/encoding.h"

#include <stdlib.h>
#include <string.h>

/* With `assumed`, the root declares those of its prefixes that the document needs. */
static char *capture(const char *data, size_t size, const struct namespaces *assumed, struct error *error)
{
    const struct xml_scan_options options = {
        .is_opaque = xml_all_opaque, .repair = assumed != NULL, .assumed = assumed};
    struct xml_tree *tree = xml_scan(data, size, &options, error);
    if (!tree)
        return NULL;
    struct buffer payload = {0};
    xml_capture_payload(&payload, xml_tree_root(tree));
    xml_tree_free(tree);
    return buffer_take(&payload);
}

static char *capture_with_prefixes(struct session *session, const char *text, size_t size,
                                   struct error *error)
{
    char *payload = capture(text, size, NULL, error);
    if (payload || error->code != ERROR_MALFORMED || !memchr(text, ':', size))
        return payload;
    struct namespaces *known = prefixes_known(session, NULL);
    payload = capture(text, size, known, error);
    namespaces_unref(known);
    return payload;
}

static char *read_xml(struct session *session, const char *data, size_t size, struct error *error)
{
    struct xml_source source;
    char *payload = NULL;
    if (xml_source_decode_file(&source, data, size, error))
        payload = capture_with_prefixes(session, source.data, source.size, error);
    buffer_fini(&source.storage);
    return payload;
}

char *payload_of_file(struct session *session, const char *path, struct error *error)
{
    struct buffer bytes = {0};
    char *payload = NULL;
    if (input_read(path, &bytes, error) &&
        !(payload = read_xml(session, buffer_text(&bytes), bytes.size, error)))
        error_prefix(error, "%s: ", text_equal(path, "-") ? "standard input" : path);
    buffer_fini(&bytes);
    return payload;
}

char *payload_of_argument(struct session *session, const char *argument, struct error *error)
{
    if (text_equal(argument, "-"))
        return payload_of_file(session, argument, error);
    if (!strchr(argument, '<')) {
        error_set(error, ERROR_INVALID,
                  "\"%.60s\" is not XML; write an element, such as '<price>125</price>', or name a file with "
                  "--file",
                  argument);
        return NULL;
    }
    char *payload = read_xml(session, argument, strlen(argument), error);
    if (!payload)
        error_prefix(error, "the XML, ");
    return payload;
}
