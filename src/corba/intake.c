#include "corba/intake.h"

#include "base/memory.h"
#include "base/text.h"
#include "corba/model/qos.h"
#include "corba/path.h"
#include "frontend/compose.h"
#include "frontend/publish_access.h"

#include <stdlib.h>

enum {
    MOST_GROWTH = 4,      /* of a sequence into messages, as a multiple of limits.max_body_size */
    LONGEST_FILTERING = 5 /* as a multiple of limits.max_filter_time */
};

bool corba_intake_init(struct corba_intake *intake, const struct corba_service *service,
                       const struct corba_object *proxy, const struct identity *publisher)
{
    *intake = (struct corba_intake){.service = service, .publisher = identity_ref(publisher)};
    return corba_lineage_init(&intake->lineage, service->directory, proxy);
}

void corba_intake_fini(struct corba_intake *intake)
{
    for (size_t i = 0; i < intake->count; i++)
        message_unref(intake->messages[i]);
    free(intake->messages);
    identity_unref(intake->publisher);
    corba_lineage_fini(&intake->lineage);
    *intake = (struct corba_intake){0};
}

static size_t add_message(struct corba_intake *intake, const struct corba_reading *reading,
                          const char *operation, const struct namespaces *prefixes,
                          const struct message_qos *qos)
{
    const struct message_header headers[] = {
        {HEADER_CORBA_EVENT, reading->stored.data, reading->stored.size, HEADER_BYTES, true},
        message_own_header(HEADER_CORBA_OPERATION, operation),
    };
    char *path = corba_path_read(&intake->paths, intake->service, intake->lineage.channel->key);
    struct message *message =
        message_on_topic((struct message_parts){.payload = reading->view.data,
                                                .payload_size = reading->view.size,
                                                .topic = corba_text(intake->lineage.channel, "topic"),
                                                .path = path,
                                                .headers = headers,
                                                .header_count = COUNT_OF(headers)},
                         prefixes, qos);

    free(path);
    intake->messages =
        memory_reserve(intake->messages, &intake->capacity, intake->count + 1, sizeof(struct message *));
    intake->messages[intake->count++] = message;
    return message_size(message);
}

static bool is_identifier(const char *name)
{
    for (; *name; name++)
        if (*name <= ' ' || *name > '~')
            return false;
    return true;
}

bool corba_intake_read(struct corba_intake *intake, struct cdr_reader *reader, const char *operation,
                       bool last)
{
    const struct settings *settings = intake->service->settings;
    const struct corba_object *proxy = intake->lineage.proxy;
    const char *interface = corba_text(proxy, "interface");
    struct corba_reading reading = {
        .settings = settings,
        .ignores_start_time = !corba_property_value(&intake->lineage, CORBA_START_TIME_SUPPORTED, settings),
        .ignores_stop_time = !corba_property_value(&intake->lineage, CORBA_STOP_TIME_SUPPORTED, settings)};
    struct message_qos qos = corba_qos_of_events(&intake->lineage, settings);
    struct namespaces *prefixes = prefixes_get(intake->service->wiring->prefixes);
    enum corba_form form = proxy->form == CORBA_TYPED ? CORBA_ANY : proxy->form;
    uint32_t left = form == CORBA_SEQUENCE ? cdr_read_count(reader, 24) : 1;
    int64_t bytes = 0;

    if (left > settings->limits_max_messages_per_notify)
        cdr_fail(reader, CDR_OPAQUE, "the sequence has more events than limits.max_messages_per_notify");
    if (operation && !is_identifier(operation))
        cdr_fail(reader, CDR_MALFORMED, "the operation's name is not an identifier");
    for (; left && !reader->failure; left--) {
        if (operation ? corba_event_read_call(&reading, reader, interface ? interface : "", operation)
                      : corba_event_read(&reading, reader, form, last && left == 1))
            bytes += (int64_t)add_message(intake, &reading, operation, prefixes, &qos);
        if (bytes > MOST_GROWTH * settings->limits_max_body_size)
            cdr_fail(reader, CDR_OPAQUE, "as XML, the sequence is many times limits.max_body_size");
    }
    namespaces_unref(prefixes);
    corba_reading_fini(&reading);
    return !reader->failure;
}

int64_t corba_evaluation_deadline(const struct corba_service *service)
{
    return clock_steady(service->wiring->clock) +
           LONGEST_FILTERING * service->settings->limits_max_filter_time;
}

enum filter_result corba_evaluate(const struct corba_service *service, const struct selector *selector,
                                  struct event *event, int64_t deadline)
{
    if (clock_steady(service->wiring->clock) >= deadline)
        return FILTER_OVERRAN;
    struct evaluator *evaluator = evaluator_new(service->settings);
    enum filter_result result =
        selector ? selector_evaluate(selector, evaluator, event, BUDGET_POOL) : FILTER_FALSE;

    evaluator_free(evaluator);
    return result;
}

static enum filter_result evaluate_holder(const struct corba_intake *intake,
                                          const struct corba_objects *filters, struct event *event,
                                          int64_t deadline)
{
    enum filter_result result = filters->count ? FILTER_FALSE : FILTER_TRUE;

    for (size_t i = 0; i < filters->count && result == FILTER_FALSE; i++)
        result = corba_evaluate(intake->service, filters->items[i]->selector, event, deadline);
    return result;
}

static void apply_filters(struct job *job)
{
    struct corba_intake *intake = CONTAINER_OF(job, struct corba_intake, job);
    enum filter_result undecided = corba_flag(intake->lineage.admin, "or") ? FILTER_FALSE : FILTER_TRUE;
    int64_t deadline = corba_evaluation_deadline(intake->service);
    size_t kept = 0;

    for (size_t i = 0; i < intake->count; i++) {
        struct message *message = intake->messages[i];
        struct event event;

        event_init(&event, message->parts.payload, message->parts.payload_size,
                   clock_wall(intake->service->wiring->clock));
        event.metrics = intake->service->wiring->metrics;
        enum filter_result result = evaluate_holder(intake, &intake->filters[0], &event, deadline);
        if (result == undecided)
            result = evaluate_holder(intake, &intake->filters[1], &event, deadline);
        event_fini(&event);
        if (result == FILTER_OVERRAN)
            error_set(&intake->publication.completion.error, ERROR_TOO_LARGE,
                      "the supplier's filters exceed limits.max_filter_time or max_filter_steps");
        if (result == FILTER_FALSE)
            message_unref(message);
        else
            intake->messages[kept++] = message;
    }
    intake->count = kept;
}

static void on_published(struct completion *completion)
{
    struct corba_intake *intake = CONTAINER_OF(completion, struct corba_intake, publication.completion);

    /* Another attempt needs messages that have no ids yet. */
    for (size_t i = 0; completion_failed(completion) && i < intake->count; i++) {
        struct message *used = intake->messages[i];

        intake->messages[i] = message_new(&used->parts, &used->asked, NULL);
        message_unref(used);
    }
    intake->completion->error = completion->error;
    intake->completion->done(intake->completion);
}

static void publish(struct job *job)
{
    struct corba_intake *intake = CONTAINER_OF(job, struct corba_intake, job);
    struct publication *publication = &intake->publication;
    struct error *error = &publication->completion.error;

    corba_objects_fini(&intake->filters[0]);
    corba_objects_fini(&intake->filters[1]);
    publication->messages = intake->messages;
    publication->count = intake->count;
    if (error->code == ERROR_NONE && intake->count &&
        publish_access_check(intake->service->wiring, intake->publisher, intake->messages, intake->count,
                             error))
        broker_publish(intake->service->broker, publication);
    else
        completion_post(intake->completion, error);
}

void corba_intake_publish(struct corba_intake *intake, struct completion *completion)
{
    const struct corba_service *service = intake->service;

    intake->completion = completion;
    intake->publication = (struct publication){.completion = {.loop = completion->loop, .done = on_published},
                                               .publisher = identity_account(intake->publisher)};
    intake->filters[0] = corba_directory_filters(service->directory, intake->lineage.proxy);
    intake->filters[1] = corba_directory_filters(service->directory, intake->lineage.admin);
    intake->job = (struct job){.work = apply_filters, .done = publish};
    if (intake->filters[0].count || intake->filters[1].count)
        pool_submit_costly(service->wiring->pool, identity_name(intake->publisher), completion->loop,
                           &intake->job);
    else
        publish(&intake->job);
}
