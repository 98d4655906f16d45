libwsnd_a_SOURCES += \
	src/store/await.c \
	src/store/backlog_changes.c \
	src/store/check.c src/store/check.h \
	src/store/checksum.c src/store/checksum.h \
	src/store/commit.c \
	src/store/damage.c \
	src/store/engine.c src/store/engine.h \
	src/store/history.c \
	src/store/hooks.c \
	src/store/progress.c src/store/progress.h \
	src/store/retention.c \
	src/store/runs.c src/store/runs.h \
	src/store/scan.c \
	src/store/sqlite/backup.c \
	src/store/sqlite/file.c \
	src/store/sqlite/history.c \
	src/store/sqlite/read.c \
	src/store/sqlite/removal.c \
	src/store/sqlite/schema.c \
	src/store/sqlite/sqlite.c src/store/sqlite/sqlite.h \
	src/store/sqlite/statements.def \
	src/store/sqlite/tables.c \
	src/store/sqlite/write.c \
	src/store/store.c src/store/store.h \
	src/store/store_private.h \
	src/store/tables.h \
	src/store/unwritable_runs.c

unit_tests_SOURCES += \
	tests/unit/support/faulty_disk.c tests/unit/support/faulty_disk.h \
	tests/unit/support/store_rig.c tests/unit/support/store_rig.h \
	tests/unit/store/contract_test.c \
	tests/unit/store/kept_test.c \
	tests/unit/store/model_test.c \
	tests/unit/store/progress_test.c \
	tests/unit/store/sqlite_test.c

if HAVE_LIBPQ
libwsnd_a_SOURCES += \
	src/store/postgres/cluster.c \
	src/store/postgres/connect.c \
	src/store/postgres/history.c \
	src/store/postgres/import.c \
	src/store/postgres/journal.c \
	src/store/postgres/lease_keeper.c \
	src/store/postgres/postgres.c src/store/postgres/postgres.h \
	src/store/postgres/read.c \
	src/store/postgres/schema.c \
	src/store/postgres/statements.def \
	src/store/postgres/tables.c \
	src/store/postgres/wire.c \
	src/store/postgres/write.c
unit_tests_SOURCES += tests/unit/store/shared_test.c
endif
