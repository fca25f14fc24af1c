"""The schema of a row's answer."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from benchmarks.speed.workload import TOPICS


class Label(BaseModel):
    model_config = ConfigDict(extra="forbid")

    topic: Literal[TOPICS]
    urgent: bool
    gist: str
