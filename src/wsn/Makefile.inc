libwsnd_a_SOURCES += \
	src/wsn/form.c src/wsn/form.h \
	src/wsn/version.c src/wsn/version.h
