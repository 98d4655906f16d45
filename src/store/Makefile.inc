libwsnd_a_SOURCES += \
	src/store/commit.c \
	src/store/engine.c src/store/engine.h \
	src/store/hooks.c \
	src/store/progress.c src/store/progress.h \
	src/store/scan.c \
	src/store/sqlite.c src/store/sqlite.h src/store/sqlite_statements.def \
	src/store/sqlite_backup.c \
	src/store/sqlite_file.c \
	src/store/sqlite_read.c \
	src/store/sqlite_write.c \
	src/store/store.c src/store/store.h src/store/internal.h

unit_tests_SOURCES += \
	tests/unit/faulty_disk.c tests/unit/faulty_disk.h \
	tests/unit/store_rig.c tests/unit/store_rig.h \
	tests/unit/store_contract_test.c \
	tests/unit/store_model_test.c \
	tests/unit/store_sqlite_test.c

if HAVE_LIBPQ
libwsnd_a_SOURCES += \
	src/store/postgres.c src/store/postgres.h src/store/postgres_statements.def \
	src/store/postgres_cluster.c \
	src/store/postgres_connect.c \
	src/store/postgres_import.c \
	src/store/postgres_journal.c \
	src/store/postgres_read.c \
	src/store/postgres_wire.c \
	src/store/postgres_write.c
unit_tests_SOURCES += tests/unit/store_shared_test.c
endif
