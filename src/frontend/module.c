#include "frontend/module.h"

#include "base/memory.h"
#include "core/topics.h"
#include "topic/tree.h"

#include <netdb.h>
#include <stdlib.h>

bool module_check_listener(const char *address, const struct roles *policy, struct error *error)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
    struct addrinfo *found;
    char host[ADDRESS_HOST_SIZE];
    uint16_t port;
    bool loopback = true;

    if (!address_split(address, host, &port, error))
        return false;
    int failure = getaddrinfo(*host ? host : NULL, "0", &hints, &found);
    if (failure)
        return error_set(error, ERROR_INVALID, "cannot resolve \"%s\": %s", host, gai_strerror(failure));
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        struct address resolved = address_from_socket(each->ai_addr);

        loopback = loopback && address_is_loopback(&resolved);
    }
    freeaddrinfo(found);
    return auth_policy_check_listener(policy, address, loopback, error);
}

struct namespaces *module_namespaces(const struct config *config)
{
    struct namespace_binding *bindings = memory_array(config->namespace_count, sizeof *bindings);

    for (size_t i = 0; i < config->namespace_count; i++)
        bindings[i] = (struct namespace_binding){config->namespaces[i].prefix, config->namespaces[i].uri};
    struct namespaces *namespaces = namespaces_new(bindings, config->namespace_count);
    free(bindings);
    return namespaces;
}

static void copy_prefixes(void *prefixes, const struct topic_tree *tree)
{
    *(struct namespaces **)prefixes = namespaces_merge(topic_tree_prefixes(tree), NULL);
}

struct namespaces *module_prefixes(struct broker *broker, const struct namespaces *configured)
{
    struct namespaces *declared = NULL;

    broker_with_topic_tree(broker, copy_prefixes, (void *)&declared);
    struct namespaces *prefixes = namespaces_merge(declared, configured);
    namespaces_unref(declared);
    return prefixes;
}
