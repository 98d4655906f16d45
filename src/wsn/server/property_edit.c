#include "wsn/server/property_edit.h"

#include "base/text.h"
#include "soapH.h"
#include "wsn/expression.h"
#include "wsn/server/property_document.h"

bool property_edit_fail(struct property_edit *edit, enum wsn_fault fault, const char *problem,
                        const char *uri, const char *name)
{
    edit->fault = fault;
    return error_set(&edit->error, ERROR_INVALID, "the property %.100s in \"%.200s\" %s", name, uri, problem);
}

static bool apply_delete(struct property_edit *edit, const struct xml_element *change)
{
    const char *text = xml_attribute(change, NULL, "ResourceProperty");
    if (!text)
        return error_set(&edit->error, ERROR_INVALID, "Delete needs a ResourceProperty attribute");
    struct namespaces *scope =
        expression_scope(change, text, wsn_target(edit->call)->services->wiring->prefixes);
    struct qname name;
    bool done = qname_resolve(&name, text, scope, &edit->error);
    namespaces_unref(scope);
    if (!done) {
        edit->fault = WSN_FAULT_PROPERTY_NAME;
        return false;
    }
    done = edit->remove(edit, name.uri, name.name);
    qname_fini(&name);
    return done;
}

static bool apply_change(struct property_edit *edit, const struct xml_element *change)
{
    if (text_equal(change->name, "Delete"))
        return apply_delete(edit, change);
    bool replaces = text_equal(change->name, "Update");
    if (!replaces && !text_equal(change->name, "Insert"))
        return error_set(&edit->error, ERROR_INVALID, "\"%.100s\" is no change; use Insert, Update or Delete",
                         change->name);
    if (!change->children || change->has_text)
        return error_set(&edit->error, ERROR_INVALID, "%s must hold the property's new value as elements",
                         change->name);

    XML_EACH_CHILD(value, change)
    if (replaces && !edit->remove(edit, value->uri, value->name))
        return false;
    XML_EACH_CHILD(value, change)
    if (!edit->add(edit, value))
        return false;
    return true;
}

static bool apply_document(struct property_edit *edit, const struct xml_element *document)
{
    if (document->next || !text_ends(document->name, "RP"))
        return error_set(&edit->error, ERROR_INVALID,
                         "give one document, with the root that GetResourcePropertyDocument returns");
    edit->clear(edit);
    XML_EACH_CHILD(value, document)
    if (!edit->is_read_only(edit, value) && !edit->add(edit, value))
        return false;
    return true;
}

static bool apply(struct property_edit *edit, const struct xml_element *operation)
{
    if (!operation->children)
        return error_set(&edit->error, ERROR_INVALID, "%s is empty", operation->name);
    if (text_equal(operation->name, "PutResourcePropertyDocument"))
        return apply_document(edit, operation->children);
    XML_EACH_CHILD(change, operation)
    if (!apply_change(edit, change))
        return false;
    return true;
}

bool property_edit_apply(struct property_edit *edit)
{
    edit->fault = WSN_FAULT_MODIFICATION;
    if (apply(edit, edit->call->envelope.operation))
        return true;
    wsn_refuse_as(edit->call, edit->fault, &edit->error);
    return false;
}

/* The reply shows what became of the properties that could not be written. The topics cannot, and are many.
 */
static void answer_put(struct call *call, const struct resource *resource)
{
    struct buffer document = {0};
    property_document_write(&document, call, resource, false);
    const struct _wsrp__PutResourcePropertyDocumentResponse response = {document.data};
    CALL_REPLY(call, wsrp, PutResourcePropertyDocumentResponse, &response);
    buffer_fini(&document);
}

static void answer_change(struct call *call, const struct resource *resource)
{
    (void)resource;
    const char *operation = wsn_target(call)->operation->name;
    if (text_starts(operation, "Insert"))
        CALL_REPLY_EMPTY(call, wsrp, InsertResourcePropertiesResponse);
    else if (text_starts(operation, "Update"))
        CALL_REPLY_EMPTY(call, wsrp, UpdateResourcePropertiesResponse);
    else if (text_starts(operation, "Delete"))
        CALL_REPLY_EMPTY(call, wsrp, DeleteResourcePropertiesResponse);
    else
        CALL_REPLY_EMPTY(call, wsrp, SetResourcePropertiesResponse);
}

static int edit_target(struct call *call, wsn_answer *answer)
{
    (wsn_target(call)->kind == WSN_BROKER ? property_edit_broker : property_edit_resource)(call, answer);
    return CALL_TAKEN;
}

int __wsnd__SetResourceProperties(struct soap *soap, struct _wsrp__SetResourceProperties *request,
                                  struct _wsrp__SetResourcePropertiesResponse *later)
{
    (void)request, (void)later;
    return edit_target(call_of(soap), answer_change);
}

int __wsnd__InsertResourceProperties(struct soap *soap, struct _wsrp__InsertResourceProperties *request,
                                     struct _wsrp__InsertResourcePropertiesResponse *later)
{
    (void)request, (void)later;
    return edit_target(call_of(soap), answer_change);
}

int __wsnd__UpdateResourceProperties(struct soap *soap, struct _wsrp__UpdateResourceProperties *request,
                                     struct _wsrp__UpdateResourcePropertiesResponse *later)
{
    (void)request, (void)later;
    return edit_target(call_of(soap), answer_change);
}

int __wsnd__DeleteResourceProperties(struct soap *soap, struct _wsrp__DeleteResourceProperties *request,
                                     struct _wsrp__DeleteResourcePropertiesResponse *later)
{
    (void)request, (void)later;
    return edit_target(call_of(soap), answer_change);
}

int __wsnd__PutResourcePropertyDocument(struct soap *soap, struct _wsrp__PutResourcePropertyDocument *request,
                                        struct _wsrp__PutResourcePropertyDocumentResponse *later)
{
    (void)request, (void)later;
    return edit_target(call_of(soap), answer_put);
}
