# make check: CUnit, then the scenario tests. Both can be narrowed:
#   make check UNIT_SUITES=config PYTEST_FLAGS="-k restart"
PYTEST = WSND_BUILD=$(abs_builddir) $(PYTHON) -B -m pytest -q --numprocesses=$(PYTEST_JOBS) --dist=loadgroup
PYTEST_JOBS = $$(($$(nproc) + 1))

check-local: check-docs
	$(MAKE) $(AM_MAKEFLAGS) check-unit
	$(MAKE) $(AM_MAKEFLAGS) check-scenario

check-unit: unit-tests
	cd $(srcdir) && $(abs_builddir)/unit-tests $(UNIT_SUITES)

# "all" runs a make of its own, which must end before another builds from the same objects.
scenario_programs = $(filter-out unit-tests,$(check_PROGRAMS))
interop_programs = $(check_PROGRAMS)
check-scenario check-interop: check-%: all
	$(MAKE) $(AM_MAKEFLAGS) $($*_programs)
	$(PYTEST) $(PYTEST_FLAGS) $(srcdir)/tests/$*

check-all: check
	$(MAKE) $(AM_MAKEFLAGS) check-interop

.PHONY: check-unit check-scenario check-interop check-all
EXTRA_DIST += pyproject.toml tests/README.md tests/conftest.py tests/harness tests/fixtures tests/scenario tests/interop
