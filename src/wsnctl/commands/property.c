/* topics, and the resource properties of the broker and its resources. */
#include "base/text.h"
#include "topic/expression.h"
#include "wsn/expression.h"
#include "wsn/paths.h"
#include "wsnctl/flags.h"
#include "wsnctl/output.h"
#include "wsnctl/payload.h"
#include "wsnctl/prefixes.h"
#include "xml/capture.h"
#include "xml/escape.h"

#include <stdlib.h>
#include <string.h>

struct listing {
    const struct session *session;
    struct namespaces *prefixes;
    struct topic_expression *wanted; /* NULL for all */
    struct buffer key;
    json_t *topics;
};

static void list_topic(struct listing *listing)
{
    const char *key = listing->key.data;
    if (!topic_key_is_valid(key) || (listing->wanted && !topic_expression_matches(listing->wanted, key)))
        return;
    struct topic_spelling spelling;
    topic_key_spell(key, listing->prefixes, &spelling);

    /* A prefix that had to be made up would mean nothing in the next command. */
    struct buffer line = {0};
    buffer_append_text(&line, spelling.text);
    for (size_t i = 0; i < namespaces_count(spelling.namespaces); i++) {
        const struct namespace_binding *binding = namespaces_at(spelling.namespaces, i);
        if (!text_equal(namespaces_lookup(listing->prefixes, binding->prefix), binding->uri))
            buffer_printf(&line, " --ns %s=%s", binding->prefix, binding->uri);
    }
    if (listing->session->json)
        json_array_append_new(listing->topics,
                              json_pack("{ss ss so}", "topic", spelling.text, "topic_key", key, "namespaces",
                                        namespaces_to_json(spelling.namespaces)));
    else
        output_line("%s", line.data);
    buffer_fini(&line);
    topic_spelling_fini(&spelling);
}

/* The scan's limit on depth bounds the recursion. */
static void list_below(struct listing *listing, const struct xml_element *parent)
{
    size_t size = listing->key.size;
    XML_EACH_CHILD(element, parent)
    {
        buffer_append_text(&listing->key, size ? "/" : "");
        if (*element->uri)
            buffer_printf(&listing->key, "{%s}", element->uri);
        buffer_append_text(&listing->key, element->name);
        if (text_equal(xml_attribute(element, TOPIC_SET_NAMESPACE, "topic"), "true"))
            list_topic(listing);
        list_below(listing, element);
        buffer_truncate(&listing->key, size);
    }
}

static struct topic_expression *read_wanted(struct session *session, const char *text, struct error *error)
{
    json_t *part = flags_topic(session, text, error);
    const struct topic_source source = {.dialect = json_string_value(json_object_get(part, "dialect")),
                                        .text = json_string_value(json_object_get(part, "text")),
                                        .namespaces = session->namespaces};
    struct topic_expression *wanted = part ? topic_expression_parse(&source, NULL, error) : NULL;
    json_decref(part);
    return wanted;
}

static bool run_topics(struct session *session, struct error *error)
{
    struct client_request request = *session_request(session, NULL);
    request.version = WSN_1_3;
    struct client_reply *reply =
        session_wait(session, client_get_property(&request, TOPIC_SET_NAMESPACE, "TopicSet"), error);
    if (!reply)
        return false;

    const struct xml_element *set = xml_first_child(reply->envelope.operation);
    const char *expression = session->arguments->words[0];
    struct listing listing = {
        .session = session, .prefixes = prefixes_known(session, set), .topics = json_array()};
    bool sound = !expression || (listing.wanted = read_wanted(session, expression, error));
    if (sound)
        list_below(&listing, set);
    if (sound && session->json)
        output_json(listing.topics);
    json_decref(listing.topics);
    buffer_fini(&listing.key);
    topic_expression_unref(listing.wanted);
    namespaces_unref(listing.prefixes);
    client_reply_free(reply);
    return sound;
}

static const struct client_request *owner_request(struct session *session)
{
    const char *owner = arguments_value(session->arguments, "--of");
    char *address = owner ? session_address(session, owner, WSN_SUBSCRIPTIONS_PATH) : NULL;
    const struct client_request *request = session_request(session, address);
    free(address);
    return request;
}

static json_t *property_to_json(const struct xml_element *property)
{
    struct buffer text = {0};
    xml_capture(&text, property);
    json_t *value =
        json_pack("{ss ss ss? ss}", "name", property->name, "namespace", property->uri, "value",
                  property->children || xml_is_nil(property) ? NULL : property->text, "xml", text.data);
    buffer_fini(&text);
    return value;
}

enum view {
    VIEW_ELEMENTS,
    VIEW_VALUES,        /* a property that is only text is printed without its element */
    VIEW_WITHOUT_TOPICS /* they would bury the rest, and have a command of their own */
};

static void print_properties(const struct session *session, const struct xml_element *parent, enum view view)
{
    json_t *values = json_array();
    XML_EACH_CHILD(property, parent)
    {
        if (view == VIEW_WITHOUT_TOPICS && (xml_is(property, TOPIC_SET_NAMESPACE, "TopicSet") ||
                                            xml_is(property, wsn_uri(WSN_1_3, WSN_BASE), "TopicExpression")))
            continue;
        if (session->json)
            json_array_append_new(values, property_to_json(property));
        else if (view == VIEW_VALUES && !property->children && property->attribute_count == 0)
            output_line("%s", property->text);
        else
            output_element(NULL, property);
    }
    if (session->json)
        output_json(values);
    json_decref(values);
}

static bool get_one(struct session *session, const char *text, struct error *error)
{
    struct qname name;
    if (!prefixes_resolve(session, text, &name, error))
        return false;
    struct client_reply *reply =
        session_wait(session, client_get_property(owner_request(session), name.uri, name.name), error);
    bool done = reply != NULL;
    if (done)
        print_properties(session, reply->envelope.operation, VIEW_VALUES);
    client_reply_free(reply);
    qname_fini(&name);
    return done;
}

static bool run_get(struct session *session, struct error *error)
{
    if (session->arguments->word_count > 0)
        return get_one(session, session->arguments->words[0], error);
    struct client_reply *reply =
        session_wait(session, client_get_property_document(owner_request(session)), error);
    if (!reply)
        return false;
    print_properties(session, xml_first_child(reply->envelope.operation), VIEW_WITHOUT_TOPICS);
    client_reply_free(reply);
    return true;
}

static char *make_property(struct session *session, const char *text, const char *value, struct error *error)
{
    struct qname name;
    if (!prefixes_resolve(session, text, &name, error))
        return NULL;
    struct buffer element = {0};
    if (*name.uri) {
        /* Keeping the user's prefix lets later commands learn it from the broker. */
        char *prefix = *text == '{' ? text_duplicate("p") : text_trimmed(text, strcspn(text, ":"));
        expression_write(&element, &(struct namespace_binding){prefix, name.uri}, name.name, NULL, value,
                         NULL);
        free(prefix);
    } else {
        buffer_printf(&element, "<%s>", name.name);
        xml_escape_text(&element, value);
        buffer_printf(&element, "</%s>", name.name);
    }
    qname_fini(&name);
    return buffer_take(&element);
}

static bool run_set(struct session *session, struct error *error)
{
    const char *const *words = session->arguments->words;
    if (!words[1] && !strchr(words[0], '<') && !text_equal(words[0], "-"))
        return error_set(error, ERROR_INVALID, "a value is needed after \"%.60s\"", words[0]);
    char *element = words[1] ? make_property(session, words[0], words[1], error)
                             : payload_of_argument(session, words[0], error);
    bool done = element && session_confirm(
                               session, client_update_properties(owner_request(session), &element, 1), error);
    free(element);
    return done;
}

static bool run_delete(struct session *session, struct error *error)
{
    struct qname name;
    if (!prefixes_resolve(session, session->arguments->words[0], &name, error))
        return false;
    bool done =
        session_confirm(session, client_delete_property(owner_request(session), name.uri, name.name), error);
    qname_fini(&name);
    return done;
}

static bool run_query(struct session *session, struct error *error)
{
    const char *query = session->arguments->words[0];
    struct namespaces *used = prefixes_for(session, query, error);
    struct client_reply *reply =
        used ? session_wait(session, client_query_properties(owner_request(session), query, used), error)
             : NULL;
    namespaces_unref(used);
    if (!reply)
        return false;

    const struct xml_element *result = reply->envelope.operation;
    if (result->children || !*result->text)
        print_properties(session, result, VIEW_ELEMENTS);
    else if (session->json)
        output_json_take(json_string(result->text));
    else
        output_line("%s", result->text);
    client_reply_free(reply);
    return true;
}

static const struct flag owner_flags[] = {
    {"--of", "ADDRESS", "A subscription (or its ID), pull point or registration, instead of the broker",
     false},
    {0},
};

static const struct command commands[] = {
    {
        .name = "topics",
        .synopsis = "[TOPIC]",
        .most = 1,
        .summary = "List the topics, or those that an expression selects",
        .examples = "wsnctl topics\n"
                    "wsnctl topics 'm:Quotes/*'\n",
        .run = run_topics,
    },
    {
        .name = "property get",
        .synopsis = "[NAME]",
        .most = 1,
        .summary = "Print one resource property, or all but the topics",
        .examples = "wsnctl property get m:MarketOpen\n"
                    "wsnctl property get wsnt:SubscriptionPolicy --of \"$subscription\"\n",
        .flags = {owner_flags},
        .run = run_get,
    },
    {
        .name = "property set",
        .synopsis = "NAME VALUE | XML",
        .fewest = 1,
        .most = 2,
        .summary = "Set a property, which preconditions can then test",
        .examples = "wsnctl property set m:MarketOpen true\n"
                    "wsnctl property set '<m:Hours from=\"9\" to=\"17\"/>'\n",
        .flags = {owner_flags},
        .run = run_set,
    },
    {
        .name = "property delete",
        .synopsis = "NAME",
        .fewest = 1,
        .most = 1,
        .summary = "Remove a property",
        .examples = "wsnctl property delete m:MarketOpen\n",
        .flags = {owner_flags},
        .run = run_delete,
    },
    {
        .name = "property query",
        .synopsis = "XPATH",
        .fewest = 1,
        .most = 1,
        .summary = "Evaluate an XPath on the properties",
        .examples = "wsnctl property query \"m:MarketOpen = 'true'\"\n",
        .flags = {owner_flags},
        .run = run_query,
    },
    {0},
};

const struct command_group property_commands = {"Topics and properties", commands};
