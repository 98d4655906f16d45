#include "mqtt/packet.h"

#include "../support/unit.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    LARGEST_BODY = 20000,
    HUGE_BODY = 400000
};

TEST(mqtt, packets_read_the_same_in_any_pieces_and_a_large_body_is_passed_over)
{
    static const size_t sizes[] = {0, 120, 127, 16383, LARGEST_BODY, LARGEST_BODY + 1, HUGE_BODY, 5};
    char *body = memset(memory_new(HUGE_BODY), 'x', HUGE_BODY);
    uint64_t seed = 5;

    for (int round = 0; round < 20; round++) {
        struct mqtt_reader reader = {.version = round % 2 ? MQTT_5 : MQTT_3_1_1,
                                     .largest_body = LARGEST_BODY};
        struct buffer stream = {0};
        struct mqtt_packet packet;
        size_t count = 0;
        size_t id_at;

        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            mqtt_write_publish(&stream, reader.version,
                               &(struct mqtt_publish){
                                   .topic = "a/b", .body = body, .size = sizes[i], .id = (uint16_t)(i + 1)},
                               &id_at, NULL);
        for (const char *data = stream.data, *end = data + stream.size; data < end;) {
            size_t piece = 1 + unit_random(&seed, 1U << round);

            piece = MIN(piece, (size_t)(end - data));
            while (mqtt_reader_next(&reader, &data, &piece, &packet, NULL) == MQTT_GOT_PACKET) {
                REQUIRE(count < COUNT_OF(sizes));
                bool fits = sizes[count] <= LARGEST_BODY;
                CU_ASSERT(packet.flaw.code == (fits ? ERROR_NONE : ERROR_TOO_LARGE));
                CU_ASSERT(packet.publish.size == (fits ? sizes[count] : 0) && packet.id == count + 1);
                CHECK_TEXT(packet.publish.topic, "a/b");
                count++;
            }
            REQUIRE(!piece && reader.partial.capacity < HUGE_BODY);
        }
        CU_ASSERT(count == COUNT_OF(sizes));
        buffer_fini(&stream);
        mqtt_reader_fini(&reader);
    }
    free(body);
}

TEST(mqtt, headers_become_properties_that_a_server_takes)
{
    const struct message_header headers[] = {
        {"note", "a\nb", 3, HEADER_TEXT, false},
        {"secret", "x", 1, HEADER_TEXT, true},
        {"raw", "\xFF", 1, HEADER_BYTES, false},
        {MQTT_HEADER_CORRELATION_DATA, "\0\1", 2, HEADER_BYTES, false},
    };
    static const char expected[] = "\x30\x23\0\1t\x1F"
                                   "\x26\0\4note\0\5a\xEF\xBF\xBD"
                                   "b\x26\0\3raw\0\4/w==\x09\0\2\0\1";
    struct buffer packet = {0};
    size_t id_at;

    REQUIRE(mqtt_write_publish(
        &packet, MQTT_5,
        &(struct mqtt_publish){.topic = "t", .headers = headers, .header_count = COUNT_OF(headers)}, &id_at,
        NULL));
    CU_ASSERT(packet.size == sizeof expected - 1 && !memcmp(packet.data, expected, packet.size));
    buffer_fini(&packet);
}
