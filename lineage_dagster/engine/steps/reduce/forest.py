"""A step's trees, answered level by level: from the store, and then by calls."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

from lineage_dagster.engine.calls.recovery import Attempts, Question
from lineage_dagster.engine.citations.checks import Citable
from lineage_dagster.engine.citations.cited_rows import CitedRows
from lineage_dagster.engine.inputs import Input, StepRun
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.results import Missing
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.steps.calling import RowCalls
from lineage_dagster.engine.steps.moving_columns import moving_columns
from lineage_dagster.engine.steps.reduce.printed import PrintedRows
from lineage_dagster.engine.steps.reduce.tree import Branch, Tree
from lineage_dagster.engine.steps.rows import Estimate
from lineage_dagster.engine.steps.unseen_pictures import refuse_unseen_pictures
from lineage_dagster.engine.tables.groups import groups_in, in_order_of_ids
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.engine.tables.no_answer import EmptyOutputs
from lineage_dagster.engine.tables.same_rows import SameRows
from lineage_dagster.errors import DataError
from lineage_dagster.spec.hashing import digest, short
from lineage_dagster.spec.request import Request, message, text_of
from lineage_dagster.spec.spend import Spend
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.steps.reduce import GROUP, ROWS, GroupedReduceStep, ReduceStep
from lineage_dagster.spec.templates.sandbox import Row, RowList
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.answers import StoredAnswer
from lineage_dagster.store.database import batches
from lineage_dagster.store.records import Version


class Forest:
    def __init__(
        self,
        session: Session,
        step_run: StepRun[Any],
        head: PastVersion | None,
        cited: CitedRows | None = None,
        table: KeyedTable | None = None,
    ) -> None:
        self._session, self._step_run, self._head, self._cited = session, step_run, head, cited
        self._step: ReduceStep | GroupedReduceStep = step_run.step
        self._variables = step_run.variables(leave_out=ROW)
        given = step_run.inputs[ROW]
        self.table = table or KeyedTable.of_input(given, self._step.reduction.id_columns)
        empty = EmptyOutputs(self.table, given.added_by)
        self.left_out = [row for row in empty.rows_in_doubt() if self._reads_an_empty_output(empty, row)]
        self.groups = groups_in(self.table, self._step.reduction, set(self.left_out), given.added_by)
        self._trees: dict[str, Tree] = {}
        self._outlines: dict[str, Request] = {}
        self._same_rows: dict[str, SameRows | None] = {}

    def as_in(self, earlier: PastVersion) -> "Forest":
        """The trees over the rows that an earlier version read. Raises `StoreError` if those are pruned."""
        links = [link for link in earlier.version.inputs if link.name == ROW]
        id_columns, now = self._step.reduction.id_columns, self.table.table
        if same := self.same_rows(earlier):
            parsed = dict(zip(same.positions, now.rows, strict=True))
            rows = [parsed.get(position) or same.before[position] for position in range(len(same.before))]
            table = KeyedTable(replace(now, rows=rows), id_columns, links[0].asset)
        else:
            table = KeyedTable.of_input(Input(links, self._session.store.content.value), id_columns)
        return Forest(self._session, self._step_run, self._head, table=table)

    def same_rows(self, earlier: PastVersion) -> SameRows | None:
        version = earlier.version
        if version.digest not in self._same_rows:
            content, given = self._session.store.content, self._step_run.inputs[ROW]
            self._same_rows[version.digest] = SameRows.since(content, version, given)
        return self._same_rows[version.digest]

    def tree(self, group: str) -> Tree:
        if group not in self._trees:
            tree = Tree(self._step, self.groups[group], self._variables)
            self._trees[group] = self._as_last_asked(group, tree)
        return self._trees[group]

    def outline(self, group: str) -> Request:
        """What decisions rest on: the group's one request, or else one that stands for all, unsent."""
        if group not in self._outlines:
            self._outlines[group] = self._outline(group, self.tree(group))
        return self._outlines[group]

    def first_request(self, group: str) -> Request:
        return next(branch.request for branch in self.tree(group).first_calls if branch.request)

    def input_warnings(self) -> list[str]:
        return moving_columns(self._step_run.address, self.table.table, self._asked) if self.groups else []

    def rows_of(self, group: str) -> list[Row]:
        return list(RowList(self.groups[group].table)) if group in self.groups else []

    def printed(self, group: str) -> PrintedRows:
        own = self.groups[group]
        variables = {**self._variables, GROUP: own.cell}
        return PrintedRows(lambda rows: self._step.request({**variables, ROWS: RowList(rows)}), own)

    @property
    def max_chars(self) -> int:
        return self._step.reduction.max_chars

    def citable(self, group: str) -> Citable | None:
        return self._citable(self.tree(group), self.tree(group).root) if group in self.groups else None

    def grow(self, groups: Collection[str], may_call: bool) -> None:
        """As far as each can go."""
        session = self._session
        tried = set[Branch]()
        if session.settings.mode != "replay":
            rows = dict.fromkeys(row for group in groups for row in self.groups[group].ids)
            refuse_unseen_pictures(self._step_run.address, self.table, rows, self._asked)
        while due := [
            (group, branch) for group in groups for branch in self.tree(group).due() if branch not in tried
        ]:
            tried.update(branch for _, branch in due)
            for batch in batches([(group, branch) for group, branch in due if branch.attempts is None]):
                questions = [self._question(group, branch) for group, branch in batch]
                firsts = session.store.answers.chosen([question.first_call.key for question in questions])
                for (_, branch), question, first in zip(batch, questions, firsts, strict=True):
                    branch.attempts = Attempts(question)
                    branch.attempts.recall(session.store.answers, first)
            missing = [branch.attempts for _, branch in due if branch.attempts and branch.value is None]
            if missing and may_call:
                RowCalls(session, self._step_run, len(missing), "requests").run(
                    iter(missing), lambda attempts: None
                )

    def attempts(self, group: str) -> list[Attempts]:
        return [branch.attempts for branch in self.tree(group).branches() if branch.attempts]

    def failed(self, group: str) -> Attempts | None:
        return next((made for made in self.attempts(group) if made.value is None and made.entries), None)

    def still_to_ask(self, group: str) -> Missing:
        branches = [branch for branch in self.tree(group).branches() if branch.value is None]
        questions = [branch.attempts.question for branch in branches if branch.attempts]
        # At worst, the answers are so long that they are combined two at a time.
        most = sum(len(branch.children) - 1 for branch in branches if not branch.attempts)
        return Missing(questions, len(branches) - len(questions), most * self._step.recovery.most_calls)

    def _as_last_asked(self, group: str, tree: Tree) -> Tree:
        """For older stores: chunks and items that were sent in order of id stay so until they change."""
        last = self._head.request(group) if self._head and not self._step.reduction.order_by else None
        if not last or self._outline(group, tree).digest == last:
            return tree
        by_id = in_order_of_ids(self.table, self.groups[group])
        if by_id.ids == self.groups[group].ids:
            return tree
        older = Tree(self._step, by_id, self._variables)
        return older if self._outline(group, older).digest == last else tree

    def _outline(self, group: str, tree: Tree) -> Request:
        combine = self._step.templates[1]
        first = [(tree.span(branch), branch.request) for branch in tree.first_calls if branch.request]
        read = [link.value for link in self._step_run.links if link.name in combine.variables]
        lines = [f"{span}: {short(digest('asked', request.messages))}" for span, request in first]
        joining = [[part.digest for part in combine.parts.values()], read, group]
        lines.append(f"combine: {short(digest('asked', joining))}")
        summary = Request(self._step.settings, [message("user", "\n".join(lines))])
        return summary if tree.root.children else first[0][1]

    def _asked(self, rows: Table) -> Request:
        cell = next(iter(self.groups.values())).cell
        return self._step.request({**self._variables, GROUP: cell, ROWS: RowList(rows)})

    def _reads_an_empty_output(self, empty: EmptyOutputs, row: str) -> bool:
        if (cells := empty.unreadable(row)) is None:
            return False
        reduction = self._step.reduction
        by = self.table.column(reduction.by) if reduction.by else None
        if by is not None and self.table.table.columns[by] in empty.in_row(row):
            return True
        alone = RowList(replace(self.table.table, rows=[cells]))
        try:
            self._step.request({**self._variables, GROUP: "" if by is None else cells[by], ROWS: alone})
        except DataError:
            return True
        return False

    def _question(self, group: str, branch: Branch) -> Question:
        tree = self.tree(group)
        assert branch.request
        sample = tree.sample if branch is tree.root else 0
        return Question(
            branch.request, partial(self._accept, tree, branch), self._step.recovery, sample, group
        )

    def _accept(self, tree: Tree, branch: Branch, stored: StoredAnswer) -> Value:
        contract = self._step.contract
        value = contract.value_of(stored.reply, list(tree.rows_under(branch)) if contract.reads_row else None)
        if citable := self._citable(tree, branch):
            citable.check(value)
        return value

    def _citable(self, tree: Tree, branch: Branch) -> Citable | None:
        if self._cited is None:
            return None
        leaves = (leaf.request for leaf in tree.branches(branch) if leaf.request and not leaf.children)
        prompts = [text_of(turn) for request in leaves for turn in request.messages]
        return Citable(self._cited, prompts, [tree.table_under(branch)])


def estimate(step_run: StepRun[Any], head: Version | None) -> Estimate:
    given = step_run.inputs[ROW]
    step = step_run.step
    rows = len(table.rows) if given.is_settled and (table := given.table()) else given.expected_rows
    if rows is None:
        return Estimate(None, None)
    last = Spend.from_record(head.worth).calls if head else 0
    usual = 1 if rows <= step.reduction.max_rows else 1 + math.ceil(rows / (step.reduction.max_rows * 0.6))
    most = max(2 * rows - 1, 1)
    if step.revise and head:  # a group's revision and its repair may come before it is made anew
        return Estimate(1, (most + 2 * (rows if step.has_rows else 1)) * step.recovery.most_calls)
    return Estimate(min(max(usual, last), most), most * step.recovery.most_calls)
