# make check: CUnit, then the scenario tests. Both can be narrowed:
#   make check UNIT_SUITES=config PYTEST_FLAGS="-k restart"
PYTEST = WSND_BUILD=$(abs_builddir)$(if $(EMULATOR),/emulated) \
	$(PYTHON) -B -m pytest -q --numprocesses=$(PYTEST_JOBS) --dist=loadgroup
PYTEST_JOBS = $$(($$(nproc) + 1))

check-local: check-docs
	$(MAKE) $(AM_MAKEFLAGS) check-unit
	$(MAKE) $(AM_MAKEFLAGS) check-scenario

check-unit: unit-tests
	cd $(srcdir) && $(EMULATOR) $(abs_builddir)/unit-tests $(UNIT_SUITES)

# "all" runs a make of its own, which must end before another builds from the same objects.
scenario_programs = $(filter-out unit-tests,$(check_PROGRAMS))
interop_programs = $(check_PROGRAMS)
check-scenario check-interop: check-%: all
	$(MAKE) $(AM_MAKEFLAGS) $($*_programs) $(call emulated,$(bin_PROGRAMS) $(noinst_PROGRAMS) $($*_programs))
	$(PYTEST) $(PYTEST_FLAGS) $(srcdir)/tests/$*

# What another compiler, library or processor could get wrong. PORTABLE_MARKS chooses among the scenarios.
PORTABLE_MARKS = smoke or portability
check-portable: unit-tests $(bin_PROGRAMS) $(call emulated,$(bin_PROGRAMS))
	$(MAKE) $(AM_MAKEFLAGS) check-unit
	$(PYTEST) -m "$(PORTABLE_MARKS)" $(PYTEST_FLAGS) $(srcdir)/tests/scenario

# In a cross build, the tests start each program through a script of its name.
emulated = $(if $(EMULATOR),$(1:%=emulated/%))
emulated/%: % Makefile
	$(AM_V_GEN)$(MKDIR_P) emulated && \
		printf '#!/bin/sh\nexec %s %s "$$@"\n' '$(EMULATOR)' '$(abs_builddir)/$<' >$@ && chmod +x $@

# One file of tests/builds, each of which needs a build of its own: see ./bootstrap.
check-minimal check-upgrade check-image: check-%: $(bin_PROGRAMS)
	$(PYTEST) $(PYTEST_FLAGS) $(srcdir)/tests/builds/test_$(subst -,_,$*).py

check-all: check
	$(MAKE) $(AM_MAKEFLAGS) check-interop

.PHONY: check-unit check-scenario check-interop check-all check-portable
.PHONY: check-minimal check-upgrade check-image
CLEANFILES += emulated/*
EXTRA_DIST += pyproject.toml tests/README.md tests/conftest.py tests/harness tests/fixtures tests/scenario tests/interop \
	tests/builds
