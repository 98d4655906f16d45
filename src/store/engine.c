/* Helpers for the engines. */
#include "store/engine.h"

#include "base/memory.h"
#include "base/text.h"

#include <endian.h>
#include <string.h>

bool note_list_add(struct note_list *list, const char *key, const void *data, size_t size)
{
    struct store_op *op = list->op;
    size_t count = op->notes.count;

    op->notes.more =
        count >= op->notes.limit || (op->notes.byte_limit && list->bytes >= op->notes.byte_limit);
    if (op->notes.more)
        return false;
    op->notes.keys =
        (char **)memory_reserve((void *)op->notes.keys, &list->key_capacity, count + 1, sizeof(char *));
    op->notes.values =
        memory_reserve(op->notes.values, &list->value_capacity, count + 1, sizeof *op->notes.values);
    op->notes.keys[count] = text_duplicate(key);
    op->notes.values[count] = (struct store_blob){memory_copy(data, size), size};
    op->notes.count++;
    list->bytes += size;
    return true;
}

void current_explain(struct store_op *op, bool damaged)
{
    if (damaged)
        error_set(&op->error, ERROR_SYSTEM,
                  "the topic's current message is damaged; the next one replaces it");
    else
        error_set(&op->error, ERROR_NOT_FOUND, "the topic has no current message");
}

char *record_name(const struct store_record *record)
{
    return text_format("%s\n%s", record->kind, record->key);
}

struct store_blob targets_encode(const struct store_message *message)
{
    if (message->transient)
        return (struct store_blob){0};
    uint64_t *encoded = memory_array(message->target_count, sizeof *encoded);
    for (size_t i = 0; i < message->target_count; i++)
        encoded[i] = htole64(message->targets[i]);
    return (struct store_blob){encoded, message->target_count * sizeof *encoded};
}

uint64_t *targets_decode(const void *data, size_t size, size_t *count)
{
    uint64_t *targets = memory_copy(data, size);

    *count = size / sizeof *targets;
    for (size_t i = 0; i < *count; i++)
        targets[i] = le64toh(targets[i]);
    return targets;
}

bool journal_page_add(struct store_op *op, const struct store_message *message)
{
    size_t targets_size = message->target_count * sizeof *message->targets;

    if (!op->journal.messages)
        op->journal.messages = memory_array(op->journal.limit, sizeof *message);
    op->journal.messages[op->journal.count++] = (struct store_message){
        .data = memory_copy(message->data, message->size),
        .size = message->size,
        .targets = targets_size ? memory_copy(message->targets, targets_size) : NULL,
        .target_count = message->target_count,
        .position = message->position,
    };
    op->journal.bytes += message->size + targets_size;
    op->journal.end = message->position;
    return op->journal.count < op->journal.limit && op->journal.bytes < op->journal.byte_limit;
}
