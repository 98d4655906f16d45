/* What an MQTT broker sends. The first byte chooses the version, and the size of the pieces that it comes in.
 */
#include "base/text.h"
#include "mqtt/names.h"
#include "mqtt/packet.h"
#include "topic/key.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* It can be written again, and then reads the same. Its topic becomes a key unless it is too deep or long. */
static void check_publish(enum mqtt_version version, const struct mqtt_publish *publish)
{
    struct mqtt_reader reader = {.version = version, .largest_body = publish->size};
    struct buffer written = {0};
    struct mqtt_packet again;
    size_t id_at;

    if (mqtt_write_publish(&written, version, publish, &id_at, NULL)) {
        const char *data = written.data;
        size_t size = written.size;
        enum mqtt_reading reading = mqtt_reader_next(&reader, &data, &size, &again, NULL);

        assert(reading == MQTT_GOT_PACKET && !size && again.flaw.code == ERROR_NONE);
        assert(text_equal(again.publish.topic, publish->topic) && again.id == publish->id);
        assert(again.publish.size == publish->size &&
               !memcmp(again.publish.body, publish->body, publish->size));
        assert(again.publish.header_count == publish->header_count);
    }
    char *key = mqtt_name_to_key(publish->topic, NULL, NULL, NULL);
    assert(key ? topic_key_is_valid(key)
               : strlen(publish->topic) >= TOPIC_MAX_DEPTH || strstr(publish->topic, "~3C"));
    mqtt_filters_overlap("+/a/#", publish->topic);
    free(key);
    buffer_fini(&written);
    mqtt_reader_fini(&reader);
}

/* Returns a description of all that was read. */
static char *read_all(enum mqtt_version version, const char *data, size_t size, size_t piece)
{
    struct mqtt_reader reader = {.version = version, .largest_body = 200};
    enum mqtt_reading reading = MQTT_NEEDS_MORE;
    struct buffer seen = {0};
    struct mqtt_packet packet;

    for (size_t part; size && reading != MQTT_MALFORMED; size -= part) {
        size_t left = part = MIN(piece, size);

        while ((reading = mqtt_reader_next(&reader, &data, &left, &packet, NULL)) == MQTT_GOT_PACKET) {
            buffer_printf(&seen, "%d %u %u %d %zu;", packet.type, packet.id, packet.reason, packet.flaw.code,
                          packet.publish.size);
            if (packet.type == MQTT_PUBLISH && packet.flaw.code == ERROR_NONE)
                check_publish(version, &packet.publish);
        }
        assert(!left || reading == MQTT_MALFORMED);
    }
    buffer_printf(&seen, "%d", reading);
    mqtt_reader_fini(&reader);
    return buffer_take(&seen);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    enum mqtt_version version = data[0] & 1 ? MQTT_5 : MQTT_3_1_1;
    char *whole = read_all(version, (const char *)data + 1, size - 1, size);
    char *in_pieces = read_all(version, (const char *)data + 1, size - 1, data[0] / 2 + 1);

    assert(text_equal(whole, in_pieces));
    free(whole);
    free(in_pieces);
    return 0;
}
