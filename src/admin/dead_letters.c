/* Dead letters. The core chooses them by the start of their ids, so only whole ids are passed to it. */
#include "admin/routes.h"
#include "base/text.h"
#include "frontend/api_arguments.h"
#include "frontend/api_values.h"

#include <string.h>

enum {
    ID_DIGITS = RANDOM_ID_SIZE - 1,
    NUMBER_DIGITS = 19
};

static bool starts_with_subscription(const char *id)
{
    return strspn(id, "0123456789abcdef") == ID_DIGITS;
}

static bool check_subscription(const char *id, struct error *error)
{
    return (starts_with_subscription(id) && !id[ID_DIGITS]) ||
           error_set(error, ERROR_INVALID, "a subscription's id is %d hexadecimal digits", ID_DIGITS);
}

static bool refuse_unknown(struct error *error)
{
    return error_set(error, ERROR_NOT_FOUND,
                     "no dead letter has that id; it may have been retried, purged or kept too long");
}

static bool check_letter(const char *id, struct error *error)
{
    return (starts_with_subscription(id) && strlen(id) == ID_DIGITS + 1 + NUMBER_DIGITS) ||
           refuse_unknown(error);
}

static void clean_letters(struct api_call *call)
{
    dead_letters_fini(&call->wait.letters);
}

static struct dead_letters *await_letters(struct api_call *call, api_step *next)
{
    api_await(call, next);
    call->cleanup = clean_letters;
    return &call->wait.letters;
}

json_t *letters_describe(const struct api_call *call, const struct dead_letter *letter, size_t payload_limit)
{
    struct namespaces *prefixes = prefixes_get(call->wiring->prefixes);
    json_t *message = api_value_message(letter->message, prefixes, payload_limit);
    struct resource *subscription =
        broker_find(call->broker, RESOURCE_SUBSCRIPTION, letter->subscription, NULL);
    json_t *json = json_pack("{ss ss sb so so? so}", "id", letter->id, "subscription", letter->subscription,
                             "can_retry", subscription != NULL, "time", api_value_time(letter->time), "cause",
                             json_string(letter->cause), "message", message);

    identity_audit_receipt(call->caller, letter->message, "dead letter");
    resource_unref(subscription);
    namespaces_unref(prefixes);
    return json;
}

static bool answer_list(struct api_call *call, struct error *error)
{
    const struct dead_letters *letters = &call->wait.letters;
    const char *next = letters->more && letters->count ? letters->items[letters->count - 1].id : NULL;
    json_t *list = json_array();

    (void)error;
    for (size_t i = 0; i < letters->count; i++)
        json_array_append_new(list, letters_describe(call, &letters->items[i], LETTER_PREVIEW_SIZE));
    return api_reply_take(call, 200, json_pack("{ss? so}", "next", next, "dead_letters", list));
}

bool letters_list(struct api_call *call, struct error *error)
{
    const char *subscription = "";
    const char *after = NULL;
    const char *sort = NULL;
    struct page page;

    if (!api_argument_text(call->arguments, "subscription", &subscription, error) ||
        !api_argument_text(call->arguments, "after", &after, error) ||
        !api_argument_text(call->arguments, "sort", &sort, error) ||
        !page_read(&page, call->arguments, error) ||
        (*subscription && !check_subscription(subscription, error)))
        return false;
    if (sort || *page.search || page.offset)
        return after ? error_set(error, ERROR_INVALID, "\"after\" does not go with sort, search or offset")
                     : letters_search(call, subscription, error);
    broker_list_dead_letters(call->broker, subscription, after, page.limit, await_letters(call, answer_list));
    return true;
}

static bool answer_one(struct api_call *call, struct error *error)
{
    size_t limit = SIZE_MAX;

    if (!call->wait.letters.count)
        return refuse_unknown(error);
    return messages_read_payload_limit(call, &limit, error) &&
           api_reply_take(call, 200, letters_describe(call, call->wait.letters.items, limit));
}

bool letters_show(struct api_call *call, struct error *error)
{
    if (!check_letter(call->id, error))
        return false;
    broker_list_dead_letters(call->broker, call->id, NULL, 1, await_letters(call, answer_one));
    return true;
}

/* What the core takes as `which`. "All" must be said, so that a forgotten argument purges nothing. */
static const char *read_choice(struct api_call *call, struct error *error)
{
    const char *id = NULL;
    const char *subscription = NULL;
    bool all = json_is_true(json_object_get(call->arguments, "all"));

    if (!api_argument_text(call->arguments, "id", &id, error) ||
        !api_argument_text(call->arguments, "subscription", &subscription, error))
        return NULL;
    if ((id != NULL) + (subscription != NULL) + all != 1) {
        error_set(error, ERROR_INVALID, "give one of \"id\", \"subscription\" and \"all\": true");
        return NULL;
    }
    if ((id && !check_letter(id, error)) || (subscription && !check_subscription(subscription, error)))
        return NULL;
    const char *which = id ? id : subscription;
    call->object = text_duplicate(all ? "all" : which);
    return all ? "" : which;
}

static bool answer_count(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200, json_pack("{sI}", "count", (json_int_t)call->wait.letters.count));
}

bool letters_retry(struct api_call *call, struct error *error)
{
    const char *which = read_choice(call, error);

    if (which)
        broker_retry_dead_letters(call->broker, which, await_letters(call, answer_count));
    return which != NULL;
}

bool letters_purge(struct api_call *call, struct error *error)
{
    const char *which = read_choice(call, error);

    if (which)
        broker_purge_dead_letters(call->broker, which, await_letters(call, answer_count));
    return which != NULL;
}
