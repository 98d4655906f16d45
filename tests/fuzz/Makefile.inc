# Every NAME_fuzz.c, here or in a subfolder, is a libFuzzer program;
# ./bootstrap fuzz configures the build that they need.
FUZZ_SECONDS = 10
fuzz_sources = $(wildcard $(srcdir)/tests/fuzz/*_fuzz.c $(srcdir)/tests/fuzz/*/*_fuzz.c)
FUZZ_TARGETS = $(patsubst %_fuzz.c,%,$(notdir $(fuzz_sources)))
unbuilt_fuzz_targets =
if !HAVE_XMLSEC
unbuilt_fuzz_targets += signature
endif
if !HAVE_PROTON
unbuilt_fuzz_targets += amqp
endif
fuzzers = $(patsubst %,fuzzers/%_fuzz,$(filter-out $(unbuilt_fuzz_targets),$(FUZZ_TARGETS)))

vpath %_fuzz.c $(sort $(dir $(fuzz_sources)))
fuzzers/%_fuzz: %_fuzz.c $(noinst_LIBRARIES)
	$(AM_V_CCLD)$(MKDIR_P) fuzzers && $(COMPILE) -fsanitize=fuzzer $(AM_LDFLAGS) $(LDFLAGS) -o $@ $< $(LDADD) $(LIBS)

fuzz: $(fuzzers)
	$(srcdir)/tests/fuzz/run $(FUZZ_SECONDS) $(fuzzers)

.PHONY: fuzz
EXTRA_DIST += tests/fuzz
