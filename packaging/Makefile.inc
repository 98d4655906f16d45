# The manual pages come from --help, so they cannot drift from it.
if HAVE_HELP2MAN
man_MANS = wsnd.8 wsnctl.1
endif

MANUAL = $(AM_V_GEN)LC_ALL=C.UTF-8 EMULATOR='$(EMULATOR)' \
	$(HELP2MAN) --no-info --source="wsnd $(VERSION)" --version-string=$(VERSION) \
	--output=$@ --help-option=./$(basename $@) --include=$(srcdir)/packaging/$(basename $@).include

wsnd.8: wsnd$(EXEEXT) packaging/wsnd.include packaging/whole-help
	$(MANUAL) --section=8 $(srcdir)/packaging/whole-help

wsnctl.1: wsnctl$(EXEEXT) packaging/wsnctl.include packaging/whole-help
	$(MANUAL) --section=1 $(srcdir)/packaging/whole-help

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = packaging/completion/wsnctl packaging/completion/wsnd

deb: all
	$(AM_V_GEN)MAKE="$(MAKE)" CC="$(CC)" $(srcdir)/packaging/make-deb $(VERSION)

IMAGE = wsnd-image.tar

image-files: all
	$(AM_V_GEN)MAKE="$(MAKE)" CC="$(CC)" $(srcdir)/packaging/image/make-files $@

image: image-files
	$(AM_V_GEN)$(srcdir)/packaging/image/make-image image-files $(VERSION) $(IMAGE)

.PHONY: deb image image-files
CLEANFILES += wsnd.8 wsnctl.1 wsnd_*.deb wsnd-image*.tar
EXTRA_DIST += \
	packaging/debian packaging/image packaging/make-deb packaging/make-sysroot packaging/whole-help \
	packaging/wsnctl.include packaging/wsnd.include packaging/wsnd.ini packaging/wsnd.service
