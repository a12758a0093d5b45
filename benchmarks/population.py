"""Fills a cluster with pods and Stacks, through admission. They are objects only: nothing runs."""

import asyncio
from collections.abc import Awaitable, Callable

from benchmarks.admission import STEPS
from benchmarks.pods import Json, pod
from kubedefer.api.kinds import CRON_JOBS, PODS
from kubedefer.api.members import CONFIG_MAPS, NAMESPACES, SERVICE_ACCOUNTS, STACK_LABEL
from kubedefer.api.names import POLICY_LABEL
from kubedefer.api.stack import STACKS, status_of
from kubedefer.runtime import Client, Key
from kubedefer.testing import eventually_async
from tests.cluster.scene import POLICIES

AT_ONCE = 8
PODS_IN_A_NAMESPACE = 500
STACKS_IN_A_NAMESPACE = 10
_POD = {"restartPolicy": "Never", "containers": [{"name": "app", "image": "none"}]}
NEVER = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": {"template": {"spec": _POD}}}}
_MEMBERS = ((CRON_JOBS, {"spec": NEVER}), (CONFIG_MAPS, {}), (SERVICE_ACCOUNTS, {}))


async def each(numbers: range, act: Callable[[int], Awaitable[object]], at_once: int = AT_ONCE) -> None:
    left = iter(numbers)

    async def work() -> None:
        for number in left:
            await act(number)

    await asyncio.gather(*(work() for _ in range(at_once)))


async def add_namespace(client: Client, name: str, policies: dict[str, list[Json]]) -> None:
    """Returns once it takes pods. `policies` has the steps of each."""
    await client.create(NAMESPACES, {"metadata": {"name": name}})
    for policy, steps in policies.items():
        metadata = Key(name, policy)._asdict()
        await client.create(POLICIES, {"metadata": metadata, "spec": {"deferContainers": steps}})
    await eventually_async(lambda: client.find(SERVICE_ACCOUNTS, Key(name, "default")))


def unscheduled(number: int, namespace: str, *, opted_in: bool) -> Json:
    made = pod(number)
    made["metadata"]["namespace"] = namespace
    made["metadata"]["labels"] |= {POLICY_LABEL: "shop"} if opted_in else {}
    del made["metadata"]["ownerReferences"]  # the garbage collector would take it
    made["spec"]["schedulerName"] = "nobody"
    return made


async def add_pods(client: Client, numbers: range, *, opted_in: bool) -> None:
    for number in numbers:
        if number % PODS_IN_A_NAMESPACE == 0:
            policies = {"shop": STEPS} if opted_in else {}
            await add_namespace(client, f"pods-{number // PODS_IN_A_NAMESPACE}", policies)

    async def add(number: int) -> None:
        wanted = unscheduled(number, f"pods-{number // PODS_IN_A_NAMESPACE}", opted_in=opted_in)
        if ("initContainers" in (await client.create(PODS, wanted))["spec"]) != opted_in:
            raise SystemExit(f"benchmark failed: pod {number} was wrongly admitted")

    await each(numbers, add)


async def add_stacks(client: Client, numbers: range) -> None:
    """Each has three members, and every tenth is frozen. Returns once each one's status says so."""
    for number in numbers:
        if number % STACKS_IN_A_NAMESPACE == 0:
            await client.create(
                NAMESPACES, {"metadata": {"name": f"stacks-{number // STACKS_IN_A_NAMESPACE}"}}
            )

    async def add(number: int) -> None:
        key = Key(f"stacks-{number // STACKS_IN_A_NAMESPACE}", f"shop-{number}")
        spec = {"suspend": number % 10 == 0, "suspension": {"mode": "Freeze"}}
        await client.create(STACKS, {"metadata": key._asdict(), "spec": spec})
        metadata = key._asdict() | {"labels": {STACK_LABEL: key.name}}
        for kind, body in _MEMBERS:
            await client.create(kind, {"metadata": metadata} | body)

    async def settled() -> bool:
        return all(
            status_of(stack).members == len(_MEMBERS)
            and [one.status for one in status_of(stack).conditions] == [str(stack["spec"]["suspend"])]
            for stack in await client.list(STACKS)
        )

    await each(numbers, add)
    await eventually_async(settled, 300, interval=1)
