/* A message goes down the chain until it meets a handler that stands in front of its topic. There it stops,
 * and is stored with the queues of all the handlers that it has been given to, in HEADER_HANDLERS. That
 * handler's result inherits the header, and starts at the top again, passing over the ones that it lists. So
 * however the chain changes while the message waits, it meets each handler once, and reaches the readers only
 * when none is left that it has not met. */
#include "core/handler/chain.h"

#include "base/memory.h"
#include "base/text.h"
#include "core/catalog/catalog.h"

#include <stdlib.h>
#include <string.h>

/* During a reload two may have one rank, and all nodes must still agree. */
static int compare_handlers(const void *left_item, const void *right_item)
{
    const struct resource *left = *(struct resource *const *)left_item;
    const struct resource *right = *(struct resource *const *)right_item;

    if (left->handler.rank != right->handler.rank)
        return left->handler.rank < right->handler.rank ? -1 : 1;
    return strcmp(left->id, right->id);
}

void handler_chain_replace(struct handler_chain *chain, const struct resource *previous,
                           struct resource *handler)
{
    size_t kept = 0;

    chain->handlers = memory_resize(chain->handlers, chain->count + 1, sizeof(struct resource *));
    for (size_t i = 0; i < chain->count; i++)
        if (chain->handlers[i] != previous)
            chain->handlers[kept++] = chain->handlers[i];
    if (handler && !handler->handler.retired && handler->filter->topic_count)
        chain->handlers[kept++] = handler;
    chain->count = kept;
    qsort(chain->handlers, kept, sizeof(struct resource *), compare_handlers);
}

void handler_chain_fini(struct handler_chain *chain)
{
    free(chain->handlers);
}

static bool covers(const struct resource *handler, const struct topic_tree *tree, const char *topic)
{
    return topic && router_tree_selects(tree, handler->filter->topics[0], topic);
}

static struct message *copy_to_hold(const struct message *message, const char *met, const char *recipient)
{
    struct message_parts parts = message->parts;
    struct message_header *headers = memory_array(parts.header_count + 2, sizeof *headers);
    const struct message_header *former = message_find_header(&parts, HEADER_HANDLERS, true);
    size_t count = 0;

    for (size_t i = 0; i < parts.header_count; i++)
        if (&parts.headers[i] != former)
            headers[count++] = parts.headers[i];
    headers[count++] = message_own_header(HEADER_HANDLERS, met);
    if (!message_find_header(&parts, HEADER_RECIPIENT, true))
        headers[count++] = message_own_header(HEADER_RECIPIENT, recipient);
    parts.headers = headers;
    parts.header_count = count;

    struct message *copy = message_new(&parts, &message->asked, message->id);
    message_seal(copy, message->published);
    free(headers);
    return copy;
}

struct message *handler_chain_route(const struct handler_chain *chain, struct handler_routing *routing)
{
    const struct message *message = routing->message;
    const char *before = message_own_text(&message->parts, HEADER_HANDLERS);
    struct message *held = NULL;
    struct buffer met = {0};

    if (before)
        buffer_append_text(&met, before);
    for (size_t i = 0; !held && i < chain->count; i++) {
        const struct resource *handler = chain->handlers[i];

        if ((routing->recipient && !handler->handler.in_front) ||
            !covers(handler, routing->tree, message->parts.topic))
            continue;
        struct queue_key key = catalog_queue_key(handler->queue);
        if (before && strstr(before, key.text))
            continue;
        buffer_append_byte(&met, ' ');
        buffer_append_text(&met, key.text);
        routing->visit(routing, handler);
        if (handler->handler.in_front)
            held = copy_to_hold(message, met.data, routing->recipient);
    }
    buffer_fini(&met);
    return held;
}

const struct resource *handler_chain_first_in_front(const struct handler_chain *chain,
                                                    const struct topic_tree *tree, const char *topic)
{
    for (size_t i = 0; i < chain->count; i++)
        if (chain->handlers[i]->handler.in_front && covers(chain->handlers[i], tree, topic))
            return chain->handlers[i];
    return NULL;
}

bool handler_holds(const struct resource *handler, const struct message *message)
{
    const char *met = message_own_text(&message->parts, HEADER_HANDLERS);

    return met && text_ends(met, catalog_queue_key(handler->queue).text);
}
