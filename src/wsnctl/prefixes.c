#include "wsnctl/prefixes.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "filter/structured.h"
#include "topic/key.h"

#include <stdlib.h>
#include <string.h>

static struct namespaces *known_now(const struct session *session)
{
    const struct wsn_version *version = session->request.version;
    const struct namespace_binding bindings[] = {
        version->prefixes[WSN_BASE],
        version->prefixes[WSN_BROKERED],
        version->prefixes[WSN_LIFETIME],
        {"wsa", addressing_versions[version->addressing].uri},
        {"wstop", TOPIC_SET_NAMESPACE},
        {"xsi", "http://www.w3.org/2001/XMLSchema-instance"},
        {"sys", TOPIC_SYSTEM_NAMESPACE},
        {"qos", QOS_NAMESPACE},
        {"ev", STRUCTURED_EVENT_NAMESPACE},
        {"tns1", TOPIC_ONVIF_NAMESPACE},
        {"tt", "http://www.onvif.org/ver10/schema"},
    };
    struct namespaces *built_in = namespaces_new(bindings, COUNT_OF(bindings));
    struct namespaces *known = namespaces_merge(built_in, session->namespaces);
    namespaces_unref(built_in);
    return known;
}

/* Maps each prefix of an element's name to its URI, or to "" if it has several, which makes it useless. */
static void gather(struct map *found, const struct xml_element *element)
{
    const struct xml_element *const top = element;
    while (element) {
        const char *before = map_get_text(found, element->prefix);
        if (*element->prefix)
            map_put_text(found, element->prefix,
                         bridge_text(!before || text_equal(before, element->uri) ? element->uri : ""));
        if (element->children) {
            element = element->children;
            continue;
        }
        while (element != top && !element->next)
            element = element->parent;
        element = element == top ? NULL : element->next;
    }
}

struct namespaces *prefixes_with(struct session *session, const struct xml_element *properties)
{
    struct map found = {0};
    gather(&found, properties);
    struct namespace_binding *bindings = memory_array(found.count + 1, sizeof *bindings);
    size_t count = 0;
    MAP_EACH (entry, &found)
        bindings[count++] = (struct namespace_binding){entry->key, entry->value};
    struct namespaces *learnt = namespaces_new(bindings, count);
    struct namespaces *known = known_now(session);

    namespaces_unref(session->namespaces);
    session->namespaces = namespaces_merge(learnt, known);
    session->asked_for_prefixes = true;
    namespaces_unref(known);
    namespaces_unref(learnt);
    free(bindings);
    map_fini(&found, NULL);
    return namespaces_ref(session->namespaces);
}

struct namespaces *prefixes_all(struct session *session, struct error *error)
{
    if (session->asked_for_prefixes)
        return namespaces_ref(session->namespaces);
    struct client_request request = *session_request(session, NULL);
    request.version = WSN_1_3;
    struct client_reply *reply = session_wait(session, client_get_property_document(&request), error);
    struct namespaces *all =
        reply ? prefixes_with(session, xml_first_child(reply->envelope.operation)) : NULL;
    client_reply_free(reply);
    return all;
}

/* The first prefix, outside quotes, that `known` lacks; its size goes to `*size`. */
static const char *find_unknown(const char *text, const struct namespaces *known, size_t *size)
{
    const char *end = strchr(text, '\0');
    while (text < end) {
        if (*text == '\'' || *text == '"') {
            text = strchrnul(text + 1, *text);
            text += text < end;
            continue;
        }
        *size = xml_ncname_span(text, (size_t)(end - text));
        const char *after = text + *size;
        if (*size && *after == ':' &&
            (after[1] == '*' || xml_ncname_span(after + 1, (size_t)(end - after - 1))) &&
            !namespaces_lookup_sized(known, text, *size))
            return text;
        text += *size ? *size : 1;
    }
    return NULL;
}

struct namespaces *prefixes_for(struct session *session, const char *expression, struct error *error)
{
    size_t size = 0;
    struct namespaces *known = known_now(session);
    if (find_unknown(expression, known, &size)) {
        namespaces_unref(known);
        if (!(known = prefixes_all(session, error)))
            return NULL;
    }
    const char *unknown = find_unknown(expression, known, &size);
    struct namespaces *used = unknown ? NULL : namespaces_used_by(known, expression);
    if (unknown)
        error_set(error, ERROR_INVALID,
                  "the broker's topics do not say what the prefix \"%.*s\" stands for; add --ns %.*s=URI",
                  (int)size, unknown, (int)size, unknown);
    namespaces_unref(known);
    return used;
}

bool prefixes_resolve(struct session *session, const char *text, struct qname *qname, struct error *error)
{
    const char *brace = *text == '{' ? strrchr(text, '}') : NULL;
    if (brace && xml_is_ncname(brace + 1)) {
        *qname = (struct qname){memory_copy(text + 1, (size_t)(brace - text - 1)), text_duplicate(brace + 1)};
        return true;
    }
    struct namespaces *used = prefixes_for(session, text, error);
    bool resolved = used && qname_resolve(qname, text, used, error);
    namespaces_unref(used);
    return resolved;
}
