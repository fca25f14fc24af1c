"""The target on a folder of documents."""

from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.speed.bench import Bench, Trial
from benchmarks.speed.filings import Filings
from benchmarks.speed.lineup import lineage
from benchmarks.speed.results import Finding, ratio

_MODULE = "lineage_documents"


def prepare_one_document(bench: Bench) -> dict[int, Path]:
    folders = {}
    for documents in (bench.sizes.many_documents, bench.sizes.few_documents):
        folders[documents] = folder = bench.new_folder(f"{documents}-documents")
        Filings(documents).lay_out(folder)
        bench.seed(folder, "run", _MODULE)
    return folders


def one_document(bench: Bench, folders: dict[int, Path]) -> list[Finding]:
    revisions = count(1)

    def trial(documents: int) -> Trial:
        contender = lineage(_MODULE, "run", name=f"lineage run, {documents:,} documents")
        return Trial(contender, folders[documents], Filings(documents, next(revisions)), calls=3)

    many, few = bench.compare(*(partial(trial, size) for size in folders), times=bench.sizes.fewest_repeats)
    return [
        Finding(
            f"One of {bench.sizes.many_documents:,} documents changes",
            "Each has 1 kB of text and three facts. One gains a fact, which gets its shortlist of 100 rules, "
            "and is revised into one of ten sections and into the report.",
            [many, few],
            [ratio("time", many, [few], 2)],
        )
    ]
