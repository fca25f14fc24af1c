"""Stop a run before it pays, if the store lacks work that Dagster or the project's files know of."""

from collections.abc import Iterator, Sequence

from lineage_dagster.assets import private_api
from lineage_dagster.assets.asset_graph import AssetGraphView
from lineage_dagster.engine.checkout.check import Check
from lineage_dagster.engine.checkout.obstacle import START_OVER, Obstacle
from lineage_dagster.engine.graph import Node
from lineage_dagster.engine.session import Session
from lineage_dagster.store.database import batches
from lineage_dagster.wording import listed


def check_of(
    session: Session, assets: AssetGraphView, nodes: Sequence[Node], asks_dagster: bool = True
) -> Check:
    remembered = _remembered(session, assets, nodes) if asks_dagster else ()
    return Check(session, nodes, assets.keys, remembered)


def _remembered(session: Session, assets: AssetGraphView, nodes: Sequence[Node]) -> Iterator[Obstacle]:
    if session.settings.mode == "replay":  # which buys nothing
        return
    keys = {assets.keys[node.address.asset] for node in nodes if node.step and node.step.calls_a_model}
    digests = {}
    for page in batches(sorted(keys)):
        for key, record, _ in private_api.latest_records(assets.open_instance(), page):
            metadata = (
                record.asset_materialization.metadata if record and record.asset_materialization else {}
            )
            if names := [
                str(metadata[name].value) for name in ("version", "content_hash") if name in metadata
            ]:
                digests[key.to_user_string()] = names
    lacking = session.store.content.lacks(digest for names in digests.values() for digest in names)
    if lost := {asset: names[0] for asset, names in digests.items() if lacking.issuperset(names)}:
        yield Obstacle(
            f"Dagster remembers results of {listed(sorted(lost))} that this store lacks. If this machine's "
            "disk does not outlast a run, set LINEAGE_STORE to a Postgres URL. If the store was moved, "
            f"restore it. To buy them again, without people's corrections, use {START_OVER}.",
            list(lost.values()),
        )
