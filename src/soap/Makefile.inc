libwsnd_a_SOURCES += \
	src/soap/action_choice.c src/soap/action_choice.h \
	src/soap/call.c src/soap/call.h \
	src/soap/consumer_failure.c src/soap/consumer_failure.h \
	src/soap/delivery.c src/soap/delivery.h \
	src/soap/endpoint.c src/soap/endpoint.h \
	src/soap/envelope.c src/soap/envelope.h \
	src/soap/fault.c src/soap/fault.h \
	src/soap/gsoap.c src/soap/gsoap.h \
	src/soap/http_binding.c src/soap/http_binding.h \
	src/soap/leniency.c src/soap/leniency.h \
	src/soap/reference.c src/soap/reference.h \
	src/soap/reply_address.c src/soap/reply_address.h \
	src/soap/security/certificates.c src/soap/security/certificates.h \
	src/soap/security/header.c src/soap/security/header.h \
	src/soap/security/refusal.c src/soap/security/refusal.h \
	src/soap/security/security.c src/soap/security/security.h \
	src/soap/security/signature.h \
	src/soap/security/unsigned_prefixes.c src/soap/security/unsigned_prefixes.h \
	src/soap/versions.c src/soap/versions.h

if HAVE_XMLSEC
libwsnd_a_SOURCES += \
	src/soap/security/signature_library.c \
	src/soap/security/signature_make.c \
	src/soap/security/signature_private.h \
	src/soap/security/signature_verify.c
# xmlsec1's contexts and keys hold a time_t, of the system's own width.
src/soap/security/signature_%.o: TIME_CPPFLAGS =
else
libwsnd_a_SOURCES += src/soap/security/signature_absent.c
endif

unit_tests_SOURCES += tests/unit/soap/soap_test.c tests/unit/soap/unsigned_prefixes_test.c
