libwsnd_a_SOURCES += \
	src/net/address.h src/net/egress.h src/net/http.h src/net/http_client.h src/net/http_server.h \
	src/net/reactor.h src/net/tls.h src/net/url.h src/net/websocket.h
