/* consumer ENDPOINT COUNT: subscribes to m:Quotes//., prints COUNT events, and unsubscribes, with nothing but
 * gSOAP. It listens on loopback, so the broker must be on the same machine. */
#include "soapH.h"

#include "NotificationBrokerBinding.nsmap"

/* Returns the subscription's address, which lives in `soap`; or NULL. */
static char *subscribe(struct soap *soap, const char *endpoint, int port)
{
    char address[64];
    snprintf(address, sizeof address, "http://127.0.0.1:%d/", port);
    struct wsnt__TopicExpressionType topics = {"m:Quotes//.",
                                               "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Full"};
    struct wsnt__FilterType filter = {.__sizeTopicExpression = 1, .TopicExpression_ = &topics};
    struct _wsnt__Subscribe request = {
        .ConsumerReference.Address = address, .Filter = &filter, .InitialTerminationTime = "PT1H"};
    struct _wsnt__SubscribeResponse response;
    if (soap_call___wsnd__Subscribe(soap, endpoint, NULL, &request, &response))
        return NULL;
    soap->header = NULL; /* or the reply's headers would go out with the next request */
    return response.SubscriptionReference.Address;
}

/* Serves one request, and returns how many events it held. The broker sends again what gets no 2xx. */
static int receive(struct soap *server)
{
    struct __wsnd__Notify request;
    int count = 0;
    server->keep_alive = -1; /* or the stub would close the connection before the answer */
    if (soap_recv___wsnd__Notify(server, &request) || !request.wsnt__Notify) {
        soap_print_fault(server, stderr);
    } else {
        for (; count < request.wsnt__Notify->__sizeNotificationMessage; count++) {
            const struct wsnt__NotificationMessageHolderType *each =
                &request.wsnt__Notify->NotificationMessage_[count];
            printf("%s %s\n", each->Topic ? each->Topic->__item : "-",
                   each->Message ? each->Message->__any : "");
        }
        fflush(stdout);
        server->keep_alive = 0;
        soap_send_empty_response(server, 202);
    }
    soap_force_closesock(server);
    soap_end(server);
    return count;
}

static int listen_anywhere(struct soap *server)
{
    struct sockaddr_in bound = {0};
    socklen_t size = sizeof bound;
    if (!soap_valid_socket(soap_bind(server, "127.0.0.1", 0, 16)) ||
        getsockname(server->master, (struct sockaddr *)&bound, &size) != 0)
        return -1;
    return ntohs(bound.sin_port);
}

int main(int count, char **arguments)
{
    long wanted = count == 3 ? strtol(arguments[2], NULL, 10) : 0;
    if (wanted <= 0) {
        fputs("usage: consumer http://127.0.0.1:8420/wsn COUNT\n", stderr);
        return 2;
    }

    struct soap *server = soap_new1(SOAP_C_UTFSTRING | SOAP_IO_KEEPALIVE);
    struct soap *client = soap_new1(SOAP_C_UTFSTRING);
    server->recv_timeout = 30;
    int port = listen_anywhere(server);
    char *subscription = port > 0 ? subscribe(client, arguments[1], port) : NULL;
    if (subscription) {
        fputs("listening\n", stderr);
        while (wanted > 0 && soap_valid_socket(soap_accept(server)))
            wanted -= receive(server);
        soap_call___wsnd__Unsubscribe(client, subscription, NULL, &(struct _wsnt__Unsubscribe){0},
                                      &(struct _wsnt__UnsubscribeResponse){0});
    }

    int status = wanted > 0 || client->error;
    if (status)
        soap_print_fault(client->error ? client : server, stderr);
    soap_end(client);
    soap_free(client);
    soap_end(server);
    soap_free(server);
    return status;
}
