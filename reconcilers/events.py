"""Reading what other controllers have said of an object."""

from contextlib import suppress

from kubedefer.api.kinds import EVENTS
from kubedefer.plan.objects import key_of
from kubedefer.runtime import Client, Json, KubeError


async def last_event(client: Client, obj: Json, **fields: str) -> Json | None:
    """Of those with these fields. It only adds to a message, so one that cannot be read is as none."""
    selector = {"involvedObject.uid": obj["metadata"]["uid"], **fields}
    with suppress(KubeError):
        if events := await client.list(EVENTS, namespace=key_of(obj).namespace, fields=selector):
            return events[-1]
    return None
