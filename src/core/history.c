#include "core/history.h"

#include "base/quantity.h"
#include "base/text.h"
#include "core/broker_private.h"
#include "core/delivery/history_page.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CLOCK_DIFFERENCE = 60000, /* by which a caller's "now" may be ahead */
    LISTING_PAGES = 16,
};

void broker_set_histories(struct broker *broker, const struct history_rule *rules, size_t count)
{
    history_rules_replace(&broker->catalog, rules, count);
}

static bool check_filter(struct broker *broker, const struct compiled_filter *filter, struct error *error)
{
    struct history_scope scope = history_rules_scope(&broker->catalog, filter);

    free(scope.histories);
    if (!scope.count)
        return error_set(error, ERROR_POLICY_UNSUPPORTED, "%s; an operator adds one with a [history] section",
                         filter->topic_count ? "none of these topics has a history"
                                             : "no topic has a history");
    return !filter->precondition ||
           error_set(error, ERROR_POLICY_UNSUPPORTED, "a precondition cannot be judged for the past");
}

/* Borrows `place`. */
static bool describe_seek(struct broker *broker, const char *place, struct store_op *op, struct error *error)
{
    *op = (struct store_op){.kind = STORE_SEEK};
    if (!qos_start_time(place, &op->seek.time))
        op->seek.id = place;
    return op->seek.id || op->seek.time <= broker_now(broker) + CLOCK_DIFFERENCE ||
           error_set(error, ERROR_POLICY_UNSUPPORTED, "%.64s is in the future; a time with no zone is UTC",
                     place);
}

static void explain_seek(struct store_op *op)
{
    if (op->error.code == ERROR_NOT_FOUND)
        error_set(
            &op->error, ERROR_POLICY_UNSUPPORTED,
            "\"%.64s\" is not the id of a message that is still kept; give that, Earliest, or a time such as "
            "2030-01-31T12:00:00Z",
            op->seek.id);
}

struct search {
    struct store_op op;
    int64_t began;
    char *since;
    history_found *found;
    void *context;
};

static void end_search(struct store_op *op)
{
    struct search *search = CONTAINER_OF(op, struct search, op);

    explain_seek(op);
    search->found(search->context,
                  op->error.code == ERROR_NONE ? json_pack("{sI sI}", "after", (json_int_t)op->seek.position,
                                                           "began", (json_int_t)search->began)
                                               : NULL,
                  &op->error);
    free(search->since);
    free(search);
}

void history_find_replay(struct broker *broker, const struct compiled_filter *filter, const char *since,
                         history_found *found, void *context)
{
    struct search *search = memory_new(sizeof *search);

    *search = (struct search){.began = broker_now(broker),
                              .since = text_trimmed(since, strlen(since)),
                              .found = found,
                              .context = context};
    if (!describe_seek(broker, search->since, &search->op, &search->op.error) ||
        !check_filter(broker, filter, &search->op.error)) {
        end_search(&search->op);
        return;
    }
    search->op.done = end_search;
    store_submit(broker->wiring.store, &search->op);
}

struct rewinding {
    struct broker *broker;
    char id[RANDOM_ID_SIZE];
    struct resource_result *result;
};

static void rewind_to(void *context, json_t *replay, const struct error *error)
{
    struct rewinding *rewinding = context;

    if (replay) {
        json_object_set_new(replay, "rewound", json_true());
        broker_update_take(rewinding->broker, RESOURCE_SUBSCRIPTION, rewinding->id,
                           json_pack("{so}", "replay", replay), rewinding->result);
    } else {
        completion_post(&rewinding->result->completion, error);
    }
    free(rewinding);
}

void broker_rewind(struct broker *broker, const struct resource *subscription, const char *since,
                   struct resource_result *result)
{
    struct rewinding *rewinding = memory_new(sizeof *rewinding);

    *rewinding = (struct rewinding){.broker = broker, .result = result};
    memcpy(rewinding->id, subscription->id, sizeof rewinding->id);
    result->resource = NULL;
    if (subscription->local)
        rewind_to(
            rewinding, NULL,
            &(struct error){ERROR_POLICY_UNSUPPORTED, "a subscription that is not stored cannot be rewound"});
    else if (subscription->handler.exists)
        rewind_to(rewinding, NULL, &(struct error){ERROR_POLICY_UNSUPPORTED, "a handler cannot be rewound"});
    else
        history_find_replay(broker, subscription->filter, since, rewind_to, rewinding);
}

/* A listing on its way: the place of its end, that of its start, and then pages. */
struct lister {
    struct history_listing *listing;
    struct compiled_filter *filter;
    struct store_op start;
    struct store_op end;
    struct history_page page;
    size_t pages;
    size_t bytes;
};

static void end_listing(struct lister *lister, const struct error *cause)
{
    struct error error = *cause;

    if (error.code == ERROR_POLICY_UNSUPPORTED)
        error.code = ERROR_INVALID;
    completion_post(&lister->listing->completion, &error);
    history_page_fini(&lister->page);
    compiled_filter_unref(lister->filter);
    free(lister);
}

/* Lowers the page's end to what there was room for. */
static void take_items(struct lister *lister, struct history_page *page)
{
    struct history_listing *listing = lister->listing;

    for (const struct history_item *item = page->items; item < page->items + page->count; item++) {
        if (listing->count == listing->limit) {
            page->end = item->position - 1;
            return;
        }
        if (item->verdict == HISTORY_OVERRAN) {
            error_set(
                &page->op.error, ERROR_INVALID,
                "the filter overran limits.max_filter_time or limits.max_filter_steps on the message %s",
                item->message->id);
            return;
        }
        if (item->verdict != HISTORY_DUE)
            continue;
        listing->messages[listing->count++] = message_ref(item->message);
        lister->bytes += item->message->stored_size;
    }
}

static void on_page(struct history_page *page)
{
    struct lister *lister = CONTAINER_OF(page, struct lister, page);
    struct history_listing *listing = lister->listing;

    take_items(lister, page);
    bool has_more = page->op.error.code == ERROR_NONE && page->end < page->until;
    if (has_more && listing->count < listing->limit && lister->bytes < HISTORY_PAGE_BYTES &&
        ++lister->pages < LISTING_PAGES) {
        history_page_fini(page);
        page->after = page->end;
        page->limit = HISTORY_PAGE_ROWS;
        history_page_read(page);
        return;
    }
    if (has_more)
        (void)snprintf(listing->next, sizeof listing->next, "@%" PRIu64, page->end);
    end_listing(lister, &page->op.error);
}

static void on_start(struct store_op *op)
{
    struct lister *lister = CONTAINER_OF(op, struct lister, start);

    explain_seek(op);
    lister->page.after = op->seek.position;
    if (op->error.code == ERROR_NONE)
        history_page_read(&lister->page);
    else
        end_listing(lister, &op->error);
}

static void on_end(struct store_op *op)
{
    struct lister *lister = CONTAINER_OF(op, struct lister, end);

    lister->page.until = op->seek.position;
    if (op->error.code != ERROR_NONE)
        end_listing(lister, &op->error);
    else if (lister->start.done)
        store_submit(lister->page.shards->wiring->store, &lister->start);
    else
        on_start(&lister->start);
}

/* Leaves the operation without a `done` if its result is known already. */
static bool describe_start(struct broker *broker, const char *since, struct store_op *op, struct error *error)
{
    int64_t position = 0;

    if (since && !(*since == '@' && quantity_number(since + 1, &position, NULL) && position >= 0)) {
        bool good = describe_seek(broker, since, op, error);

        op->done = on_start;
        return good;
    }
    op->seek.position = (uint64_t)position;
    return true;
}

static bool check_listing(struct broker *broker, const struct compiled_filter *filter, struct error *error)
{
    catalog_read(&broker->catalog);
    const struct topic_definitions *definitions = broker->catalog.definitions;
    bool good = compiled_filter_check(filter, definitions->tree, definitions->types, error);
    catalog_unlock(&broker->catalog);
    return good && check_filter(broker, filter, error);
}

void broker_list_history(struct broker *broker, struct history_listing *listing)
{
    struct lister *lister = memory_new(sizeof *lister);
    struct error error;

    lister->listing = listing;
    lister->filter = compiled_filter_new(listing->filter, broker->wiring.settings, &error);
    if (!lister->filter || !check_listing(broker, lister->filter, &error) ||
        !describe_start(broker, listing->since, &lister->start, &error)) {
        end_listing(lister, &error);
        return;
    }
    listing->messages = memory_array(listing->limit, sizeof(struct message *));
    lister->page = (struct history_page){.shards = &broker->shards,
                                         .loop = listing->completion.loop,
                                         .reader = listing->reader,
                                         .filter = lister->filter,
                                         .limit = listing->limit < HISTORY_PAGE_ROWS ? listing->limit + 1
                                                                                     : HISTORY_PAGE_ROWS,
                                         .done = on_page};
    lister->end = (struct store_op){
        .kind = STORE_SEEK, .done = on_end, .seek = {.time = listing->until, .position = INT64_MAX}};
    if (listing->until == TIME_NEVER)
        on_end(&lister->end);
    else
        store_submit(broker->wiring.store, &lister->end);
}

void history_listing_fini(struct history_listing *listing)
{
    while (listing->count > 0)
        message_unref(listing->messages[--listing->count]);
    free((void *)listing->messages);
    listing->messages = NULL;
}
