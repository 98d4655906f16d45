#include "base/completion.h"

#include "base/memory.h"

static void run(struct task *task)
{
    struct completion *completion = CONTAINER_OF(task, struct completion, task);

    completion->done(completion);
}

void completion_post(struct completion *completion, const struct error *error)
{
    if (!completion)
        return;
    if (error && error->code != ERROR_NONE) {
        completion->error = *error;
    } else {
        completion->error.code = ERROR_NONE;
        completion->error.text[0] = '\0';
    }
    completion->task.run = run;
    loop_post(completion->loop, &completion->task);
}
