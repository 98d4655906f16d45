/* The same bytes as an Authorization header, a Security header, a users file, and a Host or Origin. */
#include "auth/credentials.h"
#include "auth/origin.h"
#include "auth/users.h"
#include "base/memory.h"
#include "xml/scan.h"

#include <assert.h>
#include <stdlib.h>

static void try_credentials(const struct login_request *credentials)
{
    struct credentials proof;
    int64_t time;

    if (credentials_read(&proof, credentials, NULL) && proof.response) {
        bool accepted = credentials_digest_matches(&proof, "a secret that no input knows");
        bool ours = credentials_read_nonce(proof.nonce, "nor this key", &time);

        assert(proof.user[0] && !accepted && !ours);
    }
    credentials_fini(&proof);
}

static bool check_user(const struct user_line *line, void *context, struct error *error)
{
    (void)context;
    (void)error;
    assert(line->name[0] && (line->hash || !line->secret));
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memory_copy(data, size);
    struct xml_tree *tree = xml_scan(text, size, NULL, NULL);

    try_credentials(&(struct login_request){.authorization = text, .method = "POST", .path = "/wsn"});
    try_credentials(&(struct login_request){.security = xml_tree_root(tree)});
    users_parse("users.db", text, check_user, NULL, NULL);
    origin_check(&(struct origin_request){.host = text, .public_url = text, .check_host = true}, NULL);
    origin_check(&(struct origin_request){.host = "localhost", .origin = text, .allowed = text}, NULL);
    xml_tree_free(tree);
    free(text);
    return 0;
}
