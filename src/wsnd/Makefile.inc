bin_PROGRAMS += wsnd
wsnd_SOURCES = \
	src/wsnd/check_health.c src/wsnd/check_health.h \
	src/wsnd/check_store.c src/wsnd/check_store.h \
	src/wsnd/daemon.c src/wsnd/daemon.h \
	src/wsnd/declared_keeper.c src/wsnd/declared_keeper.h \
	src/wsnd/health.c src/wsnd/health.h \
	src/wsnd/main.c \
	src/wsnd/modules.c src/wsnd/modules.h \
	src/wsnd/options.c src/wsnd/options.h \
	src/wsnd/snapshot.c src/wsnd/snapshot.h

check_PROGRAMS += settings-page
settings_page_SOURCES = src/wsnd/settings_page.c

settings.md: settings-page docs/settings.md
	$(AM_V_GEN){ sed '/^<!-- make update-docs/q' $(srcdir)/docs/settings.md && ./settings-page; } >$@

update-docs: settings.md
	cp settings.md $(srcdir)/docs/settings.md

check-docs: settings.md
	@diff -u $(srcdir)/docs/settings.md settings.md || { echo "docs/settings.md is stale: run make update-docs"; false; }

.PHONY: update-docs check-docs
CLEANFILES += settings.md
