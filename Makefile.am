# One non-recursive build. Each folder lists its own files in its Makefile.inc.
AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 $(TIME_CPPFLAGS) \
	-I$(srcdir)/src -I$(builddir)/gen $(DEPS_CFLAGS) $(HARDENING_CFLAGS)
# On 32 bits a library may have a narrower time_t. A file that shares one with a library must empty this.
TIME_CPPFLAGS = -D_TIME_BITS=64
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wformat-security $(WERROR)
# libgsoap links only with the generated code, which some of the programs do not use.
AM_LDFLAGS = -pthread -Wl,--as-needed $(HARDENING_LDFLAGS)
ARFLAGS = cr
LDADD = $(noinst_LIBRARIES) $(DEPS_LIBS) -lm

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS = unit-tests
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = .ci/layers CONTRIBUTING.md bootstrap docs

# Everything but the programs' own folders. Libraries that it needs come after it.
noinst_LIBRARIES = libwsnd.a
libwsnd_a_SOURCES =
unit_tests_SOURCES = tests/unit/support/unit.c tests/unit/support/unit.h
unit_tests_LDADD = $(LDADD) $(CUNIT_LIBS)

include gen/Makefile.inc
include src/base/Makefile.inc
include src/xml/Makefile.inc
include src/json/Makefile.inc
include src/topic/Makefile.inc
include src/filter/Makefile.inc
include src/store/Makefile.inc
include src/core/Makefile.inc
include src/net/Makefile.inc
include src/giop/Makefile.inc
include src/auth/Makefile.inc
include src/frontend/Makefile.inc
include src/soap/Makefile.inc
include src/wsn/Makefile.inc
include src/webhook/Makefile.inc
include src/link/Makefile.inc
include src/handler/Makefile.inc
include src/eventing/Makefile.inc
include src/onvif/Makefile.inc
include src/bayeux/Makefile.inc
include src/bridge/Makefile.inc
include src/mqtt/Makefile.inc
include src/amqp/Makefile.inc
include src/corba/Makefile.inc
include src/admin/Makefile.inc
include src/wsnd/Makefile.inc
include src/wsnctl/Makefile.inc
include packaging/Makefile.inc
include samples/Makefile.inc
include tests/Makefile.inc
include tests/fuzz/Makefile.inc
include tests/bench/Makefile.inc

gen/%.o: CFLAGS += $(GENERATED_CFLAGS)

# What .ci/lint gives to clang-tidy.
lint-flags: $(BUILT_SOURCES)
	echo $(filter -DHAVE_%,$(DEFS)) '-DPACKAGE_VERSION="$(VERSION)"' $(AM_CPPFLAGS) -std=c11 -w >$@

# Folders are distributed whole; this takes out what tools leave in them.
dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) -type d \( -name __pycache__ -o -name node_modules -o -name target \) -prune -exec rm -r {} +

clean-local:
	rm -rf fuzzers guided image-files lint-flags

.PHONY: lint-flags
