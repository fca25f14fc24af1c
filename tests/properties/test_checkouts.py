"""Two checkouts of one repository, used in any order by people who often forget to import.

No correction is lost, or published on a branch where it was not made, unless a person has said so.
"""

import os
import random
import re
import shlex
import shutil
from collections import Counter, defaultdict

import pytest

from tests.support.git import git
from tests.support.tickets import as_csv, rows_in, ticket_rows
from tests.support.workspace import Workspace

SEEDS = range(int(os.environ.get("CHECKOUT_SEEDS", 3)))
ACTIONS = {
    "edit": 5,
    "run": 6,
    "export": 4,
    "commit": 1,
    "sync": 4,
    "switch": 3,
    "import_": 1,
    "lose_store": 1,
}
TEXTS = ["first", "second", "third"]
PROJECT = f"""
tickets = ld.table_asset("tickets", "tickets.csv")
labels = ld.llm_map_asset("labels", over="tickets", id_column="id", prompt="{{{{ row.body }}}}", model=model)
texts = [ld.llm_asset(name, prompt="Write the " + name, model=model) for name in {TEXTS}]
defs = ld.definitions([tickets, labels, *texts])
"""


class Team:
    """Each correction is a word that occurs nowhere else, and goes where git takes its branch."""

    def __init__(self, work, monkeypatch, seed):
        self.random, self.monkeypatch, self.seen = random.Random(seed), monkeypatch, Counter()
        self.template = work.root.with_name("instance template")
        shutil.copytree(work.root / ".lineage", self.template)
        self.targets = [*TEXTS, *(row["id"] for row in ticket_rows(30))]
        self.words = defaultdict(set)
        """By person and branch, what was made there or has come by a merge."""
        self.given_up, self.log = set(), []
        work.write("tickets.csv", as_csv(ticket_rows(30)))
        work.define(PROJECT)
        work.lineage("run")
        work.lineage("export", "bundle")
        git("init", "-b", "main")
        self.commit()
        git("branch", "side")
        git("clone", "--bare", ".", "../remote")
        self.checkouts = {}
        for name in ("ann", "bo"):
            git("clone", str(work.root.with_name("remote")), str(work.root.with_name(name)))
            self.checkouts[name] = Workspace(work.root.with_name(name))
            self.become(name)
            git("branch", "side", "origin/side")
            self.lose_store()
        self.branches = dict.fromkeys(self.checkouts, "main")

    def become(self, name):
        self.name, self.work = name, self.checkouts[name]
        self.monkeypatch.chdir(self.work.root)
        self.monkeypatch.setenv("LINEAGE_ROOT", str(self.work.root))
        self.monkeypatch.setenv("LINEAGE_AUTHOR", name)

    def act(self):
        if self.random.random() < 0.25:
            self.become(self.random.choice(sorted(self.checkouts)))
        [action] = self.random.choices(list(ACTIONS), list(ACTIONS.values()))
        self.log.append(f"{self.name} on {self.branches[self.name]}: {action}")
        getattr(self, action)()

    @property
    def own(self):
        return self.words[self.name, self.branches[self.name]]

    def words_in(self, folder):
        files = filter(os.path.isfile, (self.work.root / folder).rglob("*"))
        return {word for file in files for word in re.findall(r"WORD\w+", file.read_text())}

    def edit(self):
        target = self.targets.pop(self.random.randrange(min(len(self.targets), 6)))
        self.own.add(word := f"WORD{target}")
        if target in TEXTS:
            self.work.write(f"artifacts/{target}.md", word)
        else:
            rows = rows_in(self.work.artifact("labels.csv"))
            rows = [row | {"output": word} if row["id"] == target else row for row in rows]
            self.work.write("artifacts/labels.csv", as_csv(rows, lineterminator="\n"))

    def lineage(self, *arguments):
        """Whether it went through. A person who is stopped usually types the first command named."""
        for _ in range(8):
            result = self.work.lineage(*arguments, status=None)
            self.log.append(f"  lineage {' '.join(arguments)}: {result.exit_code} {result.stderr[-400:]}")
            if result.exit_code == 0:
                return True
            self.seen["stops"] += 1
            commands = re.findall(r"`lineage ([^`]* [^`]*)`", result.stderr)
            assert commands, result.output
            if self.random.random() < 0.2:
                return False
            self.follow(shlex.split(commands[0]))
        raise AssertionError("the commands that were named lead nowhere")

    def follow(self, command):
        before = self.words_in("artifacts")
        result = self.work.lineage(*command, status=None)
        self.log.append(f"  lineage {' '.join(command)}: {result.exit_code} {result.stderr[-400:]}")
        if "--start-over" in command:
            self.seen["start overs"] += 1
            assert result.exit_code == 0, result.output
            for word in before - self.words_in("artifacts"):
                assert "stays in" in self.work.lineage("prune", "--find", word).stdout
                self.given_up.add(word)

    def run(self):
        if self.lineage("run"):
            self.seen["runs"] += 1
            assert self.words_in("artifacts") - self.given_up == self.own - self.given_up

    def export(self):
        before = self.words_in("bundle")
        if self.lineage("export", "bundle"):
            self.seen["exports"] += 1
            assert before <= self.words_in("bundle") <= self.own

    def import_(self):
        self.lineage("import", "bundle")

    def commit(self):
        git("add", "-A")
        git("commit", "--allow-empty", "-m", "Work")

    def switch(self):
        self.commit()
        self.branches[self.name] = {"main": "side", "side": "main"}[self.branches[self.name]]
        git("switch", self.branches[self.name])

    def sync(self):
        """Pull this branch, or now and then the other, and push."""
        self.commit()
        branch = self.branches[self.name]
        for pulled in [branch, *(["side"] if self.random.random() < 0.2 else [])]:
            if git("pull", "--no-rebase", "--no-edit", "origin", pulled, check=False).returncode:
                merged = self.work.lineage("merge", "bundle", status=None)
                self.log.append(f"  lineage merge: {merged.exit_code} {merged.output[-600:]}")
                if merged.exit_code:
                    assert "git merge --abort" in merged.stderr, merged.output
                    git("merge", "--abort")
                    return
                self.seen["merges"] += 1
                self.commit()
            self.own.update(self.words["remote", pulled])
        git("push", "origin", branch)
        self.words["remote", branch] = set(self.own)

    def lose_store(self):
        if self.random.random() < 0.5 and (self.work.root / ".lineage").exists():
            for file in (self.work.root / ".lineage").glob("store.db*"):
                file.unlink()
        else:
            shutil.rmtree(self.work.root / ".lineage", ignore_errors=True)
            shutil.copytree(self.template, self.work.root / ".lineage")
            self.work.write(".lineage/.gitignore", "*\n")


@pytest.mark.parametrize("seed", SEEDS)
def test_no_correction_is_lost_or_goes_to_another_branch(work, monkeypatch, seed):
    team = Team(work, monkeypatch, seed)
    try:
        for _ in range(40):
            team.act()
    except AssertionError as error:
        raise AssertionError("\n".join([*team.log, str(error)])) from error
    assert team.seen["runs"] and team.seen["stops"] and any(team.words.values())
