libwsnd_a_SOURCES += \
	src/filter/constraint.h \
	src/filter/constraint_evaluate.c \
	src/filter/constraint_omg.c src/filter/constraint_omg.h \
	src/filter/constraint_parse.c \
	src/filter/evaluator.c src/filter/evaluator.h \
	src/filter/event.c src/filter/event.h \
	src/filter/field.c src/filter/field.h \
	src/filter/index.c src/filter/index.h \
	src/filter/index_plan.c src/filter/index_plan.h \
	src/filter/index_search.c \
	src/filter/index_tree.c src/filter/index_tree.h \
	src/filter/intervals.c src/filter/intervals.h \
	src/filter/meter.c src/filter/meter.h \
	src/filter/nearest.h \
	src/filter/parser.c src/filter/parser.h \
	src/filter/schemas.c src/filter/schemas.h \
	src/filter/selector.c src/filter/selector.h \
	src/filter/selector_private.h \
	src/filter/structured.c src/filter/structured.h \
	src/filter/term.c src/filter/term.h \
	src/filter/types.c src/filter/types.h \
	src/filter/types_fields.c \
	src/filter/types_private.h \
	src/filter/xpath.h \
	src/filter/xpath_envelope.c \
	src/filter/xpath_evaluate.c \
	src/filter/xpath_number.c \
	src/filter/xpath_parse.c \
	src/filter/xpath_plain.c \
	src/filter/xpath_source.c

unit_tests_SOURCES += \
	tests/unit/filter/constraint_test.c \
	tests/unit/filter/index_test.c \
	tests/unit/filter/number_test.c \
	tests/unit/filter/selector_test.c \
	tests/unit/support/filter_support.c tests/unit/support/filter_support.h \
	tests/unit/filter/types_test.c

dist_topics_DATA += topics/market.xsd
