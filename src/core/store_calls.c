/* The calls that are one store operation, with no result but its outcome. */
#include "core/broker_private.h"

#include "base/text.h"

#include <stdlib.h>

struct store_call {
    struct store_op op;
    struct completion *completion;
    char *text;
};

struct store_record record_copy(const struct record_change *change)
{
    return (struct store_record){
        .kind = text_duplicate(change->kind),
        .key = text_duplicate(change->key),
        .value = text_duplicate(change->value),
        .version = change->checked ? change->version : STORE_ANY_VERSION,
    };
}

void records_free(struct store_record *records, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free((char *)records[i].kind);
        free((char *)records[i].key);
        free((char *)records[i].value);
    }
    free(records);
}

static void store_call_done(struct store_op *op)
{
    struct store_call *call = CONTAINER_OF(op, struct store_call, op);

    if (op->kind == STORE_WRITE && op->write.repeated)
        error_set(&op->error, ERROR_CONFLICT, "it has been used before");
    if (op->kind == STORE_WRITE)
        records_free(op->write.records, op->write.record_count);
    completion_post(call->completion, &op->error);
    free(call->text);
    free(call);
}

static struct store_call *store_call_new(enum store_kind kind, char *text, struct completion *completion)
{
    struct store_call *call = memory_new(sizeof *call);

    call->op.kind = kind;
    call->op.done = store_call_done;
    call->completion = completion;
    call->text = text;
    return call;
}

static bool changes_property(const struct record_change *changes, size_t count)
{
    while (count && !text_equal(changes[count - 1].kind, RECORD_PROPERTY))
        count--;
    return count > 0;
}

void broker_change_records(struct broker *broker, const struct record_change *changes, size_t count,
                           struct completion *completion)
{
    struct store_op *op = &store_call_new(STORE_WRITE, NULL, completion)->op;

    if (changes_property(changes, count))
        op->write.records = history_log_properties(
            &broker->catalog, changes, count, shard_set_horizon(&broker->shards), &op->write.record_count);
    op->write.records =
        memory_resize(op->write.records, op->write.record_count + count + 1, sizeof *op->write.records);
    for (size_t i = 0; i < count; i++)
        op->write.records[op->write.record_count++] = record_copy(&changes[i]);
    store_submit(broker->wiring.store, op);
}

void store_call_forget_current(struct broker *broker, const char *topic)
{
    struct store_call *call = store_call_new(STORE_WRITE, text_duplicate(topic), NULL);

    call->op.write.forget_topic = call->text;
    store_submit(broker->wiring.store, &call->op);
}

void broker_claim(struct broker *broker, const char *key, int64_t expires, struct completion *completion)
{
    struct store_call *call = store_call_new(STORE_WRITE, text_format("n:%s", key), completion);

    call->op.write.claim = call->text;
    call->op.write.claim_expires = expires;
    store_submit(broker->wiring.store, &call->op);
}

void broker_sync(struct broker *broker, struct completion *completion)
{
    if (broker->shards.shared)
        store_submit(broker->wiring.store, &store_call_new(STORE_SYNC, NULL, completion)->op);
    else
        completion_post(completion, NULL);
}

void broker_backup(struct broker *broker, const char *file, struct completion *completion)
{
    struct store_call *call = store_call_new(STORE_BACKUP, text_duplicate(file), completion);

    call->op.backup_file = call->text;
    store_submit(broker->wiring.store, &call->op);
}
