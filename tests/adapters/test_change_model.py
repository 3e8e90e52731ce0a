"""The change detector, with its real weights."""

import pytest

from ebbtide.adapters.models.changes import FILES, PUBLISHED, WEIGHTS, ChangeModel
from ebbtide.events.errors import ModelError

CHANGES = [
    ("The team lunch is on Wednesdays.", "The team lunch is on Fridays."),
    ("Ingrid lives in Bergen.", "Ingrid has finished unpacking at her new flat in Lisbon."),
    ("I have a subscription to the climbing gym.", "Cancelled my climbing membership."),
]
BOTH_HOLD = [
    ("Ingrid lives in Bergen.", "Ingrid's brother has moved to Lisbon."),
    ("The staging database runs Postgres 15.", "The production database runs Postgres 16."),
    ("The team lunch is on Wednesdays.", "The team lunch now includes a vegan option."),
    ("We went to Crete in 2019.", "We went to Sicily in 2022."),
    ("Hi! How have you been?", "Thanks, talk to you later!"),
]


@pytest.fixture(scope="module")
def base():
    return PUBLISHED.fetched()


@pytest.fixture(scope="module")
def detector(base):
    return ChangeModel(base)


@pytest.mark.parametrize("pair", CHANGES)
def test_a_change_is_likely(detector, pair):
    assert detector.probabilities([pair])[0] > 0.5


@pytest.mark.parametrize("pair", BOTH_HOLD)
def test_two_facts_that_both_hold_are_not_a_change(detector, pair):
    assert detector.probabilities([pair])[0] < 0.3


def test_a_pairs_score_does_not_depend_on_its_batch(detector):
    assert detector.probabilities([*BOTH_HOLD, CHANGES[0]])[-1] == detector.probabilities(CHANGES[:1])[0]


def test_any_text_gets_a_probability(detector):
    long = "The minutes of the meeting go on and on. " * 5000
    scores = detector.probabilities([("", ""), (long, long), (long, "ok"), ("[SEP] [PAD] \0", "東京に引っ越した 🎉")])
    assert scores.shape == (4,)
    assert ((scores >= 0) & (scores <= 1)).all()


def test_no_pairs_get_no_scores(detector):
    assert detector.probabilities([]).shape == (0,)


def test_the_sizes_are_as_announced(base):
    assert round(sum((base / name).stat().st_size for name in FILES) / 1e6) == PUBLISHED.megabytes
    assert sum(file.stat().st_size for file in WEIGHTS.iterdir()) < 5e6


def test_missing_files_are_named(tmp_path):
    with pytest.raises(ModelError, match=r"lacks model\.safetensors and tokenizer\.json"):
        ChangeModel(tmp_path)


@pytest.mark.parametrize("kept", [slice(0), slice(100_000), slice(8, 100_000)], ids=["empty", "cut short", "headless"])
def test_damaged_weights_are_refused_with_advice(base, tmp_path, kept):
    with (base / "model.safetensors").open("rb") as whole:
        (tmp_path / "model.safetensors").write_bytes(whole.read(100_000)[kept])
    (tmp_path / "tokenizer.json").symlink_to(base / "tokenizer.json")
    with pytest.raises(ModelError, match="delete it to fetch it again"):
        ChangeModel(tmp_path)
