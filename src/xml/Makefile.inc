libwsnd_a_SOURCES += \
	src/xml/capture.c src/xml/capture.h \
	src/xml/comments.c src/xml/comments.h \
	src/xml/document.c src/xml/document.h \
	src/xml/encoding.c src/xml/encoding.h \
	src/xml/escape.c src/xml/escape.h \
	src/xml/instructions.c src/xml/instructions.h \
	src/xml/markup.c src/xml/markup.h \
	src/xml/mend.c src/xml/mend.h \
	src/xml/mtom.c src/xml/mtom.h \
	src/xml/namespaces.c src/xml/namespaces.h \
	src/xml/parser.c src/xml/parser.h \
	src/xml/precheck.c src/xml/precheck.h \
	src/xml/scan.c src/xml/scan.h \
	src/xml/times.c src/xml/times.h \
	src/xml/tree.c src/xml/tree.h \
	src/xml/tree_private.h \
	src/xml/values.c src/xml/values.h \
	src/xml/versions.h

unit_tests_SOURCES += \
	tests/unit/xml/document_test.c \
	tests/unit/xml/scan_test.c \
	tests/unit/xml/values_test.c
