"""A run's caps on calls and dollars. Each request reserves its worst case before it is sent."""

import asyncio
import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from lineage_dagster.errors import CapReached, Stop
from lineage_dagster.providers import prices, tokens
from lineage_dagster.providers.reply_limit import TokenRange, has_no_limit
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.spend import dollars
from lineage_dagster.store.budgets import Budgets, Use
from lineage_dagster.wording import counted

_NANO = 10**9
_GO_ON = "Every answer so far is stored: run again to go on from here, or raise the cap."


class Reservation(NamedTuple):
    use: Use
    """What to pass to `settle`."""
    reply_tokens: int | None
    """The length that each reply has to be held to, where the model sets no limit."""


class Budget:
    def __init__(self, ledger: Budgets, run: str, max_calls: int | None, max_usd: Decimal | None) -> None:
        self._ledger, self._run, self._max_calls, self._max_usd = ledger, run, max_calls, max_usd
        self._unsettled = 0
        self._turn = asyncio.Lock()
        self._settled = asyncio.Event()

    @property
    def caps_dollars(self) -> bool:
        return self._max_usd is not None

    async def reserve(
        self, requests: Sequence[Request], reply_tokens: Callable[[], TokenRange], is_batch: bool = False
    ) -> Reservation:
        """Reserve the worst case of these requests. Raises `Stop` when a cap does not allow them all.

        Args:
            reply_tokens: How long a reply may be where the model sets no limit. It is asked after each wait.
        """
        if self._max_calls is None and self._max_usd is None:
            return Reservation(Use(), None)
        most = None if self._max_usd is None else int(self._max_usd * _NANO)
        what = f"a batch of {counted(len(requests), 'request')}" if is_batch else "the next call"

        @cache
        def worst_case(limit: int | None) -> int:
            return sum(self._worst_case(request, limit, is_batch) for request in requests)

        needs_a_limit = has_no_limit(requests[0]) and worst_case(1000) > worst_case(1)
        async with self._turn:
            limit = reply_tokens().wanted if needs_a_limit else None
            while True:
                self._settled.clear()
                wanted = Use(len(requests), worst_case(limit))
                is_allowed, used = await asyncio.to_thread(
                    self._ledger.add, self._run, wanted, self._max_calls, most
                )
                if is_allowed:
                    if wanted.nanodollars and not is_batch:  # no call waits for a batch to be settled
                        self._unsettled += 1
                    return Reservation(wanted, limit)
                if self._max_calls is not None and used.calls + wanted.calls > self._max_calls:
                    raise self._out_of_calls(what, is_batch)
                if self._unsettled or self._settled.is_set():
                    await self._settled.wait()  # calls in flight usually cost less than they reserved
                    limit = reply_tokens().wanted if needs_a_limit else None
                elif limit and most and limit > (least := reply_tokens().least):
                    # Half of what is left stays for the run's other processes.
                    while limit > least and worst_case(limit) > (most - used.nanodollars) / 2:
                        limit = max(limit // 2, least)
                else:
                    cut_at = reply_tokens().cut_at if limit else 0
                    raise self._out_of_dollars(used, wanted.nanodollars, what, cut_at)

    async def settle(self, reserved: Use, cost: Decimal | None) -> None:
        """Replace a reservation by the real cost. Where that is unknown, the reservation stands."""
        if not reserved.nanodollars:
            return
        try:
            await self.settle_batch(reserved, cost, 0)
        finally:
            self._unsettled -= 1
            self._settled.set()

    async def settle_batch(self, reserved: Use, cost: Decimal | None, never_run: int) -> None:
        change = Use(calls=-never_run)
        if cost is not None and reserved.nanodollars:
            change = Use(-never_run, math.ceil(cost * _NANO) - reserved.nanodollars)
        if reserved.calls and any(change):
            await asyncio.to_thread(self._ledger.add, self._run, change)

    def _worst_case(self, request: Request, limit: int | None, is_batch: bool) -> int:
        if self._max_usd is None or self._max_calls == 0:
            return 0
        model = request.settings.model
        written = limit or tokens.reply_limit(model) or 0
        cost = prices.most_cost(model, tokens.most_in_request(request), written, is_batch)
        if cost is None:
            raise Stop(
                f"LINEAGE_BUDGET_USD cannot hold, because {model.name} has no known price. "
                "Give it Model(price=(input, output)), or cap the run with LINEAGE_MAX_CALLS."
            )
        return math.ceil(cost * _NANO)

    def _out_of_calls(self, what: str, is_batch: bool) -> CapReached:
        cap = f"This run's cap of {counted(self._max_calls or 0, 'call')} (LINEAGE_MAX_CALLS)"
        return CapReached(
            f"{cap} has no room for {what}. Raise it." if is_batch else f"{cap} is reached. {_GO_ON}"
        )

    def _out_of_dollars(self, used: Use, worst: int, what: str, cut_at: int) -> Stop:
        taken, needed = (dollars(Decimal(amount) / _NANO) for amount in (used.nanodollars, worst))
        fix = _GO_ON
        if cut_at:
            fix = f"A reply was cut off at {cut_at:,} tokens, so it needs more room. Raise the cap."
        return Stop(
            f"This run's cap of {dollars(self._max_usd or Decimal(0))} (LINEAGE_BUDGET_USD) is reached: "
            f"{taken} is used or reserved, and {what} could cost up to {needed}. {fix}"
        )
