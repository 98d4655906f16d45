libwsnd_a_SOURCES += \
	src/base/authority.c src/base/authority.h \
	src/base/base64.c src/base/base64.h \
	src/base/buffer.c src/base/buffer.h \
	src/base/buffered.h \
	src/base/charset.c src/base/charset.h \
	src/base/clock.c src/base/clock.h \
	src/base/completion.c src/base/completion.h \
	src/base/config.h \
	src/base/config/config.c src/base/config/config_private.h \
	src/base/config/environment.c \
	src/base/config/file.c \
	src/base/connection_budget.c src/base/connection_budget.h \
	src/base/descriptors.c src/base/descriptors.h \
	src/base/duration.c src/base/duration.h \
	src/base/error.c src/base/error.h \
	src/base/hash_table.c src/base/hash_table.h \
	src/base/header_parameters.c src/base/header_parameters.h \
	src/base/json.h \
	src/base/list.h \
	src/base/log.c src/base/log.h \
	src/base/loop.c src/base/loop.h \
	src/base/map.c src/base/map.h \
	src/base/memory.c src/base/memory.h \
	src/base/message_header.h \
	src/base/metrics.def src/base/metrics.h \
	src/base/pool.c src/base/pool.h \
	src/base/quantity.c src/base/quantity.h \
	src/base/random.c src/base/random.h \
	src/base/recent_ids.c src/base/recent_ids.h \
	src/base/sections.def \
	src/base/setting.h \
	src/base/settings.c src/base/settings.def src/base/settings.h \
	src/base/text.c src/base/text.h \
	src/base/textfile.c src/base/textfile.h

unit_tests_SOURCES += \
	tests/unit/base/config_test.c \
	tests/unit/base/connection_budget_test.c \
	tests/unit/base/base_test.c \
	tests/unit/base/pool_test.c
