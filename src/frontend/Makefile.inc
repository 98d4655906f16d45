libwsnd_a_SOURCES += \
	src/frontend/api.c src/frontend/api.h \
	src/frontend/api_arguments.c src/frontend/api_arguments.h \
	src/frontend/api_values.c src/frontend/api_values.h \
	src/frontend/body.c src/frontend/body.h \
	src/frontend/cloudevent.h \
	src/frontend/cloudevent_read.c \
	src/frontend/cloudevent_write.c \
	src/frontend/camera_property.c src/frontend/camera_property.h \
	src/frontend/camera_view.c src/frontend/camera_view.h \
	src/frontend/compose.c src/frontend/compose.h \
	src/frontend/declared.c src/frontend/declared.h \
	src/frontend/http_login.c src/frontend/http_login.h \
	src/frontend/module.c src/frontend/module.h \
	src/frontend/peer_status.c src/frontend/peer_status.h \
	src/frontend/prefixes.c src/frontend/prefixes.h \
	src/frontend/publish_access.c src/frontend/publish_access.h \
	src/frontend/publish_each.c src/frontend/publish_each.h
