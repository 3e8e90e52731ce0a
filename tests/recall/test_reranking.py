from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ebbtide import InvalidInputError
from ebbtide.adapters.models.reranker import CrossEncoder

from support import texts

FACTS = [
    "Tom lent his ladder to Priya",
    "Priya lent her drill to Tom",
    "Priya borrowed a tent from Tom last summer",
    "The shed key is under the pot",
    "Tom and Priya share a hedge",
]


def test_the_cross_encoder_tells_an_answer_from_a_text_on_the_subject_and_takes_any_length():
    passages = ["The ferry to Harris takes an hour and forty minutes.", "Harris is known for tweed.", "ferry " * 9000]
    answer, beside, _ = CrossEncoder().scores("How long is the ferry to Harris?", passages)
    assert answer > 5
    assert beside < -5


def test_reranking_adds_to_the_scores_and_says_so(open_memory, model):
    memory = open_memory(embedder=model)
    memory.remember_many({"text": text} for text in FACTS)
    memory.settle()
    query = "what did Tom lend Priya?"
    plain, hits = memory.recall(query), memory.recall(query, rerank=True)
    assert sorted(texts(hits)) == sorted(texts(plain))
    assert hits[0].why["rerank"] > 0
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all(sum(hit.why.values()) == pytest.approx(1) for hit in hits)
    assert texts(memory.recall(query, rerank=True, limit=1)) == texts(hits)[:1]
    assert texts(memory.as_of(memory.position).recall(query, rerank=True)) == texts(hits)
    with pytest.raises(InvalidInputError, match="rerank"):
        memory.recall(query, rerank="yes")


def test_the_model_reorders_without_holding_the_store(memory, monkeypatch):
    ids = [
        memory.remember(text).id for text in ("the red gate", "the red gate sticks", "the red gate sticks in winter")
    ]
    memory.settle()

    def scores(_, query, passages):
        with ThreadPoolExecutor(1) as other:
            other.submit(memory.erase, ids[1]).result(30)
        return np.array([10.0 * len(each) for each in passages])

    assert memory.recall("red gate")[0].id == ids[0]
    monkeypatch.setattr(CrossEncoder, "scores", scores)
    assert [hit.id for hit in memory.recall("red gate", rerank=True)] == [ids[2], ids[0]]


def test_without_the_model_or_in_another_language_the_hits_come_with_a_notice(open_memory, tmp_path, monkeypatch):
    monkeypatch.setenv("EBBTIDE_MODEL_DIR", str(tmp_path))
    memory = open_memory()
    memory.remember_many({"text": text} for text in (*FACTS, "Der Schlüssel für die Garage liegt unter dem Topf"))
    memory.settle()
    hits = memory.recall("Tom", rerank=True)
    assert texts(hits) == texts(memory.recall("Tom"))
    assert "not reranked" in hits.notice
    assert "reranking model" in hits.notice
    assert "only English" in memory.recall("Wo ist der Schlüssel für die Garage?", rerank=True).notice
