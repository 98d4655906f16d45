/* Changes a subscription's filter or policy in place, or a pull point's policy. */
#include "base/memory.h"
#include "base/text.h"
#include "wsn/server/property_document.h"
#include "wsn/server/property_edit.h"
#include "wsn/subscription_terms.h"

struct resource_edit {
    struct property_edit edit;
    struct subscription_terms terms;
    bool has_policy; /* as a property, of which there can be only one */
    bool filter_changed;
    bool policy_changed;
};

static struct resource_edit *own(struct property_edit *edit)
{
    return CONTAINER_OF(edit, struct resource_edit, edit);
}

static bool check_writable(struct property_edit *edit, const char *uri, const char *name)
{
    const struct property *property = property_declared(wsn_target(edit->call), uri, name);
    if (!property)
        return property_edit_fail(edit, WSN_FAULT_PROPERTY_NAME,
                                  "is not one of this resource's; a part of a filter goes inside Filter, and "
                                  "a policy inside SubscriptionPolicy",
                                  uri, name);
    return property->writable ||
           property_edit_fail(edit, WSN_FAULT_READ_ONLY,
                              "cannot be changed in this way; only a filter and a policy can", uri, name);
}

/* The kind of filter part that a draft's property stands for; NULL for Filter, which is all of them. */
static const char *kind_of(const char *uri, const char *name)
{
    return subscription_terms_kind_of(&(struct xml_element){.uri = uri, .name = name});
}

static void remove_policy(struct resource_edit *edit)
{
    edit->terms.policy = (struct qos_policy){0};
    edit->has_policy = false;
    edit->policy_changed = true;
    if (!wsn_target(edit->edit.call)->version->draft)
        edit->terms.raw = false;
}

static bool remove_property(struct property_edit *base, const char *uri, const char *name)
{
    struct resource_edit *edit = own(base);
    if (!check_writable(base, uri, name))
        return false;
    if (text_equal(name, "SubscriptionPolicy")) {
        remove_policy(edit);
    } else if (text_equal(name, "UseNotify")) {
        edit->terms.raw = false;
    } else {
        subscription_terms_remove(&edit->terms, kind_of(uri, name));
        edit->filter_changed = true;
    }
    return true;
}

static bool add_property(struct property_edit *base, const struct xml_element *value)
{
    struct resource_edit *edit = own(base);
    if (!check_writable(base, value->uri, value->name))
        return false;
    if (text_equal(value->name, "UseNotify"))
        return subscription_terms_read_quality(&edit->terms, value, &base->error);

    bool is_policy = text_equal(value->name, "SubscriptionPolicy");
    const char *kind = kind_of(value->uri, value->name);
    if (is_policy ? edit->has_policy : subscription_terms_have(&edit->terms, kind))
        return property_edit_fail(base, WSN_FAULT_MODIFICATION, "has a value already; use Update", value->uri,
                                  value->name);
    if (is_policy) {
        edit->has_policy = edit->policy_changed = true;
        return subscription_terms_read_policy(&edit->terms, value, &base->error);
    }
    edit->filter_changed = true;
    return (kind ? subscription_terms_read_part : subscription_terms_read_filter)(&edit->terms, value,
                                                                                  &base->error);
}

static void clear_properties(struct property_edit *base)
{
    struct resource_edit *edit = own(base);
    remove_policy(edit);
    if (wsn_target(base->call)->version->draft) {
        /* Their document has no place for a type or a producer, so leaving those out says nothing. */
        subscription_terms_remove(&edit->terms, "topic");
        subscription_terms_remove(&edit->terms, "precondition");
        subscription_terms_remove(&edit->terms, "selector");
    } else {
        subscription_terms_remove(&edit->terms, NULL);
    }
    edit->terms.raw = false;
    edit->filter_changed = wsn_target(base->call)->kind == RESOURCE_SUBSCRIPTION;
}

static bool is_read_only(struct property_edit *edit, const struct xml_element *value)
{
    const struct property *property = property_declared(wsn_target(edit->call), value->uri, value->name);
    return property && !property->writable;
}

/* Whether `policy` has all that are in force, but for those that a client of 1.0 does not know. */
static bool is_written_back(const json_t *policy, json_t *in_force)
{
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach (in_force, name, value)
        if (!json_object_get(policy, name) && !text_equal(name, "SoapAction") &&
            !text_equal(name, "MaxAttempts") && !text_equal(name, "StartFrom"))
            return false;
    return true;
}

/* A client changes one policy by reading all that are in force and writing them back. Those that the resource
 * only inherits must go on following their defaults. */
static json_t *policy_to_store(const struct qos_policy *given, const struct resource *resource)
{
    json_t *policy = qos_policy_to_json(given);
    json_t *in_force = qos_policy_to_json(resource->policy);
    json_t *record = resource_record(resource);
    bool written_back = is_written_back(policy, in_force);
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach (in_force, name, value)
        if (written_back && json_equal(value, json_object_get(policy, name)) &&
            !json_object_get(json_object_get(record, "policy"), name))
            json_object_del(policy, name);
    json_decref(record);
    json_decref(in_force);
    return policy;
}

/* A camera's port has members of its own in the stored form, and its clients know only one dialect. */
static void patch_form(json_t *patch, const struct resource *resource, struct consumer_form *form,
                       const struct subscription_terms *terms)
{
    json_t *stored = resource_form(resource);
    form->raw = terms->raw;
    if (!json_object_get(stored, "camera"))
        form->dialect = terms->dialect;
    json_object_update_new(stored, consumer_form_to_json(form));
    json_object_set_new(patch, "form", stored);
    json_object_set_new(patch, "single", json_boolean(consumer_form_is_single(form)));
}

/* `form` is zeroed if WS-Notification did not make the resource. Returns NULL after refusing the call. */
static json_t *make_patch(struct resource_edit *edit, const struct resource *resource,
                          struct consumer_form *form)
{
    struct call *call = edit->edit.call;
    struct error *error = &edit->edit.error;
    const struct subscription_terms *terms = &edit->terms;
    bool can_be_raw = form->version && form->format == FORMAT_SOAP && !resource->pull_point;
    bool sound =
        !terms->raw || can_be_raw ||
        error_set(error, ERROR_INVALID, "this %s cannot deliver raw messages", resource_noun(resource->kind));
    if (sound && edit->filter_changed && !subscription_terms_have(terms, "topic"))
        sound = identity_require_subscribe(call->caller, NULL, error) &&
                (!form->version || subscription_terms_default_topics(&edit->terms, form->version, error));
    if (!sound) {
        wsn_refuse_as(call, WSN_FAULT_MODIFICATION, error);
        return NULL;
    }

    json_t *patch = json_object();
    if (edit->filter_changed)
        json_object_set_new(patch, "filter", json_deep_copy(terms->filter));
    if (edit->policy_changed)
        json_object_set_new(patch, "policy", policy_to_store(&terms->policy, resource));
    if (form->version && (form->raw != terms->raw || form->dialect != terms->dialect))
        patch_form(patch, resource, form, terms);
    return patch;
}

void property_edit_resource(struct call *call, wsn_answer *answer)
{
    const struct wsn_target *target = wsn_target(call);
    struct resource *resource = wsn_expect_resource(call, target->kind);
    if (!resource)
        return;
    json_t *record = resource_record(resource);
    struct consumer_form form;
    consumer_form_from_json(
        &form, resource->kind == RESOURCE_SUBSCRIPTION ? json_object_get(record, "form") : NULL, NULL);

    struct resource_edit edit = {
        .edit = {.call = call,
                 .remove = remove_property,
                 .add = add_property,
                 .clear = clear_properties,
                 .is_read_only = is_read_only},
        .has_policy = true,
    };
    subscription_terms_init(&edit.terms, target->services->settings, target->services->wiring->prefixes,
                            &target->services->leniency);
    edit.terms.check_topics = wsn_check_subscribe;
    edit.terms.context = call;
    edit.terms.raw = form.raw;
    edit.terms.dialect = form.dialect;
    json_array_extend(edit.terms.filter, json_object_get(record, "filter"));

    json_t *patch = property_edit_apply(&edit.edit) ? make_patch(&edit, resource, &form) : NULL;
    if (patch)
        wsn_update_take(call, resource->kind, patch, answer);
    subscription_terms_fini(&edit.terms);
    consumer_form_fini(&form);
    json_decref(record);
    resource_unref(resource);
}
