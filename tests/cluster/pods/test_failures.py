"""A step that goes wrong costs no more than its timeout."""

import pytest

from kubedefer.api.kinds import PODS
from kubedefer.plan.text import parse_time

SLACK = 3  # seconds, for a busy machine; each bad step below would otherwise take 1000


@pytest.mark.long
def test_no_bad_step_keeps_the_next_from_running(scene):
    small = {"limits": {"memory": "32Mi"}}
    scene.policy(
        scene.step("hangs", "trap 'say hangs-got-term; exit 0' TERM; sleep 1000 & wait", timeoutSeconds=2),
        scene.step("ignores-term", "trap '' TERM; while :; do sleep 1000; done", timeoutSeconds=1),
        scene.step("forks", "setsid sh -c 'sleep 2; say escaped' & sleep 1000 & echo forked"),
        scene.step("floods", "yes flood", timeoutSeconds=2),
        scene.step("memory", "exec tail /dev/zero", resources=small, retries=0),
        scene.step("missing") | {"command": ["/no/such/binary"]},
        scene.step("flaky", "say flaky; echo >> /tmp/n; [ $(wc -l < /tmp/n) = 3 ]"),
        scene.step("fails", "say fails; printf '\\033[2Jboom\\n'; exit 7", retries=1),
        scene.step("last", phase="AfterStop"),
    )
    scene.pod()
    scene.hear("app-up")
    scene.api.delete(PODS, scene.key("pod"))
    results = scene.results()

    assert scene.heard == [
        "app-up",
        "hangs-got-term",
        *["flaky"] * 3,
        *["fails"] * 2,
        "app-term",
        "app-exit",
        "last",
    ]
    assert {name: (each["result"], each["exitCode"], each["attempts"]) for name, each in results.items()} == {
        "hangs": ("TimedOut", 0, 1),
        "ignores-term": ("TimedOut", 137, 1),
        "forks": ("Succeeded", 0, 1),
        "floods": ("TimedOut", 143, 1),
        "memory": ("Failed", 137, 1),
        "missing": ("Failed", 127, 3),
        "flaky": ("Succeeded", 0, 3),
        "fails": ("Failed", 7, 2),
        "last": ("Succeeded", 0, 1),
    }
    for name, following, allowed in (
        ("hangs", "ignores-term", 2),
        ("ignores-term", "forks", 3),
        ("floods", "memory", 2),
    ):
        took = parse_time(results[following]["startedAt"]) - parse_time(results[name]["startedAt"])
        assert allowed - 0.01 <= took < allowed + SLACK
    assert "flood\nflood\n" in results["floods"]["output"]
    assert "cannot run /no/such/binary" in results["missing"]["output"]
    assert results["fails"]["output"].endswith("\\x1b[2Jboom\n")
    assert len(scene.events("DeferFailed")) == 6
    assert any(
        '"fails" failed (exit code 7, 2 attempts' in message for message in scene.events("DeferFailed")
    )


def test_abort_skips_the_later_steps_and_the_app_still_stops(scene):
    scene.policy(
        scene.step("first", "say first; false", onFailure="Abort", retries=0),
        scene.step("second"),
        scene.step("third", phase="AfterStop"),
    )
    scene.pod()
    scene.hear("app-up")
    scene.api.delete(PODS, scene.key("pod"))
    assert [each["result"] for each in scene.results().values()] == ["Failed", "Skipped", "Skipped"]
    assert scene.heard == ["app-up", "first", "app-term", "app-exit"]
    assert len(scene.events("DeferSkipped")) == 2


def test_an_app_that_ignores_sigterm_does_not_starve_the_later_steps(scene):
    scene.policy(scene.step("after", phase="AfterStop", timeoutSeconds=8))
    scene.pod(scene.app(on_exit="sleep 1000"), terminationGracePeriodSeconds=3)
    scene.hear("app-up")
    scene.api.delete(PODS, scene.key("pod"))
    result = scene.results()["after"]
    assert scene.heard == ["app-up", "app-term", "after"]
    assert (result["result"], len(scene.events("DeferOutOfOrder"))) == ("OutOfOrder", 1)
    assert "still running" in result["message"]


def test_an_app_that_wrecks_the_shared_folder_does_not_hold_its_pod(scene):
    scene.policy(scene.step("step", timeoutSeconds=600))
    wreck = (
        "cd /.kubedefer/state/v1; rm *; mkfifo 0.lock 0.result; ln -s /etc/passwd 0.bell; cp /dev/zero x; "
    )
    app = scene.app()
    app["command"][2] = wreck + app["command"][2]
    scene.pod(app)
    scene.hear("app-up")
    scene.api.delete(PODS, scene.key("pod"))
    # With the step's lock gone the app's hook waits for nothing, and sees that only if it is ahead of the mark.
    assert scene.results()["step"]["result"] in ("Succeeded", "OutOfOrder")
    assert "step" in scene.heard
    scene.gone(PODS, "pod")
