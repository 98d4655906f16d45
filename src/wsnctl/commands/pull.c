/* listen, pull, and the life of a pull point. */
#include "base/random.h"
#include "base/text.h"
#include "topic/key.h"
#include "wsn/expression.h"
#include "wsn/message_headers.h"
#include "wsn/paths.h"
#include "wsnctl/flags.h"
#include "wsnctl/output.h"
#include "xml/capture.h"
#include "xml/times.h"
#include "json/from_xml.h"
#include "json/span.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_LEASE = 60000,
    SHORTEST_LEASE = 1000,
    LONGEST_WAIT = 20000, /* under the idle limit of most proxies */
    LEAST_POLL = 250,     /* for a broker that does not hold a pull open */
    FIRST_RETRY = 200,
    LONGEST_RETRY = 5000,
    CLEANUP_TIMEOUT = 3000
};

/* Takes messages from a pull point, and acknowledges each batch only once it has been printed. */
struct reader {
    struct session *session;
    char *pull_point;
    char *batch;
    char last_id[START_FROM_SIZE];
    int64_t wanted; /* 0 for no limit */
    int64_t printed;
    bool output_closed;
};

static int64_t now(void)
{
    return clock_steady(&system_clock);
}

static int64_t least(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static json_t *topic_key_of(const struct session *session, const struct xml_element *topic)
{
    struct expression expression;
    struct error error;
    if (!topic || !expression_read(&expression, topic, session->settings, NULL, ERROR_INVALID, &error))
        return NULL;
    char *key = expression_topic_key(&expression, NULL, NULL, &error);
    json_t *value = key ? json_string(key) : NULL;
    free(key);
    expression_fini(&expression);
    return value;
}

/* A JSON publisher's numbers keep their spelling. Its line ends can only be layout, and become spaces. */
static void write_data(struct buffer *data, const struct session *session, const struct buffer *payload,
                       const struct xml_element *info)
{
    struct buffer own = {0};
    struct span value;
    if (message_headers_json(&own, info) &&
        span_parse(&value, buffer_text(&own), own.size, (size_t)session->settings->limits_max_depth, NULL))
        buffer_append(data, value.data, value.size);
    else
        json_from_xml(data, payload->data, payload->size);
    for (char *at = data->data; (at = strpbrk(at, "\t\r\n"));)
        *at = ' ';
    buffer_fini(&own);
}

static void print_as_json(const struct session *session, const struct xml_element *holder,
                          const struct xml_element *payload, const struct xml_element *info)
{
    const struct xml_element *topic = xml_child(holder, NULL, "Topic");
    const char *priority = xml_attribute(info, "", "priority");
    struct buffer text = {0};
    xml_capture_payload(&text, payload);
    json_t *members = json_pack("{ss? so? ss ss* ss* ss* sI}", "topic", topic ? topic->text : NULL,
                                "topic_key", topic_key_of(session, topic), "payload", text.data, "producer",
                                xml_child_text(xml_child(holder, NULL, "ProducerReference"), NULL, "Address"),
                                "id", xml_attribute(info, "", "id"), "path", xml_attribute(info, "", "path"),
                                "priority", (json_int_t)(priority ? strtoll(priority, NULL, 10) : 0));
    char *object = json_dumps(members, 0);
    struct buffer data = {0};
    write_data(&data, session, &text, info);
    if (object)
        output_line("%.*s, \"data\": %s}", (int)strlen(object) - 1, object, data.data);
    buffer_fini(&data);
    free(object);
    json_decref(members);
    buffer_fini(&text);
}

static void print_messages(struct reader *reader, const struct xml_element *response)
{
    const struct xml_element *info = xml_child(response, FEDERATION_NAMESPACE, "Info");
    for (const struct xml_element *holder = xml_child(response, NULL, "NotificationMessage"); holder;
         holder = xml_next(holder, NULL, "NotificationMessage"),
                                  info = xml_next(info, FEDERATION_NAMESPACE, "Info")) {
        const struct xml_element *payload = xml_first_child(xml_child(holder, NULL, "Message"));
        const char *topic = xml_child_text(holder, NULL, "Topic");
        if (payload && reader->session->json)
            print_as_json(reader->session, holder, payload, info);
        else if (payload)
            output_element(topic ? topic : "-", payload);
        if (xml_attribute(info, "", "id"))
            text_copy(reader->last_id, sizeof reader->last_id, xml_attribute(info, "", "id"));
        reader->printed++;
    }
}

static bool is_satisfied(const struct reader *reader)
{
    return reader->session->interrupted || (reader->wanted && reader->printed >= reader->wanted);
}

static bool pull_once(struct reader *reader, struct client_pull pull, struct error *error)
{
    struct session *session = reader->session;
    pull.maximum = reader->wanted ? (size_t)(reader->wanted - reader->printed) : 0;
    pull.acknowledge = reader->batch ? reader->batch : "";
    pull.own_bytes_room = session->json ? INT64_MAX : 0;
    struct client_reply *reply = session_wait(
        session, client_get_messages(session_request(session, reader->pull_point), &pull), error);
    if (!reply)
        return false;
    print_messages(reader, reply->envelope.operation);
    bool written = output_flush(error);
    reader->output_closed = !written && errno == EPIPE;
    free(reader->batch);
    reader->batch = text_duplicate(client_read_batch(reply));
    client_reply_free(reply);
    return written;
}

/* Takes `wait`, or a short while, if nothing comes. */
static bool pull_patiently(struct reader *reader, int64_t wait, struct error *error)
{
    int64_t started = now();
    int64_t before = reader->printed;
    if (!pull_once(reader, (struct client_pull){.wait = wait}, error))
        return false;
    int64_t rest = started + least(wait, LEAST_POLL) - now();
    if (reader->printed == before && rest > 0)
        session_sleep(reader->session, rest);
    return true;
}

static bool drain(struct reader *reader, int64_t wait, struct error *error)
{
    int64_t deadline = now() + wait;
    for (int64_t left = wait; left > 0 && !reader->printed; left = deadline - now())
        if (!pull_patiently(reader, least(left, LONGEST_WAIT), error))
            return false;
    for (int64_t before = -1; reader->printed > before && !is_satisfied(reader);) {
        before = reader->printed;
        if (!pull_once(reader, (struct client_pull){0}, error))
            return false;
    }
    return !*reader->batch || pull_once(reader, (struct client_pull){.only_acknowledge = true}, error);
}

static bool run_pull(struct session *session, struct error *error)
{
    struct reader reader = {.session = session,
                            .pull_point =
                                session_address(session, session->arguments->words[0], WSN_PULL_POINTS_PATH),
                            .batch = text_duplicate("")};
    int64_t wait = 0;
    bool done = arguments_count(session->arguments, "--count", &reader.wanted, error) &&
                arguments_duration(session->arguments, "--wait", &wait, error) && drain(&reader, wait, error);
    free(reader.pull_point);
    free(reader.batch);
    return done;
}

/* A subscription that feeds a pull point of its own. Both have a lease, so that nothing stays behind even
 * after kill -9, and the broker never has to connect to us. */
struct listener {
    struct reader reader;
    json_t *filter;
    struct qos_policy policy;
    int64_t lease;
    char lease_text[XSD_TIME_SIZE];
    int64_t ends;
    char *subscription;
    int64_t renewal_due;
};

/* After a refusal: takes the longest lease that the broker allows, if that was the trouble. */
static bool shorten_lease(struct listener *listener)
{
    int64_t longest = listener->reader.session->longest_lease;
    if (longest < SHORTEST_LEASE || longest >= listener->lease)
        return false;
    listener->lease = longest;
    xsd_format_duration(listener->lease_text, longest);
    return true;
}

/* Not every broker gives a pull point a lifetime, so a refusal is let pass. */
static bool extend_pull_point(struct listener *listener, struct error *error)
{
    struct session *session = listener->reader.session;
    const struct client_request *request = session_request(session, listener->reader.pull_point);
    return session_confirm(session, client_set_termination_time(request, listener->lease_text), error) ||
           !session->interrupted;
}

/* A wsnd's references start with its public URL, which may lead nowhere from here, whereas --url has just
 * answered. */
static char *keep_to_url_take(const struct session *session, char *address, const char *path)
{
    const char *own = address ? strstr(address, path) : NULL;
    if (!own || strlen(own + strlen(path)) != RANDOM_ID_SIZE - 1)
        return address;
    char *direct = text_format("%s%s", session->url, own);
    free(address);
    return direct;
}

static bool open_subscription(struct listener *listener, struct error *error)
{
    struct reader *reader = &listener->reader;
    struct session *session = reader->session;
    listener->renewal_due = now() + listener->lease / 3;
    if (!reader->pull_point) {
        char *made = session_create(session, client_create_pull_point(session_request(session, NULL), NULL),
                                    NULL, error);
        reader->pull_point = keep_to_url_take(session, made, WSN_PULL_POINTS_PATH);
    }
    if (!reader->pull_point || !extend_pull_point(listener, error))
        return false;

    if (*listener->policy.start_from && *reader->last_id) /* so that subscribing again repeats nothing */
        memcpy(listener->policy.start_from, reader->last_id, sizeof reader->last_id);
    const struct client_subscription terms = {.consumer = &(struct reference){.address = reader->pull_point},
                                              .filter = listener->filter,
                                              .policy = &listener->policy,
                                              .termination = listener->lease_text};
    char *made =
        session_create(session, client_subscribe(session_request(session, NULL), &terms), NULL, error);
    listener->subscription = keep_to_url_take(session, made, WSN_SUBSCRIPTIONS_PATH);
    if (listener->subscription)
        output_notice("listening, as %s", listener->subscription);
    return listener->subscription != NULL;
}

static void close_subscription(struct listener *listener)
{
    struct reader *reader = &listener->reader;
    struct session *session = reader->session;
    struct error unheeded; /* what is left ends with its lease */
    int64_t timeout = session->request.timeout;
    session->request.timeout = least(timeout, CLEANUP_TIMEOUT);
    if (listener->subscription)
        session_confirm(session, client_unsubscribe(session_request(session, listener->subscription)),
                        &unheeded);
    if (reader->pull_point)
        session_confirm(session, client_destroy_pull_point(session_request(session, reader->pull_point)),
                        &unheeded);
    session->request.timeout = timeout;
    free(listener->subscription);
    free(reader->pull_point);
    free(reader->batch);
    listener->subscription = reader->pull_point = reader->batch = NULL;
}

static bool renew(struct listener *listener, struct error *error)
{
    struct session *session = listener->reader.session;
    int64_t started = now();
    if (!session_confirm(session,
                         client_renew(session_request(session, listener->subscription), listener->lease_text),
                         error) ||
        !extend_pull_point(listener, error))
        return false;
    listener->renewal_due = started + listener->lease / 3;
    return true;
}

static bool take_step(struct listener *listener, struct error *error)
{
    if (!listener->subscription)
        return open_subscription(listener, error);
    if (now() >= listener->renewal_due && !renew(listener, error))
        return false;
    int64_t wait = least(least(listener->renewal_due, listener->ends) - now(), LONGEST_WAIT);
    return pull_patiently(&listener->reader, wait > 0 ? wait : 0, error);
}

/* Outlasts the broker's absence, but only once it has been there. */
static bool keep_listening(struct listener *listener, struct error *error)
{
    struct reader *reader = &listener->reader;
    for (unsigned failures = 0; !is_satisfied(reader) && now() < listener->ends;) {
        if (take_step(listener, error)) {
            failures = 0;
            continue;
        }
        if (reader->session->interrupted || reader->output_closed)
            return true;
        if (shorten_lease(listener))
            continue;
        if (error->code == ERROR_NOT_FOUND) {
            output_notice("the subscription has ended, so events may be missing; subscribing again");
            close_subscription(listener);
        } else if (error->code != ERROR_UNAVAILABLE && error->code != ERROR_QUOTA) {
            return false;
        } else if (failures == 0) {
            output_notice("trying again: %s", error->text);
        }
        session_sleep(reader->session, random_backoff(++failures, FIRST_RETRY, LONGEST_RETRY));
    }
    return !reader->wanted || is_satisfied(reader) ||
           error_set(error, ERROR_NOT_FOUND, "only %" PRId64 " of %" PRId64 " events came in time",
                     reader->printed, reader->wanted);
}

static bool run_listen(struct session *session, struct error *error)
{
    const struct arguments *arguments = session->arguments;
    struct listener listener = {.reader.session = session, .lease = DEFAULT_LEASE};
    int64_t duration = 0;
    if (!arguments_count(arguments, "--count", &listener.reader.wanted, error) ||
        !arguments_duration(arguments, "--for", &duration, error) ||
        !arguments_duration(arguments, "--lease", &listener.lease, error) ||
        !flags_policy(session, &listener.policy, error) ||
        !(listener.filter = flags_filter(session, arguments->words, error)))
        return false;
    xsd_format_duration(listener.lease_text, listener.lease);

    session_catch_signals(session);
    bool done = open_subscription(&listener, error) ||
                (shorten_lease(&listener) && open_subscription(&listener, error));
    listener.ends = duration ? now() + duration : TIME_NEVER;
    done = done ? keep_listening(&listener, error) : session->interrupted;
    close_subscription(&listener);
    json_decref(listener.filter);
    if (listener.reader.output_closed) /* as by `head`, which is no failure */
        clearerr(stdout);
    return done;
}

static bool run_create(struct session *session, struct error *error)
{
    struct qos_policy policy = {0};
    if (!flags_policy(session, &policy, error))
        return false;
    char *address = session_create(session, client_create_pull_point(session_request(session, NULL), &policy),
                                   NULL, error);
    if (!address)
        return false;
    if (session->json)
        output_json_take(json_pack("{ss}", "address", address));
    else
        output_line("%s", address);
    free(address);
    return true;
}

static bool run_destroy(struct session *session, struct error *error)
{
    return session_apply(session, WSN_PULL_POINTS_PATH, client_destroy_pull_point, error);
}

static const struct flag listen_flags[] = {
    {"--count", "N", "Stop after this many events", false},
    {"--for", "DURATION", "Stop after this long; a failure if --count was not reached", false},
    {"--lease", "DURATION", "How long the broker keeps the subscription if wsnctl vanishes (default 60s)",
     false},
    {0},
};

static const struct flag pull_flags[] = {
    {"--count", "N", "Take at most this many", false},
    {"--wait", "DURATION", "If there is none, wait this long for the first", false},
    {0},
};

static const struct command commands[] = {
    {
        .name = "listen",
        .synopsis = "[TOPIC...]",
        .most = COMMAND_ANY_NUMBER,
        .summary = "Print events as they are published",
        .details =
            "It takes any of the topics, which may have wildcards; with none, every topic. It only connects\n"
            "outwards, so it works from behind a firewall, and it leaves nothing behind.\n",
        .examples = "wsnctl listen 'm:Quotes//.'\n"
                    "wsnctl listen 'm:Quotes/*' --where \"$.symbol == 'ACME' and $.price > 80\" --count 1\n"
                    "wsnctl listen --type m:Trade --json\n",
        .flags = {listen_flags, filter_flags, policy_flags},
        .run = run_listen,
    },
    {
        .name = "pull",
        .synopsis = "PULL_POINT",
        .fewest = 1,
        .most = 1,
        .summary = "Print and remove the messages that wait at a pull point",
        .details = "A message is removed only once it has been printed. PULL_POINT is an address or an ID.\n",
        .examples = "wsnctl pull \"$point\" --wait 30s --count 10\n",
        .flags = {pull_flags},
        .run = run_pull,
    },
    {
        .name = "pull-point create",
        .synopsis = "",
        .summary = "Make a pull point, and print its address",
        .details = "Feed it with wsnctl subscribe, or with wsnctl publish --to.\n",
        .examples = "wsnctl subscribe \"$(wsnctl pull-point create)\" 'm:Quotes//.'\n",
        .flags = {policy_flags},
        .run = run_create,
    },
    {
        .name = "pull-point destroy",
        .synopsis = "PULL_POINT...",
        .fewest = 1,
        .most = COMMAND_ANY_NUMBER,
        .summary = "End a pull point, and the subscriptions that feed it",
        .examples = "wsnctl pull-point destroy \"$point\"\n",
        .run = run_destroy,
    },
    {0},
};

const struct command_group pull_commands = {"Receiving", commands};
