// Service URL: a WCF service on BasicHttpBinding, which dispatches by SOAPAction alone. It is a consumer, and a
// producer that sends one event each time that it is subscribed to or resumed. It prints what it is asked.
using System;
using System.IO;
using System.ServiceModel;
using System.ServiceModel.Channels;
using System.Threading;
using System.Xml;

static class Names {
    public const string Base = "http://docs.oasis-open.org/wsn/b-2";
    public const string Addressing = "http://www.w3.org/2005/08/addressing";
    public const string Actions = "http://docs.oasis-open.org/wsn/bw-2/";
    public const string Manager = Actions + "SubscriptionManager/";
}

[ServiceContract]
public interface IConsumer {
    [OperationContract(Action = Names.Actions + "NotificationConsumer/Notify", IsOneWay = true)]
    void Notify(Message request);
}

[ServiceContract]
public interface IService {
    [OperationContract(Action = Names.Actions + "NotificationConsumer/Notify", IsOneWay = true)]
    void Notify(Message request);

    [OperationContract(Action = Names.Actions + "NotificationProducer/SubscribeRequest", ReplyAction = "*")]
    Message Subscribe(Message request);

    [OperationContract(Action = Names.Manager + "RenewRequest", ReplyAction = "*")]
    Message Renew(Message request);

    [OperationContract(Action = Names.Manager + "PauseSubscriptionRequest", ReplyAction = "*")]
    Message Pause(Message request);

    [OperationContract(Action = Names.Manager + "ResumeSubscriptionRequest", ReplyAction = "*")]
    Message Resume(Message request);

    [OperationContract(Action = Names.Manager + "UnsubscribeRequest", ReplyAction = "*")]
    Message Unsubscribe(Message request);
}

public class Service : IService {
    static string url, consumer;
    static int sent;

    static XmlElement Read(Message message) {
        var document = new XmlDocument();
        return (XmlElement)document.ReadNode(message.GetReaderAtBodyContents());
    }

    static Message Write(string action, string name, string content) {
        var text = $"<{name} xmlns='{Names.Base}'>{content}</{name}>";
        return Message.CreateMessage(MessageVersion.Soap11, action, XmlReader.Create(new StringReader(text)));
    }

    static Message Answer(string operation, string content = "") {
        Console.WriteLine(operation);
        return Write(null, operation + "Response", content);
    }

    static void SendEvent() {
        var content = "<NotificationMessage>" +
            "<Topic Dialect='http://docs.oasis-open.org/wsn/t-1/TopicExpression/Simple' xmlns:t='urn:test'>t:News" +
            $"</Topic><Message><Event xmlns='urn:test' n='{++sent}'/></Message></NotificationMessage>";
        ChannelFactory<IConsumer>.CreateChannel(new BasicHttpBinding(), new EndpointAddress(consumer))
            .Notify(Write(Names.Actions + "NotificationConsumer/Notify", "Notify", content));
    }

    public void Notify(Message request) {
        foreach (XmlElement each in Read(request).GetElementsByTagName("NotificationMessage", Names.Base)) {
            var payload = (XmlElement)each["Message", Names.Base].FirstChild;
            Console.WriteLine($"{payload.GetAttribute("n")} on {each["Topic", Names.Base].InnerText}");
        }
    }

    public Message Subscribe(Message request) {
        consumer = Read(request)["ConsumerReference", Names.Base]["Address", Names.Addressing].InnerText;
        SendEvent();
        return Answer("Subscribe",
            $"<SubscriptionReference><Address xmlns='{Names.Addressing}'>{url}</Address></SubscriptionReference>");
    }

    public Message Resume(Message request) {
        SendEvent();
        return Answer("ResumeSubscription");
    }

    public Message Renew(Message request) => Answer("Renew", "<TerminationTime>2099-01-01T00:00:00Z</TerminationTime>");
    public Message Pause(Message request) => Answer("PauseSubscription");
    public Message Unsubscribe(Message request) => Answer("Unsubscribe");

    static void Main(string[] arguments) {
        url = arguments[0];
        var host = new ServiceHost(typeof(Service));
        var loopbackOnly = new BasicHttpBinding { HostNameComparisonMode = HostNameComparisonMode.Exact };
        host.AddServiceEndpoint(typeof(IService), loopbackOnly, url);
        host.Open();
        Console.Error.WriteLine("started");
        Thread.Sleep(Timeout.Infinite);
    }
}
