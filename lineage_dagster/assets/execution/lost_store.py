"""Notice a store that did not outlast its machine, before everything is bought again."""

from collections.abc import Iterable

import dagster as dg

from lineage_dagster.assets import private_api
from lineage_dagster.engine.session import Session
from lineage_dagster.store.database import batches
from lineage_dagster.store.records import Version
from lineage_dagster.wording import listed


def lost_results(session: Session, instance: dg.DagsterInstance, keys: Iterable[dg.AssetKey]) -> str | None:
    """A warning, if Dagster remembers results of these assets that the store has no trace of."""
    if session.settings.mode == "replay":
        return None
    store, remembered = session.store, {}
    held = {address.asset for address in store.versions.heads()}
    for page in batches(sorted(key for key in keys if key.to_user_string() not in held)):
        for key, record, _ in private_api.latest_records(instance, page):
            metadata = (
                record.asset_materialization.metadata if record and record.asset_materialization else {}
            )
            if "version" in metadata:
                remembered[str(metadata["version"].value)] = key.to_user_string()
    # Another namespace may have made them, or they may have been renamed.
    lost = remembered.keys() - store.content.records(Version, remembered).keys()
    if not lost:
        return None
    assets = listed(sorted(remembered[digest] for digest in lost))
    return (
        f"Dagster remembers results of {assets} that this store lacks, so they are about to be bought "
        "again, without people's corrections. If this machine's disk does not outlast a run, set "
        "LINEAGE_STORE to a Postgres URL. If the store was moved, stop this run and restore it."
    )
