libwsnd_a_SOURCES += \
	src/onvif/api.c src/onvif/api.h \
	src/onvif/camera.c src/onvif/camera.h \
	src/onvif/camera_client.c src/onvif/camera_client.h \
	src/onvif/camera_lease.c src/onvif/camera_lease.h \
	src/onvif/camera_login.c src/onvif/camera_login.h \
	src/onvif/camera_prefixes.c src/onvif/camera_prefixes.h \
	src/onvif/camera_profile.c src/onvif/camera_profile.h \
	src/onvif/camera_pull.c src/onvif/camera_pull.h \
	src/onvif/camera_state.c src/onvif/camera_state.h \
	src/onvif/camera_subscription.c src/onvif/camera_subscription.h \
	src/onvif/camera_topic.c src/onvif/camera_topic.h \
	src/onvif/event_publisher.c src/onvif/event_publisher.h \
	src/onvif/event_reader.c src/onvif/event_reader.h \
	src/onvif/module.c src/onvif/module.h \
	src/onvif/names.c src/onvif/names.h \
	src/onvif/port.c src/onvif/port.h \
	src/onvif/port_device.c \
	src/onvif/port_events.c \
	src/onvif/port_media.c \
	src/onvif/port_push.c \
	src/onvif/property.c src/onvif/property.h \
	src/onvif/status.c src/onvif/status.h \
	src/onvif/uri.c src/onvif/uri.h
