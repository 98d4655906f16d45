libwsnd_a_SOURCES += \
	src/bridge/added.c src/bridge/added.h \
	src/bridge/bridge.c src/bridge/bridge.h src/bridge/bridge_private.h \
	src/bridge/bridge_set.c src/bridge/bridge_set.h \
	src/bridge/definition.c src/bridge/definition.h \
	src/bridge/inbox.c \
	src/bridge/module.c src/bridge/module.h \
	src/bridge/outbox.c
