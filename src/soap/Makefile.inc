libwsnd_a_SOURCES += \
	src/soap/bridge.c src/soap/bridge.h \
	src/soap/call.c src/soap/call.h \
	src/soap/caller.c src/soap/caller.h \
	src/soap/endpoint.c src/soap/endpoint.h \
	src/soap/envelope.c src/soap/envelope.h \
	src/soap/fault.c src/soap/fault.h \
	src/soap/leniency.c src/soap/leniency.h \
	src/soap/reference.c src/soap/reference.h \
	src/soap/versions.c src/soap/versions.h

unit_tests_SOURCES += tests/unit/soap_test.c
