#include "core/delivery/dead_letter_note.h"

#include "base/buffer.h"
#include "base/text.h"
#include "core/delivery/shard_set.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct store_note dead_letter_note(struct shard *shard, const struct resource *subscription,
                                   const struct message *message, const char *cause)
{
    int64_t now = shard_set_now(shard->set);
    uint64_t serial = ++shard->last_serial;
    struct buffer value = {0};

    buffer_printf(&value, "%" PRId64 " %s", now, cause ? cause : "");
    buffer_append_byte(&value, '\0');
    buffer_append(&value, message->stored, message->stored_size);
    return (struct store_note){
        .kind = NOTE_DEAD_LETTER,
        .key = text_format("%s-%013" PRId64 "%06" PRIu64, subscription->id, now, serial % 1000000),
        .size = value.size,
        .data = value.data,
        .expires = now + shard->set->wiring->settings->delivery_dead_letter_retention,
    };
}

bool dead_letter_note_decode(struct dead_letter *letter, const char *key, const struct store_blob *value)
{
    const char *text = value->data;
    const char *end = memchr(text, '\0', value->size);
    char *cause = NULL;

    if (!end)
        return false;
    letter->message = message_decode(end + 1, value->size - (size_t)(end + 1 - text));
    if (!letter->message)
        return false;
    letter->id = text_duplicate(key);
    text_copy(letter->subscription, sizeof letter->subscription, key);
    letter->time = strtoll(text, &cause, 10);
    letter->cause = text_duplicate(cause + (*cause == ' '));
    return true;
}
