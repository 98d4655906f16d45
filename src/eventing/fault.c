#include "eventing/fault.h"

#include "base/memory.h"
#include "base/text.h"
#include "filter/selector.h"

struct subcode {
    enum eventing_fault named;
    enum error_code code;
    const char *draft;
    const char *standard;
    void (*write_detail)(struct buffer *detail, const struct eventing_version *version);
};

static void write_formats(struct buffer *detail, const struct eventing_version *version)
{
    const char *name = version->draft ? "SupportedDeliveryMode" : "SupportedDeliveryFormat";
    buffer_printf(detail, "<wse:%s>%s</wse:%s>", name, version->unwrapped, name);
    if (version->wrapped)
        buffer_printf(detail, "<wse:%s>%s</wse:%s>", name, version->wrapped, name);
}

static void write_dialects(struct buffer *detail, const struct eventing_version *version)
{
    const char *const dialects[] = {version->draft ? SELECTOR_DIALECT_XPATH : EVENTING_XPATH_2011,
                                    SELECTOR_DIALECT_CONSTRAINT,
                                    TOPIC_DIALECT_SIMPLE_URI,
                                    TOPIC_DIALECT_CONCRETE_URI,
                                    TOPIC_DIALECT_FULL_URI,
                                    DPWS_ACTION_DIALECT};
    for (size_t i = 0; i < COUNT_OF(dialects); i++)
        buffer_printf(detail, "<wse:SupportedDialect>%s</wse:SupportedDialect>", dialects[i]);
}

#define NAMED(name) EVENTING_FAULT_##name, ERROR_NONE
#define BY_CODE(code) EVENTING_FAULT_BY_CODE, code
#define UNKNOWN_FILTER                                                                                       \
    "wse:FilteringRequestedUnavailable", "wse:FilteringRequestedUnavailable", write_dialects
#define BAD_FILTER "wse:InvalidMessage", "wse:CannotProcessFilter", NULL

static const struct subcode subcodes[] = {
    {NAMED(NO_DELIVERY), "wse:InvalidMessage", "wse:NoDeliveryMechanismEstablished", NULL},
    {NAMED(FORMAT), "wse:DeliveryModeRequestedUnavailable", "wse:DeliveryFormatRequestedUnavailable",
     write_formats},
    {NAMED(REFERENCE), "wse:InvalidMessage", "wse:UnusableEPR", NULL},
    {BY_CODE(ERROR_NOT_FOUND), "wsa:DestinationUnreachable", "wse:UnknownSubscription", NULL},
    {BY_CODE(ERROR_TERMINATION_TIME), "wse:InvalidExpirationTime", "wse:UnsupportedExpirationValue", NULL},
    {BY_CODE(ERROR_TOPIC_DIALECT), UNKNOWN_FILTER},
    {BY_CODE(ERROR_FILTER), UNKNOWN_FILTER},
    {BY_CODE(ERROR_TOPIC_EXPRESSION), BAD_FILTER},
    {BY_CODE(ERROR_TOPIC_NOT_SUPPORTED), BAD_FILTER},
    {BY_CODE(ERROR_SELECTOR), BAD_FILTER},
    {BY_CODE(ERROR_PRECONDITION), BAD_FILTER},
};

static const struct subcode *find_subcode(enum eventing_fault named, enum error_code code)
{
    for (size_t i = 0; i < COUNT_OF(subcodes); i++)
        if (subcodes[i].named == named && (subcodes[i].code == ERROR_NONE || subcodes[i].code == code))
            return &subcodes[i];
    return NULL;
}

/* Only 2004/08 has subcodes for "anything else". */
static const char *last_resort(const struct eventing_target *eventing, enum fault_code code)
{
    if (!eventing->version->draft)
        return NULL;
    if (code == FAULT_SENDER)
        return "wse:InvalidMessage";
    return text_equal(eventing->target.operation->name, "Renew") ? "wse:UnableToRenew"
                                                                 : "wse:EventSourceUnableToProcess";
}

void eventing_refuse_as(struct call *call, enum eventing_fault named, const struct error *error)
{
    if (error->code == ERROR_UNAUTHENTICATED || error->code == ERROR_FORBIDDEN) {
        call_refuse(call, error);
        return;
    }
    const struct eventing_target *eventing = eventing_target(call);
    const struct eventing_version *version = eventing->version;
    const struct subcode *subcode = find_subcode(named, error->code);
    struct buffer detail = {0};
    if (subcode && subcode->write_detail)
        subcode->write_detail(&detail, version);

    struct fault fault = fault_of_error(error);
    if (subcode)
        fault.subcode = version->draft ? subcode->draft : subcode->standard;
    else
        fault.subcode = last_resort(eventing, fault.code);
    fault.detail = detail.data;
    fault.action = version->fault_action;
    fault.status = 0; /* generated clients read a fault under no other */
    call_fault(call, &fault);
    buffer_fini(&detail);
}

void eventing_refuse(struct call *call, const struct error *error)
{
    eventing_refuse_as(call, EVENTING_FAULT_BY_CODE, error);
}
