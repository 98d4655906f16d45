#include "../support/unit.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/loop.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"

#include <string.h>

TEST(base, map_agrees_with_an_array)
{
    struct map map = {0};
    int *model[300] = {0};
    int values[7];
    uint64_t seed = 1;

    for (int step = 0; step < 20000; step++) {
        uint32_t key = unit_random(&seed, COUNT_OF(model));
        int *value = unit_random(&seed, 3) ? &values[unit_random(&seed, COUNT_OF(values))] : NULL;

        REQUIRE(map_get(&map, &key, sizeof key) == model[key]);
        REQUIRE((value ? map_put(&map, &key, sizeof key, value) : map_remove(&map, &key, sizeof key)) ==
                model[key]);
        model[key] = value;
    }
    MAP_EACH (entry, &map)
        map_remove(&map, entry->key, entry->key_size);
    CU_ASSERT_EQUAL(map.count, 0);
    map_fini(&map, NULL);
}

TEST(base, a_number_is_written_in_decimal)
{
    char room[TEXT_NUMBER_SIZE];

    CU_ASSERT_STRING_EQUAL(text_number(room, 0), "0");
    CU_ASSERT_STRING_EQUAL(text_number(room, 1090), "1090");
    CU_ASSERT_STRING_EQUAL(text_number(room, UINT64_MAX), "18446744073709551615");
}

TEST(base, a_long_error_is_cut_between_characters)
{
    struct buffer text = {0};
    struct error error;

    for (int i = 0; i < 600; i++)
        buffer_printf(&text, "%s", "é");
    error_set(&error, ERROR_INVALID, "%s", text.data);
    CU_ASSERT_EQUAL(strlen(error.text), 506);
    error_prefix(&error, "line %d: ", 4);
    CU_ASSERT(text_starts(error.text, "line 4: é") && text_ends(error.text, "é"));
    buffer_fini(&text);
}

TEST(base, an_error_that_quotes_part_of_a_character_is_still_utf8)
{
    struct error error;

    error_set(&error, ERROR_INVALID, "\"%.5s\" is %s", "株株", "\xFF unknown");
    CU_ASSERT_STRING_EQUAL(error.text, "\"株??\" is ? unknown");
}

TEST(base, distance_counts_edits)
{
    CU_ASSERT_EQUAL(text_distance("max_bodysize", "MAX_body_size"), 1);
    CU_ASSERT_EQUAL(text_distance("kitten", "sitting"), 3);
}

struct set_clock {
    struct clock clock;
    int64_t now;
};

struct alarm {
    struct timer timer;
    const struct set_clock *clock;
    int64_t expected; /* 0 when stopped */
};

static int64_t read_set_clock(const struct clock *clock)
{
    return ((const struct set_clock *)clock)->now;
}

static void ring(struct timer *timer)
{
    struct alarm *alarm = CONTAINER_OF(timer, struct alarm, timer);

    CU_ASSERT_EQUAL(alarm->expected, alarm->clock->now);
    alarm->expected = 0;
}

TEST(base, timers_fire_exactly_when_due)
{
    struct set_clock clock = {{read_set_clock, read_set_clock}, 1};
    struct loop *loop = loop_new(&clock.clock, 0);
    struct alarm alarms[40];
    uint64_t seed = 2;

    for (size_t i = 0; i < COUNT_OF(alarms); i++)
        alarms[i] = (struct alarm){.timer.fire = ring, .clock = &clock};
    for (; clock.now < 3000; clock.now++) {
        struct alarm *alarm = &alarms[unit_random(&seed, COUNT_OF(alarms))];
        int64_t delay = unit_random(&seed, 60);

        alarm->expected = delay < 50 ? clock.now + delay : 0;
        if (alarm->expected)
            timer_start(loop, &alarm->timer, delay);
        else
            timer_stop(loop, &alarm->timer);
        loop_turn(loop);
        for (size_t i = 0; i < COUNT_OF(alarms); i++)
            REQUIRE(!alarms[i].expected || alarms[i].expected > clock.now);
    }
    loop_free(loop);
}
