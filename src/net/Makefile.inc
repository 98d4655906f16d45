libwsnd_a_SOURCES += \
	src/net/address.c src/net/address.h \
	src/net/admission.c src/net/admission.h \
	src/net/dial.c src/net/dial.h \
	src/net/egress.c src/net/egress.h \
	src/net/http/client.c src/net/http/client.h \
	src/net/http/connection.c \
	src/net/http/http.c src/net/http/http.h \
	src/net/http/incoming.c src/net/http/incoming.h \
	src/net/http/parser.c src/net/http/parser.h \
	src/net/http/pool.c src/net/http/pool.h \
	src/net/http/server.c src/net/http/server.h \
	src/net/http/server_private.h \
	src/net/http/sloppy.c src/net/http/sloppy.h \
	src/net/http/websocket.c src/net/http/websocket.h \
	src/net/http/wire.c src/net/http/wire.h \
	src/net/listener.c src/net/listener.h \
	src/net/networks.c src/net/networks.h \
	src/net/reactor.c src/net/reactor.h \
	src/net/reactor_private.h \
	src/net/resolver.c src/net/resolver.h \
	src/net/revocation.c src/net/revocation.h \
	src/net/stream.c src/net/stream.h \
	src/net/subject.c src/net/subject.h \
	src/net/tls.c src/net/tls.h \
	src/net/tls_private.h \
	src/net/url.c src/net/url.h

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
	tests/unit/support/net_rig.c tests/unit/support/net_rig.h \
	tests/unit/net/http_client_test.c \
	tests/unit/net/http_server_test.c \
	tests/unit/net/egress_test.c \
	tests/unit/net/reactor_test.c \
	tests/unit/net/subject_test.c \
	tests/unit/net/tls_test.c \
	tests/unit/net/url_test.c \
	tests/unit/net/websocket_test.c
