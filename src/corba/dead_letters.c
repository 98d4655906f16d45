#include "corba/dead_letters.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "corba/model/subscription.h"
#include "core/dead_letter.h"

#include <stdlib.h>

enum {
    LOG_INTERVAL = 1000
};

struct keeping {
    const struct corba_service *service;
    struct completion completion;
};

static void on_kept(struct completion *completion)
{
    static struct log_gate gate;
    struct keeping *keeping = CONTAINER_OF(completion, struct keeping, completion);

    if (completion_failed(completion)) {
        metrics_add(keeping->service->wiring->metrics, METRIC_CORBA_EVENTS_LOST, 1);
        if (log_gate_pass(&gate, LOG_INTERVAL))
            log_warning("CORBA: a pulled event is lost, since its dead letter could not be stored: %s",
                        completion->error.text);
    }
    atomic_fetch_sub(keeping->service->busy, 1);
    free(keeping);
}

static struct completion *begin(const struct corba_service *service, struct loop *loop, const char *id,
                                const char *cause)
{
    static struct log_gate gate;
    struct keeping *keeping = memory_new(sizeof *keeping);

    if (log_gate_pass(&gate, LOG_INTERVAL))
        log_warning("CORBA: proxy %.8s: a pulled event is a dead letter: %s", id, cause);
    *keeping = (struct keeping){service, {.loop = loop, .done = on_kept}};
    atomic_fetch_add(service->busy, 1);
    return &keeping->completion;
}

void corba_keep_unsent(const struct corba_service *service, struct loop *loop, const char *proxy,
                       const struct message *message, const char *problem)
{
    struct corba_resource_id id = corba_resource_id(proxy, RESOURCE_SUBSCRIPTION);
    struct resource *subscription = broker_find(service->broker, RESOURCE_SUBSCRIPTION, id.text, NULL);

    if (!subscription) /* its backlog has gone with it */
        return;
    char *cause = text_format("it cannot be sent by IIOP: %s", problem);
    broker_refuse_pulled(service->broker, subscription, message, cause, begin(service, loop, id.text, cause));
    resource_unref(subscription);
    free(cause);
}

void corba_keep_unpublished(const struct corba_service *service, struct loop *loop, const char *proxy,
                            const struct message *message, const char *cause)
{
    struct corba_resource_id id = corba_resource_id(proxy, RESOURCE_SUBSCRIPTION);

    broker_set_aside(service->broker, id.text, message, cause, begin(service, loop, id.text, cause));
}
