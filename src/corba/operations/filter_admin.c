/* Making filters, and attaching them and their callbacks. A filter that is destroyed while it is attached
 * counts as removed. */
#include "corba/operations/handlers.h"

#include "base/text.h"
#include "giop/typecode.h"

#define FILTER_NOT_FOUND "CosNotifyFilter/FilterNotFound"

enum {
    MOST_FILTERS = 128,
    MOST_CALLBACKS = 64
};

static const char *const mapping_members[] = {"priority_filter", "lifetime_filter"};

bool corba_create_filter(struct corba_call *call)
{
    const char *grammar = cdr_read_identifier(call->in);
    const char *topic = corba_text(call->object, "topic");
    struct auth *auth = call->service->wiring->auth;

    if (!text_equal(grammar, "EXTENDED_TCL") && !text_equal(grammar, "ETCL") && !text_equal(grammar, "TCL"))
        return corba_raise(call, "CosNotifyFilter/InvalidGrammar");
    if (!auth_allows(auth, identity_name(call->caller), GRANT_PUBLISH, topic) &&
        !corba_require_side(call, true))
        return false;
    struct corba_made made =
        corba_change_add(&call->change, call->variant, &call->lineage, identity_name(call->caller));
    if (call->variant == CORBA_MAPPING_FILTER)
        json_object_set_new(made.record, "default", corba_read_value(call->in));
    return corba_return(call, made.record, false);
}

/* A filter that lives in the caller's process would have to be called for every event. */
static struct corba_object *find_own_filter(struct corba_call *call, const struct ior *reference,
                                            enum corba_kind kind)
{
    struct corba_object *filter = corba_reference_resolve(call->service, reference);

    if (!filter || filter->kind != kind)
        corba_refuse(call, GIOP_BAD_PARAM,
                     "the filter must be one that a filter factory of this broker has made");
    else if (identity_require_owner(call->caller, filter->owner, call->operation->name, filter->key,
                                    &call->error) ||
             corba_fail(call))
        return filter;
    corba_object_unref(filter);
    return NULL;
}

static bool exists(const struct corba_call *call, const char *key)
{
    struct corba_object *object = corba_directory_find(call->service->directory, key);

    corba_object_unref(object);
    return object != NULL;
}

/* A new object of those that have not been destroyed. */
static json_t *attached_filters(const struct corba_call *call)
{
    json_t *all = corba_member(call->object, "filters");
    json_t *attached = json_object();

    for (void *each = json_object_iter(all); each; each = json_object_iter_next(all, each))
        if (exists(call, json_string_value(json_object_iter_value(each))))
            json_object_set_new(attached, json_object_iter_key(each),
                                json_copy(json_object_iter_value(each)));
    return attached;
}

static bool return_keys(struct corba_call *call, json_t *numbered)
{
    cdr_write_ulong(call->out, (uint32_t)json_object_size(numbered));
    for (void *each = json_object_iter(numbered); each; each = json_object_iter_next(numbered, each))
        cdr_write_ulong(call->out, (uint32_t)corba_key_number(json_object_iter_key(each)));
    return true;
}

bool corba_add_filter(struct corba_call *call)
{
    struct ior *reference = ior_read(call->in);
    struct corba_object *filter = find_own_filter(call, reference, CORBA_FILTER);
    json_t *record = corba_edit(call);
    json_t *attached = attached_filters(call);
    bool added = filter && (json_object_size(attached) < MOST_FILTERS ||
                            corba_refuse(call, GIOP_IMP_LIMIT, "a proxy or an admin may have %d filters",
                                         MOST_FILTERS));

    if (added) {
        int32_t number = corba_record_next_number(record);

        json_object_set_new(attached, corba_number_key(number).text, json_string(filter->key));
        cdr_write_ulong(call->out, (uint32_t)number);
    }
    json_object_set_new(record, "filters", attached);
    corba_object_unref(filter);
    ior_free(reference);
    return added;
}

bool corba_remove_filter(struct corba_call *call)
{
    struct corba_number_key number = corba_number_key((int32_t)cdr_read_ulong(call->in));

    return json_object_del(json_object_get(corba_edit(call), "filters"), number.text) == 0 ||
           corba_raise(call, FILTER_NOT_FOUND);
}

bool corba_get_filter(struct corba_call *call)
{
    struct corba_number_key number = corba_number_key((int32_t)cdr_read_ulong(call->in));
    const char *key = json_member_text(corba_member(call->object, "filters"), number.text);

    return exists(call, key) ? corba_return_key(call, key) : corba_raise(call, FILTER_NOT_FOUND);
}

bool corba_all_filters(struct corba_call *call)
{
    json_t *attached = attached_filters(call);

    return_keys(call, attached);
    json_decref(attached);
    return true;
}

bool corba_remove_filters(struct corba_call *call)
{
    json_object_del(corba_edit(call), "filters");
    return true;
}

bool corba_get_mapping(struct corba_call *call)
{
    return corba_return_key(call, corba_text(call->object, mapping_members[call->variant]));
}

bool corba_set_mapping(struct corba_call *call)
{
    struct ior *reference = ior_read(call->in);
    bool is_priority = call->variant == MAPPING_OF_PRIORITY;

    if (!reference) {
        json_object_del(corba_edit(call), mapping_members[call->variant]);
        return true;
    }
    struct corba_object *filter = find_own_filter(call, reference, CORBA_MAPPING_FILTER);
    bool fits = filter && (json_integer_value(json_object_get(corba_member(filter, "default"), "kind")) ==
                               (is_priority ? TK_SHORT : TK_ULONGLONG) ||
                           corba_refuse(call, GIOP_BAD_PARAM, "the filter's values must be of the type %s",
                                        is_priority ? "short" : "TimeBase::TimeT"));

    if (fits)
        json_object_set_new(corba_edit(call), mapping_members[call->variant], json_string(filter->key));
    corba_object_unref(filter);
    ior_free(reference);
    return fits;
}

bool corba_attach_callback(struct corba_call *call)
{
    struct ior *callback = NULL;

    if (json_object_size(corba_member(call->object, "callbacks")) >= MOST_CALLBACKS)
        return corba_refuse(call, GIOP_IMP_LIMIT, "a filter may have %d callbacks", MOST_CALLBACKS);
    if (!corba_read_peer(call, false, &callback))
        return false;
    json_t *record = corba_edit(call);
    int32_t number = corba_record_next_number(record);
    corba_record_set_reference(corba_record_part(record, "callbacks"), corba_number_key(number).text,
                               callback);
    cdr_write_ulong(call->out, (uint32_t)number);
    ior_free(callback);
    return true;
}

bool corba_detach_callback(struct corba_call *call)
{
    struct corba_number_key number = corba_number_key((int32_t)cdr_read_ulong(call->in));

    return json_object_del(json_object_get(corba_edit(call), "callbacks"), number.text) == 0 ||
           corba_raise(call, "CosNotifyFilter/CallbackNotFound");
}

bool corba_all_callbacks(struct corba_call *call)
{
    return return_keys(call, corba_member(call->object, "callbacks"));
}
