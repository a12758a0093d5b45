"""The order holds when many small pods end at once on busy cores."""

import os
import subprocess

import pytest

from kubedefer.api.kinds import PODS

COUNT = 16


@pytest.fixture
def hogs():
    started = []
    yield lambda: started.extend(
        subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(2 * os.cpu_count())
    )
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.disruptive
def test_no_probed_app_gets_its_sigterm_ahead_of_its_step(scene, hogs):
    scene.policy(scene.step("flush", "say flush-$DEFER_NAME"))
    app = scene.container(
        "app",
        "trap 'say term-$HOSTNAME; exit 0' TERM; say up; sleep 1000 & wait",
        resources={"limits": {"cpu": "100m", "memory": "32Mi"}},
        livenessProbe={"exec": {"command": ["true"]}, "periodSeconds": 600},
    )
    pods = [scene.pod(app, name=f"pod-{number}")["metadata"]["name"] for number in range(COUNT)]
    scene.hear(*["up"] * COUNT)
    hogs()
    scene.kubectl("delete", "pods", "--all", "--wait=false")
    scene.until(lambda: not scene.list(PODS))
    assert [name for name in pods if scene.heard_at(f"term-{name}") < scene.heard_at(f"flush-{name}")] == []
    assert [scene.results(name)["flush"]["result"] for name in pods] == ["Succeeded"] * COUNT
