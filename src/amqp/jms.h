/* How a message and its parts are named in JMS. docs/jms.md has the whole mapping. */
#pragma once

#define JMS_TOPIC_PROPERTY "wsn_topic"

/* The start of every JMSMessageID, and of those that any wsnd sends. */
#define JMS_ID_PREFIX "ID:"
#define JMS_WSND_ID_PREFIX JMS_ID_PREFIX "wsnd-"

/* The headers that stand for fields of an AMQP message, and not for its application properties. */
#define JMS_TYPE_HEADER "JMSType"
#define JMS_CORRELATION_HEADER "JMSCorrelationID"
#define JMS_GROUP_HEADER "JMSXGroupID"

enum {
    JMS_DEFAULT_PRIORITY = 4, /* our 0 */
    JMS_HIGHEST_PRIORITY = 9
};

/* Each result is the caller's to free. */

/* What precedes a message's id in the JMSMessageID of all that one client sends. It has no character that is
 * special in a selector. */
char *jms_id_start(const char *client_id);

/* An id for a JMS publisher's message: the same at every wsnd that reads `address`, and after a redelivery.
 */
char *jms_derive_id(const char *address, const char *message_id);
