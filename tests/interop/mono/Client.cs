// Client WSDL CONSUMER: tells the story of test_toolkits.py on what Mono's `wsdl` generates.
using System;
using System.Linq;
using System.Web.Services.Protocols;
using System.Xml;

static class Client {
    static readonly TopicExpressionType Topic = new TopicExpressionType {
        Dialect = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete", Value = "news"
    };

    static string Subscribe(NotificationBrokerBinding broker, string address) {
        var selector = new QueryExpressionType {
            Dialect = "http://www.w3.org/TR/1999/REC-xpath-19991116", Value = "@n > 1"
        };
        return broker.Subscribe(new Subscribe {
            ConsumerReference = new EndpointReferenceType { Address = address },
            Filter = new FilterType { TopicExpression = new[] { Topic }, MessageContent = new[] { selector } },
        }).SubscriptionReference.Address;
    }

    static void Publish(NotificationBrokerBinding broker, int number) {
        var payload = new XmlDocument().CreateElement("Event", "urn:test");
        payload.SetAttribute("n", number.ToString());
        var message = new NotificationMessageHolderType { Topic = Topic, Message = payload };
        broker.Notify(new Notify { NotificationMessage = new[] { message } });
    }

    static void ReportPull(string name, PullPointBinding point) {
        var messages = point.GetMessages(new GetMessages()).NotificationMessage ?? new NotificationMessageHolderType[0];
        Console.WriteLine($"{name}: [{string.Join(", ", messages.Select(each => each.Message.GetAttribute("n")))}]");
    }

    static void Main(string[] arguments) {
        var url = arguments[0].Split('?')[0];
        var broker = new NotificationBrokerBinding { Url = url };
        var point = new PullPointBinding {
            Url = new CreatePullPointBinding { Url = url }.CreatePullPoint(new CreatePullPoint()).PullPoint.Address
        };
        Subscribe(broker, arguments[1]);
        var manager = new PausableSubscriptionManagerBinding { Url = Subscribe(broker, point.Url) };

        Publish(broker, 1);
        Publish(broker, 2);
        ReportPull("pulled", point);
        manager.PauseSubscription(new PauseSubscription());
        Publish(broker, 3);
        ReportPull("paused", point);
        manager.ResumeSubscription(new ResumeSubscription());
        ReportPull("resumed", point);

        var renewed = manager.Renew(new Renew { TerminationTime = "2099-01-01T00:00:00Z" }).TerminationTime;
        Console.WriteLine($"renewed: {renewed.Value.ToUniversalTime():s}Z");
        manager.Unsubscribe(new Unsubscribe());
        try {
            manager.Unsubscribe(new Unsubscribe());
        } catch (SoapException fault) {
            Console.WriteLine($"fault: {fault.Detail.FirstChild.LocalName}");
        }
    }
}
