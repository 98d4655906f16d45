/* The stored form of a message, alone and inside a dead letter. */
#include "base/text.h"
#include "core/delivery/dead_letter_note.h"
#include "core/message.h"

#include <assert.h>
#include <string.h>

static bool are_equal(const struct message_header *left, const struct message_header *right)
{
    return text_equal(left->name, right->name) && left->type == right->type && left->own == right->own &&
           left->size == right->size && memcmp(left->value, right->value, left->size + 1) == 0;
}

/* What has been read must come back the same from the form that is written today. */
static void check_round_trip(const struct message *message)
{
    const struct message_parts *before = &message->parts;
    struct message *written = message_new(before, NULL, message->id);

    message_seal(written, 0);
    struct message *again = message_decode(written->stored, written->stored_size);
    assert(again);
    const struct message_parts *after = &again->parts;
    assert(after->payload_size == before->payload_size &&
           memcmp(after->payload, before->payload, before->payload_size + 1) == 0);
    assert(text_equal(after->topic, before->topic) && text_equal(after->topic_text, before->topic_text) &&
           text_equal(after->topic_declarations, before->topic_declarations) &&
           text_equal(after->producer, before->producer) &&
           text_equal(after->producer_xml, before->producer_xml) && text_equal(after->path, before->path));
    assert(after->header_count == before->header_count);
    for (size_t i = 0; i < before->header_count; i++)
        assert(are_equal(&after->headers[i], &before->headers[i]));
    message_unref(again);
    message_unref(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct message *message = message_decode(data, size);
    struct dead_letter_note note;

    if (message)
        check_round_trip(message);
    message_unref(message);
    if (!dead_letter_note_read(&note, &(struct store_blob){(void *)data, size}))
        return 0;
    if (note.body)
        (void)dead_letter_body_closes(note.body);
    else
        message_unref(message_decode(note.message, (size_t)note.size));
    return 0;
}
