"""Brings a Stack's members into line with its suspension. It patches one annotation, and admission does the rest."""

import time
from collections.abc import Sequence
from contextlib import suppress

from kubedefer.api.kinds import PODS
from kubedefer.api.members import MemberKind
from kubedefer.api.stack import FINALIZER, STACKS, StackStatus
from kubedefer.api.suspension import CONDITION, ORDER_ANNOTATION
from kubedefer.plan.objects import finalizers_of, is_deleted, key_of
from kubedefer.plan.ownership import references_of
from kubedefer.plan.runner import Wait
from kubedefer.plan.stacks import orders
from kubedefer.plan.stacks.members import STACK_NAME, Member, versions
from kubedefer.plan.stacks.orders import RESUME, STOP, Order
from kubedefer.plan.stacks.pausing import is_going
from kubedefer.plan.stacks.suspension import Move, next_move
from kubedefer.plan.text import parse_time, printable
from kubedefer.reconcilers.ownership import Ownership
from kubedefer.reconcilers.shared import Shared
from kubedefer.reconcilers.stacks.members import Members, for_each
from kubedefer.runtime import (
    Conflict,
    Forbidden,
    Json,
    Key,
    NotFound,
    UnknownKind,
    find_condition,
    set_condition,
)

BATCH = 500
"""Members written to on one live reading of their Stack."""
MAX_NAMED = 20
FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS = 0.3, 10
"""Members are watched by their metadata, which shows neither pods nor readiness. The looks thin out with time."""
LONGEST_SLEEP_SECONDS = 300
"""Before `until`. A timer does not follow a clock that is set."""


class Suspender:
    def __init__(self, shared: Shared, members: Members, ownership: Ownership) -> None:
        self._client, self._recorder = shared.manager.client, shared.manager.recorder
        self._members, self._ownership = members, ownership

    async def advance(self, stack: Json, status: StackStatus, cached: Sequence[Member]) -> Wait:
        """Make one move, and put it in `status`, which the caller writes. `why` is empty if nothing is awaited."""
        now, before = time.time(), find_condition(status.conditions, CONDITION)
        order = orders.order_of(stack, now)
        if not (order or _held(cached) or (before and before.status != "False")):
            self._report(stack, status, None, Move("NotSuspended"))
            return Wait("")
        members: list[Member] = []
        # Nobody waits for a look at a Stack that is as it should be, and a new leader takes one at each.
        settled = bool(before and before.status == "True" and status.suspension == str(order))
        settled = settled and not is_deleted(stack)
        try:
            kinds = self._kinds(key_of(stack), cached)
            members = await self._members.whole(key_of(stack), kinds, background=settled)
            running = await self._running(key_of(stack).namespace) if order == STOP else set()
            move = next_move(stack, members, running, now)
        except (Forbidden, UnknownKind) as error:
            move = Move("Suspending" if order else "Resuming", f"kubedefer cannot read the members: {error}")
        self._report(stack, status, order, move)
        changed = False
        if move.writes:
            # First, so that no member changes under a condition that says otherwise.
            await self._ownership.write_status(stack, status)
            live = await self._ownership.live(stack)
            if not live or live["metadata"]["resourceVersion"] != stack["metadata"]["resourceVersion"]:
                raise Conflict(409, "Conflict", "the Stack has changed")
            before = find_condition(status.conditions, CONDITION)
            replies, changed, failure = await self._give_all(move.writes[:BATCH])
            if failure:
                move = Move(move.reason, f"cannot update {failure}", (), move.resisting)
            elif order != STOP:  # which also rests on pods
                move = self._ending(stack, [replies.get(id(each), each) for each in members], now) or move
            self._report(stack, status, order, move)
        if not move.under_way and before and before.reason != move.reason:
            # First, since it fails if the Stack has changed meanwhile.
            await self._ownership.write_status(stack, status)
            self._recorder.emit(stack, move.reason, move.message or _said(stack, order))
        return Wait(printable(move.message)[:1000], 0 if changed else _patience(stack, status, move, now))

    async def release(self, members: Sequence[Member]) -> str | None:
        """Restore all at once, for a Stack that keeps no order any more. Gives the first failure."""
        return await for_each(_held(members), lambda each: self.give(each, None))

    async def release_strays(self, key: Key, cached: Sequence[Member]) -> str | None:
        """Those whose Stack has gone. One that the cache has not seen yet is not gone."""
        if not _held(cached):
            return None
        with suppress(UnknownKind):
            stack = await self._client.find(STACKS, key) if STACK_NAME.fullmatch(key.name) else None
            if stack and (not is_deleted(stack) or FINALIZER in finalizers_of(stack)):
                return None
        return await self.release(cached)

    async def give(self, member: Member, order: Order | None, *, whole: bool = False) -> Member:
        """Only to the version that was read, so it is still this Stack's. Returns it as it is then."""
        patch = {"metadata": {"annotations": {ORDER_ANNOTATION: str(order or RESUME)}}}
        kind, version = member.kind.kind, member.obj["metadata"]["resourceVersion"]
        with suppress(NotFound):
            key = key_of(member.obj)
            now = await self._client.patch(
                kind, key, patch, resource_version=version, metadata_only=not whole
            )
            return Member(member.kind, now)
        return member

    async def _give_all(
        self, writes: Sequence[tuple[Member, Order | None]]
    ) -> tuple[dict[int, Member], bool, str | None]:
        """What each has become, by its `id`; whether there is something new to look at; and the first failure."""
        wanted, changed = {id(member): order for member, order in writes}, False
        replies: dict[int, Member] = {}

        async def give(member: Member) -> None:
            nonlocal changed
            with suppress(Conflict):
                given = replies[id(member)] = await self.give(member, wanted[id(member)], whole=True)
                if given.obj["metadata"]["resourceVersion"] == member.obj["metadata"]["resourceVersion"]:
                    return
            changed = True

        failure = await for_each([member for member, _ in writes], give)
        return replies, changed, failure

    def _ending(self, stack: Json, members: Sequence[Member], now: float) -> Move | None:
        """The last move, if the members as our writes left them are done, and the cache knows of no other change."""
        cached = self._members.cached(key_of(stack))
        kinds = {each.kind for each in members}
        if versions(members) != versions(each for each in cached if each.kind.suspends or each.kind in kinds):
            return None
        move = next_move(stack, members, (), now)
        return None if move.under_way else move

    def _kinds(self, stack: Key, cached: Sequence[Member]) -> list[MemberKind]:
        """Those that suspension concerns."""
        held = {each.kind for each in _held([each for each in cached if not each.kind.suspends])}
        kinds = [kind for kind in self._members.table() if kind.suspends or kind in held]
        return kinds if STACK_NAME.fullmatch(stack.name) else []

    async def _running(self, namespace: str) -> set[str]:
        """The UIDs of whatever controls a pod that has not ended, directly or through others."""
        fields = "status.phase!=Succeeded,status.phase!=Failed"
        found = await self._client.list(PODS, namespace=namespace, fields=fields, metadata_only=True)
        table, running = self._members.table(), set()
        listed: dict[MemberKind, dict[str, Json]] = {}
        for obj in found:  # it grows as it is read
            for owner in references_of(obj):
                if not owner.get("controller") or owner["uid"] in running:
                    continue
                running.add(owner["uid"])
                if not (kind := table.find(owner["apiVersion"].rpartition("/")[0], owner["kind"])):
                    continue
                if kind not in listed:
                    listed[kind] = {}
                    with suppress(UnknownKind):
                        others = await self._client.list(kind.kind, namespace=namespace, metadata_only=True)
                        listed[kind] = {each["metadata"]["uid"]: each for each in others}
                found += filter(None, [listed[kind].get(owner["uid"])])
        return running

    def _report(self, stack: Json, status: StackStatus, order: Order | None, move: Move) -> None:
        message = printable(move.message or (_said(stack, order) if order else ""))[:1000]
        generation = stack["metadata"]["generation"]
        status.conditions = set_condition(
            status.conditions, CONDITION, move.suspended, move.reason, message, generation=generation
        )
        status.suspension = str(order or "")
        status.not_suspended = [str(each) for each in move.resisting[:MAX_NAMED]]


def soonest(*seconds: float | None) -> float | None:
    return min((each for each in seconds if each is not None), default=None)


def _held(members: Sequence[Member]) -> list[Member]:
    return [each for each in members if orders.record_of(each.kind, each.obj) and not is_going(each)]


def _said(stack: Json, order: Order | None) -> str:
    if not order:
        return "Every member is restored and ready"
    reason = ((stack.get("spec") or {}).get("suspension") or {}).get("reason")
    return f"Every member is suspended ({order})" + (f": {reason}" if reason else "")


def _patience(stack: Json, status: StackStatus, move: Move, now: float) -> float | None:
    waits = []
    if move.suspended is None:
        condition = find_condition(status.conditions, CONDITION)
        since = condition and condition.last_transition_time
        age = now - parse_time(since) if since else 0
        waits.append(min(max(age / 10, FIRST_POLL_SECONDS), LONGEST_POLL_SECONDS))
    if (end := orders.end_of(stack)) is not None and now < end:
        waits.append(min(max(end - time.time(), 0), LONGEST_SLEEP_SECONDS))
    return min(waits, default=None)
