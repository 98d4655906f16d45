libwsnd_a_SOURCES += \
	src/auth/access.c src/auth/access.h \
	src/auth/audit.c src/auth/audit.h \
	src/auth/auth.c src/auth/auth.h \
	src/auth/auth_private.h \
	src/auth/credentials.c src/auth/credentials.h \
	src/auth/login.c src/auth/login.h \
	src/auth/origin.c src/auth/origin.h \
	src/auth/roles.c src/auth/roles.h \
	src/auth/secret.c src/auth/secret.h \
	src/auth/throttle.c src/auth/throttle.h \
	src/auth/users.c src/auth/users.h \
	src/auth/verifier.c src/auth/verifier.h

unit_tests_SOURCES += \
	tests/unit/auth/access_test.c \
	tests/unit/auth/login_test.c \
	tests/unit/support/auth_rig.c \
	tests/unit/support/auth_rig.h
