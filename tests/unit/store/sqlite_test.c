/* What only the SQLite engine has: a folder, a file, and a disk that can fail. */
#include "../support/faulty_disk.h"
#include "../support/store_rig.h"
#include "../support/unit.h"
#include "base/memory.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *file_of(const struct rig *rig)
{
    return text_format("%s/wsnd.db", rig->settings->store_data);
}

static struct stat status_of(const char *path)
{
    struct stat status = {0};

    CU_ASSERT_EQUAL(stat(path, &status), 0);
    return status;
}

/* The names and contents of all files in the data folder. */
static struct buffer snapshot(const struct rig *rig)
{
    struct buffer all = {0};
    DIR *folder = opendir(rig->settings->store_data);

    REQUIRE(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int file = openat(dirfd(folder), entry->d_name, O_RDONLY);
        buffer_append_text(&all, entry->d_name);
        for (ssize_t size; file >= 0 && (size = read(file, buffer_reserve(&all, 65536), 65536)) > 0;)
            buffer_advance(&all, (size_t)size);
        if (file >= 0)
            close(file);
    }
    closedir(folder);
    return all;
}

static void check_refused_untouched(struct rig *rig, const char *words)
{
    struct buffer before = snapshot(rig);
    struct error error = {0};

    CU_ASSERT(!rig_open(rig, &error));
    CHECK_TEXT(strstr(error.text, words) ? words : error.text, words);
    CU_ASSERT(strstr(error.text, rig->settings->store_data) != NULL);
    struct buffer after = snapshot(rig);
    CU_ASSERT(before.size == after.size &&
              memcmp(buffer_text(&before), buffer_text(&after), after.size) == 0);
    buffer_fini(&before);
    buffer_fini(&after);
    rig_free(rig);
}

static struct rig *closed_store(void)
{
    struct rig *rig = rig_new_sqlite();

    rig_restart(rig);
    rig_put(rig, "a", "1", 0);
    rig_publish(rig, "m", "t");
    rig_close(rig);
    return rig;
}

static struct rig *altered_store(const char *sql)
{
    struct rig *rig = closed_store();
    char *path = file_of(rig);
    sqlite3 *connection = NULL;

    CU_ASSERT(sqlite3_open(path, &connection) == SQLITE_OK &&
              sqlite3_exec(connection, sql, NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_close(connection);
    free(path);
    return rig;
}

/* Overwrites a page's start with noise, or cuts the file there. */
static struct rig *damaged_store(off_t page, bool cut)
{
    static const char noise[] = "these bytes do not belong in a database";
    struct rig *rig = closed_store();
    char *path = file_of(rig);
    int file = open(path, O_WRONLY);

    REQUIRE(file >= 0);
    CU_ASSERT(cut ? ftruncate(file, page * 8192) == 0 : pwrite(file, noise, sizeof noise, page * 8192) > 0);
    close(file);
    free(path);
    return rig;
}

TEST(store_sqlite, a_newer_foreign_or_damaged_store_is_refused_and_left_untouched)
{
    check_refused_untouched(altered_store("PRAGMA user_version = 99"), "format 99, from a newer wsnd");
    check_refused_untouched(altered_store("PRAGMA application_id = 7"), "not a wsnd store");
    check_refused_untouched(altered_store("DROP TABLE pins"), "is damaged");
    check_refused_untouched(altered_store("DELETE FROM head"), "is damaged");
    check_refused_untouched(damaged_store(0, false), "is damaged");
    check_refused_untouched(damaged_store(4, false), "is damaged");
    check_refused_untouched(damaged_store(5, true), "is damaged");
    check_refused_untouched(damaged_store(0, true), "is damaged");
}

TEST(store_sqlite, the_folder_is_private_and_has_one_user)
{
    struct rig *rig = rig_new_sqlite();
    struct error error = {0};

    rig_restart(rig);
    CU_ASSERT_EQUAL(status_of(rig->settings->store_data).st_mode & 0777, 0700);
    CU_ASSERT_PTR_NULL(store_open(rig->settings, &rig->clock, &rig->metrics, &error));
    CU_ASSERT(strstr(error.text, "in use by another wsnd") != NULL);
    CU_ASSERT_EQUAL(rig_publish(rig, "the first goes on", NULL), 1);
    rig_free(rig);
}

TEST(store_sqlite, a_power_cut_keeps_what_was_acknowledged_and_progress_costs_no_sync)
{
    struct rig *rig = rig_new_sqlite();

    for (uint64_t round = 1; round <= 10; round++) {
        faulty_disk_install(NULL);
        rig_restart(rig);
        CU_ASSERT_EQUAL(rig->position, round - 1);
        CU_ASSERT_EQUAL(rig_publish(rig, "kept", NULL), round);
        unsigned syncs = faulty_disk_syncs();
        rig_progress(rig, &(struct store_progress){.queue = round, .cursor = round}, 0);
        CU_ASSERT_EQUAL(faulty_disk_syncs(), syncs);
        faulty_disk_cut_power();
        CU_ASSERT_EQUAL(rig_publish(rig, "refused", NULL), 0);
        rig_close(rig);
        faulty_disk_remove();
    }
    rig_restart(rig);
    CU_ASSERT_EQUAL(rig_count(rig, "journal"), 10);
    CU_ASSERT_EQUAL(rig->queue_count, 0); /* so the cut did throw writes away */
    rig_free(rig);
}

TEST(store_sqlite, a_failed_write_changes_nothing_and_health_returns_by_itself)
{
    struct rig *rig = rig_new_sqlite();
    char *flag = text_format("%s/full", rig->folder);
    struct error error = {0};

    faulty_disk_install(flag);
    rig_restart(rig);
    rig_publish(rig, "before", "t");
    CU_ASSERT_EQUAL(symlink(".", flag), 0);
    CU_ASSERT_EQUAL(rig_publish(rig, "during", "t"), 0);
    CU_ASSERT_EQUAL(rig_put(rig, "a", "1", 0), ERROR_UNAVAILABLE);
    CU_ASSERT(!store_is_healthy(rig->store, &error) && strstr(error.text, "is full"));
    CU_ASSERT(rig_current_is(rig, "t", "before"));
    CU_ASSERT_EQUAL(unlink(flag), 0);
    for (int i = 0; i < 3000 && !store_is_healthy(rig->store, NULL); i++)
        usleep(10000);
    CU_ASSERT(store_is_healthy(rig->store, NULL));
    rig_publish(rig, "after", "t");
    CHECK_EVENTS(rig, "before@1 after@2 ");
    rig_free(rig);
    faulty_disk_remove();
    free(flag);
}

TEST(store_sqlite, a_nearly_full_disk_refuses_messages_only)
{
    struct rig *rig = rig_new_sqlite();
    struct store_message message = {0};
    struct store_op op = write_of(&message, "m");

    rig->settings->store_min_free_space = INT64_C(1) << 60;
    rig_restart(rig);
    CU_ASSERT(!store_is_healthy(rig->store, NULL));
    CU_ASSERT_EQUAL(rig_run(rig, &op), ERROR_UNAVAILABLE);
    CU_ASSERT(strstr(op.error.text, "store.min_free_space") != NULL);
    CU_ASSERT_EQUAL(rig_put(rig, "a", "1", 0), ERROR_NONE);
    rig_free(rig);
}

TEST(store_sqlite, the_space_of_a_drained_backlog_is_used_again)
{
    struct rig *rig = rig_new_sqlite();
    char *path = file_of(rig);
    static const char data[1024];
    struct store_message *messages = memory_array(1000, sizeof *messages);
    struct store_row *rows = memory_array(1000, sizeof *rows);
    off_t first_size = 0;

    for (uint64_t queue = 1; queue <= 4; queue++) {
        rig_restart(rig);
        for (size_t i = 0; i < 1000; i++)
            messages[i] = (struct store_message){.data = data, .size = sizeof data};
        rig_run(rig, &(struct store_op){.kind = STORE_WRITE,
                                        .write = {.messages = messages, .message_count = 1000}});
        for (size_t i = 0; i < 1000; i++)
            rows[i] = (struct store_row){.position = messages[i].position, .expires = TIME_NEVER};
        rig_progress(rig, &(struct store_progress){queue, rig->position, rows, .insert_count = 1000},
                     rig->position);
        rig_progress(rig, &(struct store_progress){.queue = queue, .ended = true}, 0);
        CU_ASSERT(rig_await_count(rig, "journal", 0));
        rig_close(rig);
        first_size = first_size ? first_size : status_of(path).st_size;
    }
    CU_ASSERT(first_size > 1000000 && status_of(path).st_size < first_size * 11 / 10);
    free(messages);
    free(rows);
    free(path);
    rig_free(rig);
}

TEST(store_sqlite, a_cursor_is_kept_only_until_the_floor_passes_it)
{
    struct rig *rig = rig_new_sqlite();

    rig_restart(rig);
    for (uint64_t queue = 1; queue <= 3; queue++)
        rig_progress(rig, &(struct store_progress){.queue = queue, .cursor = rig_publish(rig, "m", NULL)}, 0);
    rig_progress(rig, NULL, 2);
    CU_ASSERT(rig_await_count(rig, "advances", 1));
    rig_restart(rig);
    REQUIRE(rig->queue_count == 1);
    CU_ASSERT(rig->queues[0].queue == 3 && rig->queues[0].cursor == 3);
    rig_free(rig);
}

TEST(store_sqlite, a_backup_taken_under_load_is_a_store)
{
    struct rig *rig = rig_new_sqlite();
    char *file = text_format("%s/copy.db", rig->folder);
    char *path = file_of(rig);
    struct call backup = {.op = {.kind = STORE_BACKUP, .backup_file = file}};

    rig_restart(rig);
    rig_put(rig, "a", "1", 0);
    rig_submit(rig, &backup);
    for (int i = 0; i < 20; i++)
        CU_ASSERT(rig_publish(rig, "m", NULL) != 0);
    CU_ASSERT_EQUAL(rig_wait(&backup), ERROR_NONE);
    CU_ASSERT_EQUAL(status_of(file).st_mode & 0777, 0600);
    CU_ASSERT_EQUAL(rig_run(rig, &backup.op), ERROR_CONFLICT);
    backup.op.backup_file = "/no/such/folder/copy.db";
    CU_ASSERT(rig_run(rig, &backup.op) != ERROR_NONE && strstr(backup.op.error.text, "No such file"));
    rig_close(rig);
    CU_ASSERT_EQUAL(rename(file, path), 0);
    rig_restart(rig);
    CU_ASSERT(text_starts(buffer_text(&rig->events), "k/a=1@1 "));
    CU_ASSERT_EQUAL(rig_count(rig, "journal"), (int64_t)rig->position - 1);
    free(file);
    free(path);
    rig_free(rig);
}
