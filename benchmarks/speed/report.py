"""Findings as Markdown."""

from collections.abc import Iterable, Sequence

from benchmarks.speed.results import Finding, Run, Target


def finding_text(finding: Finding) -> str:
    if finding.is_timed:
        header = ["Contender", "Calls", "Time", "CPU", "Peak memory", "Most in flight", "Server CPU"]
        table = _table(header, map(_timed_row, finding.runs))
    else:
        rows = ([run.name, f"{run.calls:,}" if run.is_done else run.problem] for run in finding.runs)
        table = _table(["Contender", "Calls"], rows)
    return f"## {finding.title}\n\n{finding.method}\n\n{table}\n"


def targets_text(findings: list[Finding]) -> str:
    rows = [
        [finding.title, target.what, _figure(target), f"≤ {target.most:g} {target.unit}", target.verdict]
        for finding in findings
        for target in finding.targets
    ]
    return (
        f"## Targets\n\n{_table(['Work', 'Measure', 'Result', 'Target', 'Verdict'], rows)}\n" if rows else ""
    )


def versions_text(machine: str, versions: dict[str, dict[str, str]]) -> str:
    rows = (
        [name, ", ".join(f"{package} {version}" for package, version in packages.items())]
        for name, packages in versions.items()
    )
    return f"## Versions\n\n{machine}.\n\n{_table(['Environment', 'Packages'], rows)}"


def _timed_row(run: Run) -> list[str]:
    if run.status in ("failed", "not run"):
        return [run.name, "", run.problem, "", "", "", ""]
    return [
        run.name,
        f"{run.calls:,}",
        f"{run.seconds:.2f} s" if run.is_done else run.problem,
        f"{run.cpu_seconds:.1f} s",
        f"{run.peak_mb:,.0f} MB",
        str(run.most_in_flight),
        f"{run.server_cpu:.1f} s",
    ]


def _figure(target: Target) -> str:
    if target.value is None:
        return ""
    number = f"{target.value:,.0f}" if target.unit in ("MB", "kB", "calls") else f"{target.value:.2f}"
    return f"{'under ' if target.is_upper_bound else ''}{number} {target.unit}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
