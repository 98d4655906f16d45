/* The topic set: listing it, a topic's current message, creating and deleting. */
#include "admin/routes.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/api_arguments.h"
#include "frontend/api_values.h"
#include "topic/tree.h"

#include <stdlib.h>
#include <string.h>

struct row {
    char *key;
    char *name;
    uint64_t published;
    enum topic_kind kind;

    /* Of a folded row, which has no key unless it is a topic itself. */
    size_t below;
    uint64_t published_below;
};

struct listing {
    struct page page;
    const char *folded; /* names, one a line */
    struct row *rows;
    size_t count;
    size_t capacity;
    json_t *reply;
};

const char *const topics_kind_names[] = {[TOPIC_ABSENT] = "deleted",
                                         [TOPIC_ADDED] = "added",
                                         [TOPIC_DECLARED] = "declared",
                                         [TOPIC_ALIAS] = "alias",
                                         [TOPIC_SYSTEM] = "system"};

static void collect(void *context, const char *topic, uint64_t published)
{
    struct listing *listing = context;

    listing->rows = memory_reserve(listing->rows, &listing->capacity, listing->count + 1, sizeof(struct row));
    listing->rows[listing->count++] = (struct row){.key = text_duplicate(topic), .published = published};
}

static void row_fini(struct row *row)
{
    free(row->key);
    free(row->name);
}

static void keep_matches(struct listing *listing, const struct namespaces *prefixes)
{
    size_t kept = 0;

    for (size_t i = 0; i < listing->count; i++) {
        struct row *row = &listing->rows[i];

        row->name = api_value_topic_name(row->key, prefixes);
        if (strcasestr(row->name, listing->page.search) || strcasestr(row->key, listing->page.search))
            listing->rows[kept++] = *row;
        else
            row_fini(row);
    }
    listing->count = kept;
}

/* A slash sorts before every other character, so that a topic's descendants follow it directly. */
static int compare_names(const void *left_row, const void *right_row)
{
    const unsigned char *left = (const unsigned char *)((const struct row *)left_row)->name;
    const unsigned char *right = (const unsigned char *)((const struct row *)right_row)->name;

    while (*left && *left == *right) {
        left++;
        right++;
    }
    return (*left == '/' ? 1 : *left) - (*right == '/' ? 1 : *right);
}

/* The size of the shortest of `folded` that `name` is, or is below; or 0. */
static size_t find_fold(const char *folded, const char *name)
{
    size_t shortest = 0;

    for (size_t size; *folded; folded += size + (folded[size] != '\0')) {
        size = strcspn(folded, "\n");
        if (size && (!shortest || size < shortest) && strncmp(name, folded, size) == 0 &&
            strchr("/", name[size]))
            shortest = size;
    }
    return shortest;
}

/* Makes one row of each folded name and all below it. */
static void fold(struct listing *listing)
{
    size_t kept = 0;

    for (size_t i = 0; i < listing->count; i++) {
        struct row row = listing->rows[i];
        size_t size = find_fold(listing->folded, row.name);

        if (!size || !row.name[size]) {
            listing->rows[kept++] = row;
            continue;
        }
        row.name[size] = '\0';
        if (!kept || !text_equal(listing->rows[kept - 1].name, row.name))
            listing->rows[kept++] = (struct row){.name = text_duplicate(row.name)};
        listing->rows[kept - 1].below++;
        listing->rows[kept - 1].published_below += row.published;
        row_fini(&row);
    }
    listing->count = kept;
}

static void find_kinds(void *context, const struct topic_tree *tree)
{
    struct listing *listing = context;

    for (size_t i = 0; i < page_size(&listing->page, listing->count); i++) {
        struct row *row = &listing->rows[listing->page.offset + i];

        row->kind = row->key ? topic_tree_kind(tree, row->key) : TOPIC_ABSENT;
    }
}

static json_t *describe(const struct row *row)
{
    json_t *steps = json_array();
    struct topic_step step;

    for (const char *cursor = row->name; topic_key_next(&cursor, &step);)
        json_array_append_new(steps, json_stringn(step.text, step.size));
    json_t *json =
        json_pack("{ss ss? so ss sI}", "topic", row->name, "key", row->key, "steps", steps, "kind",
                  row->key ? topics_kind_names[row->kind] : "path", "published", (json_int_t)row->published);
    if (row->below)
        json_object_update_new(json, json_pack("{sI sI}", "below", (json_int_t)row->below, "published_below",
                                               (json_int_t)row->published_below));
    return json;
}

static void search(struct api_call *call)
{
    struct listing *listing = call->state;
    struct namespaces *prefixes = prefixes_get(call->wiring->prefixes);
    json_t *topics = json_array();

    broker_each_topic(call->broker, collect, listing);
    keep_matches(listing, prefixes);
    if (listing->count)
        qsort(listing->rows, listing->count, sizeof(struct row), compare_names);
    fold(listing);
    broker_with_topic_tree(call->broker, find_kinds, listing);
    for (size_t i = 0; i < page_size(&listing->page, listing->count); i++)
        json_array_append_new(topics, describe(&listing->rows[listing->page.offset + i]));
    listing->reply = json_pack("{sI so}", "total", (json_int_t)listing->count, "topics", topics);
    for (size_t i = 0; i < listing->count; i++)
        row_fini(&listing->rows[i]);
    free(listing->rows);
    namespaces_unref(prefixes);
}

static bool answer_list(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200, ((struct listing *)call->state)->reply);
}

bool topics_list(struct api_call *call, struct error *error)
{
    struct listing *listing = memory_new(sizeof *listing);

    call->state = listing;
    listing->folded = "";
    if (!page_read(&listing->page, call->arguments, error) ||
        !api_argument_text(call->arguments, "folded", &listing->folded, error))
        return false;
    api_offload(call, search, answer_list);
    return true;
}

/* The key becomes the call's object. */
static bool read_topic(struct api_call *call, struct error *error)
{
    const char *name = api_argument_required(call->arguments, "topic", error);

    call->object = name ? api_value_read_topic(call, name, error) : NULL;
    return call->object != NULL;
}

static bool answer_current(struct api_call *call, struct error *error)
{
    call->message = call->wait.current.message;
    return current_message_check_timely(call->message, clock_wall(call->wiring->clock), error) &&
           messages_show(call, "current message", error);
}

bool topics_current(struct api_call *call, struct error *error)
{
    if (!read_topic(call, error))
        return false;
    api_await(call, answer_current);
    broker_current(call->broker, call->object, &call->wait.current);
    return true;
}

static bool answer_created(struct api_call *call, struct error *error)
{
    struct namespaces *prefixes = prefixes_get(call->wiring->prefixes);
    struct row row = {
        .key = call->object, .name = api_value_topic_name(call->object, prefixes), .kind = TOPIC_ADDED};
    json_t *json = describe(&row);

    (void)error;
    free(row.name);
    namespaces_unref(prefixes);
    return api_reply_take(call, 201, json);
}

bool topics_create(struct api_call *call, struct error *error)
{
    if (!read_topic(call, error) || !identity_require(call->caller, GRANT_CREATE, call->object, error))
        return false;
    api_await(call, answer_created);
    broker_create_topic(call->broker, call->object, identity_name(call->caller), &call->wait.completion);
    return true;
}

struct subtree {
    struct api_call *call;
    char *refused; /* the first topic in it that the caller may not delete */
};

static void check_descendant(const char *key, enum topic_kind kind, const struct topic_rules *rules,
                             void *context)
{
    struct subtree *subtree = context;
    const struct api_call *call = subtree->call;

    (void)kind;
    (void)rules;
    if (!subtree->refused && !auth_allows(call->wiring->auth, identity_name(call->caller), GRANT_DELETE, key))
        subtree->refused = text_duplicate(key);
}

static void check_subtree(void *context, const struct topic_tree *tree)
{
    topic_tree_each(tree, ((struct subtree *)context)->call->object, check_descendant, context);
}

/* The topics below it go too, so the grant must cover each of them. */
bool topics_delete(struct api_call *call, struct error *error)
{
    struct subtree subtree = {.call = call};

    if (!read_topic(call, error) || !identity_require(call->caller, GRANT_DELETE, call->object, error))
        return false;
    broker_with_topic_tree(call->broker, check_subtree, &subtree);
    bool allowed = !subtree.refused || identity_require(call->caller, GRANT_DELETE, subtree.refused, error);
    free(subtree.refused);
    if (!allowed)
        return false;
    api_await(call, api_reply_nothing);
    broker_delete_topic(call->broker, call->object, &call->wait.completion);
    return true;
}
