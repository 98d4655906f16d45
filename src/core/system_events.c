/* The broker's own events, on the system topics. */
#include "core/broker_private.h"

#include "base/text.h"
#include "xml/escape.h"
#include "xml/times.h"

#include <stdlib.h>

struct announcement {
    struct task task;
    struct publication publication;
    struct broker *broker;
    struct message *message;
};

static void published(struct completion *completion)
{
    struct announcement *announcement = CONTAINER_OF(completion, struct announcement, publication.completion);

    message_unref(announcement->message);
    free(announcement);
}

static void publish(struct task *task)
{
    struct announcement *announcement = CONTAINER_OF(task, struct announcement, task);
    struct broker *broker = announcement->broker;

    broker_publish(broker, &announcement->publication);
    atomic_fetch_sub(&broker->shards.background_tasks, 1);
}

static struct message *compose(const struct broker *broker, const char *name, const char *const *attributes)
{
    static const char declaration[] = " xmlns:sys=\"" TOPIC_SYSTEM_NAMESPACE "\"";
    char *topic = text_format("{" TOPIC_SYSTEM_NAMESPACE "}%s", name);
    char *text = text_format("sys:%s", name);
    struct buffer payload = {0};
    char time[XSD_TIME_SIZE];

    buffer_printf(&payload, "<%s%s time=\"%s\"", text, declaration,
                  xsd_format_time(time, broker_now(broker)));
    for (; *attributes; attributes += 2) {
        if (!attributes[1])
            continue;
        buffer_printf(&payload, " %s=\"", attributes[0]);
        xml_escape_attribute(&payload, attributes[1]);
        buffer_append_byte(&payload, '"');
    }
    buffer_append_text(&payload, "/>");

    const struct message_parts parts = {
        .payload = payload.data,
        .payload_size = payload.size,
        .topic = topic,
        .topic_text = text,
        .topic_declarations = declaration,
    };
    struct message *message = message_new(&parts, NULL, NULL);
    buffer_fini(&payload);
    free(topic);
    free(text);
    return message;
}

void broker_announce(struct broker *broker, const char *name, const char *const *attributes)
{
    /* Counted first, so that a stop either sees this background task or is seen by it. */
    atomic_fetch_add(&broker->shards.background_tasks, 1);
    if (broker->stopping) {
        atomic_fetch_sub(&broker->shards.background_tasks, 1);
        return;
    }
    struct announcement *announcement = memory_new(sizeof *announcement);
    announcement->task.run = publish;
    announcement->broker = broker;
    announcement->message = compose(broker, name, attributes);
    announcement->publication = (struct publication){
        .completion = {.loop = broker->wiring.loops[0], .done = published},
        .messages = &announcement->message,
        .count = 1,
        .system = true,
    };
    loop_post(broker->wiring.loops[0], &announcement->task);
}
