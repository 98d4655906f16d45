// omniORB as a client of a Notification Service. With PEER_CA and PEER_CERTIFICATE it uses TLS. Its commands:
//   scenarios FACTORY                      prints "NAME: what it saw" for each scenario.
//   values FROM TO [valuetypes]            sends values on one channel, and prints how they come on another.
//   make FACTORY [persistent]              prints references to a new channel and a connected proxy consumer.
//   push PROXY BODY...                     pushes a structured event for each.
//   consume CHANNEL GATE                   prints events; it raises TRANSIENT while there is no file GATE.
//   load FACTORY persistent|memory SUPPLIED CONSUMED SECONDS
//                                          for each line of input, prints "SENT ARRIVED SECONDS".
#include "values.hh" // first, since the templates of the others insert its types

#include "scenarios.hh"
#include "valuesDynSK.cc"
#include "valuesSK.cc"

#include <atomic>
#include <iostream>
#include <omniORB4/sslContext.h>
#include <sstream>
#include <unistd.h>
#include <vector>

static CORBA::ORB_ptr orb;

template <class Interface> auto resolve(const string &reference)
{
    return Interface::_narrow(orb->string_to_object(reference.c_str()));
}

static Channel new_channel(const string &factory, bool persistent = false)
{
    ChannelID id;
    return persistent ? persistent_channel(resolve<EventChannelFactory>(factory))
                      : resolve<EventChannelFactory>(factory)->create_channel({}, {}, id);
}

static void run_scenarios(const string &factory)
{
    for (auto &[name, scenario] : scenarios) {
        string seen;
        string raised = outcome([&, &scenario = scenario] { seen = scenario(new_channel(factory)); });
        std::cout << name << ": " << (raised == "ok" ? seen : "raised " + raised) << std::endl;
    }
}

static values::Everything everything(Channel channel)
{
    values::Everything all;
    all.small = 200;
    all.large = -5000000000;
    all.flag = true;
    all.single = 0.5;
    all.count = 65535;
    all.text = "grün €";
    all.wide = L"日本";
    all.letter = L'€';
    all.bought.most(125.25);
    all.sold.note("any price");
    all.root.mark = 'a';
    all.root.branches.length(1);
    all.root.branches[0].mark = 'b';
    for (int i = 0; i < 4; i++)
        all.cells[i / 2][i % 2] = i;
    all.raw.length(100001); // several fragments
    for (CORBA::ULong i = 0; i < all.raw.length(); i++)
        all.raw[i] = CORBA::Octet(i % 251);
    all.inner <<= 2.5;
    all.reference = CORBA::Object::_duplicate(channel);
    return all;
}

// Equal values have equal bytes, once one ORB has written both into zeroed memory.
template <class Value> string bytes_of(const Value &value)
{
    cdrMemoryStream stream(1 << 20, true);
    value >>= stream;
    return string(static_cast<char *>(stream.bufPtr()), stream.bufSize());
}

static string value_words(const CORBA::Any &any, const values::Everything &sent)
{
    const values::Everything *all;
    values::Node *node;
    values::Leaf *leaf;
    std::ostringstream seen;
    if (any >>= all)
        seen << (bytes_of(*all) == bytes_of(sent) ? "same" : "changed");
    else if (any >>= leaf)
        seen << "leaf," << leaf->weight() << "," << leaf->extra();
    else if (any >>= node)
        seen << "ring," << node->weight() << "," << node->next()->weight() << ","
             << (node->next()->next() == node && node->label() == std::wstring(L"é"));
    return seen.str();
}

static void send_values(Channel from, Channel to, bool valuetypes)
{
    static auto all = everything(from);
    std::vector<CORBA::Any> bodies = {any_of(all)};
    if (valuetypes) {
        orb->register_value_factory(values::Node::_PD_repoId, new values::Node_init);
        orb->register_value_factory(values::Leaf::_PD_repoId, new values::Leaf_init);
        values::Node *ring = new OBV_values::Node(1.5, L"é", nullptr);
        ring->next(new OBV_values::Node(2.5, L"", ring));
        bodies.push_back(any_of(ring));
        bodies.push_back(any_of<values::Leaf *>(new OBV_values::Leaf(3.5, L"", nullptr, 77)));
    }
    auto consumer = new BatchConsumer(to->default_consumer_admin(), 2, 100000);
    consumer->take = [=](auto &event) { consumer->events.add(value_words(event.remainder_of_body, all)); };
    consumer->connect();
    auto supplier = supply(from);
    for (auto &body : bodies)
        for (auto name : {"", "1234"}) { // which moves the body by four bytes
            auto event = event_of("");
            event.header.fixed_header.event_name = name;
            event.remainder_of_body = body;
            supplier->push_structured_event(event);
        }
    std::cout << consumer->events.take(2 * bodies.size()) << std::endl;
}

static void consume(Channel channel, const string &gate)
{
    auto consumer = new Consumer(channel->default_consumer_admin());
    consumer->take = [=](auto &event) {
        if (access(gate.c_str(), F_OK))
            throw CORBA::TRANSIENT();
        std::cout << words(event) << std::endl;
    };
    consumer->connect();
    std::cerr << "started" << std::endl;
    orb->run();
}

// Connects a supplier, and returns what makes one call with `count` events.
static std::function<void()> pusher(Channel channel, const string &body, int count)
{
    auto event = event_of(body, properties({{"price", any_of(125.5)}, {"ticker", any_of("IBM")}}));
    if (count == 1)
        return [event, proxy = supply(channel)] { proxy->push_structured_event(event); };

    auto proxy = SequenceProxyPushConsumer::_narrow(
        channel->default_supplier_admin()->obtain_notification_push_consumer(SEQUENCE_EVENT, proxy_id));
    proxy->connect_sequence_push_supplier(CosNotifyComm::SequencePushSupplier::_nil());
    EventBatch batch;
    batch.length(count);
    std::fill_n(batch.get_buffer(), count, event);
    return [batch, proxy] { proxy->push_structured_events(batch); };
}

// 32 suppliers push events of 1 KiB, and wait while over 2,000 are outstanding. A call carries `supplied` of
// them, and one to the consumer up to `consumed`. The clock runs until the last has arrived.
static void load(Channel channel, int supplied, int consumed, double seconds)
{
    using Clock = std::chrono::steady_clock;
    static const string body(1024, 'x');
    static std::atomic<long> sent, arrived;
    auto count = [](const StructuredEvent &event) {
        const char *text;
        arrived += (event.remainder_of_body >>= text) && body == text;
    };
    auto admin = channel->default_consumer_admin();
    if (consumed > 1)
        (new BatchConsumer(admin, consumed, 100000))->connect()->take = count;
    else
        (new Consumer(admin))->connect()->take = count;
    std::vector<std::function<void()>> pushers(32);
    std::generate(pushers.begin(), pushers.end(), [&] { return pusher(channel, body, supplied); });

    for (string line; std::getline(std::cin, line); sent = arrived = 0) {
        auto start = Clock::now();
        auto elapsed = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
        std::vector<std::thread> suppliers;
        for (auto &push : pushers)
            suppliers.emplace_back([&] {
                do {
                    if (sent - arrived > 2000) {
                        usleep(5000);
                        continue;
                    }
                    sent += supplied;
                    push();
                } while (elapsed() < seconds);
            });
        for (auto &supplier : suppliers)
            supplier.join();
        while (arrived < sent && elapsed() < seconds + 30)
            usleep(1000);
        std::cout << sent << " " << arrived << " " << elapsed() << std::endl;
    }
}

static void run(const std::vector<string> &word)
{
    if (word[0] == "scenarios") {
        run_scenarios(word[1]);
    } else if (word[0] == "values") {
        send_values(resolve<EventChannel>(word[1]), resolve<EventChannel>(word[2]), word.size() > 3);
    } else if (word[0] == "make") {
        auto channel = new_channel(word[1], word.size() > 2);
        std::cout << orb->object_to_string(channel) << " " << orb->object_to_string(supply(channel))
                  << std::endl;
    } else if (word[0] == "push") {
        auto proxy = resolve<StructuredProxyPushConsumer>(word[1]);
        for (size_t i = 2; i < word.size(); i++)
            proxy->push_structured_event(event_of(word[i]));
    } else if (word[0] == "consume") {
        consume(resolve<EventChannel>(word[1]), word[2]);
    } else {
        load(new_channel(word[1], word[2] == "persistent"), std::stoi(word[3]), std::stoi(word[4]),
             std::stod(word[5]));
    }
}

int main(int count, char **arguments)
{
    const char *options[][2] = {
        {"endPoint", getenv("PEER_CA") ? "giop:ssl:127.0.0.1:" : "giop:tcp:127.0.0.1:"},
        {"nativeCharCodeSet", "UTF-8"},
        {"traceLevel", "0"},
        {"maxGIOPConnectionPerServer", "64"},
        {"giopMaxMsgSize", "16777216"}, // JacORB sends all that waits, whatever the MaximumBatchSize
        {"clientCallTimeOutPeriod", "30000"},
        {nullptr, nullptr}};
    sslContext::certificate_authority_file = getenv("PEER_CA");
    sslContext::key_file = getenv("PEER_CERTIFICATE");
    sslContext::key_file_password = "";
    orb = CORBA::ORB_init(count, arguments, "omniORB4", options);
    PortableServer::POA::_narrow(orb->resolve_initial_references("RootPOA"))->the_POAManager()->activate();
    string raised = outcome([&] { run({arguments + 1, arguments + count}); });
    if (raised != "ok")
        std::cerr << raised << std::endl;
    _exit(raised != "ok");
}
