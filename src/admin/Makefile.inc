libwsnd_a_SOURCES += \
	src/admin/admin.c src/admin/admin.h \
	src/admin/backup.c src/admin/backup.h \
	src/admin/console.c src/admin/console.h \
	src/admin/dead_letter_search.c \
	src/admin/dead_letters.c \
	src/admin/filter.c \
	src/admin/history.c \
	src/admin/messages.c \
	src/admin/metrics.c \
	src/admin/resources.c \
	src/admin/routes.c src/admin/routes.h \
	src/admin/status.c \
	src/admin/subscribe.c \
	src/admin/tails.c \
	src/admin/topics.c

CONSOLE_FILES = \
	src/admin/console/add_form.js \
	src/admin/console/api.js \
	src/admin/console/bridges.js \
	src/admin/console/button.js \
	src/admin/console/cameras.js \
	src/admin/console/chart.js \
	src/admin/console/cluster.js \
	src/admin/console/console.css \
	src/admin/console/corba.js \
	src/admin/console/dead_letters.js \
	src/admin/console/declared.js \
	src/admin/console/dialog.js \
	src/admin/console/dom.js \
	src/admin/console/examples.js \
	src/admin/console/explain.js \
	src/admin/console/first_event.js \
	src/admin/console/form.js \
	src/admin/console/format.js \
	src/admin/console/history.js \
	src/admin/console/icon.svg \
	src/admin/console/index.html \
	src/admin/console/links.js \
	src/admin/console/listing.js \
	src/admin/console/main.js \
	src/admin/console/message.js \
	src/admin/console/monitor.js \
	src/admin/console/new_subscription.js \
	src/admin/console/overview.js \
	src/admin/console/peers.js \
	src/admin/console/publish.js \
	src/admin/console/resources.js \
	src/admin/console/screen.js \
	src/admin/console/subscription.js \
	src/admin/console/subscription_parts.js \
	src/admin/console/subscriptions.js \
	src/admin/console/table.js \
	src/admin/console/tail.js \
	src/admin/console/topic_filter.js \
	src/admin/console/topics.js \
	src/admin/console/types.js \
	src/admin/console/widgets.js

gen/embedded_console.c: $(CONSOLE_FILES) gen/embed
	$(EMBED) embedded_console $(srcdir) $(CONSOLE_FILES) $(EMBED_END)

nodist_libgenerated_a_SOURCES += gen/embedded_console.c
CLEANFILES += gen/embedded_console.c
EXTRA_DIST += $(CONSOLE_FILES)
