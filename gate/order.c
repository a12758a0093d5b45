/* Waiting for one's turn. The kubelet's own order among sidecars breaks when one of them is dead. */
#include <stdio.h>
#include <stdlib.h>

#include "gate.h"

enum { LATEST_MARK_MS = 120000 };

void await_steps(int count) {
    while (steps_busy(count)) wait_event(-1, POLL_MS);
}

/* Waits for the app to exit. False if it has outlived its own grace period, which starts when the
 * BeforeStop steps are over. The app starts after every step, so a step that never started means an
 * app that never did. */
bool await_app(const struct args *args) {
    await_steps(args->before);
    int64_t deadline = now_ms() + (int64_t)args->grace * 1000;
    while (!stop_requested() && !state_has(STOPPED) && steps_all_started(args->steps)) {
        if (now_ms() >= deadline) return false;
        wait_event(-1, POLL_MS);
    }
    return true;
}

/* The container's hook runs, so it has not had its SIGTERM in this life. */
void hold_begins(int index) { state_remove(step_file(index, "early")); }

/* No mark came, and the container gets its SIGTERM. Either a probe kills it, or the mark is late. */
void hold_gives_up(int index) {
    char time[24];
    snprintf(time, sizeof time, "%lld", (long long)now_ms());
    state_set(step_file(index, "early"), time);
}

/* A step is signalled while this container lives only when the pod's time is up, and then so is the container. */
void hold_for_steps(const struct args *args) {
    while (steps_busy(args->before) && !state_has(STOPPED)) wait_event(-1, POLL_MS);
    if (steps_busy(args->before)) hold_gives_up(args->index);
    await_steps(args->before);
}

static bool hold_gave_up_since(int64_t since) {
    char time[MAX_VALUE];
    for (int index = 0; index < MAX_STEPS; index++)
        if (state_get(step_file(index, "early"), time) && strtoll(time, NULL, 10) >= since) return true;
    return false;
}

/* Whether a container was let go shortly before the pod's end was known, at `ended`. One that a probe has
 * restarted since takes that back in its hook, which may be late too: it has until `deadline`. */
bool app_had_sigterm(const struct args *args, int64_t ended, int64_t deadline) {
    int64_t since = ended - (int64_t)args->grace * 1000 - LATEST_MARK_MS;
    while (hold_gave_up_since(since) && !state_has(STOPPED) && now_ms() < deadline) wait_event(-1, POLL_MS);
    return hold_gave_up_since(since);
}
