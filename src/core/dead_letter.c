#include "core/dead_letter.h"

#include "base/text.h"
#include "core/delivery/dead_letter_note.h"
#include "core/publish_private.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PAGE_LETTERS = 256,
    PAGE_BYTES = 8 * 1024 * 1024
};

enum action {
    LIST,
    RETRY,
    PURGE
};

/* Works through the notes a page at a time, on the caller's loop. */
struct round {
    struct store_op op;
    struct completion step;
    struct publication publication;
    struct broker *broker;
    struct dead_letters *result;
    enum action kind;
    char *which;
    char *after;
    size_t limit;
    int64_t began; /* a letter that dies again during a retry is left for the next one */

    struct dead_letters page;
    char **bodies; /* for each letter of the page: the key of its body, or NULL */
    size_t next;   /* in the page */
    size_t run;    /* how many from there are being written */
    struct store_note removals[2 * PAGE_LETTERS];
    struct message *messages[PAGE_LETTERS];
};

void dead_letters_fini(struct dead_letters *result)
{
    for (size_t i = 0; result->items && i < result->count; i++) {
        free(result->items[i].id);
        free(result->items[i].cause);
        message_unref(result->items[i].message);
    }
    free(result->items);
    result->items = NULL;
    result->count = 0;
}

static void forget_page(struct round *round)
{
    for (size_t i = 0; i < round->page.count; i++)
        free(round->bodies[i]);
    free(round->bodies);
    round->bodies = NULL;
    dead_letters_fini(&round->page);
}

static void finish(struct round *round, const struct error *error)
{
    if (round->kind != LIST)
        dead_letter_ledger_count(&round->broker->shards.dead_letters);
    completion_post(&round->result->completion, error);
    forget_page(round);
    free(round->which);
    free(round->after);
    free(round);
}

static void stored(struct store_op *op)
{
    completion_post(&CONTAINER_OF(op, struct round, op)->step, &op->error);
}

static void page_read(struct completion *step);
static void continue_page(struct round *round);

static void read_page(struct round *round)
{
    round->op = (struct store_op){
        .kind = STORE_NOTES,
        .done = stored,
        .notes = {.kind = NOTE_DEAD_LETTER,
                  .prefix = round->which,
                  .after = round->after,
                  .limit = round->limit,
                  .byte_limit = PAGE_BYTES},
    };
    round->step.done = page_read;
    store_submit(round->broker->wiring.store, &round->op);
}

static void run_written(struct round *round, const struct completion *outcome, bool tolerable)
{
    if (completion_failed(outcome) && !tolerable) {
        finish(round, &outcome->error);
        return;
    }
    if (!completion_failed(outcome))
        round->result->count += round->run;
    round->next += round->run;
    continue_page(round);
}

static void purged(struct completion *step)
{
    run_written(CONTAINER_OF(step, struct round, step), step, false);
}

static void retried(struct completion *completion)
{
    run_written(CONTAINER_OF(completion, struct round, publication.completion), completion,
                completion->error.code == ERROR_NOT_FOUND);
}

static void continue_page(struct round *round)
{
    const struct dead_letters *page = &round->page;

    while (round->next < page->count && round->kind == RETRY && page->items[round->next].time > round->began)
        round->next++;
    if (round->next == page->count) {
        if (page->more)
            read_page(round);
        else
            finish(round, NULL);
        return;
    }
    const struct dead_letter *first = &page->items[round->next];
    size_t removals = 0;
    for (round->run = 0; round->next + round->run < page->count; round->run++) {
        const struct dead_letter *letter = first + round->run;

        if (round->kind == RETRY &&
            (letter->time > round->began || !text_equal(letter->subscription, first->subscription)))
            break;
        round->removals[removals++] = (struct store_note){.kind = NOTE_DEAD_LETTER, .key = letter->id};
        if (round->bodies[round->next + round->run])
            round->removals[removals++] = (struct store_note){.kind = NOTE_RELEASED_BODY,
                                                              .key = round->bodies[round->next + round->run],
                                                              .data = "-",
                                                              .size = 1,
                                                              .expires = TIME_NEVER};
        round->messages[round->run] = letter->message;
    }
    if (round->kind == PURGE) {
        round->op = (struct store_op){
            .kind = STORE_WRITE, .done = stored, .write = {.notes = round->removals, .note_count = removals}};
        round->step.done = purged;
        store_submit(round->broker->wiring.store, &round->op);
        return;
    }
    round->publication = (struct publication){
        .completion = {.loop = round->step.loop, .done = retried},
        .messages = round->messages,
        .count = round->run,
        .subscription = first->subscription,
    };
    publish_again(round->broker, &round->publication, round->removals, removals);
}

/* Leaves out the letters whose messages are damaged or gone, unless they are only to be purged. */
static void use_page(struct round *round)
{
    struct dead_letters *page = &round->page;
    size_t kept = 0;

    for (size_t i = 0; i < page->count; i++) {
        if (page->items[i].message || round->kind == PURGE) {
            round->bodies[kept] = round->bodies[i];
            page->items[kept++] = page->items[i];
        } else {
            free(page->items[i].id);
            free(page->items[i].cause);
            free(round->bodies[i]);
        }
    }
    page->count = kept;
    round->next = 0;
    if (round->kind != LIST) {
        continue_page(round);
    } else if (!kept && page->more) {
        read_page(round);
    } else {
        round->result->items = page->items;
        round->result->count = kept;
        round->result->more = page->more;
        page->items = NULL;
        finish(round, NULL);
    }
}

static void body_read(struct completion *step);

static void read_next_body(struct round *round)
{
    const struct dead_letters *page = &round->page;

    while (round->next < page->count && (!round->bodies[round->next] || page->items[round->next].message))
        round->next++;
    if (round->next == page->count || round->kind == PURGE) {
        use_page(round);
        return;
    }
    round->op = (struct store_op){
        .kind = STORE_NOTES,
        .done = stored,
        .notes = {.kind = NOTE_DEAD_BODY, .prefix = round->bodies[round->next], .limit = 1, .byte_limit = 1},
    };
    round->step.done = body_read;
    store_submit(round->broker->wiring.store, &round->op);
}

static void body_read(struct completion *step)
{
    struct round *round = CONTAINER_OF(step, struct round, step);
    const char *body = round->bodies[round->next];
    struct message *message =
        round->op.notes.count && text_equal(round->op.notes.keys[0], body)
            ? message_decode(round->op.notes.values[0].data, round->op.notes.values[0].size)
            : NULL;

    for (size_t i = round->next++; message && i < round->page.count; i++)
        if (!round->page.items[i].message && text_equal(round->bodies[i], body))
            round->page.items[i].message = message_ref(message);
    message_unref(message);
    store_op_fini(&round->op);
    if (completion_failed(step))
        finish(round, &step->error);
    else
        read_next_body(round);
}

/* Returns the size of its message. */
static int64_t add_letter(struct round *round, const char *key, const struct store_blob *value)
{
    struct dead_letter *letter = &round->page.items[round->page.count];
    struct dead_letter_note note;

    if (!dead_letter_note_read(&note, value))
        return 0;
    letter->id = text_duplicate(key);
    text_copy(letter->subscription, sizeof letter->subscription, key);
    letter->time = note.time;
    letter->cause = text_duplicate(note.cause);
    letter->message = note.body ? NULL : message_decode(note.message, (size_t)note.size);
    round->bodies[round->page.count++] = text_duplicate(note.body);
    return note.size;
}

static void page_read(struct completion *step)
{
    struct round *round = CONTAINER_OF(step, struct round, step);
    size_t count = round->op.notes.count;
    size_t used = 0;

    forget_page(round);
    round->page.items = memory_array(count, sizeof *round->page.items);
    round->bodies = memory_array(count, sizeof *round->bodies);
    for (int64_t bytes = 0; used < count && (bytes < PAGE_BYTES || round->kind == PURGE); used++)
        bytes += add_letter(round, round->op.notes.keys[used], &round->op.notes.values[used]);
    round->page.more = used < count || (round->op.notes.more && count);
    free(round->after);
    round->after = used ? text_duplicate(round->op.notes.keys[used - 1]) : NULL;
    round->next = 0;
    store_op_fini(&round->op);
    if (completion_failed(step))
        finish(round, &step->error);
    else
        read_next_body(round);
}

static void begin(struct broker *broker, enum action kind, const char *which, const char *after, size_t limit,
                  struct dead_letters *result)
{
    struct round *round = memory_new(sizeof *round);

    result->items = NULL;
    result->count = 0;
    result->more = false;
    round->step.loop = result->completion.loop;
    round->broker = broker;
    round->result = result;
    round->kind = kind;
    round->which = text_duplicate(which);
    round->after = text_duplicate(after);
    round->limit = limit;
    round->began = broker_now(broker);
    read_page(round);
}

void broker_list_dead_letters(struct broker *broker, const char *which, const char *after, size_t limit,
                              struct dead_letters *result)
{
    begin(broker, LIST, which, after, limit, result);
}

void broker_retry_dead_letters(struct broker *broker, const char *which, struct dead_letters *result)
{
    begin(broker, RETRY, which, NULL, PAGE_LETTERS, result);
}

void broker_purge_dead_letters(struct broker *broker, const char *which, struct dead_letters *result)
{
    begin(broker, PURGE, which, NULL, PAGE_LETTERS, result);
}

struct setting_aside {
    struct store_op op;
    struct store_note note;
    struct completion *completion;
};

static void set_aside(struct store_op *op)
{
    struct setting_aside *aside = CONTAINER_OF(op, struct setting_aside, op);

    completion_post(aside->completion, &op->error);
    free((char *)aside->note.key);
    free((void *)aside->note.data);
    free(aside);
}

static void store_letter(struct broker *broker, const struct dead_letter_terms *terms,
                         const struct message *message, struct completion *completion)
{
    struct setting_aside *aside = memory_new(sizeof *aside);

    aside->completion = completion;
    aside->op = (struct store_op){
        .kind = STORE_WRITE, .done = set_aside, .write = {.notes = &aside->note, .note_count = 1}};
    if (dead_letter_note_make(&aside->note, &broker->shards.items[loop_index(completion->loop)], terms,
                              message))
        store_submit(broker->wiring.store, &aside->op);
    else
        set_aside(&aside->op);
}

void broker_set_aside(struct broker *broker, const char *holder, const struct message *message,
                      const char *cause, struct completion *completion)
{
    const struct dead_letter_terms terms = {
        .holder = holder, .owner = "", .usage = catalog_usage(&broker->catalog, NULL), .cause = cause};
    struct message *sealed = message_new(&message->parts, NULL, message->id);

    if (!*sealed->id)
        (void)snprintf(sealed->id, sizeof sealed->id, "%s-%" PRIu64, broker->origin,
                       atomic_fetch_add(&broker->last_serial, 1) + 1);
    message_seal(sealed, broker_now(broker));
    store_letter(broker, &terms, sealed, completion);
    message_unref(sealed);
}

void broker_refuse_pulled(struct broker *broker, const struct resource *subscription,
                          const struct message *message, const char *cause, struct completion *completion)
{
    const struct dead_letter_terms terms = {.holder = subscription->id,
                                            .owner = subscription->owner ? subscription->owner : "",
                                            .usage = subscription->state->usage,
                                            .cause = cause};

    metrics_add(broker->wiring.metrics, METRIC_DROPPED_DEAD_LETTER, 1);
    atomic_fetch_add(&resource_state_change_rare(subscription->state)->dropped[DROP_DEAD_LETTER], 1);
    store_letter(broker, &terms, message, completion);
}
