libwsnd_a_SOURCES += \
	src/filter/evaluator.h \
	src/filter/event.h \
	src/filter/index.h \
	src/filter/selector.h \
	src/filter/structured.h \
	src/filter/types.h
