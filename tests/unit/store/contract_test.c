/* What store.h promises, on whichever engine the rig opens. */
#include "../support/store_rig.h"
#include "../support/unit.h"
#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HOUR = 3600000
};

static struct store_row plain_row(uint64_t position)
{
    return (struct store_row){.position = position, .expires = TIME_NEVER, .size = 10};
}

TEST(store, the_catalog_and_identity_survive_a_restart)
{
    struct rig *rig = rig_new();
    char *identity = text_duplicate(store_identity(rig->store));

    CU_ASSERT_EQUAL(strspn(identity, "0123456789abcdef"), 16);
    CU_ASSERT_EQUAL(rig_put(rig, "b", "one", 0), ERROR_NONE);
    CU_ASSERT_EQUAL(rig_put(rig, "a", "tw\xc3\xb6 '\\\"", 0), ERROR_NONE);
    CU_ASSERT_EQUAL(rig_put(rig, "c", "", 0), ERROR_NONE);
    CU_ASSERT_EQUAL(rig_put(rig, "d", "gone", 0), ERROR_NONE);
    CU_ASSERT_EQUAL(rig_put(rig, "d", NULL, STORE_ANY_VERSION), ERROR_NONE);
    CHECK_EVENTS(rig, "k/b=one@1 k/a=tw\xc3\xb6 '\\\"@2 k/c=@3 k/d=gone@4 k/d=-@5 ");
    rig_restart(rig);
    CHECK_EVENTS(rig, "k/b=one@1 k/a=tw\xc3\xb6 '\\\"@2 k/c=@3 ");
    CU_ASSERT_EQUAL(rig->position, 5);
    CHECK_TEXT(store_identity(rig->store), identity);
    free(identity);
    rig_free(rig);
}

TEST(store, a_conflict_fails_its_whole_write_and_no_other)
{
    struct rig *rig = rig_new();
    struct store_record records[] = {
        {"k", "a", "1", 0}, {"k", "b", "2", 0}, {"k", "a", "3", 0}, {"k", "a", "4", 1}};
    struct store_message message = {.topic = "t", .claim = "c"};
    struct call gate;
    struct call calls[3] = {
        {.op = {.kind = STORE_WRITE, .write = {.records = &records[0], .record_count = 1}}},
        {.op = write_of(&message, "m")},
        {.op = {.kind = STORE_WRITE, .write = {.records = &records[3], .record_count = 1}}},
    };

    calls[1].op.write.records = &records[1];
    calls[1].op.write.record_count = 2;
    rig_hold(rig, &gate);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        rig_submit(rig, &calls[i]);
    rig_release(&gate);
    CU_ASSERT_EQUAL(rig_wait(&calls[0]), ERROR_NONE);
    CU_ASSERT_EQUAL(rig_wait(&calls[1]), ERROR_CONFLICT);
    CU_ASSERT_EQUAL(rig_wait(&calls[2]), ERROR_NONE);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_STORE_COMMITS), 1);
    CHECK_EVENTS(rig, "k/a=1@1 k/a=4@2 ");
    CU_ASSERT(rig_current_is(rig, "t", NULL));
    CU_ASSERT_EQUAL(rig_count(rig, "claims"), 0);
    CU_ASSERT_EQUAL(rig_put(rig, "a", "5", 1), ERROR_CONFLICT);
    CU_ASSERT_EQUAL(rig_put(rig, "a", NULL, 2), ERROR_NONE);
    CU_ASSERT_EQUAL(rig_put(rig, "a", "6", 0), ERROR_NONE);
    rig_free(rig);
}

TEST(store, messages_above_the_floor_are_replayed_with_their_targets)
{
    struct rig *rig = rig_new();
    const uint64_t targets[] = {7, UINT64_C(0x8000000000000102)};
    struct store_message message = {.targets = targets, .target_count = 2};
    struct store_op op = write_of(&message, "two");

    CU_ASSERT_EQUAL(rig_publish(rig, "one", NULL), 1);
    CU_ASSERT_EQUAL(rig_run(rig, &op), ERROR_NONE);
    CU_ASSERT_EQUAL(rig_publish(rig, "", NULL), 3);
    CHECK_EVENTS(rig, "one@1 two@2>7,8000000000000102 @3 ");
    rig_progress(rig, NULL, 1);
    rig_restart(rig);
    CHECK_EVENTS(rig, "~two@2>7,8000000000000102 ~@3 ");
    rig_progress(rig, NULL, 3);
    CU_ASSERT(rig_await_count(rig, "journal", 0));
    rig_restart(rig);
    CHECK_EVENTS(rig, "");
    CU_ASSERT_EQUAL(rig_publish(rig, "after an empty journal", NULL), 4);
    rig_free(rig);
}

TEST(store, a_claim_is_taken_once_until_it_expires)
{
    struct rig *rig = rig_new();
    int64_t expires = clock_wall(&rig->clock) + HOUR;
    struct store_message messages[] = {{.data = "a", .size = 1, .claim = "x", .claim_expires = expires},
                                       {.data = "b", .size = 1, .claim = "x", .claim_expires = expires},
                                       {.data = "c", .size = 1}};
    struct store_op op = {
        .kind = STORE_WRITE,
        .write = {.messages = messages, .message_count = 3, .claim = "whole", .claim_expires = expires}};

    CU_ASSERT_EQUAL(rig_run(rig, &op), ERROR_NONE);
    CU_ASSERT(!op.write.repeated && !messages[0].repeated && messages[1].repeated);
    CHECK_EVENTS(rig, "a@1 c@2 ");
    rig_progress(rig, NULL, 2);
    rig_restart(rig);
    CU_ASSERT_EQUAL(rig_run(rig, &op), ERROR_NONE);
    CU_ASSERT(op.write.repeated);
    op.write.claim = NULL;
    CU_ASSERT_EQUAL(rig_run(rig, &op), ERROR_NONE);
    CHECK_EVENTS(rig, "c@3 ");
    messages[0].claim = "y";
    messages[0].claim_expires = expires - HOUR - HOUR;
    op.write.message_count = 1;
    rig_run(rig, &op);
    rig_run(rig, &op);
    CHECK_EVENTS(rig, "a@4 a@5 ");
    CU_ASSERT(rig_await_count(rig, "claims", 2));
    rig_free(rig);
}

TEST(store, the_current_message_outlives_the_journal)
{
    struct rig *rig = rig_new();
    struct store_message transient = {.topic = "u", .transient = true};
    struct store_op op = write_of(&transient, "fleeting");

    rig_publish(rig, "old", "t");
    rig_publish(rig, "new", "t");
    CU_ASSERT_EQUAL(rig_run(rig, &op), ERROR_NONE);
    CHECK_EVENTS(rig, "old@1 new@2 ");
    rig_restart(rig);
    CHECK_EVENTS(rig, "~old@1 ~new@2 ");
    rig_progress(rig, NULL, rig->position);
    CU_ASSERT(rig_await_count(rig, "journal", 2));
    CU_ASSERT(rig_current_is(rig, "t", "new"));
    CU_ASSERT(rig_current_is(rig, "u", "fleeting"));
    CU_ASSERT_EQUAL(rig_run(rig, &(struct store_op){.kind = STORE_WRITE, .write.forget_topic = "t"}),
                    ERROR_NONE);
    CU_ASSERT(rig_current_is(rig, "t", NULL));
    CU_ASSERT(rig_await_count(rig, "journal", 1));
    rig_free(rig);
}

TEST(store, current_messages_agree_with_an_array_whenever_the_upkeep_runs)
{
    static const char *const topics[] = {"t", "u", "v"};
    struct rig *rig = rig_new();
    char model[COUNT_OF(topics)][16] = {""};
    uint64_t seed = 7;

    for (unsigned step = 0; step < 300; step++) {
        size_t chosen = unit_random(&seed, COUNT_OF(topics));
        uint32_t action = unit_random(&seed, 10);

        if (action == 0) {
            model[chosen][0] = '\0';
            rig_run(rig, &(struct store_op){.kind = STORE_WRITE, .write.forget_topic = topics[chosen]});
        } else if (action == 1) {
            rig_progress(rig, NULL, rig->position);
            rig->skew += 500;
        } else {
            (void)snprintf(model[chosen], sizeof model[chosen], "m%u", step);
            rig_publish(rig, model[chosen], topics[chosen]);
        }
        for (size_t i = 0; i < COUNT_OF(topics); i++)
            REQUIRE(rig_current_is(rig, topics[i], model[i][0] ? model[i] : NULL));
    }
    rig_progress(rig, NULL, rig->position);
    CU_ASSERT(rig_await_count(rig, "journal", !!model[0][0] + !!model[1][0] + !!model[2][0]));
    rig_free(rig);
}

TEST(store, long_keys_and_large_binary_messages_come_back_whole)
{
    struct rig *rig = rig_new();
    uint64_t seed = 1;
    struct store_message message = {.size = 3 << 20, .claim_expires = TIME_NEVER};
    char *data = memory_new(message.size);
    char key[9000] = {0};

    for (size_t i = 0; i < message.size; i++)
        data[i] = (char)unit_random(&seed, 256);
    for (size_t i = 0; i + 1 < sizeof key; i++)
        key[i] = (char)('!' + unit_random(&seed, 90));
    message.data = data;
    message.topic = message.claim = key;
    struct store_op op = {.kind = STORE_WRITE, .write = {.messages = &message, .message_count = 1}};
    CU_ASSERT_EQUAL(rig_run(rig, &op), ERROR_NONE);
    CU_ASSERT_EQUAL(rig_put(rig, key, key, 0), ERROR_NONE);
    op = (struct store_op){.kind = STORE_CURRENT, .current.topic = key};
    REQUIRE(rig_run(rig, &op) == ERROR_NONE && op.current.message.size == message.size);
    CU_ASSERT(memcmp(op.current.message.data, data, message.size) == 0);
    store_op_fini(&op);
    free(data);
    rig_free(rig);
}

static void check_notes(struct rig *rig, const char *prefix, const char *after, size_t limit,
                        size_t byte_limit, const char *expected)
{
    struct store_op op = {.kind = STORE_NOTES,
                          .notes = {"n", prefix, after, .limit = limit, .byte_limit = byte_limit}};
    struct buffer found = {0};

    CU_ASSERT_EQUAL(rig_run(rig, &op), ERROR_NONE);
    for (size_t i = 0; i < op.notes.count; i++)
        buffer_printf(&found, "%s=%s ", op.notes.keys[i], (const char *)op.notes.values[i].data);
    buffer_append_text(&found, op.notes.more ? "..." : "");
    CHECK_TEXT(buffer_text(&found), expected);
    buffer_fini(&found);
    store_op_fini(&op);
}

TEST(store, notes_are_listed_by_prefix_in_byte_order)
{
    struct rig *rig = rig_new();
    struct store_note notes[] = {
        {"n", "a-b", "22", 2, TIME_NEVER},      {"n", "a-B", "1", 1, TIME_NEVER},
        {"n", "a-\xc3\xa9", "", 0, TIME_NEVER}, {"n", "a.", "x", 1, TIME_NEVER},
        {"other", "a-c", "y", 1, TIME_NEVER},   {"n", "a-old", "z", 1, 1000},
        {"n", "a-d", "w", 1, TIME_NEVER},       {"n", "a-d", NULL, 0, TIME_NEVER},
    };
    struct store_op op = {.kind = STORE_WRITE, .write = {.notes = notes, .note_count = COUNT_OF(notes)}};

    CU_ASSERT_EQUAL(rig_run(rig, &op), ERROR_NONE);
    check_notes(rig, "a-", NULL, 3, 100, "a-B=1 a-b=22 a-\xc3\xa9= ");
    check_notes(rig, "a-", "a-B", 1, 100, "a-b=22 ...");
    check_notes(rig, "", "a-\xc3\xa9", SIZE_MAX, SIZE_MAX, "a.=x ");
    check_notes(rig, "a-", "0", 10, 2, "a-B=1 a-b=22 ...");
    check_notes(rig, "a_", NULL, 10, 100, "");
    CU_ASSERT(rig_await_count(rig, "notes", 5));
    op = (struct store_op){.kind = STORE_PROGRESS,
                           .progress = {.generation = rig->generation, .notes = &notes[6], .note_count = 1}};
    rig_run(rig, &op);
    rig_restart(rig);
    check_notes(rig, "a-d", NULL, 10, 100, "a-d=w ");
    rig_free(rig);
}

struct flood {
    struct store_op write;
    struct store_op scans[10000];
    bool overtook;
};

static void mark_scanned(struct store_op *op)
{
    op->done = NULL;
}

static void note_overtaking(struct store_op *op)
{
    struct flood *flood = CONTAINER_OF(op, struct flood, write);

    flood->overtook = flood->scans[COUNT_OF(flood->scans) - 1].done != NULL;
}

TEST(store, a_write_does_not_wait_for_a_flood_of_scans)
{
    struct rig *rig = rig_new();
    struct flood *flood = memory_new(sizeof *flood);
    struct store_op last = scan_of(1, STORE_OLDEST, 10);
    struct store_message message = {0};
    struct call gate;

    rig_hold(rig, &gate);
    for (size_t i = 0; i < COUNT_OF(flood->scans); i++) {
        flood->scans[i] = last;
        flood->scans[i].done = mark_scanned;
        store_submit(rig->store, &flood->scans[i]);
    }
    flood->write = write_of(&message, "a");
    flood->write.done = note_overtaking;
    store_submit(rig->store, &flood->write);
    rig_release(&gate);
    CU_ASSERT_EQUAL(rig_run(rig, &last), ERROR_NONE);
    rig_free(rig);
    CU_ASSERT(flood->overtook);
    free(flood);
}

TEST(store, a_message_below_the_floor_is_kept_while_a_row_names_it)
{
    struct rig *rig = rig_new();
    struct store_row rows[] = {plain_row(2), plain_row(3)};
    struct store_op scan = scan_of(1, STORE_OLDEST, 10);

    rig_publish(rig, "a", NULL);
    rig_publish(rig, "b", NULL);
    rig_publish(rig, "c", NULL);
    rig_progress(rig, &(struct store_progress){.queue = 1, .cursor = 3, .inserts = rows, .insert_count = 2},
                 0);
    rig_progress(rig, &(struct store_progress){.queue = 2, .cursor = 3, .inserts = rows, .insert_count = 1},
                 3);
    CU_ASSERT(rig_await_count(rig, "journal", 2));
    scan.scan.byte_limit = 10;
    REQUIRE(rig_run(rig, &scan) == ERROR_NONE && scan.scan.count == 1 && scan.scan.more);
    CHECK_TEXT(scan.scan.messages[0].data, "b");
    store_op_fini(&scan);

    rig_progress(rig, &(struct store_progress){.queue = 1, .ended = true}, 0);
    CU_ASSERT(rig_run(rig, &scan) == ERROR_NONE && scan.scan.count == 0);
    store_op_fini(&scan);
    CU_ASSERT(rig_await_count(rig, "journal", 1));
    rig_restart(rig);
    REQUIRE(rig->queue_count == 1);
    CU_ASSERT(memcmp(rig->queues, &(struct store_queue){2, 3, 1, 10}, sizeof *rig->queues) == 0);
    rig_progress(
        rig, &(struct store_progress){.queue = 2, .cursor = 3, .removes = &(uint64_t){2}, .remove_count = 1},
        0);
    CU_ASSERT(rig_await_count(rig, "journal", 0));
    CU_ASSERT(store_is_shared(rig->store) || rig_await_count(rig, "pins", 0));
    CU_ASSERT(rig_await_count(rig, "queues", 1));
    rig_free(rig);
}

TEST(store, progress_from_before_an_acquisition_is_ignored)
{
    struct rig *rig = rig_new();
    struct store_progress progress = {.queue = 1, .cursor = 1};

    rig_publish(rig, "a", NULL);
    rig_run(rig, &(struct store_op){
                     .kind = STORE_PROGRESS,
                     .progress = {rig->generation - 1, .queues = &progress, .queue_count = 1, .floor = 1}});
    rig_restart(rig);
    CU_ASSERT_EQUAL(rig->queue_count, 0);
    CHECK_EVENTS(rig, "~a@1 ");
    rig_free(rig);
}

TEST(store, a_stop_completes_what_was_submitted_and_refuses_the_rest)
{
    struct rig *rig = rig_new();
    struct store_message messages[50] = {0};
    struct call calls[COUNT_OF(messages)];

    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        calls[i].op = write_of(&messages[i], "m");
        rig_submit(rig, &calls[i]);
    }
    store_stop(rig->store);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        CU_ASSERT(calls[i].finished && messages[i].position == i + 1);
    CU_ASSERT_EQUAL(rig_put(rig, "a", "late", 0), ERROR_UNAVAILABLE);
    rig_free(rig);
}
