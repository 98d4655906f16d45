#include "mqtt/names.h"

#include "../support/unit.h"
#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEPTH = 3
};

/* Levels as letters. */
static bool model_matches(const char *filter, const char *name)
{
    for (; *filter && *filter != '#'; filter++, name++)
        if (!*name || (*filter != '+' && *filter != *name))
            return false;
    return *filter || !*name;
}

/* Tries every name of "a" and "b" that is up to one level deeper than the filters. */
static bool model_overlap(const char *left, const char *right)
{
    for (unsigned bits = 2; bits < 4U << DEPTH; bits++) {
        char name[DEPTH + 2] = "";

        for (unsigned rest = bits, i = 0; rest > 1; rest >>= 1, i++)
            name[i] = "ab"[rest & 1];
        if (model_matches(left, name) && model_matches(right, name))
            return true;
    }
    return false;
}

static void make_filter(uint64_t *seed, char *levels, char *filter)
{
    size_t count = 1 + unit_random(seed, DEPTH);

    for (size_t i = 0; i < count; i++) {
        filter[2 * i] = levels[i] = "ab+#"[unit_random(seed, i + 1 == count ? 4 : 3)];
        filter[2 * i + 1] = i + 1 == count ? '\0' : '/';
    }
    levels[count] = '\0';
}

TEST(mqtt, filters_overlap_when_some_name_matches_both)
{
    uint64_t seed = 20;

    for (int round = 0; round < 5000; round++) {
        char levels[2][DEPTH + 1];
        char filters[2][2 * DEPTH];

        make_filter(&seed, levels[0], filters[0]);
        make_filter(&seed, levels[1], filters[1]);
        REQUIRE(mqtt_check_filter(filters[0], NULL));
        REQUIRE(mqtt_filters_overlap(filters[0], filters[1]) == model_overlap(levels[0], levels[1]));
    }
    CU_ASSERT(!mqtt_filters_overlap("#", "$SYS/load") && mqtt_filters_overlap("$SYS/#", "$SYS/load"));
    CU_ASSERT(mqtt_filters_overlap("a/+", "a/") && !mqtt_filters_overlap("a/+", "a"));
}

TEST(mqtt, every_name_has_a_topic)
{
    static const char *const rows[][2] = {
        {"sensors/hall/temp", "sensors/hall/temp"},
        {"m/Quotes/ACME", "{urn:m}Quotes/ACME"},
        {"m", "m"},
        {"/a//", "_/a/_/_"},
        {"$SYS/0x00158d/a b", "_x0024_SYS/_x0030_x00158d/a_x0020_b"},
        {"a:b/*/**", "a_x003A_b/_x002A_/_x002A__x002A_"},
        {"küche/°C", "küche/_x00B0_C"},
    };
    struct namespaces *prefixes = namespaces_with(NULL, "m", "urn:m");

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char *key = mqtt_name_to_key(rows[i][0], NULL, prefixes, NULL);

        CHECK_TEXT(key, rows[i][1]);
        free(key);
    }
    char *below = mqtt_name_to_key("m/x", "{urn:m}In/Here", prefixes, NULL);
    CHECK_TEXT(below, "{urn:m}In/Here/m/x");
    free(below);
    namespaces_unref(prefixes);
}
