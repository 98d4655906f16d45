#include "wsn/server/fault.h"

#include "base/memory.h"
#include "base/text.h"
#include "soapH.h"
#include "wsn/server/lease.h"
#include "wsn/subscription_terms.h"
#include "xml/escape.h"
#include "xml/times.h"

/* What follows the Description. */
enum shape {
    PLAIN,
    NAMES_FILTER,
    NAMES_UNKNOWN_POLICY,
    NAMES_UNSUPPORTED_POLICY,
    TIME_RANGE,
    CHANGE_FAILURE
};

struct typed_fault {
    const char *operations; /* those that it may answer, each followed by a space; NULL for all */
    enum error_code code;   /* ERROR_NONE for any */
    enum wsn_fault named;
    enum shape shape;
    const char *tag;       /* in 1.3 */
    const char *draft_tag; /* NULL if the drafts have none; a leading ":" takes the operation's prefix */
};

#define ON_TOPICS "Notify Subscribe GetCurrentMessage RegisterPublisher "
#define CHANGES                                                                                              \
    "SetResourceProperties InsertResourceProperties UpdateResourceProperties DeleteResourceProperties "
#define BY_CODE(code) code, WSN_FAULT_BY_CODE
#define NAMED(name) ERROR_NONE, WSN_FAULT_##name
#define OTHERWISE ERROR_NONE, WSN_FAULT_BY_CODE
#define BOTH(tag) tag, tag

/* The first row that fits is taken, so each operation's fault of last resort comes at the end. */
static const struct typed_fault typed_faults[] = {
    {NULL, NAMED(NO_CURRENT_MESSAGE), PLAIN, BOTH("wsnt:NoCurrentMessageOnTopicFault")},
    {NULL, NAMED(REGISTRATION_REJECTED), PLAIN, "wsbr:PublisherRegistrationRejectedFault", NULL},
    {NULL, NAMED(TIME_CHANGE_REJECTED), PLAIN, BOTH("wsrl:TerminationTimeChangeRejectedFault")},
    {"GetResourceProperty GetMultipleResourceProperties " CHANGES, NAMED(PROPERTY_NAME), PLAIN,
     BOTH("wsrp:InvalidResourcePropertyQNameFault")},
    {NULL, NAMED(QUERY_DIALECT), PLAIN, BOTH("wsrp:UnknownQueryExpressionDialectFault")},
    {NULL, NAMED(QUERY_EXPRESSION), PLAIN, BOTH("wsrp:InvalidQueryExpressionFault")},
    {CHANGES, NAMED(READ_ONLY), CHANGE_FAILURE, BOTH("wsrp:UnableToModifyResourcePropertyFault")},
    {CHANGES, NAMED(MODIFICATION), CHANGE_FAILURE, "wsrp:InvalidModificationFault",
     "wsrp:InvalidSetResourcePropertiesRequestContentFault"},

    {NULL, BY_CODE(ERROR_NOT_FOUND), PLAIN, "wsr:ResourceUnknownFault", ":ResourceUnknownFault"},
    {"Notify Subscribe GetCurrentMessage ", BY_CODE(ERROR_TOPIC_DIALECT), PLAIN,
     "wsnt:TopicExpressionDialectUnknownFault", "wsnt:TopicPathDialectUnknownFault"},
    {"Notify GetCurrentMessage ", BY_CODE(ERROR_TOPIC_MULTIPLE), PLAIN, "wsnt:MultipleTopicsSpecifiedFault",
     NULL},
    {ON_TOPICS, BY_CODE(ERROR_TOPIC_DIALECT), PLAIN, "wsnt:InvalidTopicExpressionFault",
     ":InvalidTopicExpressionFault"},
    {ON_TOPICS, BY_CODE(ERROR_TOPIC_MULTIPLE), PLAIN, "wsnt:InvalidTopicExpressionFault",
     ":InvalidTopicExpressionFault"},
    {ON_TOPICS, BY_CODE(ERROR_TOPIC_EXPRESSION), PLAIN, "wsnt:InvalidTopicExpressionFault",
     ":InvalidTopicExpressionFault"},
    {ON_TOPICS, BY_CODE(ERROR_TOPIC_NOT_SUPPORTED), PLAIN, "wsnt:TopicNotSupportedFault",
     ":TopicNotSupportedFault"},
    {"Subscribe ", BY_CODE(ERROR_FILTER), NAMES_FILTER, "wsnt:InvalidFilterFault", NULL},
    {"Subscribe ", BY_CODE(ERROR_SELECTOR), PLAIN, "wsnt:InvalidMessageContentExpressionFault", NULL},
    {"Subscribe ", BY_CODE(ERROR_PRECONDITION), PLAIN, "wsnt:InvalidProducerPropertiesExpressionFault", NULL},
    {"Notify Subscribe ", BY_CODE(ERROR_POLICY_UNKNOWN), NAMES_UNKNOWN_POLICY,
     "wsnt:UnrecognizedPolicyRequestFault", NULL},
    {"Notify Subscribe ", BY_CODE(ERROR_POLICY_UNSUPPORTED), NAMES_UNSUPPORTED_POLICY,
     "wsnt:UnsupportedPolicyRequestFault", NULL},
    {"Subscribe RegisterPublisher ", BY_CODE(ERROR_TERMINATION_TIME), TIME_RANGE,
     "wsnt:UnacceptableInitialTerminationTimeFault", NULL},
    {"Renew ", BY_CODE(ERROR_TERMINATION_TIME), TIME_RANGE, "wsnt:UnacceptableTerminationTimeFault", NULL},
    {"Destroy SetTerminationTime GetResourceProperty GetMultipleResourceProperties "
     "GetResourcePropertyDocument QueryResourceProperties PutResourcePropertyDocument " CHANGES,
     BY_CODE(ERROR_UNAVAILABLE), PLAIN, "wsr:ResourceUnavailableFault", NULL},

    {"Subscribe ", OTHERWISE, PLAIN, BOTH("wsnt:SubscribeCreationFailedFault")},
    {"Unsubscribe ", OTHERWISE, PLAIN, "wsnt:UnableToDestroySubscriptionFault", NULL},
    {"PauseSubscription ", OTHERWISE, PLAIN, BOTH("wsnt:PauseFailedFault")},
    {"ResumeSubscription ", OTHERWISE, PLAIN, BOTH("wsnt:ResumeFailedFault")},
    {"CreatePullPoint ", OTHERWISE, PLAIN, "wsnt:UnableToCreatePullPointFault", NULL},
    {"GetMessages ", OTHERWISE, PLAIN, "wsnt:UnableToGetMessagesFault", NULL},
    {"DestroyPullPoint ", OTHERWISE, PLAIN, "wsnt:UnableToDestroyPullPointFault", NULL},
    {"RegisterPublisher ", OTHERWISE, PLAIN, BOTH("wsbr:PublisherRegistrationFailedFault")},
    {"DestroyRegistration ", OTHERWISE, PLAIN, "wsbr:ResourceNotDestroyedFault", NULL},
    {"Destroy ", OTHERWISE, PLAIN, BOTH("wsrl:ResourceNotDestroyedFault")},
    {"SetTerminationTime ", OTHERWISE, PLAIN, BOTH("wsrl:UnableToSetTerminationTimeFault")},
    {"QueryResourceProperties ", OTHERWISE, PLAIN, BOTH("wsrp:QueryEvaluationErrorFault")},
    {"SetResourceProperties ", OTHERWISE, CHANGE_FAILURE, BOTH("wsrp:SetResourcePropertyRequestFailedFault")},
    {"InsertResourceProperties ", OTHERWISE, CHANGE_FAILURE,
     "wsrp:InsertResourcePropertiesRequestFailedFault", NULL},
    {"UpdateResourceProperties ", OTHERWISE, CHANGE_FAILURE,
     "wsrp:UpdateResourcePropertiesRequestFailedFault", NULL},
    {"DeleteResourceProperties ", OTHERWISE, CHANGE_FAILURE,
     "wsrp:DeleteResourcePropertiesRequestFailedFault", NULL},
    {"PutResourcePropertyDocument ", OTHERWISE, CHANGE_FAILURE,
     "wsrp:UnableToPutResourcePropertyDocumentFault", NULL},
};

static bool is_listed(const char *list, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = list; *at; at = strchr(at, ' ') + 1)
        if (strncmp(at, word, size) == 0 && at[size] == ' ')
            return true;
    return false;
}

static const struct typed_fault *find_fault(const struct wsn_target *target, enum wsn_fault named,
                                            enum error_code code)
{
    for (size_t i = 0; i < COUNT_OF(typed_faults); i++) {
        const struct typed_fault *fault = &typed_faults[i];
        if ((fault->named == WSN_FAULT_BY_CODE || fault->named == named) &&
            (fault->code == ERROR_NONE || fault->code == code) &&
            (!fault->operations || is_listed(fault->operations, target->operation->name)) &&
            (!target->version->draft || fault->draft_tag))
            return fault;
    }
    return NULL;
}

/* The members that every fault's generated struct begins with. */
#define BASE(fault) (fault)->Timestamp, NULL, 1, (fault)->Description

enum {
    MAX_NAMED = 16
};

/* The element's QName, with a prefix that is declared on the next element to be written. */
static char *declare_name(struct soap *soap, const struct xml_element *element, int number)
{
    if (!*element->uri)
        return text_duplicate(element->name);
    char *attribute = text_format("xmlns:refused%d", number);
    soap_set_attr(soap, attribute, element->uri, 1);
    free(attribute);
    return text_format("refused%d:%s", number, element->name);
}

static void write_naming(struct soap *soap, const char *tag, enum shape shape,
                         const struct wsbf__BaseFaultType *base, const struct xml_element *offender)
{
    /* The core names no element, and the only kind of filter that it can find unknown is a type. */
    static const struct xml_element event_type = {.uri = FILTER_NAMESPACE, .name = "EventType"};
    if (!offender && shape == NAMES_FILTER)
        offender = &event_type;

    char *names[MAX_NAMED];
    int count = 0;
    if (offender)
        names[count++] = declare_name(soap, offender, 0);
    /* Reading stopped at the first, and the standard asks for all that are unknown. */
    bool lists_unknown = offender && offender->parent && subscription_terms_is_unknown(offender);
    for (const struct xml_element *next = lists_unknown ? offender->next : NULL; next && count < MAX_NAMED;
         next = next->next) {
        if (subscription_terms_is_unknown(next)) {
            names[count] = declare_name(soap, next, count);
            count++;
        }
    }
    if (shape == NAMES_FILTER)
        soap_out_wsnt__InvalidFilterFaultType(
            soap, tag, -2, &(struct wsnt__InvalidFilterFaultType){BASE(base), count, names}, "");
    else if (shape == NAMES_UNKNOWN_POLICY)
        soap_out_wsnt__UnrecognizedPolicyRequestFaultType(
            soap, tag, -2, &(struct wsnt__UnrecognizedPolicyRequestFaultType){BASE(base), count, names}, "");
    else
        soap_out_wsnt__UnsupportedPolicyRequestFaultType(
            soap, tag, -2, &(struct wsnt__UnsupportedPolicyRequestFaultType){BASE(base), count, names}, "");
    while (count > 0)
        free(names[--count]);
}

static void write_time_range(struct soap *soap, const char *tag, const struct wsbf__BaseFaultType *base,
                             const struct wsn_target *target, int64_t now)
{
    enum resource_kind kind =
        target->operation->family == WSN_BROKERED ? RESOURCE_REGISTRATION : RESOURCE_SUBSCRIPTION;
    int64_t limit = lease_limit(target->services->settings, kind, now);
    char latest[XSD_TIME_SIZE];
    const struct wsnt__TerminationTimeFaultType fault = {
        BASE(base), base->Timestamp, limit == TIME_NEVER ? NULL : xsd_format_time(latest, limit)};
    soap_out_wsnt__TerminationTimeFaultType(soap, tag, -2, &fault, "");
}

static void write_detail(struct buffer *detail, struct call *call, const struct typed_fault *typed,
                         const struct error *error, const struct xml_element *offender)
{
    const struct wsn_target *target = wsn_target(call);
    const struct wsn_version *version = target->version;
    const char *name = version->draft ? typed->draft_tag : typed->tag;
    char *tag =
        text_format("%s%s", *name == ':' ? version->prefixes[target->operation->family].prefix : "", name);

    struct buffer description = {0};
    xml_sanitize(&description, error->text, strlen(error->text));
    int64_t now = clock_wall(target->services->wiring->clock);
    char time[XSD_TIME_SIZE];
    const struct wsbf__BaseFaultType base = {xsd_format_time(time, now), NULL, 1, &description.data};
    enum xsd__boolean restored = xsd__boolean__true_;
    struct wsrp__ResourcePropertyChangeFailureType failure = {&restored};

    struct soap *soap = gsoap_begin_fragment(detail, &call->form);
    if (typed->shape == PLAIN || version->draft)
        soap_out_wsbf__BaseFaultType(soap, tag, -2, &base, "");
    else if (typed->shape == TIME_RANGE)
        write_time_range(soap, tag, &base, target, now);
    else if (typed->shape == CHANGE_FAILURE)
        soap_out_wsrp__ChangeFaultType(soap, tag, -2, &(struct wsrp__ChangeFaultType){BASE(&base), &failure},
                                       "");
    else
        write_naming(soap, tag, typed->shape, &base, offender);
    gsoap_end_write(soap);
    buffer_fini(&description);
    free(tag);
}

static void refuse(struct call *call, enum wsn_fault named, const struct error *error,
                   const struct xml_element *offender)
{
    const struct wsn_target *target = wsn_target(call);
    bool by_access = error->code == ERROR_UNAUTHENTICATED || error->code == ERROR_FORBIDDEN;
    if (target->refuse && !by_access) {
        target->refuse(call, error);
        return;
    }
    const struct typed_fault *typed = by_access ? NULL : find_fault(target, named, error->code);
    if (!typed) {
        call_refuse(call, error);
        return;
    }

    struct buffer detail = {0};
    call->form.prefix_count = WSN_FAMILY_COUNT;
    write_detail(&detail, call, typed, error, offender);
    struct fault fault = fault_of_error(error);
    fault.detail = detail.data;
    fault.status = 0; /* generated clients look for a typed fault under no other */
    if (!target->version->draft)
        fault.action = text_starts(typed->tag, "wsr") ? "http://docs.oasis-open.org/wsrf/fault"
                                                      : "http://docs.oasis-open.org/wsn/fault";
    call_fault(call, &fault);
    buffer_fini(&detail);
}

void wsn_refuse(struct call *call, const struct error *error, const struct xml_element *offender)
{
    refuse(call, WSN_FAULT_BY_CODE, error, offender);
}

void wsn_refuse_as(struct call *call, enum wsn_fault fault, const struct error *error)
{
    refuse(call, fault, error, NULL);
}
