libwsnd_a_SOURCES += \
	src/webhook/module.c src/webhook/module.h \
	src/webhook/post.c \
	src/webhook/webhook.c src/webhook/webhook.h \
	src/webhook/webhook_private.h
