"""A user's project in a temporary folder."""

import json
import runpy
import shutil
import textwrap
from pathlib import Path

import dagster as dg
from click.testing import CliRunner

import lineage_dagster as ld
from lineage_dagster.cli import main
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.settings import Settings
from lineage_dagster.project.project import Project
from tests.support import engine

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}

HEADER = """\
from pathlib import Path
import dagster as dg
import lineage_dagster as ld
model = ld.Model("gpt-4o-mini", seed=7)
"""

MEMO_PROJECT = """
notes = ld.file_asset("notes", "notes.md")
risks = ld.llm_asset("risks", prompt=Path("risks.md"), model=model)
memo = ld.llm_asset("memo", prompt="Memo on {{ risks }}", model=model)
aside = ld.llm_asset("aside", prompt="A joke", model=model)
defs = ld.definitions([notes, risks, memo, aside])
"""


class Workspace:
    def __init__(self, root: Path):
        self.root = root

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def artifact(self, name):
        return (self.root / "artifacts" / name).read_bytes().decode()

    def artifacts(self):
        files = (path for path in (self.root / "artifacts").rglob("*") if path.is_file())
        return {path.relative_to(self.root / "artifacts").as_posix(): path.read_bytes() for path in files}

    def source(self, key, text):
        return ld.file_asset(key, self.write(f"{key}.md", text))

    def materialize(self, *assets, config=None, succeed=True, **options):
        resources = {"lineage": ld.LineageResource(), "lineage_io_manager": ld.LineageIOManager()}
        ops = {"ops": {name: {"config": given} for name, given in (config or {}).items()}}
        result = dg.materialize(
            assets, resources=resources, run_config=QUIET | ops, raise_on_error=False, **options
        )
        assert result.success == succeed, failures(result)
        return result

    def failure(self, *assets, **options):
        """The message of the one step that fails."""
        [message] = failures(self.materialize(*assets, succeed=False, **options)).values()
        return message

    def session(self):
        return Session(Settings.resolve({}, self.root))

    def define(self, code):
        self.write("workspace.yaml", "load_from:\n  - python_file: defs.py\n")
        return self.write("defs.py", HEADER + textwrap.dedent(code))

    def define_memo(self):
        self.write("notes.md", "The roof leaks.\n")
        self.write("risks.md", "Risks in {{ notes }}\n")
        self.define(MEMO_PROJECT)

    def lineage(self, *arguments, status=0):
        """Run the command in this process. It must end with this status, and never with a traceback."""
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert status in (result.exit_code, None), result.output
        return result

    def update(self):
        """Bring all up to date without Dagster, for a test that is not about the run or its messages."""
        with Project.load() as project:
            engine.update(project)

    def move_to_a_new_store(self):
        """Through a default bundle."""
        bundle = self.root.with_name("bundle")
        self.lineage("export", bundle)
        shutil.rmtree(self.root / ".lineage")
        self.lineage("import", bundle)

    def edit(self, key, text, *arguments, status=0):
        return self.lineage("edit", key, "--file", self.write("typed.txt", text), *arguments, status=status)

    def text(self, key, *arguments):
        return self.lineage("show", key, *arguments).stdout.removesuffix("\n")

    def assets(self):
        return runpy.run_path(str(self.root / "defs.py"))["defs"].assets

    def json(self, *arguments, status=0):
        return json.loads(self.lineage(*arguments, "--json", status=status).stdout)


def failures(result):
    found = {}
    for event in result.get_step_failure_events():
        data = event.step_failure_data
        found[event.step_key] = (
            data.user_failure_data.description if data.user_failure_data else str(data.error)
        )
    return found


def shown(result, name):
    """An asset's materialisation metadata, as plain values."""
    [event] = result.asset_materializations_for_node(name)
    return {key: value.value for key, value in event.metadata.items()}


def states(work, only_stale=False):
    """What `lineage plan` says of each step."""
    return {
        step["asset"] + (f"[{step['partition']}]" if step["partition"] else ""): step["state"]
        for step in work.json("plan")["steps"]
        if step["out_of_date"] or not only_stale
    }
