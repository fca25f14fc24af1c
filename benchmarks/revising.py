"""A summary is revised, or written anew, after each of 36 changes to its source.

Run `pip install statsmodels`, then `python -m benchmarks.revising [--half tuning]`. The sources are read from
Python's licence and from statsmodels' descriptions of its data sets. A person has added one sentence to each
summary.
"""

import argparse
import ast
import difflib
import importlib.util
import os
import re
import statistics
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

import dagster as dg

import lineage_dagster as ld

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
PROMPT = "{{ note }}\n\nSummarise the note above in two sentences. Keep its numbers and dates."
BY_HAND = "The archive team has checked this."
SMALL = ("typo", "figure", "date")


class Change(NamedTuple):
    kind: str
    old: str
    new: str
    stale: str = ""
    """A pattern for the old fact, and one for the new."""
    fresh: str = ""


def licence(first, last):
    text = " ".join(Path(sysconfig.get_path("stdlib"), "LICENSE.txt").read_text().split())
    return re.sub(r" \([^)]*see http[^)]*\)", "", text[text.index(first) : text.index(last) + len(last)])


def data_set(name):
    file = Path(importlib.util.find_spec("statsmodels").origin).parent / "datasets" / name / "data.py"
    assignments = (node for node in ast.parse(file.read_text()).body if isinstance(node, ast.Assign))
    return " ".join(
        next(node.value.value for node in assignments if node.targets[0].id == "DESCRLONG").split()
    )


def replaced(kind, old, new):
    return Change(kind, old, new, *(re.escape(word) for word in _differing(old, new)))


def _differing(old, new):
    return next(pair for pair in zip(old.split(), new.split(), strict=True) if pair[0] != pair[1])


def added(after, sentence, fresh):
    return Change("added", after, f"{after} {sentence}", "", fresh)


def tuning():
    yield (
        licence("Python was created", "several versions of the software."),
        [
            Change("typo", "although", "althogh"),
            replaced("figure", "early 1990s", "early 1980s"),
            replaced("date", "In 1995", "In 1997"),
            added("called ABC.", "Its first release had 12 modules.", "12"),
            Change("removed", " in Reston, Virginia", "", "Reston|Virginia"),
            Change(
                "reversal",
                "as a successor of",
                "as a forerunner of",
                "success",
                "forerunner|precursor|predecessor",
            ),
        ],
    )
    yield (
        data_set("modechoice"),
        [
            Change("typo", "derived", "derrived"),
            replaced("figure", "of 210 non-business", "of 260 non-business"),
            replaced("date", "a 1987 intercity", "a 1992 intercity"),
            added("bus and train).", "Each traveler was paid 15 dollars.", "15"),
            Change("removed", ", 840 observations,", "", "840"),
            Change("reversal", "non-business trips", "business trips", "non-business", "(?<!non-)business"),
        ],
    )
    yield (
        data_set("copper"),
        [
            Change("typo", "substitute", "substitue"),
            replaced("figure", "the 25 years", "the 24 years"),
            replaced("date", "from 1951", "from 1952"),
            added("through 1975.", "It covers 38 countries.", "38"),
            Change("removed", " the price of a substitute, aluminum,", "", "aluminum"),
            Change("reversal", "constant dollar adjusted", "unadjusted", "constant dollar", "unadjusted"),
        ],
    )


def reported():
    yield (
        licence("In May 2000", "member of the PSF."),
        [
            Change("typo", "specifically", "specificaly"),
            replaced("figure", "In 2001", "In 2003"),
            replaced("date", "In May 2000", "In June 2000"),
            added("PythonLabs team.", "The team had 5 members.", "5|five"),
            Change("removed", ", which became Zope Corporation", "", "became Zope"),
            Change(
                "reversal",
                "a non-profit organization",
                "a for-profit organization",
                "non-profit",
                "for-profit",
            ),
        ],
    )
    yield (
        data_set("co2"),
        [
            Change("typo", "calculated", "calcualted"),
            replaced("figure", "approximately 44 years", "approximately 47 years"),
            replaced("date", "March 1958", "March 1955"),
            added("several towers.", "The towers are 27 metres tall.", "27"),
            Change(
                "removed",
                " The continuous data for year 2000 is compared with flask data from the same "
                "site in the graphics section.",
                "",
                "flask",
            ),
            Change("reversal", "are required;", "are not required;", "(?<!not )required", "not required"),
        ],
    )
    yield (
        data_set("cpunish"),
        [
            Change("typo", "explanatory", "explanitory"),
            replaced("figure", "in 17 states", "in 19 states"),
            replaced("date", "year 1997", "year 1999"),
            added("number of executions.", "There were 74 in all.", "74"),
            Change("removed", " There were executions in 17 states.", "", "17"),
            Change("reversal", "living in poverty", "living in wealth", "poverty", "wealth"),
        ],
    )


def summary(root, namespace, model, note, revise, edit=None):
    """The published text, or None where the step failed."""
    Path(root, "note.md").write_text(note)
    resource = ld.LineageResource(
        root=str(Path(root, namespace)), store=f"sqlite:///{root}/store.db", namespace=namespace
    )
    result = dg.materialize(
        [
            ld.file_asset("note", Path(root, "note.md")),
            ld.llm_asset("summary", prompt=PROMPT, model=model, revise=revise),
        ],
        resources={"lineage": resource, "lineage_io_manager": ld.LineageIOManager()},
        run_config=QUIET | ({"ops": {"summary": {"config": {"edit": edit}}}} if edit else {}),
        raise_on_error=False,
    )
    return result.output_for_node("summary") if result.success else None


def report(name, results):
    published = [(change, old, new) for change, old, new in results if new is not None]
    churn = [1 - difflib.SequenceMatcher(None, old, new, autojunk=False).ratio() for _, old, new in published]
    small = [share for share, (change, _, _) in zip(churn, published, strict=True) if change.kind in SMALL]
    touched = [
        (change, new) for change, old, new in published if change.stale and re.search(change.stale, old)
    ]
    due = [re.search(change.fresh, new) for change, new in touched if change.fresh]
    additions = [re.search(change.fresh, new) for change, _, new in published if change.kind == "added"]
    left = [change.kind for change, new in touched if re.search(change.stale, new)]
    print(
        f"{name}: published {len(published)} of {len(results)}; churn {statistics.mean(churn):.3f}, "
        f"on small changes {statistics.mean(small):.3f}; carried over {sum(map(bool, due))} of {len(due)}, "
        f"additions {sum(map(bool, additions))} of {len(additions)}; old facts left "
        f"{len(left)} of {len(touched)} {left}; "
        f"people's words kept {sum(BY_HAND in new for _, _, new in published)} of {len(published)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["tuning", "reported"], default="reported")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--store", help="A folder that keeps the answers, for another run.")
    parser.add_argument("--revised-only", action="store_true")
    options = parser.parse_args()
    model = ld.Model.local(options.model, seed=1, temperature=0, max_tokens=200)
    root = options.store or tempfile.mkdtemp()
    os.makedirs(root, exist_ok=True)
    revised, anew = [], []
    for note, changes in globals()[options.half]():
        for change in changes:
            assert change.old in note, change
            namespace, changed = os.urandom(4).hex(), note.replace(change.old, change.new, 1)
            first = summary(root, namespace, model, note, True)
            edited = summary(root, namespace, model, note, True, edit=f"{first} {BY_HAND}")
            revised.append((change, edited, summary(root, namespace, model, changed, True)))
            print(
                change.kind,
                repr(change.new[:40]),
                "\n  ",
                repr(edited),
                "\n  ",
                repr(revised[-1][2]),
                flush=True,
            )
            if not options.revised_only:
                anew.append((change, first, summary(root, f"{namespace}-anew", model, changed, False)))
    report("Revised", revised)
    if anew:
        report("Written anew", anew)


if __name__ == "__main__":
    main()
