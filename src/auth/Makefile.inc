libwsnd_a_SOURCES += \
	src/auth/access.c src/auth/access.h \
	src/auth/audit.c src/auth/audit.h \
	src/auth/auth.c src/auth/auth.h \
	src/auth/login.c src/auth/login.h \
	src/auth/origin.c src/auth/origin.h \
	src/auth/policy.c src/auth/policy.h \
	src/auth/proof.c src/auth/proof.h \
	src/auth/secret.c src/auth/secret.h \
	src/auth/state.h \
	src/auth/throttle.c src/auth/throttle.h \
	src/auth/users.c src/auth/users.h \
	src/auth/verifier.c src/auth/verifier.h

unit_tests_SOURCES += \
	tests/unit/auth_access_test.c \
	tests/unit/auth_login_test.c \
	tests/unit/auth_rig.c \
	tests/unit/auth_rig.h
