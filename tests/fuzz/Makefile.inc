# Every tests/fuzz/NAME_fuzz.c is a libFuzzer program; ./bootstrap fuzz configures the build that they need.
FUZZ_SECONDS = 10
FUZZ_TARGETS = $(patsubst $(srcdir)/tests/fuzz/%_fuzz.c,%,$(wildcard $(srcdir)/tests/fuzz/*_fuzz.c))
if !HAVE_PROTON
unbuilt_fuzz_targets = amqp
endif
fuzzers = $(patsubst %,fuzzers/%_fuzz,$(filter-out $(unbuilt_fuzz_targets),$(FUZZ_TARGETS)))

fuzzers/%_fuzz: $(srcdir)/tests/fuzz/%_fuzz.c $(noinst_LIBRARIES)
	$(AM_V_CCLD)$(MKDIR_P) fuzzers && $(COMPILE) -fsanitize=fuzzer $(AM_LDFLAGS) $(LDFLAGS) -o $@ $< $(LDADD) $(LIBS)

fuzz: $(fuzzers)
	$(srcdir)/tests/fuzz/run $(FUZZ_SECONDS) $(fuzzers)

.PHONY: fuzz
EXTRA_DIST += tests/fuzz
