/* skip, and dead-letters list, show, retry and purge. */
#include "base/text.h"
#include "wsnctl/api.h"
#include "wsnctl/output.h"
#include "wsnctl/table.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_SIZE = 1000
};

/* Adds up to `limit` letters to `all`, and moves its "next" on. */
static bool fetch_page(struct session *session, json_t *all, size_t limit, struct error *error)
{
    const char *word = session->arguments->words[0];
    char *subscription = word ? api_id(word) : NULL;
    struct buffer path = {0};

    buffer_printf(&path, "/dead-letters?limit=%zu", limit < PAGE_SIZE ? limit : PAGE_SIZE);
    api_add_parameter(&path, "subscription", subscription);
    api_add_parameter(&path, "after", table_text(all, "next"));
    json_t *page = api_call(session, "GET", path.data, NULL, error);
    buffer_fini(&path);
    free(subscription);
    if (!page)
        return false;
    json_array_extend(json_object_get(all, "dead_letters"), json_object_get(page, "dead_letters"));
    json_object_set(all, "next", json_object_get(page, "next"));
    json_decref(page);
    return true;
}

static bool run_list(struct session *session, struct error *error)
{
    static const struct column columns[] = {
        {"ID", "id"}, {"TIME", "time"}, {"TOPIC", "message.topic"}, {"CAUSE", "cause"}, {0}};
    json_t *letters = json_array();
    json_t *all = json_pack("{sn so}", "next", "dead_letters", letters);
    int64_t most = PAGE_SIZE;
    bool done = arguments_count(session->arguments, "--limit", &most, error);

    for (bool more = true; done && more && json_array_size(letters) < (size_t)most;
         more = table_text(all, "next") != NULL)
        done = fetch_page(session, all, (size_t)most - json_array_size(letters), error);
    if (done && session->json)
        output_json(all);
    else if (done)
        table_print(letters, columns, "no dead letters");
    if (done && table_text(all, "next"))
        output_notice("there may be more; see --limit");
    json_decref(all);
    return done;
}

static void print_letter(const json_t *letter)
{
    static const struct column lines[] = {
        {"Subscription:", "subscription"},
        {"Refused:", "time"},
        {"Cause:", "cause"},
        {"Topic:", "message.topic"},
        {"Message:", "message.id"},
        {"Published:", "message.published"},
        {0},
    };
    const char *payload = table_text(letter, "message.payload");

    for (const struct column *line = lines; line->title; line++)
        if (table_text(letter, line->member))
            output_line("%-13s %s", line->title, table_text(letter, line->member));
    if (payload)
        output_xml(NULL, payload, strlen(payload));
}

static bool run_show(struct session *session, struct error *error)
{
    char *id = api_id(session->arguments->words[0]);
    char *path = text_format("/dead-letters/%s", id);
    json_t *letter = api_call(session, "GET", path, NULL, error);

    free(path);
    free(id);
    if (!letter)
        return false;
    if (session->json)
        output_json(letter);
    else
        print_letter(letter);
    json_decref(letter);
    return true;
}

/* A dead letter's id is its subscription's, a hyphen and a number. */
static bool apply(struct session *session, const char *path, const char *outcome, struct error *error)
{
    const char *word = session->arguments->words[0];

    if ((word != NULL) == arguments_have(session->arguments, "--all"))
        return error_set(error, ERROR_INVALID, "give a dead letter's id, a subscription, or --all");
    char *id = word ? api_id(word) : NULL;
    json_t *body =
        id ? json_pack("{ss}", strchr(id, '-') ? "id" : "subscription", id) : json_pack("{sb}", "all", true);
    json_t *reply = api_call(session, "POST", path, body, error);
    json_int_t count = json_integer_value(json_object_get(reply, "count"));
    bool done = reply && (count || !id ||
                          error_set(error, ERROR_NOT_FOUND,
                                    "no dead letter was %s; see wsnctl dead-letters list", outcome));
    if (done && session->json)
        output_json(reply);
    else if (done)
        output_line("%" JSON_INTEGER_FORMAT " %s", count, outcome);
    json_decref(reply);
    json_decref(body);
    free(id);
    return done;
}

static bool run_retry(struct session *session, struct error *error)
{
    return apply(session, "/dead-letters/retry", "queued again", error);
}

static bool run_purge(struct session *session, struct error *error)
{
    return apply(session, "/dead-letters/purge", "purged", error);
}

static bool run_skip(struct session *session, struct error *error)
{
    char *id = api_id(session->arguments->words[0]);
    char *path = text_format("/subscriptions/%s/skip", id);
    json_t *reply = api_call(session, "POST", path, NULL, error);

    free(path);
    free(id);
    if (!reply)
        return false;
    if (session->json)
        output_json(reply);
    else
        output_line("%s", table_text(reply, "dead_letter"));
    json_decref(reply);
    return true;
}

static const struct flag list_flags[] = {{"--limit", "N", "Most to print (default 1000)", false}, {0}};
static const struct flag all_flags[] = {{"--all", NULL, "Every dead letter", false}, {0}};

static const struct command commands[] = {
    {
        .name = "skip",
        .synopsis = "SUBSCRIPTION",
        .fewest = 1,
        .most = 1,
        .summary = "Make a dead letter of the message at the head of a queue, and print its id",
        .details = "A request that is in flight is cut, and its other messages are sent again.\n",
        .examples = "wsnctl skip \"$subscription\"\n",
        .run = run_skip,
    },
    {
        .name = "dead-letters list",
        .synopsis = "[SUBSCRIPTION]",
        .most = 1,
        .summary = "List the messages that consumers kept refusing",
        .examples = "wsnctl dead-letters list\n",
        .flags = {list_flags},
        .run = run_list,
    },
    {
        .name = "dead-letters show",
        .synopsis = "ID",
        .fewest = 1,
        .most = 1,
        .summary = "Print a dead letter, with its cause and payload",
        .examples = "wsnctl dead-letters show \"$id\"\n",
        .run = run_show,
    },
    {
        .name = "dead-letters retry",
        .synopsis = "[ID|SUBSCRIPTION]",
        .most = 1,
        .summary = "Put dead letters at the end of their queues again",
        .details = "Those whose subscription has ended stay.\n",
        .examples = "wsnctl dead-letters retry \"$subscription\"\nwsnctl dead-letters retry --all\n",
        .flags = {all_flags},
        .run = run_retry,
    },
    {
        .name = "dead-letters purge",
        .synopsis = "[ID|SUBSCRIPTION]",
        .most = 1,
        .summary = "Remove dead letters for good",
        .examples = "wsnctl dead-letters purge \"$id\"\nwsnctl dead-letters purge --all\n",
        .flags = {all_flags},
        .run = run_purge,
    },
    {0},
};

const struct command_group dead_letter_commands = {"Dead letters (needs the admin role)", commands};
