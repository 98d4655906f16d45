libwsnd_a_SOURCES += \
	src/bayeux/batch.c src/bayeux/batch.h \
	src/bayeux/bayeux.c src/bayeux/bayeux.h \
	src/bayeux/bayeux_private.h \
	src/bayeux/channel.c src/bayeux/channel.h \
	src/bayeux/connect.c src/bayeux/connect.h \
	src/bayeux/exchange.c src/bayeux/exchange.h \
	src/bayeux/filter.c src/bayeux/filter.h \
	src/bayeux/handshake.c src/bayeux/handshake.h \
	src/bayeux/http.c src/bayeux/http.h \
	src/bayeux/publish.c src/bayeux/publish.h \
	src/bayeux/reply.c src/bayeux/reply.h \
	src/bayeux/session.c src/bayeux/session.h \
	src/bayeux/socket.c src/bayeux/socket.h \
	src/bayeux/stored.c src/bayeux/stored.h \
	src/bayeux/subscribe.c src/bayeux/subscribe.h
