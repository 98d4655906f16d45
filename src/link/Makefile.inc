libwsnd_a_SOURCES += \
	src/link/api.c src/link/api.h \
	src/link/definition.c src/link/definition.h \
	src/link/demand.c src/link/demand.h \
	src/link/feed_table.c src/link/feed_table.h \
	src/link/links.c src/link/links.h \
	src/link/puller.c src/link/puller.h \
	src/link/push_receiver.c src/link/push_receiver.h \
	src/link/republish.c src/link/republish.h \
	src/link/source.c src/link/source.h \
	src/link/upstream.c src/link/upstream.h \
	src/link/upstream_calls.c \
	src/link/upstream_client.c src/link/upstream_client.h \
	src/link/upstream_private.h \
	src/link/upstream_record.c src/link/upstream_record.h
