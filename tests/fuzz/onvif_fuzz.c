/* What a camera sends and src/onvif reads itself: addresses, Digest challenges, and the payload of an event.
 */
#include "base/memory.h"
#include "base/text.h"
#include "onvif/camera_login.h"
#include "onvif/property.h"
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
    struct camera_login *signer = camera_login_new("viewer", PASSWORD);
    const struct http_header header = {"WWW-Authenticate", text};
    bool taken =
        camera_login_challenge(signer, &(struct http_response){.headers = &header, .header_count = 1});
    char *answer = camera_login_authorization(signer, "/onvif");
    assert(taken == (answer != NULL));
    free(answer);
    camera_login_free(signer);
}

/* A property that is replayed must still be the same one. */
static void read_event(const char *text)
{
    struct xml_tree *tree = xml_scan(text, strlen(text), NULL, NULL);
    if (!tree)
        return;
    struct xml_range root = xml_tree_root(tree)->outer;
    const struct message_parts event = {.payload = root.data, .payload_size = root.size, .topic = "Motion"};
    bool deleted = false;
    char *key = property_key(&event, &deleted);
    json_t *property = key ? property_to_json(&event) : NULL;
    struct message *withdrawn = property_withdrawn(property, &event, 0);
    char *again = withdrawn ? property_key(&withdrawn->parts, &deleted) : NULL;
    assert(text_equal(key, again) && (!key || deleted));
    free(again);
    message_unref(withdrawn);
    json_decref(property);
    free(key);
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
    read_event(text);
    free(text);
    return 0;
}
