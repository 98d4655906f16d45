// Suppliers and consumers of every kind, and how events are put into words.
#pragma once

#include <COS/CosNotifyChannelAdmin.hh>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

using namespace CosNotification;
using namespace CosNotifyChannelAdmin;
using std::string;
using Channel = EventChannel_ptr;

template <class T> CORBA::Any any_of(T value)
{
    CORBA::Any any;
    any <<= value;
    return any;
}

inline PropertySeq properties(std::initializer_list<std::pair<const char *, CORBA::Any>> pairs)
{
    PropertySeq all;
    for (auto &pair : pairs) {
        all.length(all.length() + 1);
        all[all.length() - 1].name = pair.first;
        all[all.length() - 1].value = pair.second;
    }
    return all;
}

inline EventTypeSeq types(const char *domain, const char *type)
{
    EventTypeSeq one;
    one.length(1);
    one[0].domain_name = domain;
    one[0].type_name = type;
    return one;
}

inline StructuredEvent event_of(const string &body, const PropertySeq &data = {}, const char *type = "Quote")
{
    StructuredEvent event;
    event.header.fixed_header.event_type = types("Finance", type)[0];
    event.filterable_data = data;
    event.remainder_of_body <<= body.c_str();
    return event;
}

inline string words(const StructuredEvent &event);

inline string words(const CORBA::Any &any)
{
    const StructuredEvent *event;
    const char *text;
    return (any >>= event) ? "(" + words(*event) + ")" : (any >>= text) ? text : "?";
}

inline string words(const StructuredEvent &event)
{
    return event.header.fixed_header.event_type.type_name.in() + (":" + words(event.remainder_of_body));
}

struct Inbox {
    std::mutex lock;
    std::condition_variable changed;
    std::deque<string> lines;

    void add(const string &line)
    {
        std::lock_guard<std::mutex> held(lock);
        lines.push_back(line);
        changed.notify_all();
    }

    // What has come, once that is `count` lines or patience has run out.
    string take(size_t count, bool sorted = false)
    {
        std::unique_lock<std::mutex> held(lock);
        string all;
        changed.wait_for(held, std::chrono::seconds(20), [&] { return lines.size() >= count; });
        if (sorted)
            std::sort(lines.begin(), lines.end());
        for (; !lines.empty(); lines.pop_front())
            all += (all.empty() ? "" : " ") + lines.front();
        return all;
    }
};

// It has the operations of all twelve interfaces; `Skeleton` decides which of them can be called.
template <class Skeleton> struct Peer : Skeleton {
    Inbox events, callbacks, batches;
    std::function<void(const StructuredEvent &)> take = [this](auto &event) { events.add(words(event)); };
    std::mutex lock;
    string offered; // for one pull

    void push(const CORBA::Any &any)
    {
        events.add(words(any));
    }
    void push_structured_event(const StructuredEvent &event)
    {
        take(event);
    }
    void push_structured_events(const EventBatch &batch)
    {
        batches.add(std::to_string(batch.length()));
        for (CORBA::ULong i = 0; i < batch.length(); i++)
            take(batch[i]);
    }

    string next(CORBA::Boolean &found)
    {
        std::lock_guard<std::mutex> held(lock);
        string body;
        body.swap(offered);
        found = !body.empty();
        return body;
    }
    CORBA::Any *try_pull(CORBA::Boolean &found)
    {
        return new CORBA::Any(any_of(next(found).c_str()));
    }
    StructuredEvent *try_pull_structured_event(CORBA::Boolean &found)
    {
        return new StructuredEvent(event_of(next(found)));
    }
    EventBatch *try_pull_structured_events(CORBA::Long, CORBA::Boolean &found)
    {
        auto event = event_of(next(found));
        auto batch = new EventBatch;
        batch->length(found);
        if (found)
            (*batch)[0] = event;
        return batch;
    }
    CORBA::Any *pull()
    {
        throw CORBA::NO_IMPLEMENT();
    }
    StructuredEvent *pull_structured_event()
    {
        throw CORBA::NO_IMPLEMENT();
    }
    EventBatch *pull_structured_events(CORBA::Long)
    {
        throw CORBA::NO_IMPLEMENT();
    }

    void note_change(const EventTypeSeq &added, const EventTypeSeq &removed)
    {
        for (CORBA::ULong i = 0; i < added.length(); i++)
            callbacks.add(string("+") + added[i].type_name.in());
        for (CORBA::ULong i = 0; i < removed.length(); i++)
            if (removed[i].domain_name.in() == string("Finance"))
                callbacks.add(string("-") + removed[i].type_name.in());
    }
    void offer_change(const EventTypeSeq &added, const EventTypeSeq &removed)
    {
        note_change(added, removed);
    }
    void subscription_change(const EventTypeSeq &added, const EventTypeSeq &removed)
    {
        note_change(added, removed);
    }

#define DISCONNECT(role)                                                                                     \
    void disconnect_##role()                                                                                 \
    {                                                                                                        \
        callbacks.add("disconnected");                                                                       \
    }
    DISCONNECT(push_consumer)
    DISCONNECT(structured_push_consumer)
    DISCONNECT(sequence_push_consumer)
    DISCONNECT(structured_push_supplier)
    DISCONNECT(pull_supplier)
    DISCONNECT(structured_pull_supplier)
    DISCONNECT(sequence_pull_supplier)
};

// Servants and references live as long as the program.
inline ProxyID proxy_id;

struct Consumer : Peer<POA_CosNotifyComm::StructuredPushConsumer> {
    StructuredProxyPushSupplier_ptr proxy;

    explicit Consumer(ConsumerAdmin_ptr admin)
        : proxy(StructuredProxyPushSupplier::_narrow(
              admin->obtain_notification_push_supplier(STRUCTURED_EVENT, proxy_id)))
    {
    }
    Consumer *connect()
    {
        proxy->connect_structured_push_consumer(_this());
        return this;
    }
};

struct BatchConsumer : Peer<POA_CosNotifyComm::SequencePushConsumer> {
    SequenceProxyPushSupplier_ptr proxy;

    BatchConsumer(ConsumerAdmin_ptr admin, CORBA::Long size, CORBA::ULongLong pacing)
        : proxy(SequenceProxyPushSupplier::_narrow(
              admin->obtain_notification_push_supplier(SEQUENCE_EVENT, proxy_id)))
    {
        proxy->set_qos(properties({{MaximumBatchSize, any_of(size)}, {PacingInterval, any_of(pacing)}}));
    }
    BatchConsumer *connect()
    {
        proxy->connect_sequence_push_consumer(_this());
        return this;
    }
};

inline StructuredProxyPushConsumer_ptr supply(Channel channel,
                                              CosNotifyComm::StructuredPushSupplier_ptr supplier = nullptr)
{
    auto proxy = StructuredProxyPushConsumer::_narrow(
        channel->default_supplier_admin()->obtain_notification_push_consumer(STRUCTURED_EVENT, proxy_id));
    proxy->connect_structured_push_supplier(supplier ? supplier
                                                     : CosNotifyComm::StructuredPushSupplier::_nil());
    return proxy;
}
