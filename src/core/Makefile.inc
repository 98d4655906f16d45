libwsnd_a_SOURCES += \
	src/core/announce.c \
	src/core/apply.c \
	src/core/broker.c \
	src/core/broker.h \
	src/core/catalog.c \
	src/core/catalog.h \
	src/core/cluster.c \
	src/core/cluster.h \
	src/core/commit.h \
	src/core/completion.c \
	src/core/completion.h \
	src/core/criteria.c \
	src/core/criteria.h \
	src/core/dead_letter.c \
	src/core/dead_letter.h \
	src/core/destination.c \
	src/core/destination.h \
	src/core/entries.c \
	src/core/entries.h \
	src/core/explain.c \
	src/core/handover.c \
	src/core/handover.h \
	src/core/inspect.c \
	src/core/judge.c \
	src/core/judge.h \
	src/core/manage.c \
	src/core/manage.h \
	src/core/match.c \
	src/core/match.h \
	src/core/message.c \
	src/core/message.h \
	src/core/observers.c \
	src/core/outlet.c \
	src/core/outlet.h \
	src/core/parcel.c \
	src/core/parcel.h \
	src/core/policy.c \
	src/core/policy.h \
	src/core/progress.c \
	src/core/progress.h \
	src/core/properties.c \
	src/core/properties.h \
	src/core/publish.c \
	src/core/publish.h \
	src/core/pull.c \
	src/core/pull.h \
	src/core/push.c \
	src/core/push.h \
	src/core/queue.c \
	src/core/queue.h \
	src/core/queue_backlog.c \
	src/core/queue_discard.c \
	src/core/queue_internal.h \
	src/core/reading.c \
	src/core/reading.h \
	src/core/recent.c \
	src/core/recent.h \
	src/core/records.c \
	src/core/records.h \
	src/core/refusal.c \
	src/core/refusal.h \
	src/core/relay.c \
	src/core/relay.h \
	src/core/remote.c \
	src/core/remote.h \
	src/core/resource.c \
	src/core/resource.h \
	src/core/router.c \
	src/core/router.h \
	src/core/shard.c \
	src/core/shard.h \
	src/core/sink.h \
	src/core/state.h \
	src/core/tally.h \
	src/core/topics.c \
	src/core/topics.h \
	src/core/vocabulary.c \
	src/core/vocabulary.h

unit_tests_SOURCES += \
	tests/unit/core_test.c \
	tests/unit/queue_test.c

check_PROGRAMS += wsnd-on-faulty-disk
wsnd_on_faulty_disk_SOURCES = $(wsnd_SOURCES) tests/unit/faulty_daemon.c tests/unit/faulty_disk.c
