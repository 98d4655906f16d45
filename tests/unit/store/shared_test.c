/* Several stores on one PostgreSQL database. tests/interop/test_store_postgres.py starts one and runs this
 * suite; without WSND_TEST_STORE it is not registered. */
#include "../support/store_rig.h"
#include "../support/unit.h"
#include "base/memory.h"
#include "base/text.h"

#include <libpq-fe.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHARED_TEST(name)                                                                                    \
    static void name(void);                                                                                  \
    __attribute__((constructor)) static void register_##name(void)                                           \
    {                                                                                                        \
        if (getenv("WSND_TEST_STORE"))                                                                       \
            unit_register("store_shared", #name, name);                                                      \
    }                                                                                                        \
    static void name(void)

#define AWAIT(condition)                                                                                     \
    do {                                                                                                     \
        for (int tries = 0; tries < 1500 && !(condition); tries++)                                           \
            usleep(20000);                                                                                   \
        CU_ASSERT(condition);                                                                                \
    } while (0)

static struct slot_set slots_of(struct rig *rig)
{
    pthread_mutex_lock(&rig->lock);
    struct slot_set slots = rig->slots;
    pthread_mutex_unlock(&rig->lock);
    return slots;
}

static unsigned slot_count(struct rig *rig)
{
    struct slot_set slots = slots_of(rig);

    return slot_set_count(&slots);
}

static bool has_seen(struct rig *rig, const char *event)
{
    pthread_mutex_lock(&rig->lock);
    bool seen = strstr(buffer_text(&rig->events), event) != NULL;
    pthread_mutex_unlock(&rig->lock);
    return seen;
}

static void catch_up(struct rig *rig)
{
    CU_ASSERT_EQUAL(rig_run(rig, &(struct store_op){.kind = STORE_SYNC}), ERROR_NONE);
}

static struct rig *second_node(struct rig *first, int64_t lease)
{
    struct rig *rig = rig_new_node();

    REQUIRE(rig);
    rig->settings->store_lease = lease;
    rig_restart(rig);
    AWAIT(slot_count(first) == 128 && slot_count(rig) == 128);
    return rig;
}

static void *start_node(void *rig)
{
    return rig_open(rig, NULL) ? rig : NULL;
}

SHARED_TEST(nodes_that_start_together_share_one_schema_and_all_slots)
{
    struct rig *rigs[3];
    pthread_t threads[COUNT_OF(rigs)];

    rig_ask_postgres("DROP SCHEMA IF EXISTS wsnd CASCADE");
    for (size_t i = 0; i < COUNT_OF(rigs); i++) {
        rigs[i] = rig_new_node();
        REQUIRE(pthread_create(&threads[i], NULL, start_node, rigs[i]) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(rigs); i++) {
        void *started = NULL;
        REQUIRE(pthread_join(threads[i], &started) == 0 && started);
        CHECK_TEXT(store_identity(rigs[i]->store), store_identity(rigs[0]->store));
    }
    AWAIT(slot_count(rigs[0]) >= 85 && slot_count(rigs[1]) >= 85 && slot_count(rigs[2]) >= 85 &&
          slot_count(rigs[0]) + slot_count(rigs[1]) + slot_count(rigs[2]) == STORE_SLOTS);
    rig_free(rigs[0]);
    rig_free(rigs[1]);
    CU_ASSERT_EQUAL(rig_count(rigs[2], "nodes WHERE NOT ended"), 1);
    AWAIT(slot_count(rigs[2]) == STORE_SLOTS);
    rig_free(rigs[2]);
}

SHARED_TEST(every_node_sees_one_order_and_a_stale_match_is_made_again)
{
    struct rig *first = rig_new();
    struct rig *second = second_node(first, 5000);
    struct store_message message = {.claim = "c", .claim_expires = TIME_NEVER};
    struct store_op op = write_of(&message, "stale");

    CU_ASSERT_EQUAL(rig_put(first, "a", "1", 0), ERROR_NONE);
    CU_ASSERT_EQUAL(rig_put(second, "a", "2", 0), ERROR_CONFLICT);
    CU_ASSERT_EQUAL(rig_run(second, &op), ERROR_NONE);
    CU_ASSERT(rig_run(first, &op) == ERROR_NONE && message.repeated);
    message = (struct store_message){0};
    op = write_of(&message, "fresh");
    op.write.matched_at = 1;
    CU_ASSERT_EQUAL(rig_run(second, &op), ERROR_NONE);
    catch_up(first);
    CHECK_EVENTS(first, "k/a=1@1 stale@2>aa fresh@3 ");
    CHECK_EVENTS(second, "k/a=1@1 stale@2>aa fresh@3 ");
    rig_free(second);
    rig_free(first);
}

SHARED_TEST(mail_reaches_the_owner_of_a_slot_and_the_answer_comes_back)
{
    struct rig *first = rig_new();
    struct rig *second = second_node(first, 5000);
    struct store_op op = {.kind = STORE_SEND, .send = {.slot = 255, .data = "ask", .size = 3}};

    rig_put(first, "a", "1", 0);
    CU_ASSERT(rig_run(first, &op) == ERROR_NONE && op.send.node == 2);
    AWAIT(has_seen(second, "k/a=1@1 ask<1 "));
    op = (struct store_op){.kind = STORE_SEND, .send = {.node = 1, .data = "answer", .size = 6}};
    CU_ASSERT_EQUAL(rig_run(second, &op), ERROR_NONE);
    AWAIT(has_seen(first, "answer<2 "));
    op.send.node = 77;
    CU_ASSERT_EQUAL(rig_run(second, &op), ERROR_UNAVAILABLE);
    rig_free(second);
    rig_free(first);
}

/* As it is by a hook that waits for the catalog's lock. */
SHARED_TEST(a_node_keeps_its_lease_while_the_stores_thread_is_held_up)
{
    struct rig *first = rig_new();
    struct rig *busy = second_node(first, 2000);
    struct call gate;

    rig_hold(busy, &gate);
    rig_ask_postgres("CREATE TABLE held AS SELECT expires AS lease_end FROM nodes WHERE epoch = 2");
    AWAIT(rig_count(first, "held WHERE clock_timestamp() > lease_end + interval '1 s'") == 1);
    CU_ASSERT_EQUAL(rig_count(first, "nodes WHERE NOT ended AND expires > clock_timestamp()"), 2);
    rig_release(&gate);
    CU_ASSERT_EQUAL(rig_publish(busy, "m", NULL), 1);
    CU_ASSERT_EQUAL(busy->losses, 0);
    AWAIT(rig_count(first, "pg_stat_activity WHERE application_name = 'wsnd'") == 2);
    rig_free(busy);
    rig_free(first);
}

SHARED_TEST(a_frozen_node_loses_its_slots_writes_nothing_stale_and_reloads_the_catalog)
{
    struct rig *first = rig_new();
    struct rig *frozen = second_node(first, 2000);
    struct store_progress progress = {.queue = 255, .cursor = 3};
    struct call stale = {
        .op = {.kind = STORE_PROGRESS, .progress = {frozen->generation, &progress, 1, .floor = 3}}};
    struct call gate;

    rig_put(first, "kept", "1", 0);
    rig_put(first, "removed", "2", 0);
    rig_publish(first, "owed", NULL);
    catch_up(frozen);
    free(rig_take_events(frozen));
    rig_hold(frozen, &gate);
    frozen->skew += 600000; /* longer than its lease is kept for it */
    rig_submit(frozen, &stale);
    AWAIT(slot_count(first) == STORE_SLOTS && has_seen(first, "~owed@3 "));
    CU_ASSERT(!store_leases_hold(frozen->store) && !store_is_healthy(frozen->store, NULL));
    rig_put(first, "removed", NULL, 2);
    rig_put(first, "added", "3", 0);
    rig_progress(first, NULL, 5);
    CU_ASSERT(rig_await_count(first, "journal", 0));
    rig_release(&gate);
    rig_wait(&stale);
    AWAIT(slot_count(first) == 128 && slot_count(frozen) == 128 && store_leases_hold(frozen->store));
    CU_ASSERT_EQUAL(frozen->losses, 1);
    CHECK_EVENTS(frozen, "k/added=3@5 k/removed=-@5 ");
    CU_ASSERT_EQUAL(rig_count(first, "queues"), 0);
    rig_free(frozen);
    rig_free(first);
}

SHARED_TEST(a_lapsed_node_that_holds_the_head_lock_is_cut_off)
{
    struct rig *rig = rig_new();
    PGconn *stuck = PQconnectdb(getenv("WSND_TEST_STORE"));

    PQclear(PQexec(stuck,
                   "INSERT INTO wsnd.nodes SELECT 99, 'stuck', pid, backend_start, now() + interval '1 s',"
                   " false, 0, 0, '{}', 2 FROM pg_stat_activity WHERE pid = pg_backend_pid()"));
    PQclear(PQexec(stuck, "BEGIN; SELECT FROM wsnd.head FOR UPDATE"));
    CU_ASSERT_EQUAL(PQtransactionStatus(stuck), PQTRANS_INTRANS);
    CU_ASSERT_EQUAL(rig_publish(rig, "m", NULL), 1);
    CU_ASSERT_EQUAL(rig->losses, 0);
    PQfinish(stuck);
    rig_free(rig);
}

/* A synchronous standby that does not exist holds the commit after it has been written. */
SHARED_TEST(a_commit_whose_answer_is_lost_counts_once)
{
    struct rig *rig = rig_new();
    struct store_message message = {0};
    struct call call = {.op = write_of(&message, "once")};
    struct store_note note = {"n", "probe", "", 0, TIME_NEVER};

    rig_ask_postgres("ALTER SYSTEM SET synchronous_standby_names = 'nobody'");
    rig_ask_postgres("SELECT pg_reload_conf()");
    AWAIT(rig_ask_postgres("SELECT length(current_setting('synchronous_standby_names'))") > 0);
    rig_ask_postgres("CHECKPOINT"); /* the checkpointer is what switches the waiting on */
    rig_submit(rig, &call);
    AWAIT(rig_count(rig, "pg_stat_activity WHERE wait_event = 'SyncRep'") == 1);
    rig_ask_postgres("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
    rig_ask_postgres("ALTER SYSTEM RESET synchronous_standby_names");
    rig_ask_postgres("SELECT pg_reload_conf()");
    CU_ASSERT(rig_wait(&call) == ERROR_NONE && message.position == 1);
    AWAIT(slot_count(rig) == STORE_SLOTS && has_seen(rig, "~"));
    rig_run(rig, &(struct store_op){.kind = STORE_WRITE, .write = {.notes = &note, .note_count = 1}});
    CHECK_EVENTS(rig, "once@1 ~once@1 ");
    CU_ASSERT_EQUAL(rig_count(rig, "journal"), 1);
    rig_free(rig);
}

SHARED_TEST(a_commit_that_is_cut_short_is_refused_and_leaves_nothing)
{
    struct rig *rig = rig_new();

    rig_ask_postgres("CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql AS"
                     " 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(9); END';"
                     "CREATE TRIGGER cut AFTER INSERT ON journal FOR EACH ROW WHEN (new.data = 'cut')"
                     " EXECUTE FUNCTION cut()");
    CU_ASSERT_EQUAL(rig_publish(rig, "cut", NULL), 0);
    CU_ASSERT_EQUAL(rig_publish(rig, "next", NULL), 1);
    CU_ASSERT_EQUAL(rig_count(rig, "journal"), 1);
    rig_free(rig);
}

/* As after a failover to a standby that lagged. The node that returns first hides the gap from the other. */
SHARED_TEST(every_node_drops_the_records_that_the_database_has_lost)
{
    struct rig *first = rig_new();
    struct rig *late = second_node(first, 5000);
    struct call gates[2];

    rig_put(first, "kept", "1", 0);
    rig_put(first, "lost", "2", 0);
    catch_up(late);
    rig_hold(first, &gates[0]);
    rig_hold(late, &gates[1]);
    rig_ask_postgres("SELECT pg_terminate_backend(pid, 5000) FROM nodes;"
                     "DELETE FROM catalog WHERE version = 2; DELETE FROM journal WHERE position = 2;"
                     "UPDATE head SET position = 1");
    rig_release(&gates[0]);
    AWAIT(has_seen(first, "k/lost=-"));
    rig_release(&gates[1]);
    AWAIT(has_seen(late, "k/lost=-"));
    CU_ASSERT_EQUAL(rig_put(late, "lost", "3", 2), ERROR_CONFLICT);
    CU_ASSERT(!has_seen(late, "k/kept=-"));
    rig_free(late);
    rig_free(first);
}

SHARED_TEST(a_write_that_the_database_refuses_fails_alone)
{
    struct rig *rig = rig_new();
    struct store_message messages[2] = {0};
    struct call calls[] = {{.op = write_of(&messages[0], "bad")}, {.op = write_of(&messages[1], "good")}};
    struct call gate;

    rig_ask_postgres("ALTER TABLE journal ADD CHECK (data <> 'bad')");
    rig_hold(rig, &gate);
    rig_submit(rig, &calls[0]);
    rig_submit(rig, &calls[1]);
    rig_release(&gate);
    CU_ASSERT_EQUAL(rig_wait(&calls[0]), ERROR_UNAVAILABLE);
    CU_ASSERT_EQUAL(rig_wait(&calls[1]), ERROR_NONE);
    CHECK_EVENTS(rig, "good@1 ");
    rig_free(rig);
}

SHARED_TEST(an_sqlite_store_moves_whole_and_only_into_an_empty_database)
{
    struct rig *rig = rig_new_sqlite();
    struct store_row row = {.position = 2, .expires = TIME_NEVER, .size = 4, .priority = 3};
    struct store_note note = {"n", "k", "v", 1, TIME_NEVER};
    struct store_op claim = {
        .kind = STORE_WRITE,
        .write = {.notes = &note, .note_count = 1, .claim = "c", .claim_expires = TIME_NEVER}};
    struct store_op scan = scan_of(7, STORE_HIGHEST_PRIORITY, 10);
    struct error error = {0};

    rig_restart(rig);
    char *identity = text_duplicate(store_identity(rig->store));
    rig_put(rig, "a", "1", 0);
    rig_publish(rig, "owed", NULL);
    rig_publish(rig, "current", "t");
    rig_publish(rig, "above", NULL);
    rig_run(rig, &claim);
    rig_progress(rig, &(struct store_progress){7, 3, &row, .insert_count = 1}, 0);
    row.starts = 5;
    rig_progress(rig, &(struct store_progress){8, 3, &row, .insert_count = 1}, 3);
    rig_close(rig);
    rig_ask_postgres("DROP SCHEMA IF EXISTS wsnd CASCADE");
    rig->settings->store_url = text_duplicate(getenv("WSND_TEST_STORE"));
    CU_ASSERT(store_move(rig->settings, &error));
    CHECK_TEXT(error.text, "");
    CU_ASSERT(!store_move(rig->settings, &error) && error.code == ERROR_CONFLICT);

    rig_restart(rig);
    CHECK_TEXT(store_identity(rig->store), identity);
    CHECK_EVENTS(rig, "k/a=1@1 ~above@4 ");
    CU_ASSERT_EQUAL(rig_count(rig, "queues WHERE cursor = 3 AND row_count = 1 AND bytes = 4"), 2);
    CU_ASSERT_EQUAL(rig_ask_postgres("SELECT sum(count) FROM pins"), 1);
    scan.scan.byte_limit = 100;
    REQUIRE(rig_run(rig, &scan) == ERROR_NONE && scan.scan.count == 1 && scan.scan.rows[0].priority == 3);
    CHECK_TEXT(scan.scan.messages[0].data, "owed");
    CU_ASSERT(rig_current_is(rig, "t", "current"));
    CU_ASSERT(rig_run(rig, &claim) == ERROR_NONE && claim.write.repeated);
    CU_ASSERT_EQUAL(rig_count(rig, "notes"), 1);
    CU_ASSERT_EQUAL(rig_publish(rig, "next", NULL), 5);
    store_op_fini(&scan);
    free(identity);
    rig_free(rig);
}

/* Or else a reader who starts after that id would get the message itself again, as a live one. */
SHARED_TEST(a_node_has_followed_the_journal_up_to_an_id_that_it_finds)
{
    struct rig *first = rig_new();
    struct rig *second = second_node(first, first->settings->store_lease);

    for (unsigned i = 0; i < 50; i++) {
        struct store_message message = {.filing = {.history = 1, .topic_hash = 1, .id = "id"}};
        struct store_op write = write_of(&message, "kept");
        struct store_op seek = {.kind = STORE_SEEK, .seek.id = "id"};

        REQUIRE(rig_run(first, &write) == ERROR_NONE && rig_run(second, &seek) == ERROR_NONE);
        pthread_mutex_lock(&second->lock);
        CU_ASSERT(seek.seek.position == message.position && second->position >= message.position);
        pthread_mutex_unlock(&second->lock);
    }
    rig_free(second);
    rig_free(first);
}
