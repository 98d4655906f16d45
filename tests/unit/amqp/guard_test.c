#include "../support/unit.h"

#include "amqp/guard.h"

#include <string.h>

#define PROTOCOL_HEADER "AMQP\0\1\0\0"
#define SASL_FRAME(code) "\0\0\0\x0c\2\1\0\0\0\x53" code "\x45"
#define BYTES(literal) literal, sizeof(literal) - 1

static enum error_code verdict(const char *data, size_t size)
{
    struct error error = {0};

    return amqp_guard_check_message(data, size, &error) ? ERROR_NONE : error.code;
}

static void append_number(struct buffer *output, size_t number)
{
    for (int shift = 24; shift >= 0; shift -= 8)
        buffer_append_byte(output, (char)(number >> shift));
}

/* A random value. Returns how deep it nests. */
static unsigned append_value(struct buffer *output, uint64_t *seed, unsigned most_depth)
{
    struct buffer members = {0};
    uint32_t count = most_depth ? 1 + (unit_random(seed, 8) == 0) : 0;
    unsigned depth = 0;

    if (!count) {
        static const char simple[][4] = {"\x40", "\x52\7", "\xa1\1x"};
        uint32_t choice = unit_random(seed, 3);

        buffer_append(output, simple[choice], choice + 1);
        return 0;
    }
    if (unit_random(seed, 4) == 0) {
        buffer_append(output, BYTES("\0\x53\x77"));
        return 1 + append_value(output, seed, most_depth - 1);
    }
    for (uint32_t i = 0; i < count; i++) {
        unsigned inner = append_value(&members, seed, i ? unit_random(seed, most_depth) : most_depth - 1);

        depth = inner > depth ? inner : depth;
    }
    buffer_append_byte(output, (char)0xd0);
    append_number(output, members.size + 4);
    append_number(output, count);
    buffer_append(output, members.data, members.size);
    buffer_fini(&members);
    return depth + 1;
}

TEST(amqp_guard, passes_a_whole_value_exactly_if_it_is_shallow_enough)
{
    uint64_t seed = 1;

    for (int round = 0; round < 500; round++) {
        struct buffer value = {0};
        unsigned depth = append_value(&value, &seed, unit_random(&seed, AMQP_MAX_DEPTH + 8));

        REQUIRE(verdict(value.data, value.size) == (depth > AMQP_MAX_DEPTH ? ERROR_TOO_LARGE : ERROR_NONE));
        if (value.size > 1)
            REQUIRE(verdict(value.data, 1 + unit_random(&seed, (uint32_t)value.size - 1)) != ERROR_NONE);
        buffer_fini(&value);
    }
}

TEST(amqp_guard, counts_the_values_of_an_array_that_take_no_bytes)
{
    CU_ASSERT(verdict(BYTES("\xf0\0\0\0\5\0\0\1\0\x40")) == ERROR_NONE);
    CU_ASSERT(verdict(BYTES("\xf0\0\0\0\5\xff\xff\xff\xff\x40")) == ERROR_TOO_LARGE);
}

TEST(amqp_guard, refuses_a_size_and_a_count_that_disagree)
{
    CU_ASSERT(verdict(BYTES("\xc0\3\2\x40\x40")) == ERROR_NONE);
    CU_ASSERT(verdict(BYTES("\xc0\3\1\x40\x40")) == ERROR_MALFORMED);
    CU_ASSERT(verdict(BYTES("\xc0\2\2\x40\x40")) == ERROR_MALFORMED);
    CU_ASSERT(verdict(BYTES("\xc1\2\1\x40")) == ERROR_MALFORMED);
    CU_ASSERT(verdict(BYTES("\0\xc0\1\0\x40")) == ERROR_MALFORMED);
}

/* The sizes of the frames that come out, one digit each, and then "!" if the guard refuses. */
static void check_frames(const char *data, size_t size, const char *expected)
{
    for (size_t piece = 1; piece <= size; piece++) {
        struct amqp_guard guard = {0};
        struct buffer sizes = {0};
        const char *at = data;
        bool good = true;

        while (good && at < data + size) {
            size_t left = (size_t)(data + size - at) < piece ? (size_t)(data + size - at) : piece;
            size_t frame_size;
            const char *frame;

            good = amqp_guard_next_frame(&guard, &at, &left, &frame, &frame_size, NULL);
            if (!good)
                buffer_append_byte(&sizes, '!');
            else if (frame_size && memcmp(frame, at - frame_size, frame_size) == 0)
                buffer_printf(&sizes, "%zx", frame_size);
        }
        CHECK_TEXT(buffer_text(&sizes), expected);
        buffer_fini(&sizes);
        amqp_guard_fini(&guard);
    }
}

TEST(amqp_guard, finds_the_same_frames_however_the_input_is_cut)
{
    check_frames(BYTES(PROTOCOL_HEADER "\0\0\0\x08\2\0\0\0"
                                       "\0\0\0\x0d\2\0\0\0\0\x53\x13\x45\xff"
                                       "\0\0\0\x0c\2"),
                 "88d");
    check_frames(BYTES("HTTP/1.1 400"), "!");
    check_frames(BYTES("AMQP\0\0\x09\1"), "!");
    check_frames(BYTES(PROTOCOL_HEADER PROTOCOL_HEADER PROTOCOL_HEADER), "88!");
    check_frames(BYTES(PROTOCOL_HEADER "\0\1\0\0\2\0\0\0"), "8!");
    check_frames(BYTES(PROTOCOL_HEADER "\0\0\0\x08\3\0\0\0"), "8!");
    check_frames(BYTES(PROTOCOL_HEADER "\0\0\0\x0a\2\0\0\0\xc0\x09"), "8!");
}

TEST(amqp_guard, takes_one_offer_of_mechanisms_and_one_outcome)
{
    check_frames(BYTES(PROTOCOL_HEADER SASL_FRAME("\x40") SASL_FRAME("\x44") SASL_FRAME("\x44")), "8cc!");
    check_frames(BYTES(PROTOCOL_HEADER SASL_FRAME("\x40") SASL_FRAME("\x40")), "8c!");
    check_frames(BYTES(PROTOCOL_HEADER SASL_FRAME("\x44")), "8!");
}
