// What a client of any Notification Service may do. Each scenario has a new channel, and returns what it saw.
#pragma once

#include "peers.hh"

#include <map>

template <class Action> string outcome(Action action)
{
    try {
        action();
        return "ok";
    } catch (CORBA::Exception &exception) {
        return exception._name();
    }
}

inline CosNotifyFilter::Filter_ptr filter_of(Channel channel, const char *constraint, const char *type = "*")
{
    auto filter = channel->default_filter_factory()->create_filter("EXTENDED_TCL");
    CosNotifyFilter::ConstraintExpSeq constraints;
    constraints.length(1);
    constraints[0].event_types = types("*", type);
    constraints[0].constraint_expr = constraint;
    filter->add_constraints(constraints);
    return filter;
}

inline StructuredEvent priced(CORBA::Long price, const char *type = "Quote")
{
    return event_of(std::to_string(price), properties({{"price", any_of(price)}}), type);
}

template <class Skeleton> Peer<Skeleton> *offering(const char *body)
{
    auto peer = new Peer<Skeleton>;
    peer->offered = body;
    return peer;
}

inline void supply_in_every_way(SupplierAdmin_ptr admin)
{
    auto plain = admin->obtain_push_consumer();
    plain->connect_push_supplier(CosEventComm::PushSupplier::_nil());
    plain->push(any_of("event-push"));
    auto any = ProxyPushConsumer::_narrow(admin->obtain_notification_push_consumer(ANY_EVENT, proxy_id));
    any->connect_any_push_supplier(CosEventComm::PushSupplier::_nil());
    any->push(any_of("any-push"));
    supply(admin->MyChannel())->push_structured_event(event_of("structured-push"));
    auto sequence = SequenceProxyPushConsumer::_narrow(
        admin->obtain_notification_push_consumer(SEQUENCE_EVENT, proxy_id));
    EventBatch batch;
    batch.length(1);
    batch[0] = event_of("sequence-push");
    sequence->connect_sequence_push_supplier(CosNotifyComm::SequencePushSupplier::_nil());
    sequence->push_structured_events(batch);

    admin->obtain_pull_consumer()->connect_pull_supplier(
        offering<POA_CosEventComm::PullSupplier>("event-pull")->_this());
    ProxyPullConsumer::_narrow(admin->obtain_notification_pull_consumer(ANY_EVENT, proxy_id))
        ->connect_any_pull_supplier(offering<POA_CosNotifyComm::PullSupplier>("any-pull")->_this());
    StructuredProxyPullConsumer::_narrow(admin->obtain_notification_pull_consumer(STRUCTURED_EVENT, proxy_id))
        ->connect_structured_pull_supplier(
            offering<POA_CosNotifyComm::StructuredPullSupplier>("structured-pull")->_this());
    SequenceProxyPullConsumer::_narrow(admin->obtain_notification_pull_consumer(SEQUENCE_EVENT, proxy_id))
        ->connect_sequence_pull_supplier(
            offering<POA_CosNotifyComm::SequencePullSupplier>("sequence-pull")->_this());
}

// Eight kinds of supplier send one event each to eight kinds of consumer.
inline string every_proxy(Channel channel)
{
    const size_t count = 8;
    auto admin = channel->default_consumer_admin();
    auto plain = new Peer<POA_CosEventComm::PushConsumer>;
    auto any = new Peer<POA_CosNotifyComm::PushConsumer>;
    admin->obtain_push_supplier()->connect_push_consumer(plain->_this());
    ProxyPushSupplier::_narrow(admin->obtain_notification_push_supplier(ANY_EVENT, proxy_id))
        ->connect_any_push_consumer(any->_this());
    auto structured = (new Consumer(admin))->connect();
    auto sequence = (new BatchConsumer(admin, 1, 0))->connect();

    auto plain_pull = admin->obtain_pull_supplier();
    auto any_pull = ProxyPullSupplier::_narrow(admin->obtain_notification_pull_supplier(ANY_EVENT, proxy_id));
    auto structured_pull = StructuredProxyPullSupplier::_narrow(
        admin->obtain_notification_pull_supplier(STRUCTURED_EVENT, proxy_id));
    auto sequence_pull = SequenceProxyPullSupplier::_narrow(
        admin->obtain_notification_pull_supplier(SEQUENCE_EVENT, proxy_id));
    plain_pull->connect_pull_consumer(CosEventComm::PullConsumer::_nil());
    any_pull->connect_any_pull_consumer(CosEventComm::PullConsumer::_nil());
    structured_pull->connect_structured_pull_consumer(CosNotifyComm::StructuredPullConsumer::_nil());
    sequence_pull->connect_sequence_pull_consumer(CosNotifyComm::SequencePullConsumer::_nil());

    supply_in_every_way(channel->default_supplier_admin());
    string seen;
    for (Inbox *inbox : {&plain->events, &any->events, &structured->events, &sequence->events})
        seen += inbox->take(count, true) + " | ";
    Inbox pulled[4];
    for (size_t i = 0; i < count; i++) {
        pulled[0].add(words(*plain_pull->pull()));
        pulled[1].add(words(*any_pull->pull()));
        pulled[2].add(words(*structured_pull->pull_structured_event()));
        pulled[3].add(words((*sequence_pull->pull_structured_events(1))[0]));
    }
    for (Inbox &inbox : pulled)
        seen += inbox.take(count, true) + " | ";
    CORBA::Boolean found[4];
    plain_pull->try_pull(found[0]);
    any_pull->try_pull(found[1]);
    structured_pull->try_pull_structured_event(found[2]);
    sequence_pull->try_pull_structured_events(5, found[3]);
    return seen + (std::count(found, found + 4, true) ? "more" : "no more");
}

inline string filters(Channel channel)
{
    auto consumer = new Consumer(channel->default_consumer_admin());
    consumer->proxy->add_filter(filter_of(channel, "$price > 100", "Quote"));
    consumer->proxy->add_filter(filter_of(channel, "$price == 7"));
    consumer->connect();
    auto supplier = supply(channel);
    for (auto &event :
         {priced(50), priced(150, "Trade"), event_of("unpriced"), priced(7, "Trade"), priced(150)})
        supplier->push_structured_event(event);
    return consumer->events.take(2, true);
}

inline string joined_filters(Channel channel, InterFilterGroupOperator how, size_t count)
{
    AdminID id;
    auto admin = channel->new_for_consumers(how, id);
    auto consumer = new Consumer(admin);
    admin->add_filter(filter_of(channel, "$price == 2 or $price == 4"));
    consumer->proxy->add_filter(filter_of(channel, "$price > 2"));
    consumer->connect();
    auto supplier = supply(channel);
    for (int price = 1; price <= 4; price++)
        supplier->push_structured_event(priced(price));
    return consumer->events.take(count, true);
}

inline string supplier_filter(Channel channel)
{
    auto consumer = (new Consumer(channel->default_consumer_admin()))->connect();
    auto supplier = supply(channel);
    supplier->add_filter(filter_of(channel, "$price > 1"));
    supplier->push_structured_event(priced(1));
    supplier->push_structured_event(priced(2));
    return consumer->events.take(1);
}

inline string matching(Channel channel)
{
    auto event = event_of("", properties({{"price", any_of(130.5)}, {"ticker", any_of("IBM")}}));
    string seen;
    for (auto constraint :
         {"$price > 125 and $ticker == 'IBM'", "'BM' ~ $ticker", "exist $volume", "$volume > 1",
          "$type_name == 'Quote'", "$.filterable_data._length == 2", "$.filterable_data[1].name == 'ticker'",
          "$.filterable_data(price) < 100", "($price > 1) + ($price > 2) > 1", "$.ticker == 'IBM'"})
        if (outcome([&] { seen += filter_of(channel, constraint)->match_structured(event) ? "T" : "F"; }) !=
            "ok")
            seen += "!";
    return seen;
}

inline string mapping_filter(Channel channel)
{
    auto filter =
        channel->default_filter_factory()->create_mapping_filter("EXTENDED_TCL", any_of(CORBA::Short(1)));
    CosNotifyFilter::MappingConstraintPairSeq pairs;
    pairs.length(1);
    pairs[0].constraint_expression.event_types = types("*", "*");
    pairs[0].constraint_expression.constraint_expr = "$price > 100";
    pairs[0].result_to_set <<= CORBA::Short(9);
    filter->add_mapping_constraints(pairs);
    CORBA::Any_var result;
    CORBA::Short priority = 0;
    bool matched = filter->match_structured(priced(150), result) && (result >>= priority);
    string seen = std::to_string(matched) + " " + std::to_string(priority) + " ";
    string raised = outcome([&] { seen += std::to_string(filter->match_structured(priced(50), result)); });
    return raised == "ok" ? seen : seen + raised;
}

// Sends 1, 2 and 3 with those priorities to a suspended consumer.
inline string after_suspension(Channel channel, const PropertySeq &qos, size_t count)
{
    auto consumer = new Consumer(channel->default_consumer_admin());
    consumer->proxy->set_qos(qos);
    consumer->connect()->proxy->suspend_connection();
    auto witness = (new Consumer(channel->default_consumer_admin()))->connect();
    auto supplier = supply(channel);
    for (CORBA::Short number = 1; number <= 3; number++) {
        auto event = priced(number);
        event.header.variable_header = properties({{Priority, any_of(number)}});
        supplier->push_structured_event(event);
        witness->events.take(1);
    }
    consumer->proxy->resume_connection();
    return consumer->events.take(count);
}

inline string batches(Channel channel)
{
    auto consumer = (new BatchConsumer(channel->default_consumer_admin(), 3, 100000000))->connect();
    auto supplier = supply(channel);
    string seen;
    for (int price = 1; price <= 6; price++) {
        supplier->push_structured_event(priced(price));
        if (price % 3 == 0)
            seen += consumer->events.take(3, true) + " ";
    }
    return seen + "in " + consumer->batches.take(2);
}

inline string disconnection(Channel channel)
{
    auto consumer = (new Consumer(channel->default_consumer_admin()))->connect();
    auto supplier = new Peer<POA_CosNotifyComm::StructuredPushSupplier>;
    auto proxy = supply(channel, supplier->_this());
    channel->destroy();
    return consumer->callbacks.take(1) + " " + supplier->callbacks.take(1) + " " +
           outcome([&] { proxy->push_structured_event(priced(1)); });
}

inline string changes(Channel channel)
{
    auto supplier = new Peer<POA_CosNotifyComm::StructuredPushSupplier>;
    auto proxy = supply(channel, supplier->_this());
    auto consumer = (new Consumer(channel->default_consumer_admin()))->connect();
    consumer->proxy->obtain_offered_types(NONE_NOW_UPDATES_ON);
    proxy->obtain_subscription_types(NONE_NOW_UPDATES_ON);
    proxy->offer_change(types("Finance", "Quote"), {});
    string seen = consumer->callbacks.take(1);
    seen += string(" ") + (*consumer->proxy->obtain_offered_types(ALL_NOW_UPDATES_ON))[0].type_name.in();
    proxy->offer_change({}, types("Finance", "Quote"));
    seen += " " + consumer->callbacks.take(1);
    consumer->proxy->subscription_change(types("Finance", "Trade"), {});
    return seen + " " + supplier->callbacks.take(1);
}

inline string mistakes(Channel channel)
{
    auto consumer = new Consumer(channel->default_consumer_admin());
    auto unconnected = StructuredProxyPushConsumer::_narrow(
        channel->default_supplier_admin()->obtain_notification_push_consumer(STRUCTURED_EVENT, proxy_id));
    string seen;
    for (auto &action : std::initializer_list<std::function<void()>>{
             [&] { consumer->proxy->suspend_connection(); }, [&] { consumer->connect()->connect(); },
             [&] { consumer->proxy->resume_connection(); },
             [&] { unconnected->push_structured_event(priced(1)); }, [&] { filter_of(channel, "$price >"); },
             [&] { channel->default_filter_factory()->create_filter("SQL"); },
             [&] { consumer->proxy->get_filter(99); }, [&] { channel->get_consumeradmin(99); },
             [&] { channel->default_consumer_admin()->get_proxy_supplier(99); },
             [&] { channel->MyFactory()->get_event_channel(9999); },
             [&] {
                 channel->set_qos(properties({{Priority, any_of("high")}}));
             }})
        seen += (seen.empty() ? "" : " ") + outcome(action);
    return seen;
}

inline string admin_limit(Channel channel)
{
    channel->set_admin(properties({{MaxConsumers, any_of(CORBA::Long(1))}}));
    (new Consumer(channel->default_consumer_admin()))->connect();
    return outcome([&] { new Consumer(channel->default_consumer_admin()); });
}

inline Channel persistent_channel(EventChannelFactory_ptr factory)
{
    ChannelID id;
    return factory->create_channel(
        properties({{ConnectionReliability, any_of(Persistent)}, {EventReliability, any_of(Persistent)}}), {},
        id);
}

inline const std::map<string, std::function<string(Channel)>> scenarios = {
    {"every proxy", every_proxy},
    {"filters", filters},
    {"and", [](Channel channel) { return joined_filters(channel, AND_OP, 1); }},
    {"or", [](Channel channel) { return joined_filters(channel, OR_OP, 3); }},
    {"supplier's filter", supplier_filter},
    {"matching", matching},
    {"mapping filter", mapping_filter},
    {"fifo",
     [](Channel channel) {
         return after_suspension(channel, properties({{OrderPolicy, any_of(FifoOrder)}}), 3);
     }},
    {"priority",
     [](Channel channel) {
         return after_suspension(channel, properties({{OrderPolicy, any_of(PriorityOrder)}}), 3);
     }},
    {"discard",
     [](Channel channel) {
         return after_suspension(channel,
                                 properties({{OrderPolicy, any_of(FifoOrder)},
                                             {DiscardPolicy, any_of(FifoOrder)},
                                             {MaxEventsPerConsumer, any_of(CORBA::Long(2))}}),
                                 2);
     }},
    {"batches", batches},
    {"disconnection", disconnection},
    {"changes", changes},
    {"mistakes", mistakes},
    {"admin limit", admin_limit},
    {"unknown quality",
     [](Channel channel) {
         return outcome([&] { channel->set_qos(properties({{"Colour", any_of("red")}})); });
     }},
    {"persistent",
     [](Channel channel) { return outcome([&] { persistent_channel(channel->MyFactory()); }); }},
};
