/* The whole request path: the input is a body, posted to the real server and broker over a socket pair.
 * Its first byte picks the address and the media type. There is no HTTP client, so nothing connects out. */
#include "base/log.h"
#include "base/text.h"
#include "net/http/server_private.h"
#include "store/store.h"
#include "wsn/server/module.h"
#include "wsn/server/request.h"
#include "xml/document.h"

#include <assert.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_INPUT = 32768,
    MOST_RESOURCES = 20
};

static struct fixture {
    char folder[32];
    struct metrics metrics;
    struct module_wiring wiring;
    struct loop *loop;
    struct http_server_loop per_loop;
    struct sink sink;
    struct wsn *wsn;
} fixture = {.folder = "/tmp/wsnd-fuzz-XXXXXX"};

/* As a consumer that never answers. */
static void ignore_delivery(struct sink *sink, struct delivery *delivery)
{
    (void)sink, (void)delivery;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(fixture.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void create_broker(struct module_wiring *wiring)
{
    struct error error;
    const struct broker_wiring parts = {
        .settings = wiring->settings,
        .clock = wiring->clock,
        .metrics = wiring->metrics,
        .store = store_open(wiring->settings, wiring->clock, wiring->metrics, &error),
        .pool = wiring->pool,
        .loops = &fixture.loop,
        .loop_count = 1,
    };
    assert(parts.store);
    wiring->broker = broker_new_take(&parts, topic_definitions_load(wiring->settings, &error));
    fixture.sink = (struct sink){.name = WSN_SINK_NAME, .send = ignore_delivery, .cancel = ignore_delivery};
    broker_add_sink(wiring->broker, &fixture.sink);
    if (!broker_start(wiring->broker, &error))
        abort();
}

static void set_up(void)
{
    struct error error;
    xml_library_init();
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
    if (!mkdtemp(fixture.folder) || atexit(remove_folder) != 0)
        abort();
    struct config *config = config_new();
    free(config->settings->store_data);
    config->settings->store_data = text_duplicate(fixture.folder);
    config->settings->delivery_longest_wait = 1;

    struct module_wiring *wiring = &fixture.wiring;
    *wiring = (struct module_wiring){.config = config,
                                     .settings = config->settings,
                                     .clock = &system_clock,
                                     .metrics = &fixture.metrics,
                                     .pool = pool_new(0),
                                     .reactor = reactor_new(1, NULL)};
    fixture.loop = reactor_loop(wiring->reactor, 0);
    wiring->egress = egress_new(NULL, true, NULL);
    wiring->server = http_server_new(wiring->reactor, wiring->settings, wiring->metrics);
    wiring->listener = http_server_listen(wiring->server, "127.0.0.1:0", NULL, NULL); /* never started */
    static struct auth_wiring auth_wiring;
    auth_wiring =
        (struct auth_wiring){.clock = wiring->clock, .metrics = wiring->metrics, .pool = wiring->pool};
    wiring->auth = auth_new_take(&auth_wiring, roles_load(config, &error), &error);
    create_broker(wiring);
    wiring->prefixes = prefixes_new(wiring->broker, config);
    static struct module_instance security = {.module = &security_module};
    security.state = security_module.create(wiring, &error);
    wiring->modules = &security;
    wiring->module_count = 1;
    fixture.wsn = wsn_module.create(wiring, &error);

    fixture.per_loop = (struct http_server_loop){
        .loop = fixture.loop, .settings = wiring->settings, .metrics = wiring->metrics};
    list_init(&fixture.per_loop.connections);
    list_init(&fixture.per_loop.spare_requests);
}

/* Of the broker, or of a resource that an earlier input made. Also keeps their number down. */
static char *choose_path(unsigned choice)
{
    static const char *const paths[] = {WSN_SUBSCRIPTIONS_PATH, WSN_PULL_POINTS_PATH, WSN_REGISTRATIONS_PATH};
    char *path = NULL;
    for (enum resource_kind kind = 0; kind < RESOURCE_KINDS; kind++) {
        struct resource_list list = broker_list(fixture.wiring.broker, kind);
        if (choice == kind + 1)
            path = text_format("%s%s", paths[kind], list.count ? list.items[0]->id : "");
        for (size_t i = MOST_RESOURCES; i < list.count; i++)
            broker_destroy(fixture.wiring.broker, kind, list.items[i]->id, END_BY_OPERATOR, NULL);
        resource_list_fini(&list);
    }
    return path ? path : text_duplicate(WSN_PATH);
}

static void exchange(const struct buffer *request, struct buffer *reply)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) != 0)
        abort();
    metrics_add(&fixture.metrics, METRIC_HTTP_CONNECTIONS, 1);
    http_connection_open(&fixture.per_loop, fixture.wiring.listener,
                         &(struct listener_arrival){.stream = stream_adopt(fixture.per_loop.loop, pair[0])});
    send(pair[1], request->data, request->size, MSG_NOSIGNAL);
    for (ssize_t size = -1, turns = 0; size != 0; turns++) {
        reactor_run(fixture.wiring.reactor, NULL, turns > 2); /* by then it waits for the disk */
        while ((size = read(pair[1], buffer_reserve(reply, LONGEST_INPUT), LONGEST_INPUT)) > 0)
            buffer_advance(reply, (size_t)size);
    }
    close(pair[1]);
}

/* Whatever came in, the answer is 202 or a sound envelope. */
static void check_reply(const struct buffer *reply)
{
    const char *body = strstr(buffer_text(reply), "\r\n\r\n");
    assert(body);
    if (text_starts(reply->data, "HTTP/1.1 202"))
        return;
    body += strlen("\r\n\r\n");
    struct envelope envelope;
    struct envelope_fault fault;
    struct error error;
    const struct xml_scan_options options = {.max_depth = LONGEST_INPUT, .max_attributes = LONGEST_INPUT};
    bool sound =
        envelope_read(&envelope, body, reply->size - (size_t)(body - reply->data), &options, 0, &error);
    assert(sound || error.code == ERROR_TOO_LARGE);
    assert(!sound || envelope_read_fault(&envelope, &fault) != text_starts(reply->data, "HTTP/1.1 200"));
    envelope_fini(&envelope);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!fixture.loop)
        set_up();
    if (size == 0 || size > LONGEST_INPUT)
        return 0;

    char *path = choose_path(data[0] & 3U);
    struct buffer request = {0};
    struct buffer reply = {0};
    buffer_printf(&request,
                  "POST %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: "
                  "%s\r\nContent-Length: %zu\r\n\r\n",
                  path, data[0] & 4U ? "multipart/related; boundary=b" : "text/xml", size - 1);
    buffer_append(&request, data + 1, size - 1);
    exchange(&request, &reply);
    check_reply(&reply);
    buffer_fini(&request);
    buffer_fini(&reply);
    free(path);
    return 0;
}
