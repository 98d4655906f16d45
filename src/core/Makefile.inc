libwsnd_a_SOURCES += \
	src/core/broker.c src/core/broker.h \
	src/core/broker_private.h \
	src/core/dead_letter.c src/core/dead_letter.h \
	src/core/handler.h \
	src/core/history.c src/core/history.h \
	src/core/manage.c src/core/manage.h \
	src/core/manage_explain.c \
	src/core/manage_inspect.c \
	src/core/manage_skip.c \
	src/core/message.c src/core/message.h \
	src/core/observers.c \
	src/core/publish.c src/core/publish.h \
	src/core/publish_admit.c \
	src/core/publish_best_effort.c \
	src/core/publish_documents.c src/core/publish_documents.h \
	src/core/publish_private.h \
	src/core/publish_store.c \
	src/core/publish_undecided.c \
	src/core/pull.c src/core/pull.h \
	src/core/qos.c src/core/qos.h \
	src/core/records.c src/core/records.h \
	src/core/resource.c src/core/resource.h \
	src/core/sink.h \
	src/core/statuses.c \
	src/core/store_calls.c \
	src/core/system_events.c \
	src/core/topic_quota.c src/core/topic_quota.h \
	src/core/topics.c src/core/topics.h \
	src/core/topics_delete.c \
	src/core/catalog/action_filter.c src/core/catalog/action_filter.h \
	src/core/catalog/admission.c src/core/catalog/admission.h \
	src/core/catalog/apply.c src/core/catalog/apply.h \
	src/core/catalog/apply_resource.c \
	src/core/catalog/broker_properties.c src/core/catalog/broker_properties.h \
	src/core/catalog/catalog.c src/core/catalog/catalog.h \
	src/core/catalog/catalog_reload.c \
	src/core/catalog/catalog_snapshot.c src/core/catalog/catalog_snapshot.h \
	src/core/catalog/compiled_filter.c src/core/catalog/compiled_filter.h \
	src/core/catalog/declaration.c \
	src/core/catalog/full_evaluation.c src/core/catalog/full_evaluation.h \
	src/core/catalog/history.c src/core/catalog/history.h \
	src/core/catalog/history_rules.c src/core/catalog/history_rules.h \
	src/core/catalog/intern.c src/core/catalog/intern.h \
	src/core/catalog/match.c src/core/catalog/match.h \
	src/core/catalog/query_check.c \
	src/core/catalog/record_packing.c src/core/catalog/record_packing.h \
	src/core/catalog/registration_index.c src/core/catalog/registration_index.h \
	src/core/catalog/resource_record.c \
	src/core/catalog/resource_state.c src/core/catalog/resource_state.h \
	src/core/catalog/router.c src/core/catalog/router.h \
	src/core/catalog/source_index.c src/core/catalog/source_index.h \
	src/core/catalog/topic_definitions.c src/core/catalog/topic_definitions.h \
	src/core/cluster/error_names.c src/core/cluster/error_names.h \
	src/core/cluster/node_rpc.c src/core/cluster/node_rpc.h \
	src/core/cluster/node_status.c src/core/cluster/node_status.h \
	src/core/cluster/remote_pull.c src/core/cluster/remote_pull.h \
	src/core/cluster/slot_handover.c src/core/cluster/slot_handover.h \
	src/core/delivery/active_queue.c src/core/delivery/active_queue.h \
	src/core/delivery/backlog_reader.c src/core/delivery/backlog_reader.h \
	src/core/delivery/dead_letter_ledger.c src/core/delivery/dead_letter_ledger.h \
	src/core/delivery/dead_letter_note.c src/core/delivery/dead_letter_note.h \
	src/core/delivery/deferred_evaluation.c \
	src/core/delivery/deferred_filter.c src/core/delivery/deferred_filter.h \
	src/core/delivery/deferred_journal.c src/core/delivery/deferred_journal.h \
	src/core/delivery/deferred_private.h \
	src/core/delivery/destination.c src/core/delivery/destination.h \
	src/core/delivery/history_page.c src/core/delivery/history_page.h \
	src/core/delivery/history_replay.c src/core/delivery/history_replay.h \
	src/core/delivery/idle_queue.c src/core/delivery/idle_queue.h \
	src/core/delivery/message_cache.c src/core/delivery/message_cache.h \
	src/core/delivery/poison_message.c src/core/delivery/poison_message.h \
	src/core/delivery/pull_call.c src/core/delivery/pull_call.h \
	src/core/delivery/pull_merge.c src/core/delivery/pull_merge.h \
	src/core/delivery/pull_point.c src/core/delivery/pull_point.h \
	src/core/delivery/push.c src/core/delivery/push.h \
	src/core/delivery/push_outcome.c src/core/delivery/push_private.h \
	src/core/delivery/shard.c src/core/delivery/shard.h \
	src/core/delivery/shard_inbox.c src/core/delivery/shard_inbox.h \
	src/core/delivery/shard_set.c src/core/delivery/shard_set.h \
	src/core/delivery/skip.c src/core/delivery/skip.h \
	src/core/delivery/shard_store.c src/core/delivery/shard_store.h \
	src/core/handler/chain.c src/core/handler/chain.h \
	src/core/handler/receipts.c src/core/handler/receipts.h \
	src/core/handler/results.c src/core/handler/results.h \
	src/core/handler/retirement.c src/core/handler/retirement.h \
	src/core/queue/entries.c src/core/queue/entries.h \
	src/core/queue/key_heap.c src/core/queue/key_heap.h \
	src/core/queue/queue.c src/core/queue/queue.h \
	src/core/queue/queue_backlog.c \
	src/core/queue/queue_discard.c \
	src/core/queue/queue_replay.c \
	src/core/queue/queue_id.h \
	src/core/queue/queue_prune.c \
	src/core/queue/queue_private.h

unit_tests_SOURCES += \
	tests/unit/core/core_test.c \
	tests/unit/core/catalog_test.c \
	tests/unit/core/dead_letter_test.c \
	tests/unit/core/handover_test.c \
	tests/unit/core/history_test.c \
	tests/unit/core/publish_test.c \
	tests/unit/core/pull_test.c \
	tests/unit/core/push_test.c \
	tests/unit/core/queue_test.c \
	tests/unit/support/broker_rig.c \
	tests/unit/support/broker_rig.h \
	tests/unit/support/scripted_engine.c \
	tests/unit/support/scripted_engine.h

check_PROGRAMS += wsnd-on-faulty-disk
wsnd_on_faulty_disk_SOURCES = $(wsnd_SOURCES) tests/unit/support/faulty_daemon.c tests/unit/support/faulty_disk.c
