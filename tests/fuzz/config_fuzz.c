/* The config file, and the same bytes as the argument of --set. */
#include "base/config.h"
#include "base/textfile.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    char *text = textfile_decode(data, size, &error);

    if (!text)
        return 0;
    struct config *config = config_new();
    config_parse(config, "etc/wsnd.ini", text, &error);
    config_set(config, text, "--set", &error);
    config_free(config);
    free(text);
    return 0;
}
