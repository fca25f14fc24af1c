"""How an asset's definition shows in Dagster's UI: its kinds, description and links to its files."""

import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import dagster as dg

from lineage_dagster.spec.steps.base import Step

_CODE_REFERENCES = "dagster/code_references"


def with_presentation(
    step: Step, declared: tuple[Path, int] | None, options: dict[str, Any]
) -> dict[str, Any]:
    """The options, filled in wherever the user has not spoken."""
    references = _code_references(*_places(step, declared))
    has_kinds = any(tag.startswith("dagster/kind/") for tag in options.get("tags") or ())
    return {
        **({} if has_kinds else {"kinds": step.dagster_kinds}),
        **options,
        "description": options.get("description") or step.description,
        "metadata": {_CODE_REFERENCES: references, **(options.get("metadata") or {})},
    }


@lru_cache  # the steps that a loop makes share theirs
def _code_references(*places: tuple[str, Path, int]) -> dg.CodeReferencesMetadataValue:
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return dg.CodeReferencesMetadataValue(
            code_references=[
                dg.LocalFileCodeReference(file_path=str(path), line_number=line, label=label)
                for label, path, line in places
            ]
        )


def _places(step: Step, declared: tuple[Path, int] | None) -> list[tuple[str, Path, int]]:
    """The first is the one that the UI's button opens."""
    places = [(label, path, 1) for label, path in step.files.items()]
    if declared:
        places.append(("definition", *declared))
    return places
