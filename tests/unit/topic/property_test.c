/* Random expressions, against a matcher that simply backtracks, and against libxml2. */
#include "base/memory.h"
#include "base/text.h"
#include "topic/index.h"

#include "../support/topic_support.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Two paths of three steps that overlap at all do so within five levels, on these names. */
enum {
    MOST_STEPS = 3,
    MOST_LEVELS = 5,
    WORLD_SIZE = 6 * (1 + 3 + 9 + 27 + 81)
};

static const char *const root_names[] = {"a:x", "a:y", "b:x", "b:y", "x", "y"};
static const char *const child_names[] = {"x", "y", "b:x"};

struct topic {
    const char *names[MOST_LEVELS];
    size_t depth;
    char key[80];
};

struct model_path {
    const char *prefix;
    struct {
        bool any_depth;
        const char *name;
    } steps[MOST_STEPS];
    size_t count;
};

struct model {
    struct model_path paths[2];
    size_t count;
    char text[120];
};

static void extend(struct topic *topic, const char *name)
{
    size_t size = strlen(topic->key);
    bool qualified = name[1] == ':';
    char *step = qualified ? text_format("%s{urn:%c}%s", size ? "/" : "", name[0], name + 2)
                           : text_format("%s%s", size ? "/" : "", name);
    text_copy(topic->key + size, sizeof topic->key - size, step);
    free(step);
    topic->names[topic->depth++] = name;
}

static struct topic *world_new(void)
{
    struct topic *world = memory_array(WORLD_SIZE, sizeof *world);
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(root_names); i++)
        extend(&world[count++], root_names[i]);
    for (size_t parent = 0; count < WORLD_SIZE; parent++) {
        for (size_t i = 0; i < COUNT_OF(child_names); i++) {
            world[count] = world[parent];
            extend(&world[count++], child_names[i]);
        }
    }
    return world;
}

static struct model random_model(uint64_t *seed)
{
    static const char *const prefixes[] = {"", "a:", "b:"};
    static const char *const names[] = {"x", "y", "*", "b:x", "."};
    struct model model = {.count = 1 + (unit_random(seed, 3) == 0)};
    struct buffer text = {0};
    for (struct model_path *path = model.paths; path < model.paths + model.count; path++) {
        path->prefix = prefixes[unit_random(seed, COUNT_OF(prefixes))];
        buffer_printf(&text, "%s%s", text.size ? "|" : "", path->prefix);
        bool floats = unit_random(seed, 4) == 0;
        path->count = 1 + unit_random(seed, floats ? MOST_STEPS - 1 : MOST_STEPS);
        for (size_t i = 0; i < path->count; i++) {
            path->steps[i].any_depth = i ? unit_random(seed, 3) == 0 : floats;
            path->steps[i].name = names[unit_random(seed, i ? COUNT_OF(names) : 3)];
            buffer_printf(&text, "%s%s", path->steps[i].any_depth ? "//" : i ? "/" : "", path->steps[i].name);
        }
    }
    text_copy(model.text, sizeof model.text, text.data);
    buffer_fini(&text);
    return model;
}

/* Whether the steps from `step` match the levels from `level`. */
static bool naive_steps(const struct model_path *path, size_t step, const struct topic *topic, size_t level)
{
    if (step == path->count)
        return level == topic->depth;
    const char *name = path->steps[step].name;
    if (*name == '.') {
        if (naive_steps(path, step + 1, topic, level))
            return true;
    } else if (level < topic->depth) {
        const char *actual = topic->names[level] + (level == 0 ? strlen(path->prefix) : 0);
        if ((*name == '*' || text_equal(name, actual)) && naive_steps(path, step + 1, topic, level + 1))
            return true;
    }
    return path->steps[step].any_depth && level < topic->depth && naive_steps(path, step, topic, level + 1);
}

static bool naive_matches(const struct model *model, const struct topic *topic)
{
    for (const struct model_path *path = model->paths; path < model->paths + model->count; path++)
        if (text_starts(topic->names[0], path->prefix) && naive_steps(path, 0, topic, 0))
            return true;
    return false;
}

TEST(topic, matching_overlap_and_containment_agree_with_a_naive_model)
{
    enum {
        COUNT = 200
    };
    struct topic *world = world_new();
    struct topic_expression *expressions[COUNT];
    bool(*selects)[WORLD_SIZE] = memory_array(COUNT, sizeof *selects);
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT; i++) {
        struct model model = random_model(&seed);
        expressions[i] = test_topic_parse(FULL, model.text);
        bool stays_within = true;
        for (size_t t = 0; t < WORLD_SIZE; t++) {
            selects[i][t] = naive_matches(&model, &world[t]);
            if (topic_expression_matches(expressions[i], world[t].key) != selects[i][t])
                unit_fail(model.text, __FILE__, __LINE__);
            stays_within &= !selects[i][t] || text_equal(world[t].names[0], "a:x");
        }
        CU_ASSERT_EQUAL(topic_expression_is_within(expressions[i], "{urn:a}x"), stays_within);
        for (size_t j = 0; j <= i; j++) {
            bool shared = false;
            for (size_t t = 0; t < WORLD_SIZE && !shared; t++)
                shared = selects[i][t] && selects[j][t];
            REQUIRE(topic_expression_overlaps(expressions[i], expressions[j]) == shared);
            REQUIRE(topic_expression_overlaps(expressions[j], expressions[i]) == shared);
        }
    }
    for (size_t i = 0; i < COUNT; i++)
        topic_expression_unref(expressions[i]);
    free(selects);
    free(world);
}

TEST(topic, a_spelt_expression_reads_back_the_same)
{
    uint64_t seed = 2;
    for (int i = 0; i < 500; i++) {
        struct model model = random_model(&seed);
        struct topic_expression *expression = test_topic_parse(FULL, model.text);
        struct topic_spelling spelling;
        const char *dialect =
            topic_dialect_uri(topic_expression_spell(expression, NULL, &spelling), TOPIC_GENERATION_1_3);
        struct topic_source source = {
            .dialect = dialect, .text = spelling.text, .namespaces = spelling.namespaces, .strict = true};
        struct topic_expression *again = topic_expression_parse(&source, NULL, NULL);
        REQUIRE(again);
        CHECK_TEXT(topic_expression_canonical(again), topic_expression_canonical(expression));
        topic_expression_unref(again);
        topic_expression_unref(expression);
        topic_spelling_fini(&spelling);
    }
}

static void count_visit(void *value, void *context)
{
    (void)context;
    (*(unsigned *)value)++;
}

TEST(topic, the_index_agrees_with_a_naive_model_while_entries_come_and_go)
{
    enum {
        SLOTS = 600
    };
    struct slot {
        struct model model;
        struct topic_entry *entry;
    } *slots = memory_array(SLOTS, sizeof *slots);
    struct topic *world = world_new();
    struct topic_index *index = topic_index_new();
    unsigned visits[SLOTS / 2]; /* two slots share each value */
    uint64_t seed = 3;
    for (int round = 0; round < 3000; round++) {
        size_t chosen = unit_random(&seed, SLOTS);
        topic_index_remove(index, slots[chosen].entry);
        slots[chosen].entry = NULL;
        if (unit_random(&seed, 4) < (round < 2000 ? 3U : 0U)) {
            slots[chosen].model = random_model(&seed);
            struct topic_expression *expression = test_topic_parse(FULL, slots[chosen].model.text);
            slots[chosen].entry = topic_index_add(index, expression, &visits[chosen / 2]);
            topic_expression_unref(expression);
        }
        const struct topic *topic = &world[unit_random(&seed, round % 2 ? WORLD_SIZE : 78)];
        memset(visits, 0, sizeof visits);
        topic_index_match(index, topic->key, count_visit, NULL);
        for (size_t i = 0; i < SLOTS; i++)
            if (slots[i].entry && naive_matches(&slots[i].model, topic) && visits[i / 2] != 2)
                REQUIRE(visits[i / 2]++ == 1);
        for (size_t i = 0; i < COUNT_OF(visits); i++)
            if (visits[i] % 2)
                unit_fail(topic->key, __FILE__, __LINE__);
    }
    for (size_t i = 0; i < SLOTS; i++)
        topic_index_remove(index, slots[i].entry);
    topic_index_free(index);
    free(world);
    free(slots);
}

static char *random_xpath(uint64_t *seed)
{
    static const char *const starts[] = {"a:x", "a:*", "*", "x", "//x", "//b:x", "//*", "/*/*", "//a:*"};
    static const char *const steps[] = {
        "/x", "/*", "//y", "//*", "//.", "/.", "/b:x", "/..", "/following-sibling::*"};
    static const char *const predicates[] = {"[local-name() = 'x']",
                                             "[parent::x]",
                                             "[not(ancestor::b:x)]",
                                             "[../@wstop:topic]",
                                             "[@wstop:topic]",
                                             "[1]",
                                             "[last()]",
                                             "[y]",
                                             "[../y]",
                                             "[.//x]",
                                             "[/*/x/y]",
                                             "[string-length(local-name())]",
                                             "[node()]",
                                             "[(*)]"};
    struct buffer text = {0};
    buffer_append_text(&text, starts[unit_random(seed, COUNT_OF(starts))]);
    for (uint32_t parts = unit_random(seed, 3); parts > 0; parts--)
        buffer_append_text(&text, text_ends(text.data, ".") || unit_random(seed, 2)
                                      ? steps[unit_random(seed, COUNT_OF(steps))]
                                      : predicates[unit_random(seed, COUNT_OF(predicates))]);
    return buffer_take(&text);
}

/* The predicate that is added changes nothing, but makes libxml2 run the query on the whole set. */
TEST(topic, the_short_cuts_for_xpath_agree_with_the_whole_document)
{
    enum {
        TOPICS = 78
    };
    struct topic *world = world_new();
    struct topic_tree *tree = topic_tree_new(NULL, 0, false, NULL);
    uint64_t seed = 4;
    for (size_t i = 0; i < TOPICS; i++)
        if (unit_random(&seed, 3))
            REQUIRE(topic_tree_add(tree, world[i].key, NULL));
    for (int round = 0; round < 300; round++) {
        char *text = random_xpath(&seed);
        char *long_way = text_format("(%s)[count(.) = 1]", text);
        struct topic_expression *quick = test_topic_parse(XPATH, text);
        struct topic_expression *whole = test_topic_parse(XPATH, long_way);
        for (int i = 0; i < 20; i++) {
            const char *key = world[unit_random(&seed, TOPICS)].key;
            if (topic_tree_selects(tree, quick, key) != topic_tree_selects(tree, whole, key))
                unit_fail(text, __FILE__, __LINE__);
        }
        topic_expression_unref(quick);
        topic_expression_unref(whole);
        free(text);
        free(long_way);
    }
    topic_tree_free(tree);
    free(world);
}

struct reader {
    pthread_t thread;
    struct topic_expression *const *expressions; /* up to a NULL */
    const struct topic_tree *tree;
    unsigned matches;
};

static void *read_tree(void *context)
{
    static const char *const keys[] = {"x/old", "x/new", "y/new"};
    struct reader *reader = context;
    for (size_t i = 0; i < 300; i++)
        for (struct topic_expression *const *each = reader->expressions; *each; each++)
            reader->matches += topic_tree_selects(reader->tree, *each, keys[i % COUNT_OF(keys)]);
    return NULL;
}

TEST(topic, threads_match_at_once_and_queries_catch_new_topics)
{
    static const char *const texts[] = {"x/*", "x/*[2]", "//*[local-name() = 'new']", "x/*[2]"};
    struct topic_tree *tree = topic_tree_new(NULL, 0, false, NULL);
    REQUIRE(topic_tree_add(tree, "x/old", NULL));
    struct topic_expression *expressions[COUNT_OF(texts) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        expressions[i] = test_topic_parse(XPATH, texts[i]);
    struct reader readers[4];
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        readers[i] = (struct reader){.expressions = expressions, .tree = tree};
        REQUIRE(pthread_create(&readers[i].thread, NULL, read_tree, &readers[i]) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        pthread_join(readers[i].thread, NULL);
        CU_ASSERT_EQUAL(readers[i].matches, 100 * (1 + 4 + 1));
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        topic_expression_unref(expressions[i]);
    topic_tree_free(tree);
}
