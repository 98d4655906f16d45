# make bench BENCH_FLAGS="--rows single --rounds 5": see tests/bench/README.md.
load_sources = \
	tests/bench/load/ledger.c tests/bench/load/ledger.h \
	tests/bench/load/load.c tests/bench/load/load.h \
	tests/bench/load/main.c tests/bench/load/session.h \
	tests/bench/load/wire.c tests/bench/load/wire.h \
	tests/bench/load/workload.c tests/bench/load/workload.h \
	src/base/buffer.c src/base/memory.c src/base/text.c

noinst_PROGRAMS += wsnd-load
wsnd_load_SOURCES = $(load_sources) tests/bench/load/soap_session.c \
	tests/bench/load/clients.c tests/bench/load/clients.h \
	tests/bench/load/sink.c tests/bench/load/sink.h
wsnd_load_LDADD = -lm

# The same generator with each peer's client library. Only the benchmark needs those libraries.
peer_loads = wsnd-load-mqtt wsnd-load-nats wsnd-load-redis
peer_load_sources = $(load_sources) tests/bench/load/peer_session.c tests/bench/load/peer.h
EXTRA_PROGRAMS = $(peer_loads)
CLEANFILES += $(peer_loads)
wsnd_load_mqtt_SOURCES = $(peer_load_sources) tests/bench/load/mqtt.c
wsnd_load_mqtt_LDADD = -lmosquitto -lm
wsnd_load_nats_SOURCES = $(peer_load_sources) tests/bench/load/nats.c
wsnd_load_nats_LDADD = -lnats -lm
wsnd_load_redis_SOURCES = $(peer_load_sources) tests/bench/load/redis.c
wsnd_load_redis_LDADD = -lhiredis -lm

# make profile-guided: compiles the folders that every message passes through twice more, first to count
# what a training run does and then by those counts, and replaces wsnd. A change to a source undoes it.
guided_folders = base core filter json net soap store topic wsn xml
guided_objects = $(addprefix guided/,$(filter-out src/soap/security/%, \
	$(filter $(guided_folders:%=src/%/%),$(libwsnd_a_OBJECTS))))

guided/%.o: %.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(COMPILE) $(GUIDED_FLAGS) -c -o $@ $<

guided/wsnd: $(guided_objects)
	+$(AM_V_CCLD)$(LINK) $(GUIDED_FLAGS) $(wsnd_OBJECTS) $(guided_objects) $(wsnd_LDADD) $(LIBS)

guided/stamp: wsnd wsnd-load tests/bench/train
	rm -rf guided
	$(MAKE) $(AM_MAKEFLAGS) guided/wsnd GUIDED_FLAGS="-fprofile-generate -fprofile-update=prefer-atomic"
	$(srcdir)/tests/bench/train guided/wsnd ./wsnd-load
	rm $(guided_objects)
	$(MAKE) $(AM_MAKEFLAGS) guided/wsnd GUIDED_FLAGS="$(PROFILE_USE_FLAGS)"
	mv guided/wsnd wsnd
	touch $@

if CAN_USE_PROFILE
profile-guided: guided/stamp
else
profile-guided: wsnd
	@echo "wsnd is built without a profile, which takes gcc 10 or later and a build for this machine"
endif

bench: all
	$(MAKE) $(AM_MAKEFLAGS) $(peer_loads)
	WSND_BUILD=$(abs_builddir) PYTHONPATH=$(abs_srcdir)/tests $(PYTHON) -B -m bench $(BENCH_FLAGS)

.PHONY: bench profile-guided
EXTRA_DIST += \
	tests/bench/README.md tests/bench/train \
	tests/bench/__init__.py tests/bench/__main__.py tests/bench/bayeux.py tests/bench/chart.py \
	tests/bench/bridges.py tests/bench/cameras.py tests/bench/jms_rows.py tests/bench/mqtt_rows.py \
	tests/bench/laggard.py tests/bench/machine.py tests/bench/measure.py tests/bench/peers.py \
	tests/bench/bystander.py tests/bench/isolation_rows.py tests/bench/report.py tests/bench/rows.py \
	tests/bench/comparison_rows.py tests/bench/subscription_rows.py \
	tests/bench/handler_rows.py tests/bench/identity.xsl \
	tests/bench/corba_rows.py tests/bench/history_rows.py tests/bench/signature_rows.py tests/bench/targets.py
