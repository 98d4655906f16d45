/* The operations that read resource properties. They run on the pool, since the broker's document can list
 * every topic, and a query can be costly. */
#include "base/memory.h"
#include "base/text.h"
#include "filter/selector.h"
#include "soapH.h"
#include "wsn/expression.h"
#include "wsn/server/fault.h"
#include "wsn/server/property_document.h"
#include "xml/capture.h"

enum {
    MAX_NAMES = 1000
};

struct property_read {
    struct job job;
    struct call *call;
    struct resource *resource;                                                      /* NULL for the broker */
    bool (*select)(struct property_read *retrieval, const struct buffer *document); /* NULL takes it whole */
    void (*answer)(struct call *call, char *content);

    struct buffer content;
    bool failed;
    enum wsn_fault fault;
    struct error error;
};

static bool is_property(const struct xml_element *element, void *context)
{
    (void)context;
    return element->depth == 1;
}

static bool refuse_name(struct property_read *retrieval, const struct xml_element *root,
                        const struct qname *name)
{
    const char *noun = retrieval->resource ? resource_noun(wsn_target(retrieval->call)->kind) : "broker";
    const struct xml_element *same_name = xml_child(root, NULL, name->name);
    if (same_name)
        return error_set(&retrieval->error, ERROR_INVALID,
                         "the %s has no property %.100s in \"%.200s\"; did you mean {%s}%s?", noun,
                         name->name, name->uri, same_name->uri, same_name->name);
    return error_set(&retrieval->error, ERROR_INVALID,
                     "the %s has no property %.100s in \"%.200s\"; GetResourcePropertyDocument lists them",
                     noun, name->name, name->uri);
}

static bool select_named(struct property_read *retrieval, const struct xml_element *root,
                         const struct xml_element *request)
{
    const struct wsn_target *target = wsn_target(retrieval->call);
    struct namespaces *scope = expression_scope(request, request->text, target->services->wiring->prefixes);
    struct qname name;
    bool resolved = qname_resolve(&name, request->text, scope, &retrieval->error);
    namespaces_unref(scope);
    if (!resolved)
        return false;

    const struct xml_element *property = xml_child(root, name.uri, name.name);
    bool known =
        property || property_declared(target, name.uri, name.name) || refuse_name(retrieval, root, &name);
    for (; property; property = xml_next(property, name.uri, name.name))
        xml_capture(&retrieval->content, property);
    qname_fini(&name);
    return known;
}

static bool select_names(struct property_read *retrieval, const struct buffer *document)
{
    const struct xml_element *operation = retrieval->call->envelope.operation;
    if (operation->child_count > MAX_NAMES)
        return error_set(&retrieval->error, ERROR_TOO_LARGE, "ask for at most %d properties at once",
                         MAX_NAMES);
    const struct xml_scan_options options = {
        .is_opaque = is_property, .max_attributes = document->size, .max_nodes = document->size};
    struct xml_tree *tree = xml_scan(document->data, document->size, &options, &retrieval->error);
    if (!tree)
        return false;

    retrieval->fault = WSN_FAULT_PROPERTY_NAME;
    size_t limit =
        document->size + (size_t)wsn_target(retrieval->call)->services->settings->limits_max_body_size;
    bool found = operation->children || select_named(retrieval, xml_tree_root(tree), operation);
    for (const struct xml_element *name = operation->children; found && name; name = name->next)
        found = select_named(retrieval, xml_tree_root(tree), name) &&
                (retrieval->content.size <= limit ||
                 error_set(&retrieval->error, ERROR_TOO_LARGE,
                           "the reply would be too large; ask for each property once"));
    xml_tree_free(tree);
    return found;
}

static struct selector *compile_query(struct property_read *retrieval, const struct settings *settings)
{
    const struct xml_element *element =
        xml_child(retrieval->call->envelope.operation, NULL, "QueryExpression");
    retrieval->fault = WSN_FAULT_QUERY_EXPRESSION;
    if (!element || xml_next(element, element->uri, element->name)) {
        error_set(&retrieval->error, ERROR_INVALID,
                  "QueryResourceProperties needs a QueryExpression, and only one");
        return NULL;
    }
    const char *dialect = expression_dialect(element);
    if (dialect && !text_equal(dialect, SELECTOR_DIALECT_XPATH)) {
        retrieval->fault = WSN_FAULT_QUERY_DIALECT;
        error_set(&retrieval->error, ERROR_UNSUPPORTED,
                  "the Dialect \"%.200s\" is not known; use " SELECTOR_DIALECT_XPATH, dialect);
        return NULL;
    }
    struct expression expression;
    if (!expression_read(&expression, element, settings,
                         wsn_target(retrieval->call)->services->wiring->prefixes, ERROR_INVALID,
                         &retrieval->error))
        return NULL;
    struct selector *query = selector_compile(dialect, element->text, expression.scope, &retrieval->error);
    expression_fini(&expression);
    return query;
}

static bool select_by_query(struct property_read *retrieval, const struct buffer *document)
{
    const struct settings *settings = wsn_target(retrieval->call)->services->settings;
    /* Each query that is still waiting could hold up the stop for a second. */
    if (broker_is_draining(wsn_target(retrieval->call)->services->wiring->broker)) {
        retrieval->fault = WSN_FAULT_BY_CODE;
        return error_set(&retrieval->error, ERROR_UNAVAILABLE, "the broker is stopping; try again");
    }
    struct selector *query = compile_query(retrieval, settings);
    if (!query)
        return false;
    retrieval->fault = WSN_FAULT_BY_CODE;
    struct evaluator *evaluator = evaluator_new(settings);
    struct event event;
    event_init(&event, document->data, document->size, retrieval->call->received);
    bool done = selector_query(query, evaluator, &event, BUDGET_POOL, &retrieval->content, &retrieval->error);
    event_fini(&event);
    evaluator_free(evaluator);
    selector_unref(query);
    return done;
}

static bool names_topics(const struct xml_element *request)
{
    char *qname = text_trimmed(request->text, strlen(request->text));
    const char *name = strchr(qname, ':') ? strchr(qname, ':') + 1 : qname;
    bool names =
        text_equal(name, "TopicSet") || text_equal(name, "TopicExpression") || text_equal(name, "Topic");
    free(qname);
    return names;
}

/* The topics are most of the document, so it is written without them where that gives the same answer. */
static bool may_read_topics(const struct property_read *retrieval)
{
    const struct xml_element *operation = retrieval->call->envelope.operation;
    bool may_read = retrieval->select == select_by_query || names_topics(operation);
    for (const struct xml_element *name = operation->children; !may_read && name; name = name->next)
        may_read = names_topics(name);
    return may_read;
}

static void read_properties(struct job *job)
{
    struct property_read *retrieval = CONTAINER_OF(job, struct property_read, job);
    if (!retrieval->select) {
        property_document_write(&retrieval->content, retrieval->call, retrieval->resource, true);
        return;
    }
    struct buffer document = {0};
    property_document_write(&document, retrieval->call, retrieval->resource, may_read_topics(retrieval));
    retrieval->failed = !retrieval->select(retrieval, &document);
    buffer_fini(&document);
}

static void finish_reading(struct job *job)
{
    struct property_read *retrieval = CONTAINER_OF(job, struct property_read, job);
    if (retrieval->failed)
        wsn_refuse_as(retrieval->call, retrieval->fault, &retrieval->error);
    else
        retrieval->answer(retrieval->call, gsoap_text(buffer_text(&retrieval->content)));
    resource_unref(retrieval->resource);
    buffer_fini(&retrieval->content);
    free(retrieval);
}

static int start_reading(struct call *call, bool (*select)(struct property_read *, const struct buffer *),
                         void (*answer)(struct call *, char *))
{
    const struct wsn_target *target = wsn_target(call);
    struct resource *resource = NULL;
    if (target->kind != WSN_BROKER && !(resource = wsn_expect_resource(call, target->kind)))
        return CALL_TAKEN;
    struct property_read *retrieval = memory_new(sizeof *retrieval);
    retrieval->job.work = read_properties;
    retrieval->job.done = finish_reading;
    retrieval->call = call;
    retrieval->resource = resource;
    retrieval->select = select;
    retrieval->answer = answer;
    if (select == select_by_query)
        pool_submit_costly(target->services->wiring->pool, identity_name(call->caller), call->request->loop,
                           &retrieval->job);
    else
        pool_submit(target->services->wiring->pool, call->request->loop, &retrieval->job);
    return CALL_TAKEN;
}

static void answer_get(struct call *call, char *content)
{
    const struct _wsrp__GetResourcePropertyResponse response = {1, &content};
    CALL_REPLY(call, wsrp, GetResourcePropertyResponse, &response);
}

int __wsnd__GetResourceProperty(struct soap *soap, char *request,
                                struct _wsrp__GetResourcePropertyResponse *later)
{
    (void)request, (void)later;
    return start_reading(call_of(soap), select_names, answer_get);
}

static void answer_get_multiple(struct call *call, char *content)
{
    const struct _wsrp__GetMultipleResourcePropertiesResponse response = {1, &content};
    CALL_REPLY(call, wsrp, GetMultipleResourcePropertiesResponse, &response);
}

int __wsnd__GetMultipleResourceProperties(struct soap *soap,
                                          struct _wsrp__GetMultipleResourceProperties *request,
                                          struct _wsrp__GetMultipleResourcePropertiesResponse *later)
{
    (void)request, (void)later;
    return start_reading(call_of(soap), select_names, answer_get_multiple);
}

static void answer_document(struct call *call, char *content)
{
    const struct _wsrp__GetResourcePropertyDocumentResponse response = {content};
    CALL_REPLY(call, wsrp, GetResourcePropertyDocumentResponse, &response);
}

int __wsnd__GetResourcePropertyDocument(struct soap *soap, struct _wsrp__GetResourcePropertyDocument *request,
                                        struct _wsrp__GetResourcePropertyDocumentResponse *later)
{
    (void)request, (void)later;
    return start_reading(call_of(soap), NULL, answer_document);
}

static void answer_query(struct call *call, char *content)
{
    const struct _wsrp__QueryResourcePropertiesResponse response = {.__size = 1, .__any = &content};
    CALL_REPLY(call, wsrp, QueryResourcePropertiesResponse, &response);
}

int __wsnd__QueryResourceProperties(struct soap *soap, struct _wsrp__QueryResourceProperties *request,
                                    struct _wsrp__QueryResourcePropertiesResponse *later)
{
    (void)request, (void)later;
    return start_reading(call_of(soap), select_by_query, answer_query);
}
