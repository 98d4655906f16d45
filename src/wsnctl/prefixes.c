#include "wsnctl/prefixes.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "filter/structured.h"
#include "topic/key.h"
#include "wsnctl/api.h"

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
                         gsoap_text(!before || text_equal(before, element->uri) ? element->uri : ""));
        if (element->children) {
            element = element->children;
            continue;
        }
        while (element != top && !element->next)
            element = element->parent;
        element = element == top ? NULL : element->next;
    }
}

static void learn_take(struct session *session, struct namespaces *learnt)
{
    struct namespaces *known = known_now(session);
    namespaces_unref(session->namespaces);
    session->namespaces = namespaces_merge(learnt, known);
    namespaces_unref(known);
    namespaces_unref(learnt);
}

/* A failure is let pass, since a broker of another make has no such API. */
static void learn_from_api(struct session *session)
{
    if (session->asked_for_prefixes)
        return;
    session->asked_for_prefixes = true;
    struct error unheeded;
    json_t *reply = api_call(session, "GET", "/namespaces", NULL, &unheeded);
    learn_take(session, namespaces_from_json(json_object_get(reply, "namespaces"), &unheeded));
    json_decref(reply);
}

static void learn_from_element(struct session *session, const struct xml_element *properties)
{
    struct map found = {0};
    gather(&found, properties);
    struct namespace_binding *bindings = memory_array(found.count + 1, sizeof *bindings);
    size_t count = 0;
    MAP_EACH (entry, &found)
        bindings[count++] = (struct namespace_binding){entry->key, entry->value};
    learn_take(session, namespaces_new(bindings, count));
    free(bindings);
    map_fini(&found, NULL);
}

static bool learn_from_properties(struct session *session, struct error *error)
{
    struct client_request request = *session_request(session, NULL);
    request.version = WSN_1_3;
    struct client_reply *reply = session_wait(session, client_get_property_document(&request), error);
    if (!reply)
        return false;
    learn_from_element(session, xml_first_child(reply->envelope.operation));
    client_reply_free(reply);
    return true;
}

struct namespaces *prefixes_known(struct session *session, const struct xml_element *properties)
{
    learn_from_api(session);
    learn_from_element(session, properties);
    return namespaces_ref(session->namespaces);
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
    learn_take(session, NULL);
    if (find_unknown(expression, session->namespaces, &size))
        learn_from_api(session);
    if (find_unknown(expression, session->namespaces, &size) && !learn_from_properties(session, error))
        return NULL;
    const char *unknown = find_unknown(expression, session->namespaces, &size);
    if (!unknown)
        return namespaces_used_by(session->namespaces, expression);
    error_set(error, ERROR_INVALID, "the broker does not know the prefix \"%.*s\"; add --ns %.*s=URI",
              (int)size, unknown, (int)size, unknown);
    return NULL;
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
