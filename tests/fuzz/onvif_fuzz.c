/* What a camera sends and src/onvif reads itself: addresses, Digest challenges, topics, and the payload of an
 * event. */
#include "base/memory.h"
#include "base/text.h"
#include "frontend/camera_property.h"
#include "onvif/camera_login.h"
#include "onvif/camera_topic.h"
#include "onvif/uri.h"
#include "xml/document.h"
#include "xml/scan.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define PASSWORD "se/cr@et"

static void read_address(const char *text)
{
    struct url *device = url_parse("http://camera.invalid:81/onvif", NULL);
    char *rewritten = uri_repair(text, device, true);
    char *clean = uri_without_login(text, PASSWORD);
    assert(text_starts(rewritten, "http://camera.invalid:81/"));
    assert(!clean || !strstr(clean, PASSWORD));
    free(uri_repair(text, device, false));
    free(clean);
    free(rewritten);
    url_free(device);
}

static void read_challenge(const char *text)
{
    struct camera_login *signer = camera_login_new("viewer", PASSWORD, &system_clock, 1000);
    const struct http_header header = {"WWW-Authenticate", text};
    bool taken =
        camera_login_challenge(signer, &(struct http_response){.headers = &header, .header_count = 1});
    char *answer = camera_login_authorization(signer, "/onvif");
    assert(taken == (answer != NULL));
    free(answer);
    camera_login_free(signer);
}

/* Any text with a step is a topic, and its spelling means the same one. */
static void read_topic(const char *text)
{
    struct namespaces *scope = namespaces_with(NULL, "v", "urn:vendor");
    struct topic_spelling spelling = {0};
    struct topic_spelling respelling = {0};
    char *key = camera_topic_key(text, scope, &spelling);
    assert(key ? topic_key_is_valid(key) : !strpbrk(text, "abcxyz0123456789"));
    char *again = key ? camera_topic_key(spelling.text, spelling.namespaces, &respelling) : NULL;
    assert(text_equal(key, again));
    free(again);
    free(key);
    topic_spelling_fini(&respelling);
    topic_spelling_fini(&spelling);
    namespaces_unref(scope);
}

/* Only a detection that is on is ended, and it is then the same property, and off. */
static void read_event(const char *text)
{
    struct xml_tree *tree = xml_scan(text, strlen(text), NULL, NULL);
    if (!tree)
        return;
    struct xml_range root = xml_tree_root(tree)->outer;
    const struct message_parts event = {.payload = root.data, .payload_size = root.size, .topic = "Motion"};
    struct camera_property before = {0};
    struct camera_property after = {0};
    camera_property_read(&before, &event);
    json_t *record = camera_property_to_json(&event);
    struct message *ended = camera_property_ended(record, &event, "Deleted", 0);
    assert(before.detecting == (ended != NULL));
    if (ended && camera_property_read(&after, &ended->parts))
        assert(text_equal(before.key, after.key) && after.deleted && !after.detecting);
    message_unref(ended);
    json_decref(record);
    camera_property_fini(&after);
    camera_property_fini(&before);
    xml_tree_free(tree);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    xml_library_init();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memory_copy(data, size);
    read_address(text);
    read_challenge(text);
    read_topic(text);
    read_event(text);
    free(text);
    return 0;
}
