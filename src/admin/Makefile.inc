libwsnd_a_SOURCES += \
	src/admin/admin.c src/admin/admin.h \
	src/admin/api.c src/admin/api.h \
	src/admin/arguments.c src/admin/arguments.h \
	src/admin/backup.c src/admin/backup.h \
	src/admin/dead_letters.c \
	src/admin/exposition.c \
	src/admin/messages.c \
	src/admin/notation.c src/admin/notation.h \
	src/admin/resources.c \
	src/admin/routes.c src/admin/routes.h \
	src/admin/status.c \
	src/admin/tails.c \
	src/admin/topics.c
