/* wsnd-load: publishers and consumers in one process, so that both ends share a clock and a ledger. */
#include "base/memory.h"
#include "base/text.h"
#include "session.h"
#include "wire.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "usage: wsnd-load port=PORT... [NAME=VALUE]...\n"
    "  port          of a broker on 127.0.0.1; once for each node\n"
    "  connections   publishing connections (64)\n"
    "  groups        each message goes to one group of consumers (1)\n"
    "  fanout        consumers in a group (1)\n"
    "  route         what tells groups apart: topic, xpath or mixed (topic)\n"
    "  hosts         loopback addresses that the consumers are spread over (1)\n"
    "  hang_every    every so-manyth consumer of a group never answers (0)\n"
    "  bystanders    subscriptions on other topics (0)\n"
    "  churn         subscriptions made and ended each second (0)\n"
    "  batch_size    MaximumBatchSize, or 0 for the broker's own (0)\n"
    "  payload_size  bytes (1024)\n"
    "  ack_each      1 has a NATS subscriber acknowledge each message (0)\n"
    "  no_broker     1 counts answers instead of deliveries (0)\n"
    "Each line on a pipe to standard input is a command, and gets a line of JSON:\n"
    "  subscribe | unsubscribe | run SECONDS RATE   (a RATE of 0 means as fast as is delivered)";

struct commands {
    struct wire wire;
    bool ended;
};

static size_t number(const char *argument, size_t low, size_t high)
{
    const char *digits = strchr(argument, '=') + 1;
    char *end;
    size_t value = strtoul(digits, &end, 10);
    if (end == digits || *end || value < low || value > high)
        fail("%s: expected a number from %zu to %zu", argument, low, high);
    return value;
}

static void set_option(struct load *load, const char *argument)
{
    const struct {
        const char *prefix;
        size_t *field;
        size_t low, high;
    } numbers[] = {
        {"connections=", &load->connections, 1, 10000},
        {"groups=", &load->workload.groups, 1, 1000000},
        {"fanout=", &load->workload.fanout, 1, MAX_FANOUT},
        {"hosts=", &load->hosts, 1, 60000},
        {"hang_every=", &load->workload.hang_every, 0, MAX_FANOUT},
        {"bystanders=", &load->workload.bystanders, 0, 1000000},
        {"churn=", &load->churn, 0, 100000},
        {"batch_size=", &load->workload.batch_size, 0, 100000},
        {"payload_size=", &load->workload.payload_size, 256, 8 << 20},
    };
    for (size_t index = 0; index < COUNT_OF(numbers); index++) {
        if (text_starts(argument, numbers[index].prefix)) {
            *numbers[index].field = number(argument, numbers[index].low, numbers[index].high);
            return;
        }
    }
    if (text_starts(argument, "port=") && load->port_count < MAX_NODES)
        load->ports[load->port_count++] = (uint16_t)number(argument, 1, UINT16_MAX);
    else if (text_starts(argument, "ack_each="))
        load->acknowledge_each = number(argument, 0, 1);
    else if (text_starts(argument, "no_broker="))
        load->no_broker = number(argument, 0, 1);
    else if (text_equal(argument, "route=topic"))
        load->workload.route = ROUTE_TOPIC;
    else if (text_equal(argument, "route=xpath"))
        load->workload.route = ROUTE_XPATH;
    else if (text_equal(argument, "route=mixed"))
        load->workload.route = ROUTE_MIXED;
    else
        fail("cannot use \"%s\"\n%s", argument, usage);
}

static void run(struct load *load, const char *arguments)
{
    char *rest;
    double seconds = strtod(arguments, &rest), rate = strtod(rest, &rest);
    if (!(seconds > 0 && seconds <= 86400 && rate >= 0) || *rest)
        fail("expected \"run SECONDS RATE\", not \"run %s\"", arguments);
    int64_t elapsed = load_run(load, (int64_t)(seconds * MICROSECONDS), rate);
    const struct tally *tally = &load->ledger.tally;
    printf("{\"seconds\": %.6f, \"messages\": %" PRIu64 ", \"deliveries\": %" PRIu64
           ", \"duplicates\": %" PRIu64 ", \"p50\": %.6f, \"p99\": %.6f, \"p999\": %.6f}\n",
           (double)elapsed / MICROSECONDS, tally->completed, tally->deliveries, tally->duplicates,
           tally_latency(tally, 0.5), tally_latency(tally, 0.99), tally_latency(tally, 0.999));
}

static void obey(struct load *load, const char *command)
{
    if (text_starts(command, "run ")) {
        run(load, command + strlen("run "));
    } else {
        size_t subscriptions;
        if (text_equal(command, "subscribe"))
            subscriptions = session_subscribe(load->session);
        else if (text_equal(command, "unsubscribe"))
            subscriptions = session_unsubscribe(load->session);
        else
            fail("unknown command \"%s\"\n%s", command, usage);
        printf("{\"subscriptions\": %zu}\n", subscriptions);
    }
    fflush(stdout);
}

static void on_commands(struct wire *wire)
{
    if (!wire_receive(wire)) {
        CONTAINER_OF(wire, struct commands, wire)->ended = true;
        close(wire->socket); /* or the poller would report its end again and again */
        wire->socket = -1;
    }
}

int main(int count, char **arguments)
{
    struct load load = {
        .workload = {.groups = 1, .fanout = 1, .payload_size = 1024}, .connections = 64, .hosts = 1};
    for (int index = 1; index < count; index++)
        set_option(&load, arguments[index]);
    if (load.port_count == 0)
        fail("%s", usage);
    if (workload_receivers(&load.workload) == 0)
        fail("hang_every=1 leaves no consumer to receive anything");
    load_init(&load);

    struct commands commands = {0};
    wire_open(&commands.wire, load.poller, STDIN_FILENO, on_commands);
    for (;;) {
        const char *input = buffer_text(&commands.wire.input);
        size_t length = strcspn(input, "\n");
        if (input[length]) {
            char *command = text_trimmed(input, length);
            wire_consume(&commands.wire, length + 1);
            obey(&load, command);
            free(command);
        } else if (commands.ended) {
            break;
        } else {
            poller_run(load.poller, MICROSECONDS);
        }
    }
    wire_close(&commands.wire);
    load_fini(&load);
    return 0;
}
