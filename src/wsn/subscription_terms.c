#include "wsn/subscription_terms.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "filter/selector.h"
#include "wsn/value.h"
#include "xml/escape.h"
#include "xml/values.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PARTS = 256
};

struct part_kind {
    const char *kind;
    const char *name;
    const char *draft_name;
    const char *uri; /* NULL for WS-BaseNotification's */
    bool (*read)(struct subscription_terms *terms, const struct xml_element *element, struct error *error);
};

void subscription_terms_init(struct subscription_terms *terms, const struct settings *settings,
                             struct prefixes *prefixes, struct leniency *leniency)
{
    *terms = (struct subscription_terms){.settings = settings,
                                         .prefixes = prefixes,
                                         .leniency = leniency,
                                         .filter = json_array(),
                                         .dialect = TOPIC_CONCRETE};
}

void subscription_terms_fini(struct subscription_terms *terms)
{
    json_decref(terms->filter);
    terms->filter = NULL;
}

static bool add_part(struct subscription_terms *terms, const char *kind, const struct topic_source *source,
                     struct error *error)
{
    if (json_array_size(terms->filter) >= MAX_PARTS)
        return error_set(error, ERROR_TOO_LARGE, "a filter may have %d parts; join topics with \"|\"",
                         MAX_PARTS);
    json_t *part = json_pack("{ss ss ss*}", "kind", kind, "text", source->text, "dialect", source->dialect);
    if (namespaces_count(source->namespaces) > 0)
        json_object_set_new(part, "namespaces", namespaces_to_json(source->namespaces));
    /* Losing a part would widen the filter. */
    return json_array_append_new(terms->filter, part) == 0 ||
           error_set(error, ERROR_SYSTEM, "a part of the filter could not be kept");
}

/* An unknown dialect is the better answer, whatever else is wrong with the element. */
static bool check_topic_dialect(struct subscription_terms *terms, const struct xml_element *element,
                                struct error *error)
{
    const struct topic_source source = {.dialect = expression_dialect(element), .text = element->text};
    return topic_dialect_of(&source, &terms->dialect, NULL, error);
}

bool subscription_terms_read_topics(struct subscription_terms *terms, const struct xml_element *element,
                                    struct error *error)
{
    struct expression expression;
    terms->offender = element;
    if (terms->for_onvif && text_equal(element->text, "//.")) /* every topic, which needs no part */
        return true;
    if (!check_topic_dialect(terms, element, error) ||
        !expression_read(&expression, element, terms->settings, terms->prefixes, ERROR_TOPIC_EXPRESSION,
                         error))
        return false;
    struct topic_expression *topics = expression_topics(&expression, terms->leniency, error);
    if (!topics && terms->for_onvif && (terms->dialect == TOPIC_SIMPLE || terms->dialect == TOPIC_CONCRETE)) {
        expression.source.dialect = TOPIC_DIALECT_CONCRETE_SET_URI;
        topics = expression_topics(&expression, terms->leniency, error);
    }
    bool done = topics && (!terms->check_topics || terms->check_topics(terms->context, topics, error)) &&
                add_part(terms, "topic", &expression.source, error);
    topic_expression_unref(topics);
    expression_fini(&expression);
    return done;
}

bool subscription_terms_default_topics(struct subscription_terms *terms, const struct wsn_version *version,
                                       struct error *error)
{
    const struct topic_source every = {.dialect = TOPIC_DIALECT_FULL_URI, .text = "//*"};
    return !version->draft ||
           (leniency_allow(terms->leniency, "a 2004 subscription with no TopicExpression", error) &&
            add_part(terms, "topic", &every, error));
}

/* The core compiles it, and reports what is wrong inside the text. */
static bool read_query(struct subscription_terms *terms, const struct xml_element *element, const char *kind,
                       enum error_code code, struct error *error)
{
    const char *dialect = expression_dialect(element);
    if (dialect && !selector_dialect_known(dialect))
        return error_set(error, code,
                         "%s has the unknown Dialect \"%.200s\"; use " SELECTOR_DIALECT_XPATH
                         " or " SELECTOR_DIALECT_CONSTRAINT,
                         element->name, dialect);
    struct expression expression;
    if (!expression_read(&expression, element, terms->settings, terms->prefixes, code, error))
        return false;
    bool done = dialect || expression.source.dialect_optional ||
                leniency_allow(terms->leniency, "a content filter with no Dialect, read as XPath 1.0", error);
    if (!done)
        error->code = code;
    done = done && add_part(terms, kind, &expression.source, error);
    expression_fini(&expression);
    return done;
}

static bool read_selector(struct subscription_terms *terms, const struct xml_element *element,
                          struct error *error)
{
    return read_query(terms, element, "selector", ERROR_SELECTOR, error);
}

bool subscription_terms_read_selector(struct subscription_terms *terms, const struct xml_element *element,
                                      const char *dialect, struct error *error)
{
    struct expression expression;
    terms->offender = element;
    if (!expression_read(&expression, element, terms->settings, terms->prefixes, ERROR_SELECTOR, error))
        return false;
    expression.source.dialect = dialect;
    bool done = add_part(terms, "selector", &expression.source, error);
    expression_fini(&expression);
    return done;
}

static bool read_precondition(struct subscription_terms *terms, const struct xml_element *element,
                              struct error *error)
{
    return read_query(terms, element, "precondition", ERROR_PRECONDITION, error);
}

static bool read_type(struct subscription_terms *terms, const struct xml_element *element,
                      struct error *error)
{
    struct expression expression;
    if (!expression_read(&expression, element, terms->settings, terms->prefixes, ERROR_FILTER, error))
        return false;
    struct qname type;
    struct error cause;
    bool done = qname_resolve(&type, element->text, expression.scope, &cause);
    expression_fini(&expression);
    if (!done)
        return error_set(error, ERROR_FILTER, "EventType: %s", cause.text);
    char *name = text_format("{%s}%s", type.uri, type.name);
    done = add_part(terms, "type", &(struct topic_source){.text = name}, error);
    free(name);
    qname_fini(&type);
    return done;
}

static bool read_producer(struct subscription_terms *terms, const struct xml_element *element,
                          struct error *error)
{
    if (!*element->text || strlen(element->text) > (size_t)terms->settings->limits_max_expression_length)
        return error_set(error, ERROR_FILTER,
                         "Producer needs an address as its text, within limits.max_expression_length");
    return add_part(terms, "producer", &(struct topic_source){.text = element->text}, error);
}

bool subscription_terms_read_actions(struct subscription_terms *terms, const struct xml_element *element,
                                     struct error *error)
{
    terms->offender = element;
    if (!*element->text || element->children)
        return error_set(error, ERROR_SELECTOR, "%s needs actions as its text, with spaces between them",
                         element->name);
    return add_part(terms, "action", &(struct topic_source){.text = element->text}, error);
}

static const struct part_kind part_kinds[] = {
    {"topic", "TopicExpression", "TopicExpression", NULL, subscription_terms_read_topics},
    {"precondition", "ProducerProperties", "Precondition", NULL, read_precondition},
    {"selector", "MessageContent", "Selector", NULL, read_selector},
    {"type", "EventType", "EventType", FILTER_NAMESPACE, read_type},
    {"producer", "Producer", "Producer", FILTER_NAMESPACE, read_producer},
    {"action", "EventActions", "EventActions", FILTER_NAMESPACE, subscription_terms_read_actions},
};

static bool is_base_namespace(const char *uri)
{
    enum wsn_family family;
    return !*uri || (wsn_version_of(uri, &family) && family == WSN_BASE);
}

static const struct part_kind *kind_of_element(const struct xml_element *element)
{
    for (size_t i = 0; i < COUNT_OF(part_kinds); i++) {
        const struct part_kind *kind = &part_kinds[i];
        if ((text_equal(element->name, kind->name) || text_equal(element->name, kind->draft_name)) &&
            (kind->uri ? text_equal(element->uri, kind->uri) : is_base_namespace(element->uri)))
            return kind;
    }
    return NULL;
}

static const struct part_kind *kind_of_part(const json_t *part, const char *wanted)
{
    const char *kind = json_member_text(part, "kind");
    for (size_t i = 0; i < COUNT_OF(part_kinds); i++)
        if (text_equal(kind, part_kinds[i].kind) && (!wanted || text_equal(kind, wanted)))
            return &part_kinds[i];
    return NULL;
}

const char *subscription_terms_kind_of(const struct xml_element *element)
{
    const struct part_kind *kind = kind_of_element(element);
    return kind ? kind->kind : NULL;
}

bool subscription_terms_is_filter_name(const struct xml_element *element)
{
    for (size_t i = 0; i < COUNT_OF(part_kinds); i++)
        if (text_equal(element->name, part_kinds[i].name) ||
            text_equal(element->name, part_kinds[i].draft_name))
            return true;
    return text_equal(element->name, "Filter");
}

bool subscription_terms_check_no_filter(const struct xml_element *holder, struct error *error)
{
    XML_EACH_CHILD(child, holder)
    if (subscription_terms_is_filter_name(child))
        return error_set(error, ERROR_INVALID, "%s has no effect inside %s; a filter is a child of Subscribe",
                         child->name, holder->name);
    return true;
}

bool subscription_terms_read_part(struct subscription_terms *terms, const struct xml_element *element,
                                  struct error *error)
{
    terms->offender = element;
    const struct part_kind *kind = kind_of_element(element);
    if (!kind)
        return error_set(
            error, ERROR_FILTER,
            "the filter %s%s%.80s in \"%.150s\" is not known; use TopicExpression, MessageContent, "
            "ProducerProperties, or EventType, EventActions or Producer in " FILTER_NAMESPACE,
            element->prefix, *element->prefix ? ":" : "", element->name, element->uri);
    if (!*element->uri && !leniency_allow(terms->leniency, "a part of a filter in no namespace", error)) {
        error->code = ERROR_FILTER;
        return false;
    }
    return kind->read(terms, element, error);
}

bool subscription_terms_read_filter(struct subscription_terms *terms, const struct xml_element *filter,
                                    struct error *error)
{
    terms->offender = filter;
    if (filter->has_text)
        return error_set(error, ERROR_FILTER,
                         "Filter holds bare text; put it in a TopicExpression or MessageContent");
    XML_EACH_CHILD(child, filter)
    if (!subscription_terms_read_part(terms, child, error))
        return false;
    return true;
}

static bool read_flag(const struct xml_element *element, bool *value, struct error *error)
{
    struct error cause;
    *value = true;
    if (!value_check(element, VALUE_BOOLEAN, ERROR_POLICY_UNSUPPORTED, error))
        return false;
    return !*element->text || xsd_parse_boolean(element->text, value, &cause) ||
           error_set(error, ERROR_POLICY_UNSUPPORTED, "%s: %s", element->name, cause.text);
}

static bool is_raw_choice(const struct xml_element *element)
{
    return is_base_namespace(element->uri) &&
           (text_equal(element->name, "UseNotify") || text_equal(element->name, "UseRaw"));
}

bool subscription_terms_is_unknown(const struct xml_element *element)
{
    if (text_equal(element->parent->name, "Filter"))
        return !kind_of_element(element);
    if (!text_equal(element->parent->name, "SubscriptionPolicy"))
        return false;
    if (!text_equal(element->uri, QOS_NAMESPACE))
        return !is_raw_choice(element);
    struct error error;
    return !text_equal(element->name, "Format") &&
           !qos_policy_set(&(struct qos_policy){0}, element->name, element->text, &error) &&
           error.code == ERROR_POLICY_UNKNOWN;
}

/* ONVIF's policy that leaves out what tells of no change. */
static bool read_changed_only(struct subscription_terms *terms, const struct xml_element *element,
                              struct error *error)
{
    bool is_wanted;
    return read_flag(element, &is_wanted, error) &&
           (!is_wanted || add_part(terms, "changes", &(struct topic_source){.text = "only"}, error));
}

static bool read_own_policy(struct subscription_terms *terms, const struct xml_element *element,
                            struct error *error)
{
    if (!text_equal(element->name, "Format"))
        return qos_policy_set(&terms->policy, element->name, element->text, error) &&
               qos_policy_check(&terms->policy, terms->settings, error);
    if (!terms->format)
        return error_set(error, ERROR_POLICY_UNSUPPORTED,
                         "Format can be chosen only in WS-Notification's Subscribe, and cannot be changed");
    return consumer_format_parse(element->text, terms->format, error);
}

bool subscription_terms_read_quality(struct subscription_terms *terms, const struct xml_element *element,
                                     struct error *error)
{
    terms->offender = element;
    if (text_equal(element->uri, QOS_NAMESPACE))
        return value_check(element, "the value", ERROR_POLICY_UNSUPPORTED, error) &&
               read_own_policy(terms, element, error) &&
               (!xml_next(element, element->uri, element->name) ||
                error_set(error, ERROR_POLICY_UNSUPPORTED, "%s is given twice", element->name));

    if (terms->for_onvif && text_equal(element->name, "ChangedOnly"))
        return read_changed_only(terms, element, error);
    if (!is_raw_choice(element))
        return error_set(
            error, ERROR_POLICY_UNKNOWN,
            "the policy %.80s in \"%.200s\" is not known; use UseRaw, or those of " QOS_NAMESPACE,
            element->name, element->uri);
    bool value;
    if (!read_flag(element, &value, error))
        return false;
    terms->raw = value != text_equal(element->name, "UseNotify");
    return true;
}

bool subscription_terms_read_policy(struct subscription_terms *terms, const struct xml_element *policy,
                                    struct error *error)
{
    terms->offender = policy;
    if (policy->has_text)
        return error_set(error, ERROR_POLICY_UNKNOWN,
                         "SubscriptionPolicy holds bare text; each policy is an element");
    XML_EACH_CHILD(child, policy)
    if (!subscription_terms_read_quality(terms, child, error))
        return false;
    return true;
}

bool subscription_terms_have(const struct subscription_terms *terms, const char *kind)
{
    for (size_t i = 0; i < json_array_size(terms->filter); i++)
        if (kind_of_part(json_array_get(terms->filter, i), kind))
            return true;
    return false;
}

void subscription_terms_remove(struct subscription_terms *terms, const char *kind)
{
    for (size_t i = json_array_size(terms->filter); i-- > 0;)
        if (kind_of_part(json_array_get(terms->filter, i), kind))
            json_array_remove(terms->filter, i);
}

static void write_expression(struct buffer *output, const json_t *part,
                             const struct namespace_binding *family, const char *name, const char *dialect)
{
    struct namespaces *namespaces = namespaces_from_json(json_object_get(part, "namespaces"), NULL);
    expression_write(output, family, name, dialect, json_member_text(part, "text"), namespaces);
    namespaces_unref(namespaces);
}

void subscription_terms_write_topics(struct buffer *output, const json_t *part,
                                     const struct wsn_version *version, enum wsn_family family,
                                     const char *name)
{
    const struct topic_source source = {.dialect = json_member_text(part, "dialect"),
                                        .text = json_member_text(part, "text")};
    enum topic_dialect dialect = TOPIC_CONCRETE;
    topic_dialect_of(&source, &dialect, NULL, NULL);
    write_expression(output, part, &version->prefixes[family], name,
                     topic_dialect_uri(dialect, version->generation));
}

static void write_type(struct buffer *output, const struct namespace_binding *family, const char *name)
{
    const char *end = strrchr(name, '}');
    if (!end)
        return;
    char *uri = memory_copy(name + 1, (size_t)(end - name - 1));
    char *text = text_format("%s%s", *uri ? "type:" : "", end + 1);
    struct namespaces *namespaces = namespaces_with(NULL, "type", uri);
    expression_write(output, family, "EventType", NULL, text, namespaces);
    namespaces_unref(namespaces);
    free(text);
    free(uri);
}

void subscription_terms_write_parts(struct buffer *output, const json_t *filter, const char *kind,
                                    const struct wsn_version *version)
{
    static const struct namespace_binding own = {"filter", FILTER_NAMESPACE};
    for (size_t i = 0; i < json_array_size(filter); i++) {
        const json_t *part = json_array_get(filter, i);
        const struct part_kind *known = kind_of_part(part, kind);
        if (!known)
            continue;
        const char *dialect = json_member_text(part, "dialect");
        if (known->read == subscription_terms_read_topics)
            subscription_terms_write_topics(output, part, version, WSN_BASE, known->name);
        else if (known->read == read_type)
            write_type(output, &own, json_member_text(part, "text"));
        else if (known->uri)
            write_expression(output, part, &own, known->name, NULL);
        else
            write_expression(output, part, &version->prefixes[WSN_BASE],
                             version->draft ? known->draft_name : known->name,
                             dialect ? dialect : SELECTOR_DIALECT_XPATH);
    }
}

void subscription_terms_write_policy(struct buffer *output, const struct qos_policy *policy)
{
    static const struct namespace_binding qos = {"qos", QOS_NAMESPACE};
    json_t *object = qos_policy_to_json(policy);
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        char *number = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        expression_write(output, &qos, name, NULL, number ? number : json_string_value(value), NULL);
        free(number);
    }
    json_decref(object);
}
