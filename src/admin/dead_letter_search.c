/* Dead letters in the order of their time, with a search and a total.
 *
 * The store has them by subscription, so this reads them all, a page at a time, and notes the time and id of
 * each that is found. It then sorts the notes, and reads the letters of the wanted page again. */
#include "admin/routes.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/api_arguments.h"
#include "frontend/api_values.h"

#include <stdlib.h>
#include <string.h>

enum {
    READ_AT_ONCE = 256,
    MOST_READ = 100000,
    MOST_BYTES_READ = 512 * 1024 * 1024
};

static const char *const order_names[] = {"newest", "oldest", NULL};

struct hit {
    int64_t rank; /* the lowest comes first */
    char *id;
};

struct search {
    const char *subscription;
    struct page page;
    size_t oldest_first;
    char *after; /* NULL once all have been read */
    size_t read;
    size_t bytes_read;
    struct hit *hits;
    size_t count;
    size_t capacity;
    size_t fetched;
    json_t *letters;
};

static void clean_search(struct api_call *call)
{
    struct search *search = call->state;

    dead_letters_fini(&call->wait.letters);
    for (size_t i = 0; i < search->count; i++)
        free(search->hits[i].id);
    free(search->hits);
    free(search->after);
    json_decref(search->letters);
}

static bool is_found(const struct dead_letter *letter, const char *text, const struct namespaces *prefixes)
{
    const struct message_parts *parts = &letter->message->parts;

    if (!*text || strcasestr(letter->id, text) || strcasestr(text, letter->subscription) ||
        strcasestr(letter->cause, text) || strcasestr(letter->message->id, text))
        return true;
    char *topic = parts->topic ? api_value_topic_name(parts->topic, prefixes) : NULL;
    char *payload = memory_copy(parts->payload, parts->payload_size);
    bool found = (topic && strcasestr(topic, text)) || strcasestr(payload, text);
    free(payload);
    free(topic);
    return found;
}

static int compare_hits(const void *left_hit, const void *right_hit)
{
    const struct hit *left = left_hit;
    const struct hit *right = right_hit;

    return left->rank != right->rank ? (left->rank < right->rank ? -1 : 1)
           : left->rank < 0          ? strcmp(right->id, left->id)
                                     : strcmp(left->id, right->id);
}

static bool reads_on(const struct search *search)
{
    return search->after && search->read < MOST_READ && search->bytes_read < MOST_BYTES_READ;
}

/* On the pool. */
static void note_hits(struct api_call *call)
{
    struct search *search = call->state;
    struct dead_letters *letters = &call->wait.letters;
    struct namespaces *prefixes = prefixes_get(call->wiring->prefixes);

    for (const struct dead_letter *letter = letters->items; letter < letters->items + letters->count;
         letter++) {
        search->read++;
        search->bytes_read += letter->message->parts.payload_size;
        if (!is_found(letter, search->page.search, prefixes))
            continue;
        search->hits = memory_reserve(search->hits, &search->capacity, search->count + 1, sizeof(struct hit));
        search->hits[search->count++] =
            (struct hit){search->oldest_first ? letter->time : -letter->time, text_duplicate(letter->id)};
    }
    free(search->after);
    search->after =
        letters->more && letters->count ? text_duplicate(letters->items[letters->count - 1].id) : NULL;
    dead_letters_fini(letters);
    namespaces_unref(prefixes);
    if (!reads_on(search) && search->count)
        qsort(search->hits, search->count, sizeof(struct hit), compare_hits);
}

static bool fetch_page(struct api_call *call, struct error *error)
{
    struct search *search = call->state;

    (void)error;
    if (call->wait.letters.count)
        json_array_append_new(search->letters,
                              letters_describe(call, call->wait.letters.items, LETTER_PREVIEW_SIZE));
    dead_letters_fini(&call->wait.letters);
    if (search->fetched == page_size(&search->page, search->count))
        return api_reply_take(call, 200,
                              json_pack("{sI sb sO}", "total", (json_int_t)search->count, "partial",
                                        search->after != NULL, "dead_letters", search->letters));
    api_await(call, fetch_page);
    broker_list_dead_letters(call->broker, search->hits[search->page.offset + search->fetched++].id, NULL, 1,
                             &call->wait.letters);
    return true;
}

static api_step read_next;

static bool continue_search(struct api_call *call, struct error *error)
{
    return reads_on(call->state) ? read_next(call, error) : fetch_page(call, error);
}

static bool examine(struct api_call *call, struct error *error)
{
    (void)error;
    api_offload(call, note_hits, continue_search);
    return true;
}

static bool read_next(struct api_call *call, struct error *error)
{
    const struct search *search = call->state;

    (void)error;
    api_await(call, examine);
    broker_list_dead_letters(call->broker, search->subscription, search->after, READ_AT_ONCE,
                             &call->wait.letters);
    return true;
}

bool letters_search(struct api_call *call, const char *subscription, struct error *error)
{
    struct search *search = call->state = memory_new(sizeof *search);

    search->subscription = subscription;
    if (!page_read(&search->page, call->arguments, error) ||
        !api_argument_choice(call->arguments, "sort", order_names, &search->oldest_first, error))
        return false;
    search->letters = json_array();
    call->cleanup = clean_search;
    return read_next(call, error);
}
