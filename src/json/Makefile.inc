libwsnd_a_SOURCES += \
	src/json/from_xml.c src/json/from_xml.h \
	src/json/span.c src/json/span.h \
	src/json/to_xml.c src/json/to_xml.h
