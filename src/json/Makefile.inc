libwsnd_a_SOURCES += \
	src/json/span.c src/json/span.h \
	src/json/to_xml.c src/json/to_xml.h
