libwsnd_a_SOURCES += \
	src/topic/channel.h \
	src/topic/dialect.h \
	src/topic/expression.h \
	src/topic/index.h \
	src/topic/key.h \
	src/topic/tree.h
