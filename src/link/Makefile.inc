libwsnd_a_SOURCES += \
	src/link/address.c src/link/address.h \
	src/link/board.c src/link/board.h \
	src/link/demand.c src/link/demand.h \
	src/link/intake.c src/link/intake.h \
	src/link/links.c src/link/links.h \
	src/link/puller.c src/link/puller.h \
	src/link/remote.c src/link/remote.h \
	src/link/source.c src/link/source.h \
	src/link/standing.c src/link/standing.h \
	src/link/upstream.c src/link/upstream.h \
	src/link/upstream_calls.c src/link/upstream_private.h
