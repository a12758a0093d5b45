"""The next move in suspending or resuming a Stack. It follows from the members alone, so none is remembered."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from kubedefer.api.members import MemberKind
from kubedefer.api.stack import STACKS
from kubedefer.api.suspension import IGNORE, ORDER_ANNOTATION, SUSPEND_ANNOTATION, Reason
from kubedefer.plan.objects import annotations_of, is_deleted
from kubedefer.plan.stacks import holding, pausing, readiness
from kubedefer.plan.stacks.members import Member, listed
from kubedefer.plan.stacks.orders import STOP, Order, order_in, order_of, record_of
from kubedefer.runtime import Json

_TO_GO_ON = f"To go on without one, annotate it {SUSPEND_ANNOTATION}={IGNORE}"


@dataclass(frozen=True)
class Move:
    reason: Reason
    message: str = ""
    writes: Sequence[tuple[Member, Order | None]] = ()
    """To be made together."""
    resisting: Sequence[Member] = ()

    @property
    def suspended(self) -> bool | None:
        """The status of the condition."""
        return {"Frozen": True, "Stopped": True, "NotSuspended": False}.get(self.reason)

    @property
    def under_way(self) -> bool:
        return self.reason in ("Suspending", "Resuming")

    def gives(self, order: Order | None, members: Iterable[Member]) -> bool:
        """Whether each of these very members is to be given that order."""
        given = {id(member) for member, wanted in self.writes if wanted == order}
        return all(id(each) in given for each in members)


class _State:
    """A member, with the order that it is under and the one that it is to be under."""

    def __init__(self, member: Member, order: Order | None, deleted: bool) -> None:
        kind, record = member.kind, record_of(member.kind, member.obj)
        self.member, self.has, self.wants = member, order_in(record), pausing.share_of(member, order)
        if deleted and kind.restore_before_delete and not record:
            self.wants = None  # the teardown may have just restored it
        self.due = self.has != self.wants
        lifts_a_stop = self.has == STOP and bool(kind.workload or kind.stop or kind.pause_first)
        self.waking = self.due and (not self.wants or lifts_a_stop)
        self.takes_part, self._record = pausing.takes_part(member), record

    def has_slipped(self) -> bool:
        # An order that was stored has not been through admission, and must not wait for a later write.
        return ORDER_ANNOTATION in annotations_of(self.member.obj) or bool(
            self._record and self.has and not holding.is_held(self.member, self._record, self.has)
        )


@dataclass(frozen=True)
class _Stage:
    doing: str
    due: Sequence[_State] = ()
    awaited: Sequence[_State] = ()


def next_move(stack: Json, members: Iterable[Member], running: Collection[str], now: float) -> Move:
    """`members` have its label, and are whole but for those of `due_by_metadata`.

    `running` is as for `is_at_rest`, and needed only for Stop.
    """
    order, members = order_of(stack, now), list(members)
    states = [_State(each, order, is_deleted(stack)) for each in members if _counts(each, order)]
    own = [each for each in states if each.takes_part]
    stages = _stopping(own, running, now) if order == STOP else _starting(own, order, now)
    stage = next((each for each in stages if each.due or each.awaited), _Stage("mending"))

    # Out of turn: what is no longer the Stack's to hold, and what has slipped out of its hold.
    in_turn = set(stage.due)
    orders = [
        (each.member, each.has if each.takes_part else None)
        for each in states
        if each not in in_turn and ((each.has and not each.takes_part) or each.has_slipped())
    ]
    orders += [(each.member, each.wants) for each in stage.due]
    writes = [write for write in orders if not pausing.is_going(write[0])]

    resisting = [each for each in members if pausing.resists(each, order) or _is_incomplete(each, order, now)]
    reason: Reason = "Suspending" if order else "Resuming"
    if stage.awaited and not stage.due:
        names = listed([each.member for each in stage.awaited], 300)
        return Move(reason, f"{stage.doing} {names}. {_TO_GO_ON}", writes, resisting)
    if writes:
        return Move(reason, f"updating {listed([member for member, _ in writes], 100)}", writes, resisting)
    if resisting:
        message = f"cannot suspend {listed(resisting, 300)}. {_TO_GO_ON}"
        return Move("Incomplete", message, (), resisting)
    return Move("NotSuspended" if not order else "Stopped" if order == STOP else "Frozen")


def due_by_metadata(stack: Json, members: Iterable[Member], now: float) -> dict[MemberKind, list[Member]]:
    """The kinds in which every member is to be frozen, or resumed from a Freeze, whatever its spec and status.

    `next_move` may be given just their metadata. Its move is sound if it `gives` them all the Stack's order.
    """
    order, by_kind = order_of(stack, now), defaultdict(list)
    if order == STOP or is_deleted(stack):
        return {}
    for each in members:
        by_kind[each.kind].append(each)

    def is_due(member: Member) -> bool:
        state = _State(member, order, deleted=False)
        plain = state.takes_part and not pausing.is_going(member) and state.has != STOP
        return plain and state.due and state.wants == order

    return {
        kind: found
        for kind, found in by_kind.items()
        if kind.kind != STACKS and kind.name not in pausing.QUEUED and all(map(is_due, found))
    }


def _counts(member: Member, order: Order | None) -> bool:
    """One that is being deleted is never written to, but Stop waits for its pods."""
    return not pausing.is_going(member) or order == STOP


def _stopping(states: Sequence[_State], running: Collection[str], now: float) -> Iterable[_Stage]:
    yield _Stage("pausing", _due(each for each in states if each.member.kind.pause_first))
    for wave, group in reversed(_waves(each for each in states if each.wants)):
        busy = [each for each in group if not readiness.is_at_rest(each.member, running, now)]
        yield _Stage(f"wave {wave}: waiting for the end of the pods of", _due(group), busy)


def _starting(states: Sequence[_State], order: Order | None, now: float) -> Iterable[_Stage]:
    """For Freeze and for resuming, which both start what Stop has stopped."""
    first = [each for each in states if each.member.kind.pause_first]
    rest = [each for each in states if not each.member.kind.pause_first]
    for group in (first, rest):
        yield _Stage("pausing", _due(each for each in group if not each.waking))
    if not order and all(each.has != STOP for each in states):
        # A Freeze stopped nothing, so no member has to wait for another's readiness.
        for group in (rest, first):
            yield _Stage("resuming", _due(group))
    last = max((each.member.wave for each in rest if each.waking), default=None)
    for wave, group in _waves(rest):
        awaits = not order or (last is not None and wave < last)
        unready = [each for each in group if awaits and not readiness.is_ready(each.member, now)]
        yield _Stage(f"wave {wave}: waiting for the readiness of", _due(group), unready)
    yield _Stage("resuming", _due(first))
    nested = [each for each in rest if each.member.kind.kind == STACKS]
    yield _Stage("waiting for", (), [each for each in nested if not readiness.is_ready(each.member, now)])


def _due(states: Iterable[_State]) -> list[_State]:
    return [each for each in states if each.due and not pausing.is_going(each.member)]


def _waves(states: Iterable[_State]) -> list[tuple[int, list[_State]]]:
    by_wave = defaultdict(list)
    for each in states:
        by_wave[each.member.wave].append(each)
    return sorted(by_wave.items())


def _is_incomplete(member: Member, order: Order | None, now: float) -> bool:
    nested = member.kind.kind == STACKS and pausing.share_of(member, order) is not None
    return nested and readiness.outcome_of(member.obj, now) == "Incomplete"
