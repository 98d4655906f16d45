/* register and unregister. */
#include "wsn/paths.h"
#include "wsnctl/flags.h"
#include "wsnctl/output.h"

#include <stdlib.h>

static bool read_topics(struct session *session, json_t *topics, struct error *error)
{
    for (const char *const *word = session->arguments->words; *word; word++) {
        json_t *part = flags_topic(session, *word, error);
        if (!part)
            return false;
        json_array_append_new(topics, part);
    }
    return true;
}

static bool run_register(struct session *session, struct error *error)
{
    const struct arguments *arguments = session->arguments;
    const char *lease = arguments_value(arguments, "--lease");
    const struct reference publisher = {.address = gsoap_text(arguments_value(arguments, "--publisher"))};
    json_t *topics = json_array();
    char *termination = NULL;
    char *address = NULL;
    struct qos_policy policy = {0};
    if ((!lease || (termination = flags_lease(lease, error))) && read_topics(session, topics, error) &&
        flags_policy(session, &policy, error)) {
        const struct client_registration terms = {publisher.address ? &publisher : NULL, topics,
                                                  arguments_have(arguments, "--demand"), termination,
                                                  &policy};
        address = session_create(session, client_register_publisher(session_request(session, NULL), &terms),
                                 NULL, error);
    }

    bool done = address != NULL;
    if (done && session->json)
        output_json_take(json_pack("{ss}", "address", address));
    else if (done)
        output_line("%s", address);
    free(address);
    free(termination);
    json_decref(topics);
    return done;
}

static bool run_unregister(struct session *session, struct error *error)
{
    return session_apply(session, WSN_REGISTRATIONS_PATH, client_destroy_registration, error);
}

static const struct flag register_flags[] = {
    {"--publisher", "ADDRESS", "The PublisherReference", false},
    {"--demand", NULL, "Have the broker subscribe there, and pause while nobody listens", false},
    {"--soap-action", "FORM", "SoapAction of those calls: send it, leave it empty, or auto to find out",
     false},
    {"--lease", "TIME", "End it after this duration, or at this time", false},
    {0},
};

static const struct command commands[] = {
    {
        .name = "register",
        .synopsis = "[TOPIC...]",
        .most = COMMAND_ANY_NUMBER,
        .summary = "Register a publisher, and print the address at which it may publish",
        .examples =
            "wsnctl publish --to \"$(wsnctl register 'm:Quotes//.')\" m:Quotes/ACME '<price>125</price>'\n"
            "wsnctl register 'm:Quotes//.' --demand --publisher http://127.0.0.1:8421/wsn\n",
        .flags = {register_flags},
        .run = run_register,
    },
    {
        .name = "unregister",
        .synopsis = "REGISTRATION...",
        .fewest = 1,
        .most = COMMAND_ANY_NUMBER,
        .summary = "End a registration",
        .examples = "wsnctl unregister \"$registration\"\n",
        .run = run_unregister,
    },
    {0},
};

const struct command_group registration_commands = {"Publisher registrations", commands};
