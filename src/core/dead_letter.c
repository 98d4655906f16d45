#include "core/dead_letter.h"

#include "base/text.h"
#include "core/delivery/dead_letter_note.h"
#include "core/publish_private.h"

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
    size_t next; /* in the page */
    size_t run;  /* how many from there are being written */
    struct store_note removals[PAGE_LETTERS];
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

static void finish(struct round *round, const struct error *error)
{
    completion_post(&round->result->completion, error);
    dead_letters_fini(&round->page);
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
    for (round->run = 0; round->next + round->run < page->count; round->run++) {
        const struct dead_letter *letter = first + round->run;

        if (round->kind == RETRY &&
            (letter->time > round->began || !text_equal(letter->subscription, first->subscription)))
            break;
        round->removals[round->run] = (struct store_note){.kind = NOTE_DEAD_LETTER, .key = letter->id};
        round->messages[round->run] = letter->message;
    }
    if (round->kind == PURGE) {
        round->op = (struct store_op){.kind = STORE_WRITE,
                                      .done = stored,
                                      .write = {.notes = round->removals, .note_count = round->run}};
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
    publish_again(round->broker, &round->publication, round->removals, round->run);
}

static void page_read(struct completion *step)
{
    struct round *round = CONTAINER_OF(step, struct round, step);
    struct dead_letters *page = round->kind == LIST ? round->result : &round->page;
    size_t count = round->op.notes.count;

    dead_letters_fini(page);
    page->items = memory_array(count, sizeof *page->items);
    page->more = round->op.notes.more && count;
    for (size_t i = 0; i < count; i++)
        page->count += dead_letter_note_decode(&page->items[page->count], round->op.notes.keys[i],
                                               &round->op.notes.values[i]);
    free(round->after);
    round->after = count ? text_duplicate(round->op.notes.keys[count - 1]) : NULL;
    round->next = 0;
    store_op_fini(&round->op);
    if (completion_failed(step) || round->kind == LIST)
        finish(round, &step->error);
    else
        continue_page(round);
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
