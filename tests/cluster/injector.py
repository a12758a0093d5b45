"""A second mutating webhook for one test's pods. It is called after kubedefer's, and only once."""

import base64
from contextlib import AsyncExitStack, contextmanager

from kubedefer.api.kinds import PODS
from kubedefer.certs import self_signed
from kubedefer.runtime import Key, Kind, Manager, WebhookServer

CONFIGURATIONS = Kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")


@contextmanager
def injector(scene, change):
    called = []

    async def inject(review):
        called.append(True)
        change(review.object)

    signed = self_signed(ip_addresses=[scene.sandbox.host_address])
    server = WebhookServer(signed, host="127.0.0.1", port=0)
    server.mutate("/inject", PODS, inject)
    manager, stack, name = (
        Manager(scene.api.client, name="injector"),
        AsyncExitStack(),
        f"zz-{scene.namespace}",
    )
    manager.add(server)
    scene.api.run(stack.enter_async_context(manager.running()))
    hook = {
        "name": "injector.example.com",
        "clientConfig": {
            "url": f"https://{scene.sandbox.expose(server.port)}/inject",
            "caBundle": base64.b64encode(signed.ca).decode(),
        },
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
        ],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scene.namespace}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    scene.api.create(CONFIGURATIONS, {"metadata": {"name": name}, "webhooks": [hook]})
    try:
        scene.until(lambda: scene.create(PODS, "probe", scene.template(policy=None), dry_run=True) and called)
        yield
    finally:
        scene.api.delete(CONFIGURATIONS, Key("", name))
        scene.api.run(stack.aclose())
