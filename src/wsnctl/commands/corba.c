/* corba subscribe, chain, list and remove. */
#include "base/text.h"
#include "base/textfile.h"
#include "wsnctl/api.h"
#include "wsnctl/input.h"
#include "wsnctl/output.h"
#include "wsnctl/table.h"

#include <stdlib.h>
#include <strings.h>

enum {
    PAGE_SIZE = 1000
};

/* The word itself, or what the file that it names holds. For free(). */
static char *read_reference(const char *word, struct error *error)
{
    struct buffer bytes = {0};

    if (strncasecmp(word, "IOR:", 4) == 0 || strncasecmp(word, "corbaloc:", 9) == 0 ||
        strncasecmp(word, "corbaname:", 10) == 0)
        return text_duplicate(word);
    char *text =
        input_read(word, &bytes, error) ? textfile_decode(buffer_text(&bytes), bytes.size, error) : NULL;
    buffer_fini(&bytes);
    return text;
}

static bool add_proxy(struct session *session, const char *path, const char *channel, const char *word,
                      struct error *error)
{
    const struct arguments *arguments = session->arguments;
    char *reference = read_reference(word, error);

    if (!reference)
        return false;
    json_t *body =
        json_pack("{ss ss ss* ss* ss*}", "channel", channel, "ior", reference, "kind",
                  arguments_value(arguments, "--kind"), "where", arguments_value(arguments, "--where"),
                  "interface", arguments_value(arguments, "--interface"));
    json_t *proxy = body ? api_call(session, "POST", path, body, error) : NULL;
    if (!body)
        error_set(error, ERROR_INVALID, "an argument is not UTF-8");
    else if (proxy && session->json)
        output_json(proxy);
    else if (proxy)
        output_line("%s", table_text(proxy, "id"));
    json_decref(body);
    json_decref(proxy);
    free(reference);
    return proxy != NULL;
}

static bool run_subscribe(struct session *session, struct error *error)
{
    const char *channel = arguments_value(session->arguments, "--channel");

    if (!channel)
        return error_set(error, ERROR_INVALID,
                         "name the channel with --channel; wsnctl corba list shows them");
    return add_proxy(session, "/corba/consumers", channel, session->arguments->words[0], error);
}

static bool run_chain(struct session *session, struct error *error)
{
    return add_proxy(session, "/corba/chains", session->arguments->words[0], session->arguments->words[1],
                     error);
}

static bool run_list(struct session *session, struct error *error)
{
    static const struct column columns[] = {
        {"ID", "id"},     {"KIND", "kind"},   {"CHANNEL", "channel"},       {"TOPIC", "topic"},
        {"FORM", "form"}, {"MODE", "mode"},   {"STATE", "state"},           {"PERSISTENT", "persistent"},
        {"PEER", "peer"}, {"OWNER", "owner"}, {"LAST ERROR", "last_error"}, {0},
    };
    json_t *objects = json_array();
    bool fetched = true;

    for (size_t offset = 0; fetched && json_array_size(objects) == offset; offset += PAGE_SIZE) {
        char *path = text_format("/corba/objects?offset=%zu&limit=%d", offset, PAGE_SIZE);
        json_t *page = api_call(session, "GET", path, NULL, error);

        fetched = page != NULL;
        json_array_extend(objects, json_object_get(page, "objects"));
        json_decref(page);
        free(path);
    }
    if (fetched && session->json)
        output_json_take(
            json_pack("{sO sI}", "objects", objects, "total", (json_int_t)json_array_size(objects)));
    else if (fetched)
        table_print(objects, columns, "no CORBA channels");
    json_decref(objects);
    return fetched;
}

static bool run_remove(struct session *session, struct error *error)
{
    char *id = api_id(session->arguments->words[0]);
    char *path = text_format("/corba/objects/%s", id);
    bool done = api_change(session, "DELETE", path, NULL, error);

    free(path);
    free(id);
    return done;
}

static const struct flag subscribe_flags[] = {
    {"--channel", "NAME", "The channel: its name, or the number of one that a program made", false},
    {"--kind", "KIND", "What the consumer takes: any, structured (the default), sequence or typed", false},
    {"--where", "CONSTRAINT", "Only events for which this holds", false},
    {"--interface", "ID", "For a typed consumer: only the calls of this interface", false},
    {0},
};

static const struct command commands[] = {
    {
        .name = "corba subscribe",
        .synopsis = "IOR",
        .fewest = 1,
        .most = 1,
        .summary = "Connect a CORBA push consumer that does not do so itself",
        .details = "IOR is IOR:..., corbaloc:..., or a file that holds one. Prints the proxy's id.\n"
                   "For the kind typed, it is the object that has the application's own interface.\n",
        .examples =
            "wsnctl corba subscribe --channel Quotes --where \"\\$.ticker == 'IBM'\" ticker.ior\n"
            "wsnctl corba subscribe --channel Orders --kind typed corbaloc::127.0.0.1:2809/Processor\n",
        .flags = {subscribe_flags},
        .run = run_subscribe,
    },
    {
        .name = "corba chain",
        .synopsis = "NAME IOR",
        .fewest = 2,
        .most = 2,
        .summary = "Feed the channel NAME from another service's event channel",
        .details = "IOR is the far channel: IOR:..., corbaloc:..., or a file that holds one.\n",
        .examples = "wsnctl corba chain Quotes far-channel.ior\n",
        .run = run_chain,
    },
    {
        .name = "corba list",
        .synopsis = "",
        .summary = "List the channels, with their admins, proxies and filters",
        .details = "With --json, each channel has its IOR.\n",
        .examples = "wsnctl corba list\n",
        .run = run_list,
    },
    {
        .name = "corba remove",
        .synopsis = "ID",
        .fewest = 1,
        .most = 1,
        .summary = "Destroy a channel, admin, proxy or filter, and all that is under it",
        .examples = "wsnctl corba remove 5f0c3a9e41d27b68c0e9a1f4d3b27c85\n",
        .run = run_remove,
    },
    {0},
};

const struct command_group corba_commands = {"CORBA (needs the admin role)", commands};
