"""Filling an empty catalog from a snapshot's pages."""

from collections.abc import Callable
from typing import Any

import numpy as np

from monitor.core.errors import StateError
from monitor.core.former_names import may_have_changed, present_identity, present_name
from monitor.core.identities import Identities
from monitor.detect import snapshot
from monitor.detect.incidents.alerts import AlertBuilder
from monitor.detect.series.catalog import Catalog
from monitor.detect.series.families import Families


def load_series(
    catalog: Catalog,
    alerts: AlertBuilder,
    header: snapshot.Header,
    read: Callable[[int, type[Any]], Any],
    is_migrated: bool,
) -> None:
    if header.slots and header.detector != catalog.policy.detector:
        raise StateError(
            f"the state was learned by the detector {header.detector}, "
            f"not {catalog.policy.detector}: run with --detector {header.detector}"
        )
    catalog.load_profiles(header.profiles)
    catalog.identities = Identities(header.recipes)
    catalog.table.extend_to(header.slots)
    for number in range(snapshot.page_count(header.slots)):
        snapshot.read_page(read(number, snapshot.Page), catalog, alerts)
    catalog.families = Families(header.groups)
    if not header.groups:
        catalog.families.regroup(catalog.names[:], catalog.series[: header.slots])
    if is_migrated:
        _rename(catalog)
        catalog.saved.clear()  # No step knows of these records.
    catalog.reindex()


def _rename(catalog: Catalog) -> None:
    """Open incidents keep their names and labels, so that they resolve as they fired."""
    for slot in [at for at, name in enumerate(catalog.names) if may_have_changed(name)]:
        former = catalog.identity(slot)
        name = present_name(catalog.names[slot], former.labels)
        catalog.names.put(np.array([slot]), name)
        catalog.identities.spelt_out.pop(slot, None)
        recipe = catalog.identities.add(slot, name, present_identity(former))
        catalog.series["recipe"][slot] = recipe
