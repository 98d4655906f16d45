libwsnd_a_SOURCES += \
	src/xml/capture.h \
	src/xml/document.h \
	src/xml/encoding.h \
	src/xml/escape.h \
	src/xml/mtom.h \
	src/xml/namespaces.h \
	src/xml/scan.h \
	src/xml/times.h \
	src/xml/tree.h \
	src/xml/values.h
