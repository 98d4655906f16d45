# make bench BENCH_FLAGS="--rows single --rounds 5": see tests/bench/README.md.
noinst_PROGRAMS += wsnd-load
wsnd_load_SOURCES = \
	tests/bench/load/clients.c tests/bench/load/clients.h \
	tests/bench/load/ledger.c tests/bench/load/ledger.h \
	tests/bench/load/load.c tests/bench/load/load.h \
	tests/bench/load/main.c \
	tests/bench/load/sink.c tests/bench/load/sink.h \
	tests/bench/load/wire.c tests/bench/load/wire.h \
	tests/bench/load/workload.c tests/bench/load/workload.h \
	src/base/buffer.c src/base/memory.c src/base/text.c
wsnd_load_LDADD = -lm

bench: all
	WSND_BUILD=$(abs_builddir) PYTHONPATH=$(abs_srcdir)/tests $(PYTHON) -B -m bench $(BENCH_FLAGS)

.PHONY: bench
EXTRA_DIST += \
	tests/bench/README.md \
	tests/bench/__init__.py tests/bench/__main__.py tests/bench/bayeux.py tests/bench/chart.py \
	tests/bench/bridges.py tests/bench/cameras.py tests/bench/jms_rows.py tests/bench/mqtt_rows.py \
	tests/bench/laggard.py tests/bench/machine.py tests/bench/measure.py tests/bench/peers.py \
	tests/bench/bystander.py tests/bench/isolation_rows.py tests/bench/report.py tests/bench/rows.py \
	tests/bench/handler_rows.py tests/bench/identity.xsl \
	tests/bench/corba_rows.py tests/bench/history_rows.py tests/bench/signature_rows.py tests/bench/targets.py
