#include "../support/unit.h"

#include "base/memory.h"
#include "base/recent_ids.h"
#include "core/catalog/intern.h"
#include "core/catalog/record_packing.h"
#include "core/catalog/resource_state.h"
#include "core/cluster/error_names.h"
#include "core/delivery/destination.h"
#include "core/delivery/poison_message.h"

#include <stdlib.h>
#include <string.h>

TEST(core, a_message_comes_back_from_its_stored_form)
{
    const struct message_header headers[] = {
        {.name = HEADER_CAMERA, .value = "a\0b", .size = 3, .type = HEADER_BYTES},
        message_own_header(HEADER_ACTION, NULL),
        message_own_header(HEADER_JSON, ""),
    };
    const struct message_parts parts = {.payload = "<a/>",
                                        .payload_size = 4,
                                        .topic = "news",
                                        .path = "west/01",
                                        .headers = headers,
                                        .header_count = 3};
    const struct message_qos qos = {.priority = -7, .start = 5000, .timeout = 300, .stop = 9000};
    struct message *message = message_new(&parts, &qos, "origin-1");

    message_seal(message, 1000);
    struct message *copy = message_decode(message->stored, message->stored_size);
    REQUIRE(copy);
    CHECK_TEXT(copy->id, "origin-1");
    CHECK_TEXT(copy->parts.payload, "<a/>");
    CHECK_TEXT(copy->parts.topic, "news");
    REQUIRE(copy->parts.header_count == 2);
    CHECK_TEXT(message_own_text(&copy->parts, HEADER_JSON), "");
    CHECK_TEXT(message_own_text(&copy->parts, HEADER_CAMERA), NULL);
    const struct message_header *bytes = message_find_header(&copy->parts, HEADER_CAMERA, false);
    CU_ASSERT(bytes && bytes->type == HEADER_BYTES && bytes->size == 3 && !memcmp(bytes->value, "a\0b", 4));
    CHECK_TEXT(copy->parts.producer, NULL);
    CHECK_TEXT(copy->parts.path, "west/01");
    CU_ASSERT(copy->priority == -7 && copy->published == 1000 && copy->starts == 5000 &&
              copy->expires == 5300);
    for (size_t size = 0; size < message->stored_size - parts.payload_size; size++)
        CU_ASSERT_PTR_NULL(message_decode(message->stored, size));
    message_unref(copy);
    message_unref(message);
}

TEST(core, a_policy_is_refused_by_name_value_or_cap)
{
    struct settings *settings = settings_new();
    struct qos_policy policy = {0};
    struct error error;

    CU_ASSERT(!qos_policy_set(&policy, "Order", "FifoOrder", &error) && error.code == ERROR_POLICY_UNKNOWN);
    CU_ASSERT(!qos_policy_set(&policy, "OrderPolicy", "LifoOrder", &error) &&
              error.code == ERROR_POLICY_UNSUPPORTED);
    CU_ASSERT(!qos_policy_set(&policy, "MaximumBatchSize", "0", &error) && strstr(error.text, "1 or more"));
    CU_ASSERT(!qos_policy_set(&policy, "PacingInterval", "-PT1S", &error) && strstr(error.text, "negative"));
    CU_ASSERT(qos_policy_set(&policy, "PacingInterval", " PT2S\n", &error) &&
              qos_policy_check(&policy, settings, &error));
    CU_ASSERT(qos_policy_set(&policy, "DiscardPolicy", "RejectNewEvents", &error));
    CU_ASSERT(!qos_policy_check(&policy, settings, &error) && strstr(error.text, "qos.allow_reject"));
    qos_policy_complete(&policy, settings);
    CU_ASSERT(policy.pacing == 2000 && policy.discard == DISCARD_FIFO && policy.max_events == 2000000);
    settings_free(settings);
}

TEST(core, a_recent_key_is_claimed_once_until_it_expires)
{
    struct recent_ids recent;

    recent_ids_init(&recent);
    CU_ASSERT(recent_ids_claim(&recent, "a", 0, 10));
    CU_ASSERT_FALSE(recent_ids_claim(&recent, "a", 9, 19));
    CU_ASSERT(recent_ids_claim(&recent, "a", 10, 20));
    recent_ids_fini(&recent);
}

TEST(core, records_that_differ_only_in_their_values_have_one_outline)
{
    const char *const records[] = {
        "{\"consumer\":\"http://a/"
        "\",\"x\":\"é\\\"queue\\\":1\",\"filter\":[{\"text\":\"a\\\\\"}],\"queue\":7}",
        "{\"consumer\":\"http://b/\",\"x\":\"é\\\"queue\\\":1\",\"filter\":[{\"text\":\"\"}],\"queue\":81}"};
    const struct known_values known[] = {{{"7", "", "", "\"http://a/\""}},
                                         {{"81", "8", "", "\"http://b/\""}}};
    const char *const own[] = {"\"a\\\\\"\1", "\"\"\1"};
    struct buffer outlines[2] = {{0}};

    for (size_t i = 0; i < COUNT_OF(records); i++) {
        struct buffer values = {0};

        record_pack(records[i], &known[i], &outlines[i], &values);
        char *unpacked = record_unpack(outlines[i].data, values.data, &known[i]);
        CHECK_TEXT(values.data, own[i]);
        CHECK_TEXT(unpacked, records[i]);
        free(unpacked);
        buffer_fini(&values);
    }
    CHECK_TEXT(outlines[0].data, outlines[1].data);
    buffer_fini(&outlines[0]);
    buffer_fini(&outlines[1]);
}

TEST(core, equal_bytes_are_interned_once_until_the_last_release)
{
    const char *first = intern("abc", 3);
    const char *again = intern("abcd", 3);
    const char *longer = intern("abcd", 4);

    CU_ASSERT_PTR_EQUAL(first, again);
    CHECK_TEXT(longer, "abcd");
    intern_release(first);
    CHECK_TEXT(again, "abc");
    intern_release(again);
    intern_release(longer);
}

TEST(core, a_destination_is_a_scheme_host_and_port)
{
    char *key = destination_key("HTTP://user:p@ss@Example.org:81/a/b@c?d");

    CHECK_TEXT(key, "http://example.org:81");
    free(key);
}

/* Plays a consumer that refuses the messages marked 'x', and everything during its first `outage` requests.
 * Each message ends as 'd' (delivered), 'D' (dead), or as it began. */
static void play(char *messages, int outage)
{
    struct poison_message poison = {0};

    for (int request = 0; request < 2000; request++) {
        size_t waiting[64];
        size_t count = 0;

        for (size_t i = 0; messages[i]; i++)
            if (messages[i] == '.' || messages[i] == 'x')
                waiting[count++] = i;
        if (count && poison_message_confirm(&poison, waiting[0])) {
            messages[waiting[0]] = 'D';
            continue;
        }
        if (poison.trial >= count) {
            poison_message_end_round(&poison);
            continue;
        }
        const size_t *batch = waiting + poison.trial;
        size_t size = poison_message_batch_limit(&poison, count - poison.trial);
        bool refused = request < outage;
        for (size_t i = 0; i < size; i++)
            refused = refused || messages[batch[i]] == 'x';
        for (size_t i = 0; i < size && !refused; i++)
            messages[batch[i]] = 'd';
        if (refused)
            poison_message_refused(&poison, size, batch[0]);
        else
            poison_message_accepted(&poison, size);
    }
}

TEST(core, only_a_message_that_is_refused_while_others_pass_is_a_dead_letter)
{
    char some[] = "...x......xx..x";
    char many[] = "xxxxxxxxxxxxxxxxxxxxxxxxx.";
    char broken[] = "..........";

    play(some, 0);
    CHECK_TEXT(some, "dddDddddddDDddx");
    play(many, 0);
    CHECK_TEXT(many, "DDDDDDDDDDDDDDDDDDDDDDDDDd");
    play(broken, 2000);
    CHECK_TEXT(broken, "..........");
}

struct host {
    struct clock clock;
    int64_t now;
    struct settings *settings;
    struct metrics metrics;
    struct loop *loop;
    struct destinations all;
    struct destination *destination;
};

struct request {
    struct turn turn;
    bool connected;
    bool ended;
};

static int64_t host_time(const struct clock *clock)
{
    return ((const struct host *)clock)->now;
}

static void ignore_turn(struct turn *turn)
{
    (void)turn;
}

static bool request_connected(struct turn *turn)
{
    return CONTAINER_OF(turn, struct request, turn)->connected;
}

static void ignore_stall(struct turn *turn, const char *cause, int64_t down_for)
{
    (void)turn;
    (void)cause;
    (void)down_for;
}

static void host_init(struct host *host, struct request *requests, size_t count, bool connected)
{
    static const struct turn_calls calls = {ignore_turn, request_connected, ignore_stall, ignore_turn};

    *host = (struct host){.clock = {host_time, host_time}, .settings = settings_new()};
    host->loop = loop_new(&host->clock, 0);
    destinations_init(&host->all, host->loop, host->settings, &host->metrics);
    host->destination = destination_acquire(&host->all, "http://consumer.example/");
    for (size_t i = 0; i < count; i++) {
        requests[i] = (struct request){.connected = connected};
        turn_begin(&requests[i].turn, host->destination, &calls);
    }
}

static void host_fini(struct host *host, struct request *requests, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!requests[i].ended)
            turn_end(&requests[i].turn, TURN_UNUSED, NULL);
    destination_release(host->destination);
    destinations_fini(&host->all);
    loop_free(host->loop);
    settings_free(host->settings);
}

static size_t granted_after(struct host *host, int64_t wait, const struct request *requests, size_t count)
{
    size_t granted = 0;

    for (int64_t end = host->now + wait; host->now < end; host->now += 10)
        loop_turn(host->loop);
    for (size_t i = 0; i < count; i++)
        granted += !requests[i].ended && requests[i].turn.state != TURN_WAITING;
    return granted;
}

TEST(core, a_dead_host_gets_one_probe_at_a_time)
{
    struct request requests[50];
    struct host host;

    host_init(&host, requests, COUNT_OF(requests), false);
    for (size_t i = 0; i < 12; i++) {
        CU_ASSERT_EQUAL(granted_after(&host, 31000, requests, COUNT_OF(requests)), 1);
        requests[i].ended = true;
        turn_end(&requests[i].turn, TURN_UNREACHABLE, "refused");
        CU_ASSERT_EQUAL(granted_after(&host, i < 9 ? 100 : 20000, requests, COUNT_OF(requests)), 0);
    }
    CU_ASSERT_EQUAL(metrics_get(&host.metrics, METRIC_DESTINATIONS_DOWN), 1);
    CU_ASSERT_EQUAL(granted_after(&host, 31000, requests, COUNT_OF(requests)), 1);
    requests[12].ended = true;
    turn_end(&requests[12].turn, TURN_REACHED, NULL);
    CU_ASSERT_EQUAL(granted_after(&host, 0, requests, COUNT_OF(requests)), 2);
    CU_ASSERT_EQUAL(metrics_get(&host.metrics, METRIC_DESTINATIONS_DOWN), 0);
    host_fini(&host, requests, COUNT_OF(requests));
}

TEST(core, requests_that_hang_do_not_hold_up_the_rest_of_their_host)
{
    static struct request requests[1000];
    struct host host;

    host_init(&host, requests, COUNT_OF(requests), true);
    CU_ASSERT_EQUAL(granted_after(&host, 2000, requests, COUNT_OF(requests)), COUNT_OF(requests));
    host_fini(&host, requests, COUNT_OF(requests));
}

TEST(core, an_error_code_crosses_nodes_by_its_name)
{
    CHECK_TEXT(error_code_name(ERROR_NOT_FOUND), "NOT_FOUND");
    for (enum error_code code = ERROR_NONE; code <= ERROR_QUEUE_FULL; code++)
        CU_ASSERT_EQUAL(error_code_named(error_code_name(code)), code);
    CU_ASSERT_EQUAL(error_code_named("OF_A_LATER_BUILD"), ERROR_SYSTEM);
}
