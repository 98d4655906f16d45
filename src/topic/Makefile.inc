libwsnd_a_SOURCES += \
	src/topic/alias.c \
	src/topic/channel.c src/topic/channel.h \
	src/topic/compiled.h \
	src/topic/dialect.c src/topic/dialect.h \
	src/topic/document.c \
	src/topic/expression.c src/topic/expression.h \
	src/topic/grammar.c src/topic/grammar.h \
	src/topic/index.c src/topic/index.h \
	src/topic/key.c src/topic/key.h \
	src/topic/label.c src/topic/label.h \
	src/topic/listing.c src/topic/listing.h \
	src/topic/loader.c src/topic/loader.h \
	src/topic/node.h \
	src/topic/parse_cache.c src/topic/parse_cache.h \
	src/topic/path.c src/topic/path.h \
	src/topic/query.c src/topic/query.h \
	src/topic/spelling.c src/topic/spelling.h \
	src/topic/topic_set.c \
	src/topic/tree.c src/topic/tree.h \
	src/topic/view.c src/topic/view.h

topicsdir = $(pkgdatadir)/topics
dist_topics_DATA = topics/market.xml topics/sensors.xml

unit_tests_SOURCES += \
	tests/unit/topic/expression_test.c \
	tests/unit/topic/property_test.c \
	tests/unit/support/topic_support.c tests/unit/support/topic_support.h \
	tests/unit/topic/tree_test.c
