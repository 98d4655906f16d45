#include "core/message.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "xml/instructions.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

/* The stored form, little-endian throughout: this preamble; each of `text_parts` that `present` has a bit
 * for, with a NUL after it; `header_count` headers; and the payload, also with a NUL. A header is a struct
 * header_start, its name and a NUL, and its value and a NUL.
 *
 * Layout 1, which wsnd 1.0 wrote, ends its preamble before `header_count`. It has three of wsnd's own headers
 * among the text parts. */
struct __attribute__((packed)) preamble {
    uint8_t layout;
    uint8_t best_effort;
    uint16_t priority;
    uint16_t present;
    uint64_t published;
    uint64_t starts;
    uint64_t expires;
    char id[MESSAGE_ID_SIZE];
    uint32_t header_count;
};

struct __attribute__((packed)) header_start {
    uint8_t type;
    uint8_t own;
    uint32_t size; /* of the value */
};

enum {
    LAYOUT = 2
};

#define NO_MEMBER SIZE_MAX /* never written */
#define PART(member)                                                                                         \
    {                                                                                                        \
        offsetof(struct message_parts, member), NULL                                                         \
    }
static const struct text_part {
    size_t member;
    const char *header; /* what layout 1 kept here */
} text_parts[] = {
    PART(topic),
    PART(topic_text),
    PART(topic_declarations),
    {NO_MEMBER, NULL},
    PART(producer),
    PART(producer_xml),
    {NO_MEMBER, HEADER_ACTION},
    {NO_MEMBER, HEADER_JSON},
    {NO_MEMBER, HEADER_CAMERA},
    PART(path),
};

static const char *get_part(const struct message_parts *parts, size_t index)
{
    if (text_parts[index].member == NO_MEMBER)
        return NULL;
    return *(const char *const *)(const void *)((const char *)parts + text_parts[index].member);
}

static void set_part(struct message_parts *parts, size_t index, const char *text)
{
    if (text_parts[index].member != NO_MEMBER)
        *(const char **)(void *)((char *)parts + text_parts[index].member) = text;
}

struct message_header message_own_header(const char *name, const char *text)
{
    return (struct message_header){name, text, text ? strlen(text) : 0, HEADER_TEXT, true};
}

const struct message_header *message_find_header(const struct message_parts *parts, const char *name,
                                                 bool own)
{
    for (size_t i = 0; i < parts->header_count; i++) {
        const struct message_header *header = &parts->headers[i];
        if (header->value && header->own == own && text_equal(header->name, name))
            return header;
    }
    return NULL;
}

const char *message_own_text(const struct message_parts *parts, const char *name)
{
    const struct message_header *header = message_find_header(parts, name, true);

    return header ? header->value : NULL;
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

static void list_header(struct message_parts *parts, size_t *capacity, struct message_header header)
{
    struct message_header *headers =
        memory_reserve((void *)parts->headers, capacity, parts->header_count + 1, sizeof header);

    headers[parts->header_count++] = header;
    parts->headers = headers;
}

static void hash_topic(struct message *message)
{
    if (message->parts.topic)
        message->topic_hash = stable_hash(message->parts.topic, strlen(message->parts.topic));
}

static size_t stored_size_of(const struct message_parts *parts)
{
    size_t size = sizeof(struct preamble) + parts->payload_size + 1;

    for (size_t i = 0; i < COUNT_OF(text_parts); i++)
        size += get_part(parts, i) ? strlen(get_part(parts, i)) + 1 : 0;
    for (size_t i = 0; i < parts->header_count; i++)
        if (parts->headers[i].value)
            size += sizeof(struct header_start) + strlen(parts->headers[i].name) + parts->headers[i].size + 2;
    return size;
}

/* Writes the bytes and a NUL at `*end`, moves that on, and returns the copy. */
static const char *put(char **end, const char *bytes, size_t size)
{
    char *copy = memcpy(*end, bytes, size);

    copy[size] = '\0';
    *end += size + 1;
    return copy;
}

static struct message_header put_header(char **end, struct message_header header)
{
    struct header_start start = {(uint8_t)header.type, header.own, htole32((uint32_t)header.size)};

    *end = mempcpy(*end, &start, sizeof start);
    header.name = put(end, header.name, strlen(header.name));
    header.value = put(end, header.value, header.size);
    return header;
}

struct message *message_new(const struct message_parts *parts, const struct message_qos *qos, const char *id)
{
    struct message *message = allocate(stored_size_of(parts));
    char *end = message->stored + sizeof(struct preamble);
    size_t capacity = 0;

    message->stored[0] = LAYOUT;
    for (size_t i = 0; i < COUNT_OF(text_parts); i++)
        if (get_part(parts, i))
            set_part(&message->parts, i, put(&end, get_part(parts, i), strlen(get_part(parts, i))));
    for (size_t i = 0; i < parts->header_count; i++)
        if (parts->headers[i].value)
            list_header(&message->parts, &capacity, put_header(&end, parts->headers[i]));
    message->parts.payload = put(&end, parts->payload, parts->payload_size);
    message->parts.payload_size = parts->payload_size;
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

struct message *message_ref_unless_freed(struct message *message)
{
    unsigned references = atomic_load(&message->references);

    while (references && !atomic_compare_exchange_weak(&message->references, &references, references + 1))
        ;
    return references ? message : NULL;
}

static struct buffer same_as_payload;

static void free_copy(struct buffer *copy)
{
    if (copy && copy != &same_as_payload) {
        buffer_fini(copy);
        free(copy);
    }
}

const char *message_without_instructions(const struct message *message, size_t *size)
{
    const struct message_parts *parts = &message->parts;
    struct buffer *kept = message->without_instructions;

    if (!kept) {
        struct buffer rest = {0};
        struct buffer *made = &same_as_payload;

        if (xml_copy_without_instructions(&rest, parts->payload, parts->payload_size))
            *(made = memory_new(sizeof *made)) = rest;
        if (atomic_compare_exchange_strong(&((struct message *)message)->without_instructions, &kept, made))
            kept = made;
        else
            free_copy(made);
    }
    *size = kept->size ? kept->size : parts->payload_size;
    return kept->size ? kept->data : parts->payload;
}

void message_unref(struct message *message)
{
    if (message && atomic_fetch_sub_explicit(&message->references, 1, memory_order_acq_rel) == 1) {
        if (message->watcher)
            message->watcher->freed(message->watcher);
        free_copy(message->without_instructions);
        free((void *)message->parts.headers);
        free(message);
    }
}

size_t message_size(const struct message *message)
{
    return message->stored[0] == 1 ? message->parts.payload_size : message->stored_size;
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

    struct preamble preamble = {
        .layout = LAYOUT,
        .best_effort = message->best_effort,
        .priority = htole16((uint16_t)message->priority),
        .published = htole64((uint64_t)message->published),
        .starts = htole64((uint64_t)message->starts),
        .expires = htole64((uint64_t)message->expires),
        .header_count = htole32((uint32_t)message->parts.header_count),
    };
    unsigned present = 0;
    for (size_t i = 0; i < COUNT_OF(text_parts); i++)
        present |= get_part(&message->parts, i) ? 1U << i : 0;
    preamble.present = htole16((uint16_t)present);
    memcpy(preamble.id, message->id, sizeof preamble.id);
    memcpy(message->stored, &preamble, sizeof preamble);
}

/* What is left to read of a stored form, whose last byte is a NUL. */
struct rest {
    const char *at;
    size_t size;
};

/* NULL when the bytes would leave no room for that last NUL. */
static const char *take(struct rest *rest, size_t size)
{
    if (size >= rest->size)
        return NULL;
    rest->at += size;
    rest->size -= size;
    return rest->at - size;
}

static const char *take_text(struct rest *rest)
{
    return take(rest, strlen(rest->at) + 1);
}

static bool take_header(struct rest *rest, struct message_header *header)
{
    struct header_start start;
    const char *bytes = take(rest, sizeof start);

    if (!bytes)
        return false;
    memcpy(&start, bytes, sizeof start);
    *header = (struct message_header){.size = le32toh(start.size), .type = start.type, .own = start.own};
    header->name = take_text(rest);
    header->value = take(rest, header->size);
    const char *end = take(rest, 1);
    return start.type < HEADER_TYPE_COUNT && header->name && header->value && end && *end == '\0';
}

static bool take_parts(struct rest *rest, const struct preamble *preamble, struct message_parts *parts)
{
    size_t capacity = 0;

    for (size_t i = 0; i < COUNT_OF(text_parts); i++) {
        if (!(le16toh(preamble->present) >> i & 1))
            continue;
        const char *text = take_text(rest);
        if (!text)
            return false;
        set_part(parts, i, text);
        if (text_parts[i].header)
            list_header(parts, &capacity, message_own_header(text_parts[i].header, text));
    }
    for (uint32_t i = 0; i < le32toh(preamble->header_count); i++) {
        struct message_header header;
        if (!take_header(rest, &header))
            return false;
        list_header(parts, &capacity, header);
    }
    parts->payload = rest->at;
    parts->payload_size = rest->size - 1;
    return parts->payload_size > 0;
}

struct message *message_decode(const void *data, size_t size)
{
    const char *bytes = data;
    struct preamble preamble = {0};

    if (size == 0 || bytes[0] < 1 || bytes[0] > LAYOUT || bytes[size - 1] != '\0')
        return NULL;
    size_t preamble_size = bytes[0] == 1 ? offsetof(struct preamble, header_count) : sizeof preamble;
    if (size <= preamble_size)
        return NULL;
    memcpy(&preamble, data, preamble_size);

    struct message *message = allocate(size);
    struct rest rest = {(char *)memcpy(message->stored, data, size) + preamble_size, size - preamble_size};
    if (!take_parts(&rest, &preamble, &message->parts)) {
        message_unref(message);
        return NULL;
    }
    memcpy(message->id, preamble.id, sizeof message->id - 1);
    message->best_effort = preamble.best_effort;
    message->priority = (int16_t)le16toh(preamble.priority);
    message->published = (int64_t)le64toh(preamble.published);
    message->starts = (int64_t)le64toh(preamble.starts);
    message->expires = (int64_t)le64toh(preamble.expires);
    hash_topic(message);
    return message;
}

struct message *message_with_terms(struct message *message, int16_t priority, int64_t expires)
{
    if (message->priority == priority && message->expires == expires)
        return message_ref(message);
    struct message *copy = message_decode(message->stored, message->stored_size);

    copy->priority = priority;
    copy->expires = expires;
    return copy;
}
