libwsnd_a_SOURCES += \
	src/amqp/guard.c src/amqp/guard.h \
	src/amqp/module.h

if HAVE_PROTON
libwsnd_a_SOURCES += \
	src/amqp/condition.c src/amqp/condition.h \
	src/amqp/jms.c src/amqp/jms.h \
	src/amqp/message_reader.c src/amqp/message_reader.h \
	src/amqp/message_writer.c src/amqp/message_writer.h \
	src/amqp/module.c \
	src/amqp/options.c src/amqp/options.h \
	src/amqp/receiver.c src/amqp/receiver.h \
	src/amqp/sender.c src/amqp/sender.h \
	src/amqp/session.c src/amqp/session.h \
	src/amqp/value.c src/amqp/value.h
src/amqp/%.o: CPPFLAGS += $(PROTON_CFLAGS)
else
libwsnd_a_SOURCES += src/amqp/without_proton.c
endif

unit_tests_SOURCES += tests/unit/amqp/guard_test.c
