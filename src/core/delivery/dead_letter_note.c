#include "core/delivery/dead_letter_note.h"

#include "base/buffer.h"
#include "base/text.h"
#include "core/delivery/shard_set.h"
#include "core/delivery/shard_store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_BODY = 4096,
    SHARING_PERIOD = 10 * 60 * 1000
};

int64_t dead_letter_body_closes(const char *body)
{
    return strtoll(body, NULL, 10);
}

static char *body_key(const struct message *message, int64_t now)
{
    return text_format("%013" PRId64 " %" PRId64 " %zu %s", (now / SHARING_PERIOD + 1) * SHARING_PERIOD,
                       message->published, message->stored_size, message->id);
}

/* Each shard writes it once in each generation: only then is it sure to be stored no later than the letter.
 */
static void add_body(struct shard *shard, const char *body, const struct message *message, int64_t now)
{
    char *writing = text_format("%zu %" PRIu64 " %s", loop_index(shard->loop), shard->generation, body);
    int64_t closes = dead_letter_body_closes(body);

    if (recent_ids_claim(&shard->set->dead_letters.written, writing, now, closes))
        shard_store_add_note(
            shard, (struct store_note){
                       .kind = NOTE_DEAD_BODY,
                       .key = text_duplicate(body),
                       .data = memory_copy(message->stored, message->stored_size),
                       .size = message->stored_size,
                       .expires = closes + shard->set->wiring->settings->delivery_dead_letter_retention,
                   });
    free(writing);
}

bool dead_letter_note_make(struct store_note *made, struct shard *shard,
                           const struct dead_letter_terms *terms, const struct message *message)
{
    int64_t now = shard_set_now(shard->set);
    const char *body = terms->body;
    struct buffer value = {0};

    buffer_printf(&value, "%" PRId64 " %s%c#%zu%c%s%c%s%c", now, terms->cause ? terms->cause : "", 0,
                  message->stored_size, 0, terms->owner, 0, body ? body : "", 0);
    if (!body)
        buffer_append(&value, message->stored, message->stored_size);

    const struct dead_letter_note note = {.size = (int64_t)message->stored_size,
                                          .own_size = (int64_t)value.size,
                                          .owner = terms->owner,
                                          .body = body};
    if (!dead_letter_ledger_charge(&shard->set->dead_letters, terms->usage, &note, terms->insists)) {
        buffer_fini(&value);
        return false;
    }
    *made = (struct store_note){
        .kind = NOTE_DEAD_LETTER,
        .key = text_format("%s-%013" PRId64 "%06" PRIu64, terms->holder, now, ++shard->last_serial % 1000000),
        .size = value.size,
        .data = value.data,
        .expires = now + shard->set->wiring->settings->delivery_dead_letter_retention,
    };
    return true;
}

char *dead_letter_note_add(struct shard *shard, const struct resource *subscription,
                           const struct message *message, const char *cause, bool insists)
{
    int64_t now = shard_set_now(shard->set);
    char *body = message->stored_size >= SMALLEST_BODY ? body_key(message, now) : NULL;
    const struct dead_letter_terms terms = {.holder = subscription->id,
                                            .owner = subscription->owner ? subscription->owner : "",
                                            .usage = subscription->state->usage,
                                            .cause = cause,
                                            .body = body,
                                            .insists = insists};
    struct store_note note;
    char *id = NULL;

    if (dead_letter_note_make(&note, shard, &terms, message)) {
        if (body)
            add_body(shard, body, message, now);
        id = text_duplicate(note.key);
        shard_store_add_note(shard, note);
    }
    free(body);
    return id;
}

/* NULL when no NUL ends it. */
static const char *take_field(const char **at, const char *end)
{
    const char *field = *at;
    const char *stop = memchr(field, '\0', (size_t)(end - field));

    *at = stop ? stop + 1 : end;
    return stop ? field : NULL;
}

bool dead_letter_note_read(struct dead_letter_note *note, const struct store_blob *value)
{
    const char *at = value->data;
    const char *end = at + value->size;
    const char *first = take_field(&at, end);
    char *cause = NULL;

    if (!first || at == end)
        return false;
    *note = (struct dead_letter_note){.time = strtoll(first, &cause, 10), .own_size = (int64_t)value->size};
    note->cause = cause + (*cause == ' ');
    if (*at == '#') {
        const char *size = take_field(&at, end);

        note->owner = take_field(&at, end);
        note->body = take_field(&at, end);
        if (!size || !note->body)
            return false;
        note->size = strtoll(size + 1, NULL, 10);
    }
    if (!note->body || !*note->body) {
        note->body = NULL;
        note->message = at;
        note->size = end - at;
    }
    return true;
}
