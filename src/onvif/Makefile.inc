libwsnd_a_SOURCES += \
	src/onvif/api.c src/onvif/api.h \
	src/onvif/camera.c src/onvif/camera.h \
	src/onvif/camera_client.c src/onvif/camera_client.h \
	src/onvif/camera_lease.c src/onvif/camera_lease.h \
	src/onvif/camera_login.c src/onvif/camera_login.h \
	src/onvif/camera_mode.c src/onvif/camera_mode.h \
	src/onvif/camera_prefixes.c src/onvif/camera_prefixes.h \
	src/onvif/camera_profile.c src/onvif/camera_profile.h \
	src/onvif/camera_pull.c src/onvif/camera_pull.h \
	src/onvif/camera_removal.c src/onvif/camera_removal.h \
	src/onvif/camera_report.c src/onvif/camera_report.h \
	src/onvif/camera_runner.c src/onvif/camera_runner.h \
	src/onvif/camera_set.c src/onvif/camera_set.h \
	src/onvif/camera_state.c src/onvif/camera_state.h \
	src/onvif/camera_subscription.c src/onvif/camera_subscription.h \
	src/onvif/camera_topic.c src/onvif/camera_topic.h \
	src/onvif/event_publisher.c src/onvif/event_publisher.h \
	src/onvif/event_reader.c src/onvif/event_reader.h \
	src/onvif/module.c src/onvif/module.h \
	src/onvif/names.c src/onvif/names.h \
	src/onvif/port/device.c \
	src/onvif/port/events.c \
	src/onvif/port/forward.c \
	src/onvif/port/kept_answers.c src/onvif/port/kept_answers.h \
	src/onvif/port/port.c src/onvif/port/port.h \
	src/onvif/port/push.c \
	src/onvif/status.c src/onvif/status.h \
	src/onvif/uri.c src/onvif/uri.h
