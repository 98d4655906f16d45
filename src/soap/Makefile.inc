libwsnd_a_SOURCES += \
	src/soap/bridge.c src/soap/bridge.h \
	src/soap/envelope.c src/soap/envelope.h \
	src/soap/leniency.c src/soap/leniency.h \
	src/soap/reference.c src/soap/reference.h \
	src/soap/versions.c src/soap/versions.h
