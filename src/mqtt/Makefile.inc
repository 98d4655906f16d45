libwsnd_a_SOURCES += \
	src/mqtt/camera_event.c src/mqtt/camera_event.h \
	src/mqtt/cameras.c src/mqtt/cameras.h \
	src/mqtt/home_assistant.c src/mqtt/home_assistant.h \
	src/mqtt/module.c src/mqtt/module.h \
	src/mqtt/names.c src/mqtt/names.h \
	src/mqtt/options.c src/mqtt/options.h \
	src/mqtt/packet.h src/mqtt/packet_read.c src/mqtt/packet_write.c \
	src/mqtt/sender.c src/mqtt/sender.h \
	src/mqtt/session.c src/mqtt/session.h

unit_tests_SOURCES += tests/unit/mqtt/names_test.c tests/unit/mqtt/packet_test.c
