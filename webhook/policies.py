"""Admission of DeferPolicies."""

from kubedefer.api.policy import DeclaredPolicy
from kubedefer.plan.policy import check_policy, rights_needed
from kubedefer.plan.refusal import Refusal, quoted
from kubedefer.runtime import Client, Review
from kubedefer.webhook.access import may
from kubedefer.webhook.lookup import AboutPolicy


class PolicyAdmission:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def check(self, review: Review[DeclaredPolicy]) -> None:
        if not (policy := review.object):
            return
        with AboutPolicy(policy.metadata.name):
            check_policy(policy)
            for field, verb in rights_needed(policy.spec):
                if not await may(self._client, review.user, verb, "pods", review.namespace):
                    raise Refusal(
                        f"{field}: this would {verb} pods for {quoted(review.user.username)}, who may not {verb} "
                        f"pods in namespace {quoted(review.namespace)}: ask for that right, or have someone "
                        "who has it apply the policy"
                    )
