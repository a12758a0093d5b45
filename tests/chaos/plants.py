"""Falsifies a run's real evidence, in one way for each of the checker's rules. Each gives the namespace."""

import copy

from tests.chaos.audit import Deletion
from tests.chaos.checker import check


def _case(evidence, workload):
    return next(each for each in evidence.cases if each["workload"] == workload)


def _said(evidence, case, mark):
    return [each for each in evidence.said if (each["namespace"], each["mark"]) == (case["namespace"], mark)]


def delete_a_claim(evidence):
    case = _case(evidence, "stack_deleted")
    evidence.audit.deletions.append(
        Deletion(case["ended"], case["namespace"], "persistentvolumeclaims/data", "kubedefer")
    )
    return case["namespace"]


def switch_a_machine_off_before_its_last_pod_has_stopped(evidence):
    case = _case(evidence, "group_deleted")
    _said(evidence, case, "off begin")[0]["at"] = _said(evidence, case, "app exit")[0]["at"] - 0.001
    return case["namespace"]


def leave_out_a_rescue(evidence):
    case = _case(evidence, "pod_whose_node_is_lost")
    for each in (*_said(evidence, case, "save rescuing"), *_said(evidence, case, "save end")):
        evidence.said.remove(each)
    evidence.audit.successes = [
        each for each in evidence.audit.successes if each.namespace != case["namespace"]
    ]
    return case["namespace"]


def end_a_step_after_its_success_was_reported(evidence):
    case = _case(evidence, "job_succeeds")
    for each in _said(evidence, case, "report end"):
        each["at"] = case["ended"]
    return case["namespace"]


def resume_with_one_replica_of_two(evidence):
    case = _case(evidence, "stack_stopped_and_resumed")
    [db] = [each["found"] for each in case["values"] if each["found"]["metadata"]["name"] == "db"]
    db["spec"]["replicas"] = 1
    return case["namespace"]


def bring_a_pod_back_at_another_version(evidence):
    case = _case(evidence, "stack_at_a_canary")
    _said(evidence, case, "version old")[-1]["mark"] = "version new"
    return case["namespace"]


def leave_a_jobs_finalizer(evidence):
    case = _case(evidence, "job_succeeds")
    [job] = [each for each in case["left"] if (each["kind"], each["metadata"]["name"]) == ("Job", "job")]
    job["metadata"]["finalizers"] = ["kubedefer.dev/job-steps"]
    return case["namespace"]


PLANTS = {
    "kept": delete_a_claim,
    "order": switch_a_machine_off_before_its_last_pod_has_stopped,
    "due": leave_out_a_rescue,
    "success": end_a_step_after_its_success_was_reported,
    "restored": resume_with_one_replica_of_two,
    "version": bring_a_pod_back_at_another_version,
    "finalizer": leave_a_jobs_finalizer,
}


def is_caught(evidence, rule):
    """Whether the plant brings new violations: of its rule, in its namespace, and no others."""
    falsified = copy.deepcopy(evidence)
    namespace = PLANTS[rule](falsified)
    new = set(check(falsified)) - set(check(evidence))
    return {(each.rule, each.namespace) for each in new} == {(rule, namespace)}
