#include "corba/operations/interfaces.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(INTERFACE_COUNT <= 64, "a set of interfaces is one word");

static const struct {
    const char *id;
    uint64_t bases;
} table[INTERFACE_COUNT] = {
#define INTERFACE(identifier, name, bases) {CORBA_OMG_ID(name), bases},
#include "corba/operations/interfaces.def"
#undef INTERFACE
};

static bool has(const json_t *record, const char *flag)
{
    return json_is_true(json_object_get(record, flag));
}

/* The proxies of each form stand together in the table: push and pull consumer, push and pull supplier. */
static enum corba_interface interface_of_proxy(const json_t *record, bool is_supplier)
{
    enum corba_form form = corba_record_form(record);
    unsigned place = 2U * is_supplier + has(record, "pull");

    if (form == CORBA_TYPED && !has(record, "plain"))
        return is_supplier ? INTERFACE_TYPED_PROXY_PUSH_SUPPLIER : INTERFACE_TYPED_PROXY_PUSH_CONSUMER;
    if (form == CORBA_TYPED && !is_supplier)
        return INTERFACE_TYPED_EVENT_PROXY_PUSH_CONSUMER;
    return place + (has(record, "plain") ? INTERFACE_EVENT_PROXY_PUSH_CONSUMER
                                         : INTERFACE_PROXY_PUSH_CONSUMER + 4U * form);
}

/* The most derived one; INTERFACE_COUNT for the application's own. */
static enum corba_interface interface_of(const json_t *record, bool typed, bool facet)
{
    enum corba_kind kind = corba_record_kind(record);

    switch (kind) {
    case CORBA_FACTORY:
        return facet ? INTERFACE_TYPED_FACTORY : INTERFACE_FACTORY;
    case CORBA_CHANNEL:
        return facet ? INTERFACE_FILTER_FACTORY : typed ? INTERFACE_TYPED_CHANNEL : INTERFACE_CHANNEL;
    case CORBA_CONSUMER_ADMIN:
        return typed ? INTERFACE_TYPED_CONSUMER_ADMIN : INTERFACE_CONSUMER_ADMIN;
    case CORBA_SUPPLIER_ADMIN:
        return typed ? INTERFACE_TYPED_SUPPLIER_ADMIN : INTERFACE_SUPPLIER_ADMIN;
    case CORBA_FILTER:
        return INTERFACE_FILTER;
    case CORBA_MAPPING_FILTER:
        return INTERFACE_MAPPING_FILTER;
    default:
        return facet ? INTERFACE_COUNT : interface_of_proxy(record, kind == CORBA_PROXY_SUPPLIER);
    }
}

uint64_t corba_interfaces_of(const struct corba_lineage *lineage, const struct corba_object *object,
                             bool facet)
{
    const struct corba_object *channel = lineage->channel;
    enum corba_interface own = interface_of(object->record, channel && corba_flag(channel, "typed"), facet);

    if (own == INTERFACE_COUNT)
        return 0;
    uint64_t interfaces = UINT64_C(1) << own;
    if (channel && corba_flag(channel, "configured") && !corba_is_proxy(object))
        interfaces |= UINT64_C(1) << interface_of(object->record, true, facet);
    for (size_t i = INTERFACE_COUNT; i-- > 0;)
        if (interfaces >> i & 1)
            interfaces |= table[i].bases;
    return interfaces;
}

bool corba_interfaces_include(uint64_t interfaces, const char *id)
{
    for (size_t i = 0; i < INTERFACE_COUNT; i++)
        if (text_equal(table[i].id, id))
            return interfaces >> i & 1;
    /* The application's interface may derive from any other. */
    return !interfaces || text_equal(id, CORBA_OMG_ID("CORBA/Object"));
}

struct ior *corba_reference_new(const struct corba_service *service, const json_t *record,
                                const struct corba_object *channel, bool facet)
{
    enum corba_interface interface =
        interface_of(record, has(channel ? channel->record : record, "typed"), facet);
    const char *own = json_member_text(record, "interface");
    const char *id = interface != INTERFACE_COUNT ? table[interface].id
                     : own && strchr(own, ':')    ? own
                                                  : CORBA_OMG_ID("CORBA/Object");
    char *key = interface == INTERFACE_TYPED_FACTORY
                    ? text_duplicate(CORBA_TYPED_FACTORY_KEY)
                    : text_format("%s%s", json_member_text(record, "key"), facet ? CORBA_FACET_SUFFIX : "");
    struct ior *reference = ior_new(id, &service->address, key, strlen(key));

    free(key);
    return reference;
}

struct corba_object *corba_key_resolve(const struct corba_service *service, const char *key, size_t size,
                                       bool *facet)
{
    if (memchr(key, '\0', size))
        return NULL;
    char *text = memory_copy(key, size);
    bool is_typed_factory = text_equal(text, CORBA_TYPED_FACTORY_KEY);
    bool has_suffix = text_ends(text, CORBA_FACET_SUFFIX);

    if (has_suffix)
        text[size - strlen(CORBA_FACET_SUFFIX)] = '\0';
    struct corba_object *object =
        corba_directory_find(service->directory, is_typed_factory ? CORBA_FACTORY_KEY : text);
    free(text);
    *facet = is_typed_factory || has_suffix;
    if (!object || !has_suffix || object->kind == CORBA_CHANNEL ||
        (object->kind == CORBA_PROXY_CONSUMER && object->form == CORBA_TYPED))
        return object;
    corba_object_unref(object);
    return NULL;
}

struct corba_object *corba_reference_resolve(const struct corba_service *service, const struct ior *reference)
{
    bool facet = false;

    return reference && reference->endpoint_count
               ? corba_key_resolve(service, reference->endpoints[0].key, reference->endpoints[0].key_size,
                                   &facet)
               : NULL;
}
