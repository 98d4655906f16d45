#include "core/message.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

/* The stored form: this header, little-endian, and then each part that `present` has a bit for, in the order
 * of `text_parts`, with a NUL after it. The payload comes last, also with a NUL. */
struct __attribute__((packed)) header {
    uint8_t format;
    uint8_t best_effort;
    uint16_t priority;
    uint16_t present;
    uint64_t published;
    uint64_t starts;
    uint64_t expires;
    char id[MESSAGE_ID_SIZE];
};

enum {
    STORED_FORMAT = 1
};

#define RESERVED_PART SIZE_MAX /* never written; passed over where a stored message has it */
#define PART(member) offsetof(struct message_parts, member)
static const size_t text_parts[] = {
    PART(topic),   PART(topic_text), PART(topic_declarations),
    RESERVED_PART, PART(producer),   PART(producer_xml),
    PART(action),  PART(json),       PART(camera),
    PART(path),
};

static const char *get_part(const struct message_parts *parts, size_t index)
{
    if (text_parts[index] == RESERVED_PART)
        return NULL;
    return *(const char *const *)(const void *)((const char *)parts + text_parts[index]);
}

static void set_part(struct message_parts *parts, size_t index, const char *text)
{
    if (text_parts[index] != RESERVED_PART)
        *(const char **)(void *)((char *)parts + text_parts[index]) = text;
}

static struct message *allocate(size_t stored_size)
{
    struct message *message = memory_resize(NULL, 1, sizeof *message + stored_size);

    memset(message, 0, sizeof *message);
    message->expires = TIME_NEVER;
    message->stored_size = stored_size;
    atomic_init(&message->references, 1);
    return message;
}

static void hash_topic(struct message *message)
{
    if (message->parts.topic)
        message->topic_hash = stable_hash(message->parts.topic, strlen(message->parts.topic));
}

struct message *message_new(const struct message_parts *parts, const struct message_qos *qos, const char *id)
{
    size_t sizes[COUNT_OF(text_parts)];
    size_t total = sizeof(struct header) + parts->payload_size + 1;

    for (size_t i = 0; i < COUNT_OF(text_parts); i++) {
        sizes[i] = get_part(parts, i) ? strlen(get_part(parts, i)) + 1 : 0;
        total += sizes[i];
    }
    struct message *message = allocate(total);
    char *end = message->stored + sizeof(struct header);
    for (size_t i = 0; i < COUNT_OF(text_parts); i++) {
        if (sizes[i])
            set_part(&message->parts, i, memcpy(end, get_part(parts, i), sizes[i]));
        end += sizes[i];
    }
    message->parts.payload = memcpy(end, parts->payload, parts->payload_size);
    message->parts.payload_size = parts->payload_size;
    end[parts->payload_size] = '\0';
    hash_topic(message);
    if (qos)
        message->asked = *qos;
    if (id)
        text_copy(message->id, sizeof message->id, id);
    return message;
}

struct message *message_ref(struct message *message)
{
    atomic_fetch_add_explicit(&message->references, 1, memory_order_relaxed);
    return message;
}

void message_unref(struct message *message)
{
    if (message && atomic_fetch_sub_explicit(&message->references, 1, memory_order_acq_rel) == 1)
        free(message);
}

void message_seal(struct message *message, int64_t now)
{
    const struct message_qos *asked = &message->asked;

    message->published = now;
    message->priority = (int16_t)asked->priority;
    message->best_effort = asked->reliability == RELIABILITY_BEST_EFFORT;
    message->starts = asked->start > now ? asked->start : 0;
    message->expires = asked->stop ? asked->stop : TIME_NEVER;

    int64_t from = message->starts ? message->starts : now;
    if (asked->timeout && asked->timeout < message->expires - from)
        message->expires = from + asked->timeout;

    struct header header = {
        .format = STORED_FORMAT,
        .best_effort = message->best_effort,
        .priority = htole16((uint16_t)message->priority),
        .published = htole64((uint64_t)message->published),
        .starts = htole64((uint64_t)message->starts),
        .expires = htole64((uint64_t)message->expires),
    };
    unsigned present = 0;
    for (size_t i = 0; i < COUNT_OF(text_parts); i++)
        present |= get_part(&message->parts, i) ? 1U << i : 0;
    header.present = htole16((uint16_t)present);
    memcpy(header.id, message->id, sizeof header.id);
    memcpy(message->stored, &header, sizeof header);
}

struct message *message_decode(const void *data, size_t size)
{
    struct header header;

    if (size <= sizeof header || ((const char *)data)[size - 1] != '\0')
        return NULL;
    memcpy(&header, data, sizeof header);
    if (header.format != STORED_FORMAT)
        return NULL;

    struct message *message = allocate(size);
    const char *last = message->stored + size - 1;
    const char *at = (char *)memcpy(message->stored, data, size) + sizeof header;
    for (size_t i = 0; i < COUNT_OF(text_parts) && at < last; i++) {
        if (le16toh(header.present) >> i & 1) {
            set_part(&message->parts, i, at);
            at += strlen(at) + 1;
        }
    }
    if (at >= last) {
        message_unref(message);
        return NULL;
    }
    message->parts.payload = at;
    message->parts.payload_size = (size_t)(last - at);
    memcpy(message->id, header.id, sizeof message->id - 1);
    message->best_effort = header.best_effort;
    message->priority = (int16_t)le16toh(header.priority);
    message->published = (int64_t)le64toh(header.published);
    message->starts = (int64_t)le64toh(header.starts);
    message->expires = (int64_t)le64toh(header.expires);
    hash_topic(message);
    return message;
}
