libwsnd_a_SOURCES += \
	src/auth/access.h \
	src/auth/auth.h \
	src/auth/login.h \
	src/auth/origin.h \
	src/auth/users.h
