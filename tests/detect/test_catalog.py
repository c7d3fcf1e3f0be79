import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from monitor.core import identities
from monitor.core.batch import Identity
from monitor.core.identities import Identities
from monitor.state.pages import restore_engine, take_pages
from tests.support.detection import batch, engine, noise, policy, timeline

WORDS = st.text("ab={},", max_size=4)
LIMITED = {"rules": [{"match": "tank*", "max": 60}]}


@given(st.lists(st.tuples(WORDS, WORDS, st.dictionaries(WORDS, WORDS), WORDS, WORDS)))
def test_any_identity_comes_back_as_it_was_given(cases):
    kept = Identities()
    named = [(head + tail, Identity(*parts)) for head, tail, *parts in cases]
    numbers = [kept.add(slot, *each) for slot, each in enumerate(named)]
    for slot, (name, identity) in enumerate(named):
        assert repr(kept.get(slot, name, numbers[slot])) == repr(identity)


def test_series_that_are_named_alike_share_a_recipe_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(identities, "MOST_RECIPES", 2)
    kept = Identities()
    for slot in range(101):
        labels, entity = {"metric": "load", "host": f"h{slot}"}, f"load{{host=h{slot}}}"
        identity = Identity(labels, entity, "max")
        number = kept.add(slot, f"{entity}.max", identity)
        assert kept.get(slot, f"{entity}.max", number) == identity
    assert (len(kept.recipes), list(kept.spelt_out)) == (2, [100])


def test_batches_that_share_their_names_follow_series_that_come_and_go():
    watcher, names = engine(), pl.Series(["a", "b", "c"])

    def subjects(*code):
        coded = batch(np.ones(len(code)), every=None)
        coded.names, coded.code = names, np.array(code, np.uint32)
        return [watcher.names[slot] for slot in watcher.process(coded).rows["slot"]]

    assert subjects(2, 0, 2) == ["c", "a", "c"]
    watcher.forget("c")
    assert subjects(1, 0) == ["b", "a"]
    assert subjects(2, 1) == ["c", "b"]


def over_its_limit():
    watcher = engine(**LIMITED)
    watcher.process(batch(np.ones(300), [f"pump-{number}" for number in range(300)]))
    stored = dict(take_pages(watcher))
    assert timeline(watcher.process(batch([70.0], "tank")), "limit") == [(0, "firing")]
    return watcher, stored | dict(take_pages(watcher))


def test_a_limit_incident_survives_a_restart_and_a_move_to_another_engine():
    watcher, stored = over_its_limit()
    restored, other = restore_engine(policy(**LIMITED), stored), engine(**LIMITED)
    other.absorb(watcher)
    for each in (restored, other):
        outcome = each.process(batch([70.0, *noise(20)], "tank", first=1))
        assert timeline(outcome, "limit") == [(14, "recovered")]


def test_a_new_series_does_not_inherit_the_limit_incident_of_its_slot():
    watcher, _ = over_its_limit()
    watcher.forget("tank")
    assert timeline(watcher.process(batch([70.0], "tank-2")), "limit") == [(0, "firing")]
