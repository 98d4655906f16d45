libwsnd_a_SOURCES += \
	src/onvif/camera.c src/onvif/camera.h \
	src/onvif/device.c src/onvif/device.h \
	src/onvif/discovery.c src/onvif/discovery.h \
	src/onvif/driver.c src/onvif/driver.h \
	src/onvif/ledger.c src/onvif/ledger.h \
	src/onvif/module.c src/onvif/module.h \
	src/onvif/names.c src/onvif/names.h \
	src/onvif/port.c src/onvif/port.h \
	src/onvif/port_device.c \
	src/onvif/port_events.c \
	src/onvif/port_media.c \
	src/onvif/port_push.c \
	src/onvif/property.c src/onvif/property.h \
	src/onvif/signer.c src/onvif/signer.h \
	src/onvif/status.c src/onvif/status.h \
	src/onvif/uri.c src/onvif/uri.h
