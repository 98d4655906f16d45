libwsnd_a_SOURCES += \
	src/giop/any.c src/giop/any.h src/giop/any_private.h \
	src/giop/any_simple.c \
	src/giop/cdr.h src/giop/cdr_read.c src/giop/cdr_write.c \
	src/giop/client.c src/giop/client.h \
	src/giop/exception.c src/giop/exception.h \
	src/giop/ior.c src/giop/ior.h \
	src/giop/message.c src/giop/message.h \
	src/giop/server.c src/giop/server.h src/giop/server_private.h \
	src/giop/server_request.c \
	src/giop/typecode.c src/giop/typecode.h \
	src/giop/valuetype.c

unit_tests_SOURCES += \
	tests/unit/giop/any_test.c \
	tests/unit/giop/connection_test.c
