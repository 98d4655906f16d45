#include "wsn/version.h"

#include "base/memory.h"
#include "base/text.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#define OASIS "http://docs.oasis-open.org"
#define WSN_2004(name) OASIS "/wsn/2004/06/wsn-WS-" name
#define WSRF_2004(name) OASIS "/wsrf/2004/06/wsrf-WS-" name
#define DRAFT_01 "-1.2-draft-01.xsd"
#define IBM(name) "http://www.ibm.com/xmlns/stdwip/web-services/WS-" name

const struct wsn_version wsn_versions[WSN_VERSION_COUNT] = {
    [TOPIC_GENERATION_1_3] =
        {
            .name = "1.3",
            .generation = TOPIC_GENERATION_1_3,
            .addressing = ADDRESSING_2005_08,
            .prefixes = {{"wsnt", OASIS "/wsn/b-2"},
                         {"wsbr", OASIS "/wsn/br-2"},
                         {"wsrl", OASIS "/wsrf/rl-2"},
                         {"wsrp", OASIS "/wsrf/rp-2"},
                         {"wsbf", OASIS "/wsrf/bf-2"},
                         {"wsr", OASIS "/wsrf/r-2"}},
            .action_stems = {OASIS "/wsn/bw-2", OASIS "/wsn/brw-2", OASIS "/wsrf/rlw-2", OASIS "/wsrf/rpw-2"},
        },
    [TOPIC_GENERATION_2004] =
        {
            .name = "2004",
            .generation = TOPIC_GENERATION_2004,
            .draft = true,
            .addressing = ADDRESSING_2003_03,
            .prefixes = {{"wsnt", WSN_2004("BaseNotification") DRAFT_01},
                         {"wsbr", WSN_2004("BrokeredNotification") DRAFT_01},
                         {"wsrl", WSRF_2004("ResourceLifetime") DRAFT_01},
                         {"wsrp", WSRF_2004("ResourceProperties") DRAFT_01},
                         {"wsbf", WSRF_2004("BaseFaults") DRAFT_01},
                         {"wsr", WSN_2004("BaseNotification") DRAFT_01}},
            .action_stems = {WSN_2004("BaseNotification"), WSN_2004("BrokeredNotification"),
                             WSRF_2004("ResourceLifetime"), WSRF_2004("ResourceProperties")},
        },
    [TOPIC_GENERATION_IBM] =
        {
            .name = "ibm",
            .generation = TOPIC_GENERATION_IBM,
            .draft = true,
            .addressing = ADDRESSING_2003_03,
            .prefixes = {{"wsnt", IBM("BaseNotification")},
                         {"wsbr", IBM("BrokeredNotification")},
                         {"wsrl", IBM("ResourceLifetime")},
                         {"wsrp", IBM("ResourceProperties")},
                         {"wsbf", IBM("BaseFaults")},
                         {"wsr", IBM("BaseNotification")}},
            .action_stems = {IBM("BaseNotification"), IBM("BrokeredNotification"), IBM("ResourceLifetime"),
                             IBM("ResourceProperties")},
        },
};

static const struct wsn_operation operations[] = {
    {"Notify", WSN_BASE, "NotificationConsumer", true},
    {"Subscribe", WSN_BASE, "NotificationProducer", true},
    {"GetCurrentMessage", WSN_BASE, "NotificationProducer", true},
    {"Renew", WSN_BASE, "SubscriptionManager", false},
    {"Unsubscribe", WSN_BASE, "SubscriptionManager", false},
    {"PauseSubscription", WSN_BASE, "SubscriptionManager", false},
    {"ResumeSubscription", WSN_BASE, "SubscriptionManager", false},
    {"CreatePullPoint", WSN_BASE, "CreatePullPoint", true},
    {"GetMessages", WSN_BASE, "PullPoint", false},
    {"DestroyPullPoint", WSN_BASE, "PullPoint", false},
    {"RegisterPublisher", WSN_BROKERED, "RegisterPublisher", true},
    {"DestroyRegistration", WSN_BROKERED, "PublisherRegistrationManager", false},
    {"Destroy", WSN_LIFETIME, "ImmediateResourceTermination", false},
    {"SetTerminationTime", WSN_LIFETIME, "ScheduledResourceTermination", false},
    {"GetResourceProperty", WSN_PROPERTIES, "GetResourceProperty", false},
    {"GetMultipleResourceProperties", WSN_PROPERTIES, "GetMultipleResourceProperties", false},
    {"GetResourcePropertyDocument", WSN_PROPERTIES, "GetResourcePropertyDocument", false},
    {"QueryResourceProperties", WSN_PROPERTIES, "QueryResourceProperties", false},
    {"SetResourceProperties", WSN_PROPERTIES, "SetResourceProperties", false},
    {"InsertResourceProperties", WSN_PROPERTIES, "InsertResourceProperties", false},
    {"UpdateResourceProperties", WSN_PROPERTIES, "UpdateResourceProperties", false},
    {"DeleteResourceProperties", WSN_PROPERTIES, "DeleteResourceProperties", false},
    {"PutResourcePropertyDocument", WSN_PROPERTIES, "PutResourcePropertyDocument", false},
};

const struct wsn_version *wsn_version_named(const char *name)
{
    for (size_t i = 0; i < WSN_VERSION_COUNT; i++)
        if (text_equal(name, wsn_versions[i].name))
            return &wsn_versions[i];
    return NULL;
}

const struct wsn_version *wsn_version_of(const char *uri, enum wsn_family *family)
{
    size_t size = strlen(uri) - text_ends(uri, "/");
    for (size_t i = 0; i < WSN_VERSION_COUNT; i++) {
        for (enum wsn_family each = 0; each < WSN_FAMILY_COUNT; each++) {
            const char *known = wsn_uri(&wsn_versions[i], each);
            if (strncmp(known, uri, size) == 0 && known[size] == '\0') {
                if (family)
                    *family = each;
                return &wsn_versions[i];
            }
        }
    }
    return NULL;
}

const struct wsn_operation *wsn_operation_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (strcmp(name, operations[i].name) == 0)
            return &operations[i];
    return NULL;
}

char *wsn_action(char action[WSN_ACTION_SIZE], const struct wsn_version *version, const char *operation,
                 bool reply)
{
    const struct wsn_operation *known = wsn_operation_named(operation);
    assert(known);
    bool plain_request = version->generation == TOPIC_GENERATION_2004 || strcmp(operation, "Notify") == 0;
    const char *suffix = reply ? "Response" : plain_request ? "" : "Request";
    const char *stem = version->action_stems[known->family];
    if (version->draft)
        snprintf(action, WSN_ACTION_SIZE, "%s/%s%s", stem, operation, suffix);
    else
        snprintf(action, WSN_ACTION_SIZE, "%s/%s/%s%s", stem, known->port_type, operation, suffix);
    return action;
}
