"""The states of a task's node, and the only moves between them."""

from enum import StrEnum


class NodeState(StrEnum):
    PENDING = "pending"
    READY = "ready"
    RUNNING = "running"
    WAITING = "waiting"
    RETRYABLE = "retryable"
    EXECUTED = "executed"
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


TRANSITIONS: dict[NodeState, set[NodeState]] = {
    NodeState.PENDING: {NodeState.READY, NodeState.SKIPPED, NodeState.CANCELLED},
    NodeState.READY: {NodeState.RUNNING},
    NodeState.RUNNING: {NodeState.EXECUTED, NodeState.RETRYABLE, NodeState.WAITING, NodeState.CANCELLED},
    NodeState.WAITING: {NodeState.RUNNING},
    NodeState.RETRYABLE: {NodeState.RUNNING, NodeState.FAILED},
    NodeState.EXECUTED: set(),
    NodeState.FAILED: set(),
    NodeState.SKIPPED: set(),
    NodeState.CANCELLED: set(),
}


class Course(list[NodeState]):
    """The states that one node has been through."""

    def __init__(self) -> None:
        super().__init__([NodeState.PENDING])

    @property
    def state(self) -> NodeState:
        return self[-1]

    def move(self, *states: NodeState) -> None:
        for state in states:
            if state not in TRANSITIONS[self.state]:
                raise AssertionError(f"a node cannot go from {self.state} to {state}")
            self.append(state)
