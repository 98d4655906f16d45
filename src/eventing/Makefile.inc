libwsnd_a_SOURCES += \
	src/eventing/ending.c src/eventing/ending.h \
	src/eventing/eventing.c src/eventing/eventing.h \
	src/eventing/expiry.c src/eventing/expiry.h \
	src/eventing/fault.c src/eventing/fault.h \
	src/eventing/form.c src/eventing/form.h \
	src/eventing/manager.c \
	src/eventing/sink.c src/eventing/sink.h \
	src/eventing/subscribe.c \
	src/eventing/target.h \
	src/eventing/version.c src/eventing/version.h
