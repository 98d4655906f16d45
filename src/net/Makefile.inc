libwsnd_a_SOURCES += \
	src/net/address.c src/net/address.h \
	src/net/dial.c src/net/dial.h \
	src/net/egress.c src/net/egress.h \
	src/net/http.c src/net/http.h \
	src/net/http_client.c src/net/http_client.h \
	src/net/http_connection.c \
	src/net/http_incoming.c src/net/http_incoming.h \
	src/net/http_parser.c src/net/http_parser.h \
	src/net/http_pool.c src/net/http_pool.h \
	src/net/http_server.c src/net/http_server.h src/net/http_site.h \
	src/net/http_wire.c src/net/http_wire.h \
	src/net/reactor.c src/net/reactor.h src/net/reactor_private.h \
	src/net/resolver.c src/net/resolver.h \
	src/net/stream.c src/net/stream.h \
	src/net/tls.c src/net/tls.h src/net/tls_private.h \
	src/net/url.c src/net/url.h \
	src/net/websocket.c src/net/websocket.h

# Without a system library, llhttp's installed sources are compiled: strict, and without our warnings.
if COMPILE_LLHTTP
LLHTTP_COPIES = llhttp/api.c llhttp/http.c llhttp/llhttp.c
EXTRA_LIBRARIES += libllhttp.a
nodist_libllhttp_a_SOURCES = $(LLHTTP_COPIES)
libllhttp_a_CFLAGS = -w -DLLHTTP_STRICT_MODE=1
libwsnd_a_LIBADD += $(libllhttp_a_OBJECTS)
CLEANFILES += $(LLHTTP_COPIES)

$(LLHTTP_COPIES): llhttp/%: $(LLHTTP_SOURCE)/%
	$(AM_V_GEN)$(MKDIR_P) llhttp && cp $< $@
endif

unit_tests_SOURCES += \
	tests/unit/net_rig.c tests/unit/net_rig.h \
	tests/unit/http_client_test.c \
	tests/unit/http_server_test.c \
	tests/unit/egress_test.c \
	tests/unit/reactor_test.c \
	tests/unit/tls_test.c \
	tests/unit/url_test.c \
	tests/unit/websocket_test.c
