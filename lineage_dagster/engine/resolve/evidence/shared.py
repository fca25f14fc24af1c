"""What the facts of one step rest on in a run, whatever people have decided."""

from dataclasses import replace

from lineage_dagster.engine.past import Past, PastVersion
from lineage_dagster.engine.resolve.evidence.bases import Bases
from lineage_dagster.engine.resolve.evidence.checks import Checks
from lineage_dagster.engine.resolve.evidence.earlier import EarlierFacts
from lineage_dagster.engine.resolve.evidence.ledger import DecidedFact
from lineage_dagster.engine.resolve.evidence.source import Source
from lineage_dagster.engine.steps.map.rows import MapRows


class Shared:
    """All that does not depend on people's decisions, and so is worked out once."""

    def __init__(self, asked: MapRows) -> None:
        self.asked = asked
        self.source = Source(asked)
        self.bases = Bases(asked.step_run, asked.past)
        self.earlier = EarlierFacts(self.source, self.bases, asked.past)
        self.checks = Checks(self.source)
        self.added: dict[str, DecidedFact] = {}
        """The items that a person is adding, until their decisions are recorded."""
        self._by_version: dict[PastVersion, Shared | None] = {}

    def as_seen_in(self, version: PastVersion) -> "Shared | None":
        """The same with that version as the head, on its inputs. None where those are today's."""
        if version not in self._by_version:
            session, today, past = self.asked.session, self.asked.step_run, self.asked.past
            then = replace(today.on_the_inputs_of(version.version, past.content), is_dry=True, warnings=[])
            its_past = Past(past.store, past.address, version.version)
            its_past.new_bases, its_past.unstored = past.new_bases, past.unstored
            differs = [link.value for link in then.links] != [link.value for link in today.links]
            self._by_version[version] = Shared(MapRows(session, then, its_past)) if differs else None
        return self._by_version[version]
