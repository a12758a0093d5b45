"""The objects that a step's pod cannot do without."""

from collections.abc import Iterator, Sequence

import msgspec

from kubedefer.api import names
from kubedefer.api.stack import StackSpec, spec_of
from kubedefer.api.steps import Step
from kubedefer.plan.objects import describe
from kubedefer.plan.refusal import quoted
from kubedefer.plan.stacks.members import Member
from kubedefer.plan.stacks.spec import steps_due
from kubedefer.runtime import Json

Needs = set[tuple[str, str]]
"""As kind, in the core group, and name."""

# Wherever one of these fields stands in a container or a volume, it names an object of that kind.
_NAMING = {
    "configMap": "ConfigMap",
    "configMapRef": "ConfigMap",
    "configMapKeyRef": "ConfigMap",
    "secret": "Secret",
    "secretRef": "Secret",
    "secretKeyRef": "Secret",
    "nodePublishSecretRef": "Secret",
    "azureFile": "Secret",
    "persistentVolumeClaim": "PersistentVolumeClaim",
    "dataSource": "PersistentVolumeClaim",
    "dataSourceRef": "PersistentVolumeClaim",
}


def account_of(spec: StackSpec) -> str:
    return spec.service_account_name or "default"


def needs_of(step: Step, spec: StackSpec, pull_secrets: Sequence[str]) -> Needs:
    """`pull_secrets` are those of the service account."""
    used = {use.name for use in step.volume_mounts or ()} | {use.name for use in step.volume_devices or ()}
    volumes = [volume for volume in spec.volumes if str(volume.get("name")) in used]
    named = ((kind, name) for kind, name, _ in uses(msgspec.to_builtins([step.env, step.env_from, volumes])))
    return {("ServiceAccount", account_of(spec)), *(("Secret", name) for name in pull_secrets), *named}


def is_needed(member: Member, needs: Needs) -> bool:
    """Any Role or RoleBinding may give the account a right, also through a group, so all of them count."""
    if member.kind.group == "rbac.authorization.k8s.io":
        return bool(needs)
    return not member.kind.group and (member.kind.name, member.name) in needs


def claim_problems(stack: Json, claim: str) -> Iterator[str]:
    """Why this claim must not be deleted yet. No new pod can mount one that is being deleted."""
    spec, due = spec_of(stack), steps_due(stack)
    for step in spec.defer_containers:
        if step.name in due and ("PersistentVolumeClaim", claim) in needs_of(step, spec, ()):
            yield (
                f"PersistentVolumeClaim {quoted(claim)}: the required step {step.name} of {describe('Stack', stack)} "
                "mounts it, and has yet to run: delete the Stack first and wait for it, or waive the step with the "
                f"Stack's annotation {names.SKIP_ANNOTATION}={step.name}"
            )


def uses(value: object) -> Iterator[tuple[str, str, Json]]:
    """In any part of a pod: the kind and the name of each object that it names, and the field that does."""
    if isinstance(value, list):
        for item in value:
            yield from uses(item)
    elif isinstance(value, dict):
        for field, inner in value.items():
            if field in _NAMING and isinstance(inner, dict):
                given = (inner.get(key) for key in ("name", "secretName", "claimName"))
                yield from ((_NAMING[field], name, inner) for name in given if isinstance(name, str))
            yield from uses(inner)
