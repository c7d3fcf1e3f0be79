"""Labels that arrive later than their readings, and are joined to them by a key such as an id."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from monitor.config import Settings
from monitor.config.period import PeriodSettings
from monitor.config.reading import LABELS_ALONE, ReadSettings
from monitor.core.batch import NORMAL, UNKNOWN, Batch
from monitor.core.errors import ConfigError, InputError
from monitor.core.files import url_scheme
from monitor.offline.label_ranges import LabelRanges
from monitor.offline.stream import read
from monitor.pipeline.tally import Tally

log = logging.getLogger(__name__)


def open_labels(settings: Settings) -> "tuple[LabelRanges | None, LabelJoin | None]":
    """What `--labels` names: time ranges, or with `--label-key` a label for each key."""
    if not (source := settings.calibration.label_ranges):
        return None, None
    if settings.reading.label_key:
        return None, LabelJoin(source, settings)
    if url_scheme(source):
        raise ConfigError("--labels: a topic's labels are joined by a field; give --label-key")
    return LabelRanges.read(source, settings.reading), None


class JoinCounts(msgspec.Struct):
    labels: int = 0
    """With each key counted once."""
    repeated: int = 0
    changed: int = 0
    """Of the repeats, those that differ from the label before."""
    unmatched: int = 0
    unusable: int = 0
    """Records with no key or no label, and those that were rejected."""
    readings_without_label: int = 0
    readings_without_key: int = 0


class LabelJoin:
    """The last label of a key counts. If none is normal, readings with no label are."""

    def __init__(self, source: str, settings: Settings) -> None:
        self._source, self._field, self._settings = source, settings.reading.label_key, settings
        tally, keys, labels = Tally(), [np.zeros(0, np.uint64)], [np.zeros(0, np.int8)]
        has_keys = False
        for batch in read(_for_labels(settings, source), [source], "Reading labels"):
            assert batch.label is not None and batch.label_key is not None
            tally.count_unscored(batch)
            usable = (batch.label != UNKNOWN) & (batch.label_key != 0)
            keys.append(batch.label_key[usable])
            labels.append(batch.label[usable])
            has_keys = has_keys or bool(batch.label_key.any())
        if problem := tally.mostly_rejected():
            raise InputError(f"--labels: {problem}")
        if tally.readings and not has_keys:
            raise self._no_such_field(f"label in {source}")
        key, label = np.concatenate(keys), np.concatenate(labels)
        if not len(key):
            raise InputError(f"{source} holds no labels")
        order = np.argsort(key, kind="stable")
        key, label = key[order], label[order]
        repeats = key[1:] == key[:-1]
        is_last = np.append(~repeats, True)
        self._keys, self._labels = key[is_last], label[is_last]
        self._matched = np.zeros(len(self._keys), bool)
        self._otherwise = UNKNOWN if (label == NORMAL).any() else NORMAL
        self.counts = JoinCounts(
            labels=len(self._keys),
            repeated=int(repeats.sum()),
            changed=int((repeats & (label[1:] != label[:-1])).sum()),
            unusable=tally.readings - len(key) + tally.rejected.total(),
        )

    def read(self, inputs: Sequence[str], title: str) -> Iterator[Batch]:
        """The data, with its labels."""
        unlabelled = msgspec.structs.replace(self._settings.reading, label=None, anomaly_label=None)
        counts, readings = self.counts, 0
        for batch in read(replace(self._settings, reading=unlabelled), inputs, title):
            if (key := batch.label_key) is None:
                raise self._no_such_field("reading")
            # Among millions of keys, a search in order misses the cache far less often.
            order, at = np.argsort(key), np.empty(len(key), np.intp)
            at[order] = np.minimum(self._keys.searchsorted(key[order]), len(self._keys) - 1)
            found, keyless = self._keys[at] == key, key == 0
            self._matched[at[found]] = True
            label = np.where(found, self._labels[at], self._otherwise).astype(np.int8)
            label[keyless] = UNKNOWN
            readings += len(key)
            counts.readings_without_key += int(keyless.sum())
            counts.readings_without_label += int((~found & ~keyless).sum())
            yield replace(batch, label=label)
        counts.unmatched = int((~self._matched).sum())
        if readings and counts.readings_without_key == readings:
            raise self._no_such_field("reading")
        if readings and not self._matched.any():
            raise InputError(
                f"none of the {counts.labels:,} labels in {self._source} has the {self._field} of "
                "a reading; check that both write it alike, and cover the same period"
            )
        log.info("%s", self.summary())

    def summary(self) -> str:
        counts = self.counts
        taken = " and are taken as normal, as no label is" * (self._otherwise == NORMAL)
        notes = {
            "match no reading": counts.unmatched,
            f"came again ({counts.changed:,} changed; the last counts)": counts.repeated,
            "records had no usable key or label": counts.unusable,
            f"readings have no label{taken}": counts.readings_without_label,
            f"readings have no {self._field}": counts.readings_without_key,
        }
        joined = f"Joined {counts.labels - counts.unmatched:,} labels by {self._field}"
        return "; ".join([joined, *(f"{count:,} {note}" for note, count in notes.items() if count)])

    def _no_such_field(self, what: str) -> InputError:
        return InputError(f"--label-key {self._field}: no {what} has that column or field")


def _for_labels(settings: Settings, source: str) -> Settings:
    """The data's columns and period say nothing of the labels', and nor does a file's format."""
    data = settings.reading
    reading = ReadSettings(
        time="none",
        series=("none",),
        value=LABELS_ALONE,
        label=data.label or "auto",
        anomaly_label=data.anomaly_label,
        label_key=data.label_key,
        encoding=data.encoding,
        schema_registry=data.schema_registry if url_scheme(source) else None,
        header=None if url_scheme(source) else True,
    )
    return replace(settings, reading=reading, period=PeriodSettings())
