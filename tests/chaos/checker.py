"""Holds a run's evidence to seven rules. It imports nothing of kubedefer, and takes none of its words on trust.

Each rule gives the namespace and a sentence for each violation. All times are from the one clock of the host.
"""

import itertools
import math
from collections import defaultdict
from fnmatch import fnmatchcase
from typing import NamedTuple

OURS = "kubedefer.dev/"


class Violation(NamedTuple):
    rule: str
    namespace: str
    text: str


class Story:
    """One case, and what happened while it ran."""

    def __init__(self, case, evidence):
        self.case, self.namespace = case, case["namespace"]
        self.deletions = [
            each
            for each in evidence.audit.deletions
            if each.namespace in (self.namespace, "") and case["began"] <= each.at <= case["ended"]
        ]
        self._marks, firsts = defaultdict(list), {}
        for each in self.deletions:  # the kubelet and the collector repeat a deletion to finish it
            firsts.setdefault(each.reference, each)
        marks = [(f"delete {each.reference}", each.at) for each in firsts.values()]
        marks += [(each["mark"], each["at"]) for each in evidence.said if each["namespace"] == self.namespace]
        marks += [(each.mark, each.at) for each in evidence.audit.states if each.namespace == self.namespace]
        for mark, at in marks:
            self._marks[mark].append(at)

        self._cuts = {}
        for pod, containers in case["inside"].items():
            node, first = evidence.audit.nodes.get((self.namespace, f"pods/{pod}")), firsts.get(f"pods/{pod}")
            cuts = [first.at] if first and first.forced and first.by == "user" else []
            cuts += [
                each["at"]
                for each in evidence.faults
                if (each["fault"], each["where"], each.get("node")) == ("node lost", self.namespace, node)
            ]
            self._cuts |= dict.fromkeys(containers, min(cuts, default=math.inf))

    def times(self, pattern, promise=None):
        since, until = (promise or {}).get("since", 0), (promise or {}).get("until", self.case["ended"])
        matching = (times for mark, times in self._marks.items() if fnmatchcase(mark, pattern))
        return sorted(at for times in matching for at in times if since <= at <= until)

    def cut(self, mark):
        """When the container that says this lost its node or its time, if it did."""
        return self._cuts.get(mark.split()[0], math.inf)

    def marks(self):
        for promise in self.case["sequences"]:
            yield from ((mark, promise) for stage in promise["stages"] for mark in stage)

    def may_go(self, reference):
        named = [mark.removeprefix("delete ") for mark, _ in self.marks() if mark.startswith("delete ")]
        return any(fnmatchcase(reference, pattern) for pattern in (*named, *self.case["goes"]))


def nothing_deleted_that_should_stay(evidence, stories):
    for each in evidence.audit.deletions:
        if (
            each.by not in ("kubedefer", "collector")
            or (each.namespace, each.reference) in evidence.audit.made
        ):
            continue
        if each.reference.startswith("controllerrevisions/kubedefer-marker-"):
            continue
        around = [story for story in stories if each.namespace in (story.namespace, "")]
        if each.namespace and any(each.at > story.case["ended"] for story in around):
            continue  # the case is over, and its namespace is being deleted
        if not any(story.may_go(each.reference) for story in around if each in story.deletions):
            yield each.namespace, f"{each.by} deleted {each.reference}"
    for story in stories:
        there = {each["metadata"]["uid"] for each in story.case["left"] if not _is_deleted(each)}
        for kept in story.case["stays"]:
            if kept["uid"] not in there or story.times(f"delete {kept['reference']}"):
                yield story.namespace, f"{kept['reference']} was to stay, and was deleted"


def no_order_broken(evidence, stories):
    for story in stories:
        for promise in story.case["sequences"]:
            for earlier, later in itertools.combinations(promise["stages"], 2):
                for first, second in itertools.product(earlier, later):
                    if _overtaken(story, first, second, promise):
                        yield story.namespace, f"`{second}` did not wait for `{first}`"
        for mark in story.case["never"]:
            if story.times(mark):
                yield story.namespace, f"`{mark}` was ruled out, and happened"


def every_due_step_ran(evidence, stories):
    for story in stories:
        for mark, promise in story.marks():
            if not story.times(mark, promise) and story.cut(mark) == math.inf:
                yield story.namespace, f"`{mark}` never happened"
        if "error" in story.case:
            yield story.namespace, f"{story.case['workload']} did not finish: {story.case['error']}"


def no_false_success(evidence, stories):
    ends = {(each["subject"], each["mark"]): each["at"] for each in reversed(evidence.said)}
    for each in evidence.audit.successes:
        if ends.get((each.subject, f"{each.step} end"), math.inf) > each.at:
            yield (
                each.namespace,
                f"step {each.step} of {each.subject} was reported a success before it was one",
            )
    for story in stories:
        for claim in story.case["claims"]:
            for need in claim["needs"]:
                if _overtaken(story, need, claim["state"], claim):
                    yield story.namespace, f"`{claim['state']}` was reported before `{need}`"


def every_value_restored(evidence, stories):
    for story in stories:
        for each in story.case["values"]:
            was, now = _values(each["original"]), _values(each["found"] or {})
            for path in sorted(path for path in was.keys() | now.keys() if was.get(path) != now.get(path)):
                yield (
                    story.namespace,
                    f"{_name(each['original'])}: {path} was {was.get(path)}, and is {now.get(path)}",
                )


def no_version_changed(evidence, stories):
    for story in stories:
        since, versions = story.case.get("pinned", math.inf), {}
        for each in evidence.said:
            if each["namespace"] == story.namespace and each["mark"].startswith("version "):
                was, versions[each["pod"]] = versions.get(each["pod"]), each["mark"]
                if each["at"] > since and was not in (None, each["mark"]):
                    yield story.namespace, f"{each['pod']} had {was}, and came back with {each['mark']}"


def no_finalizer_left(evidence, stories):
    found = [(story.namespace, each) for story in stories for each in story.case["left"]]
    found += [(each["metadata"].get("namespace", ""), each) for each in evidence.left]
    for namespace, each in found:
        for finalizer in each["metadata"].get("finalizers", ()):
            if finalizer.startswith(OURS):
                yield namespace, f"{_name(each)} still has {finalizer}"


RULES = {
    "kept": nothing_deleted_that_should_stay,
    "order": no_order_broken,
    "due": every_due_step_ran,
    "success": no_false_success,
    "restored": every_value_restored,
    "version": no_version_changed,
    "finalizer": no_finalizer_left,
}


def check(evidence):
    stories = [Story(case, evidence) for case in evidence.cases]
    return [Violation(name, *each) for name, rule in RULES.items() for each in rule(evidence, stories)]


def _overtaken(story, first, second, promise):
    """Whether `second` happened without `first`, or `first` happened after it, even as a repeat."""
    if not (later := story.times(second, promise)) or later[0] >= story.cut(first):
        return False
    earlier = [at for at in story.times(first, promise) if at < story.cut(first)]
    return not earlier or earlier[-1] > later[0]


def _values(obj):
    """By path: the spec, the labels, and the annotations of kubedefer's. Kubernetes' own taints come and go."""
    metadata, spec = obj.get("metadata", {}), dict(obj.get("spec", {}))
    spec["taints"] = [
        each for each in spec.get("taints", ()) if not each["key"].startswith("node.kubernetes.io/")
    ]
    annotations = {
        key: value for key, value in metadata.get("annotations", {}).items() if key.startswith(OURS)
    }
    values = {f"spec.{key}": value for key, value in spec.items()}
    return values | {"labels": metadata.get("labels"), "annotations": annotations}


def _is_deleted(obj):
    return "deletionTimestamp" in obj["metadata"]


def _name(obj):
    return f"{obj['kind']} {obj['metadata']['name']}"
