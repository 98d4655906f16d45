#include "workload.h"

#include "wire.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ENVELOPE_START                                                                                       \
    "<s:Envelope xmlns:s=\"http://schemas.xmlsoap.org/soap/envelope/\" "                                     \
    "xmlns:n=\"http://docs.oasis-open.org/wsn/b-2\" xmlns:a=\"http://www.w3.org/2005/08/addressing\" "       \
    "xmlns:b=\"urn:wsnd:bench\"><s:Body>"
#define ENVELOPE_END "</s:Body></s:Envelope>"
#define TOPIC_DIALECT "http://docs.oasis-open.org/wsn/t-1/TopicExpression/"
#define XPATH_START "<n:MessageContent Dialect=\"http://www.w3.org/TR/1999/REC-xpath-19991116\">"
#define CONSTRAINT_START "<n:MessageContent Dialect=\"urn:wsnd:filter:etcl\">"
#define ID_START "<id>"
#define ID_END "</id>"
#define ITEMS_END "</items>"

enum {
    ITEM_SIZE = 64,
    ITEM_TEXT_SIZE = ITEM_SIZE - (sizeof "<item code=\"0000\"></item>" - 1),
    FRAME_SIZE = 128, /* of a payload's elements other than its items */
    STARTING_POINTS = 16384,
    PRICES_PER_GROUP = 10
};

/* The SplitMix64 finaliser: neighbouring numbers give unrelated results. */
static uint64_t scramble(uint64_t number)
{
    number = (number ^ number >> 30) * 0xbf58476d1ce4e5b9;
    number = (number ^ number >> 27) * 0x94d049bb133111eb;
    return number ^ number >> 31;
}

static size_t items_size(const struct workload *workload)
{
    return (workload->payload_size - FRAME_SIZE) / ITEM_SIZE * ITEM_SIZE;
}

static const char *items_of(const struct workload *workload, uint64_t id)
{
    return workload->items.data + (scramble(id) >> 40) % STARTING_POINTS * ITEM_SIZE;
}

void workload_init(struct workload *workload)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789 ";
    uint64_t seed = 0;
    while (workload->items.size < (size_t)STARTING_POINTS * ITEM_SIZE + items_size(workload)) {
        buffer_printf(&workload->items, "<item code=\"%04" PRIu64 "\">", scramble(++seed) % 10000);
        for (int count = 0; count < ITEM_TEXT_SIZE; count++)
            buffer_append_byte(&workload->items, letters[scramble(++seed) % (sizeof letters - 1)]);
        buffer_append_text(&workload->items, "</item>");
    }
}

void workload_fini(struct workload *workload)
{
    buffer_fini(&workload->items);
}

size_t workload_endpoints(const struct workload *workload)
{
    return workload->groups * workload->fanout;
}

bool workload_hangs(const struct workload *workload, size_t endpoint)
{
    return workload->hang_every && (endpoint % workload->fanout + 1) % workload->hang_every == 0;
}

size_t workload_receivers(const struct workload *workload)
{
    return workload->fanout - (workload->hang_every ? workload->fanout / workload->hang_every : 0);
}

size_t workload_group(const struct workload *workload, uint64_t id)
{
    return scramble(id) % workload->groups;
}

static size_t topic_of(const struct workload *workload, size_t group)
{
    return workload->route == ROUTE_TOPIC ? group : 0;
}

static void write_selector(size_t form, size_t group, struct buffer *body)
{
    size_t low = group * PRICES_PER_GROUP, high = low + PRICES_PER_GROUP;
    switch (form % 4) {
    case 0:
        buffer_printf(body, XPATH_START "symbol = 'S%zu'", group);
        break;
    case 1:
        buffer_printf(body, XPATH_START "price >= %zu and price &lt; %zu", low, high);
        break;
    case 2:
        buffer_printf(body, CONSTRAINT_START "$.symbol == 'S%zu'", group);
        break;
    default:
        buffer_printf(body, CONSTRAINT_START "$.price >= %zu and $.price &lt; %zu", low, high);
    }
    buffer_append_text(body, "</n:MessageContent>");
}

static void write_group_filter(const struct workload *workload, size_t group, struct buffer *body)
{
    buffer_printf(body, "<n:TopicExpression Dialect=\"" TOPIC_DIALECT "Simple\">b:T%zu</n:TopicExpression>",
                  topic_of(workload, group));
    if (workload->route != ROUTE_TOPIC)
        write_selector(workload->route == ROUTE_MIXED ? group : 0, group, body);
}

/* Three in ten have a wildcard, and one of those three starts with it. */
static void write_bystander_filter(size_t number, struct buffer *body)
{
    size_t family = number / 10, member = number % 10;
    buffer_append_text(body, "<n:TopicExpression Dialect=\"" TOPIC_DIALECT "Full\">");
    if (member == 0)
        buffer_printf(body, "b:Other%zu//.", family);
    else if (member == 1)
        buffer_printf(body, "b:Other%zu/*", family);
    else if (member == 2)
        buffer_printf(body, "b:*/Part%zu", family);
    else
        buffer_printf(body, "b:Other%zu/Leaf%zu", family, member);
    buffer_append_text(body, "</n:TopicExpression>");
}

void workload_subscribe(const struct workload *workload, size_t number, const char *consumer,
                        struct buffer *body)
{
    size_t endpoints = workload_endpoints(workload);
    buffer_printf(body,
                  ENVELOPE_START "<n:Subscribe><n:ConsumerReference><a:Address>%s</a:Address>"
                                 "</n:ConsumerReference><n:Filter>",
                  consumer);
    if (number < endpoints)
        write_group_filter(workload, number / workload->fanout, body);
    else if (number < endpoints + workload->bystanders || workload->route == ROUTE_TOPIC)
        write_bystander_filter(number, body);
    else
        write_group_filter(workload, number, body); /* a selector for a group that does not exist */
    buffer_append_text(body, "</n:Filter>");
    if (workload->batch_size)
        buffer_printf(body,
                      "<n:SubscriptionPolicy><q:MaximumBatchSize xmlns:q=\"urn:wsnd:qos:1\">%zu"
                      "</q:MaximumBatchSize></n:SubscriptionPolicy>",
                      workload->batch_size);
    buffer_append_text(body, "</n:Subscribe>" ENVELOPE_END);
}

void workload_unsubscribe(struct buffer *body)
{
    buffer_append_text(body, ENVELOPE_START "<n:Unsubscribe/>" ENVELOPE_END);
}

void workload_payload(const struct workload *workload, uint64_t id, struct buffer *body)
{
    size_t group = workload_group(workload, id);
    buffer_printf(body,
                  "<b:Event xmlns:b=\"urn:wsnd:bench\"><symbol>S%zu</symbol>"
                  "<price>%zu.25</price><items>" ID_START "%" PRIu64 ID_END,
                  group, group * PRICES_PER_GROUP + (size_t)(id % PRICES_PER_GROUP), id);
    buffer_append(body, items_of(workload, id), items_size(workload));
    buffer_append_text(body, ITEMS_END "</b:Event>");
}

void workload_notify(const struct workload *workload, uint64_t id, struct buffer *body)
{
    buffer_append_text(body, ENVELOPE_START "<n:Notify><n:NotificationMessage>"
                                            "<n:Topic Dialect=\"" TOPIC_DIALECT "Simple\">");
    buffer_printf(body, "b:T%zu</n:Topic><n:Message>", topic_of(workload, workload_group(workload, id)));
    workload_payload(workload, id, body);
    buffer_append_text(body, "</n:Message></n:NotificationMessage></n:Notify>" ENVELOPE_END);
}

static bool take(const char **cursor, const char *end, const char *expected, size_t size)
{
    if (end - *cursor < (ptrdiff_t)size || memcmp(*cursor, expected, size) != 0)
        return false;
    *cursor += size;
    return true;
}

bool workload_next(const struct workload *workload, const char **cursor, const char *end, uint64_t *id)
{
    /* The input ends in a NUL, and strstr() is several times as fast as memmem(). */
    const char *start = strstr(*cursor, ID_START);
    if (!start || start >= end)
        return false;
    char *digits_end;
    *id = strtoull(start + strlen(ID_START), &digits_end, 10);
    *cursor = digits_end;
    if (!take(cursor, end, ID_END, strlen(ID_END)) ||
        !take(cursor, end, items_of(workload, *id), items_size(workload)) ||
        !take(cursor, end, ITEMS_END, strlen(ITEMS_END)))
        fail("message %" PRIu64 " arrived with other content than was published", *id);
    return true;
}
