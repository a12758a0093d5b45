/* `hold`: a container's preStop hook. Keeps its SIGTERM back for the steps, then runs its own hook. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "gate.h"

/* All hooks start together, so the mark may be a moment late. If none comes, the kubelet is stopping
 * this one container, as for a failed probe. */
static bool pod_is_ending(const struct args *args) {
    int64_t deadline = now_ms() + args->patience;
    while (!state_has(ENDING) && steps_busy(args->steps) && now_ms() < deadline) wait_event(-1, POLL_MS);
    return state_has(ENDING);
}

int run_hold(const struct args *args) {
    state_open(args->state);
    if (!args->last) hold_begins(args->index);
    if (pod_is_ending(args)) {
        if (args->last) {
            await_app(args);
            await_steps(args->steps);
        } else {
            hold_for_steps(args);
        }
    } else if (!args->last) {
        hold_gives_up(args->index);
    }
    pause_until(now_ms() + (int64_t)args->sleep * 1000);
    if (args->port) return http_get(args) ? 0 : 1;
    if (!args->command) return 0;
    execvp(args->command[0], args->command);
    fprintf(stderr, "kubedefer: cannot run the preStop hook %s: %s\n", args->command[0], strerror(errno));
    return 127;
}
