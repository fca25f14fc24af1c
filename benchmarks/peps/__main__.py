"""The last commits of python/peps, replayed with decisions on their facts, with and without `evidence=`.

Run `python -m benchmarks.peps CLONE` with a clone of github.com/python/peps. Each document that the commits
touch is replayed in a project of its own, and a commit's calls are added up over its documents.
It exits 1 if the run with `evidence=` misses a target.
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.peps.decisions import Decision, planned
from benchmarks.peps.history import histories, last_commits
from benchmarks.peps.model import Extractor
from benchmarks.peps.passages import Text, letters
from benchmarks.peps.pipeline import Pipeline
from lineage_dagster.testing import ModelServer

LEAST_UNDISTURBED = 0.97


class Replay:
    """All the documents, with `evidence=` or without it."""

    def __init__(self, server, evidence, show_misses):
        self._server, self._evidence, self._show_misses = server, evidence, show_misses
        self.decisions, self.counts = [], Counter()
        self.calls, self.new_facts = Counter(), Counter()
        """By commit, for the documents that it edits."""
        self.first_calls = Counter()
        """By commit, for the documents that it adds."""

    def document(self, history, plants):
        first, *later = history
        with tempfile.TemporaryDirectory() as root:
            pipeline = Pipeline(Path(root), self._server.model("gpt-4o-mini"), self._evidence)
            self._server.respond = model = Extractor()
            model.planned = {plant.sentence: plant.kind != "addition" for plant in plants}
            self.first_calls[first.commit] += check_out(first, pipeline)
            model.planned = {}
            decisions = [Decision(plant, pipeline, bool(self._evidence)) for plant in plants]
            text = Text(first.text)
            for revision in later:
                rows_before, text_before, text = pipeline.rows, text, Text(revision.text)
                self.calls[revision.commit] += check_out(revision, pipeline)
                self._compare(revision, rows_before, text_before, pipeline.rows, text)
                for decision in decisions:
                    self._look_at(decision, revision, pipeline.rows, text)
        self._server.requests.clear()
        self.decisions += decisions

    def _compare(self, revision, rows_before, text_before, rows, text):
        """A quotation that occurs in several passages counts as unchanged if they all are."""
        before, after = set(map(identity, rows_before)), set(map(identity, rows))
        self.new_facts[revision.commit] += len(after - before)
        for row in rows_before:
            if row["status"] == "conflict":
                continue
            if not (passages := text_before.holding(row["quote"])):
                self._miss("facts not placed", revision, row["quote"])
            elif text.has(passages):
                self.counts["facts of unchanged passages"] += 1
                if identity(row) not in after:
                    self._miss("facts changed", revision, row["quote"])
        for row in rows:
            is_new = identity(row) not in before and row["status"] != "conflict"
            if is_new and (passages := text.holding(row["quote"])) and text_before.has(passages):
                self._miss("facts added", revision, row["quote"])

    def _look_at(self, decision, revision, rows, text):
        seen = (text.has([decision.plant.passage]), decision.state(rows))
        if seen not in {*decision.seen, (True, "stands"), (False, "flagged")}:
            self._miss(f"{decision.plant.kind} {seen}", revision, decision.plant.sentence)
        decision.seen.add(seen)

    def _miss(self, what, revision, quotation):
        self.counts[what] += 1
        if self._show_misses and self._evidence:
            print(f"{what}: {revision.name} at commit {revision.commit}: {quotation!r}", flush=True)

    @property
    def lost(self):
        return [decision for decision in self.decisions if any(state == "lost" for _, state in decision.seen)]

    @property
    def undisturbed(self):
        """Of those whose passage never changed, how many stood throughout, and how many there are."""
        seen = [decision.seen for decision in self.decisions if not decision.plant.will_change]
        return seen.count({(True, "stands")}), len(seen)

    @property
    def flagged(self):
        """Of the others, how many were flagged for as long as their passage was changed."""
        seen = [decision.seen for decision in self.decisions if decision.plant.will_change]
        return sum(own.isdisjoint({(False, "stands"), (False, "lost")}) for own in seen), len(seen)

    @property
    def meets_the_targets(self):
        (undisturbed, unchanged), (flagged, changed) = self.undisturbed, self.flagged
        decisions_hold = not self.lost and undisturbed >= LEAST_UNDISTURBED * unchanged and flagged == changed
        return decisions_hold and not self.counts["facts changed"]

    def figures(self):
        lost, counts = Counter(decision.plant.kind for decision in self.lost), self.counts
        too_early = sum(
            (True, "flagged") in decision.seen for decision in self.decisions if decision.plant.will_change
        )
        return {
            "Decisions lost": f"{lost.total()} of {len(self.decisions)} {dict(lost) or ''}",
            "Passage never changed: never disturbed": "{} of {}".format(*self.undisturbed),
            "Passage changed: flagged": "{} of {}".format(*self.flagged),
            "Passage changed: also flagged while it was not": too_early,
            "Facts of unchanged passages with another id or words": (
                f"{counts['facts changed']:,} of {counts['facts of unchanged passages']:,}"
            ),
            "New facts in unchanged passages": f"{counts['facts added']:,}",
            "Facts that the benchmark could not place": counts["facts not placed"],
            "Calls for first versions": f"{self.first_calls.total():,}",
            f"Calls for the {len(self.calls)} commits that edit a PEP": spread(self.calls),
            "New or reworded facts in those": spread(self.new_facts),
        }


def check_out(revision, pipeline):
    """Returns the calls that it took."""
    for path in pipeline.sources.iterdir():
        path.unlink()
    (pipeline.sources / revision.name).write_text(revision.text, encoding="utf-8")
    return pipeline.run()


def identity(row):
    return row["id"], row["fact"], letters(row["quote"])


def spread(by_commit):
    counts = by_commit.values()
    mean, median = statistics.mean(counts), statistics.median(counts)
    return f"{sum(counts):,}: mean {mean:.2f}, median {median:g}, most {max(counts)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--decisions", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--evidence-only", action="store_true")
    parser.add_argument("--show-misses", action="store_true")
    parser.add_argument("--show-calls", action="store_true", help="Print the calls of each commit.")
    options = parser.parse_args()
    os.environ["LINEAGE_AUTHOR"] = "reviewer"
    commits = last_commits(options.clone, options.commits)
    documents = histories(options.clone, commits)
    plants = planned(documents, options.decisions, random.Random(options.seed))
    print(f"{len(documents)} documents, {sum(map(bool, plants))} with decisions, up to {commits[-1][:9]}")
    replays = []
    with ModelServer() as server:
        for evidence in ["quote"] if options.evidence_only else ["quote", None]:
            replays.append(replay := Replay(server, evidence, options.show_misses))
            started = time.process_time()
            for history, own in zip(documents, plants, strict=True):
                replay.document(history, own)
            print(f"With evidence={evidence!r}, in {time.process_time() - started:.0f} s of CPU")
            for name, figure in replay.figures().items():
                print(f"  {name}: {figure}", flush=True)
    if options.show_calls:
        for number in range(1, len(commits)):
            calls = (replay.calls[number] + replay.first_calls[number] for replay in replays)
            print(commits[number][:9], *calls)
    sys.exit(0 if replays[0].meets_the_targets else 1)


if __name__ == "__main__":
    main()
