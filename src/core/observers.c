#include "core/broker_private.h"

#include "base/text.h"

#include <stdlib.h>

struct ending {
    struct task task;
    struct observer *observer;
    struct resource *resource;
    enum end_reason reason;
};

static void tell_changes(struct task *task)
{
    struct observer *observer = CONTAINER_OF(task, struct observer, task);

    observer->changed(observer, atomic_exchange(&observer->pending, 0));
}

static void tell_end(struct task *task)
{
    struct ending *ending = CONTAINER_OF(task, struct ending, task);

    ending->observer->ended(ending->observer, ending->resource, ending->reason);
    resource_unref(ending->resource);
    free(ending);
}

void broker_observe(struct broker *broker, struct observer *observer)
{
    struct observer *first = atomic_load(&broker->observers);

    atomic_init(&observer->pending, 0);
    observer->task.run = tell_changes;
    do
        observer->next = first;
    while (!atomic_compare_exchange_weak(&broker->observers, &first, observer));
}

void observers_note(struct broker *broker, unsigned changes)
{
    for (struct observer *observer = broker->observers; observer && !broker->stopping;
         observer = observer->next)
        if (observer->changed && atomic_fetch_or(&observer->pending, changes) == 0)
            loop_post(observer->loop, &observer->task);
}

void observers_note_record(struct broker *broker, const struct store_record *record)
{
    for (struct observer *observer = broker->observers; observer; observer = observer->next)
        if (text_equal(observer->record_kind, record->kind))
            observer->recorded(observer, record->key, record->value, record->version);
}

void observers_note_end(struct broker *broker, struct resource *resource, enum end_reason reason)
{
    for (struct observer *observer = broker->observers; observer && !broker->stopping;
         observer = observer->next) {
        if (!observer->ended)
            continue;
        struct ending *ending = memory_new(sizeof *ending);
        *ending = (struct ending){{.run = tell_end}, observer, resource_ref(resource), reason};
        loop_post(observer->loop, &ending->task);
    }
}
