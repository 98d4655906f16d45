libwsnd_a_SOURCES += \
	src/handler/definition.c src/handler/definition.h \
	src/handler/module.c src/handler/module.h \
	src/handler/reply.c src/handler/reply.h \
	src/handler/sink.c src/handler/sink.h \
	src/handler/stylesheet.h

if HAVE_LIBXSLT
libwsnd_a_SOURCES += \
	src/handler/frame.c src/handler/frame.h \
	src/handler/stylesheet.c \
	src/handler/xslt.c src/handler/xslt.h \
	src/handler/xslt_process.c
src/handler/%.o: CPPFLAGS += $(LIBXSLT_CFLAGS)
else
libwsnd_a_SOURCES += src/handler/stylesheet_absent.c
endif
