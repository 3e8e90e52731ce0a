import logging
import subprocess
import sys
import traceback

import pytest

from ebbtide import InvalidInputError, ModelError
from ebbtide.adapters.llm import client
from ebbtide.assistant import LLM, LLMJudge

from support import fake_llm
from support.fake_llm import CLAUDE_KEY, GLM_KEY, OPENAI_KEY, Say

server = fake_llm.server

HELLO = [{"role": "user", "content": "Hello"}]
KEYS = {"claude": CLAUDE_KEY, "glm": GLM_KEY, "openai": OPENAI_KEY}
both_sdks = pytest.mark.parametrize("provider", ["claude", "glm"])


@pytest.fixture(autouse=True)
def waits(monkeypatch, server):
    """The pauses between attempts, noted instead of taken."""
    noted = []
    monkeypatch.setattr(client, "time", type("Time", (), {"sleep": noted.append}))
    return noted


@both_sdks
def test_a_chat_sends_the_system_prompt_the_messages_and_the_model(server, provider):
    server.will("Good morning")
    llm = LLM(provider)
    reply = llm.chat(HELLO, system="Be brief")
    llm.set_model("another")
    llm.chat([{"role": "system", "content": "Be kind"}, *HELLO], max_tokens=7)
    first, second = server.requests
    assert (reply, reply.cut_off) == ("Good morning", False)
    assert (first.system, first.turns, first.body["max_tokens"]) == ("Be brief", [("user", "Hello")], 4096)
    assert (second.system, second.body["model"], second.body["max_tokens"]) == ("Be kind", "another", 7)


@pytest.mark.parametrize("provider", ["claude", "glm", "openai", "ollama"])
def test_a_provider_gets_its_own_key_and_no_other(server, provider):
    LLM(provider, "any").chat([{"role": "user", "content": f"My keys are {' '.join(KEYS.values())}"}])
    (request,) = server.requests
    assert [name for name, key in KEYS.items() if key in request.everything] == [provider] * (provider in KEYS)


def test_another_address_gets_nothing_from_the_environment(server, monkeypatch):
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "ambient")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Token: ambient\nAuthorization: Bearer ambient")
    elsewhere = f"{server.url}/elsewhere"
    for llm in (LLM(elsewhere), LLM("claude", base_url=elsewhere), LLM("openai", base_url=elsewhere)):
        llm.chat(HELLO)
    LLM(f"{elsewhere}#small", api_key="its-own-key").chat(HELLO)
    assert not [word for each in server.requests for word in ("ambient", *KEYS.values()) if word in each.everything]
    assert server.requests[-1].headers["authorization"] == "Bearer its-own-key"
    assert server.requests[-1].body["model"] == "small"


@both_sdks
def test_a_key_that_the_server_echoes_is_in_no_error_reply_or_log(server, provider, caplog):
    caplog.set_level(logging.INFO)
    key, llm = KEYS[provider], LLM(provider)
    server.will(Say(f"{key} is not valid", status=401), f"You sent {key}")
    with pytest.raises(ModelError, match=r"401.*\[key\] is not valid") as raised:
        llm.chat(HELLO)
    assert len(server.requests) == 1
    assert key not in "".join(traceback.format_exception(raised.value)) + llm.chat(HELLO) + repr(llm) + caplog.text


@both_sdks
def test_a_redirect_is_not_followed(server, provider):
    server.will(Say(status=307, headers={"location": f"{server.url}/elsewhere"}))
    with pytest.raises(ModelError, match="307"):
        LLM(provider).chat(HELLO)
    assert len(server.requests) == 1


@both_sdks
def test_passing_failures_are_tried_again_a_bounded_number_of_times(server, provider, waits):
    server.will(Say(status=429, headers={"retry-after": "3"}), Say(torn=True), "At last")
    assert LLM(provider).chat(HELLO) == "At last"
    assert waits == [3, 1]
    server.will(*[Say("overloaded", status=529)] * 9)
    with pytest.raises(ModelError, match=r"529: overloaded \(3 attempts\)"):
        LLM(provider).chat(HELLO)
    assert len(server.requests) == 6


@both_sdks
@pytest.mark.parametrize("wait", ["3600", "inf", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_long_retry_after_is_reported_and_not_waited_for(server, provider, waits, wait):
    server.will(Say(status=429, headers={"retry-after": wait}))
    with pytest.raises(ModelError, match="asks to wait"):
        LLM(provider).chat(HELLO)
    assert (waits, len(server.requests)) == ([], 1)


@both_sdks
def test_a_server_that_trickles_meets_the_time_out(server, provider):
    server.will(Say(trickle=True))
    with pytest.raises(ModelError, match="did not answer within"):
        LLM(provider, timeout=0.3, retries=0).chat(HELLO)


@both_sdks
def test_an_empty_or_misshapen_reply_is_an_error(server, provider):
    raws = (b"", b"<html>", b"{}", b"[]", b'{"choices": [], "content": []}', b'{"choices": [7], "content": 7}', b"\xff")
    for bad in (Say(None), Say(" \n"), Say("", cut_off=True), *(Say(raw=raw) for raw in raws)):
        server.will(bad)
        with pytest.raises(ModelError, match=r"empty reply|not a whole chat reply"):
            LLM(provider).chat(HELLO)


@both_sdks
def test_a_cut_off_reply_says_so(server, provider):
    server.will(Say("The answer is", cut_off=True))
    assert LLM(provider).chat(HELLO).cut_off


@pytest.mark.parametrize(
    ("provider", "reason"),
    [("claude", "refusal"), ("claude", "pause_turn"), ("glm", "sensitive"), ("glm", "a_reason_of_tomorrow")],
)
def test_a_reply_that_did_not_end_by_itself_is_not_taken_for_whole(server, provider, reason, caplog):
    server.will(Say("The answer is", reason=reason), Say("", reason=reason))
    assert LLM(provider).chat(HELLO).cut_off
    assert reason in caplog.text
    with pytest.raises(ModelError, match=reason):
        LLM(provider).chat(HELLO)


def test_every_word_for_a_natural_end_is_understood(server):
    server.will(*(Say(reason=reason) for reason in ("STOP", "eos", "eos_token", "stop_sequence")))
    server.will(Say(raw=b'{"choices": [{"message": {"content": "Noted."}, "finish_reason": null}]}'))
    assert not any(LLM("glm").chat(HELLO).cut_off for _ in range(5))


def test_a_reply_that_broke_off_at_the_server_is_asked_for_again(server):
    server.will(Say("The answer", reason="network_error"), "The answer is 7")
    assert LLM("glm").chat(HELLO) == "The answer is 7"


def test_a_refusal_in_a_field_of_its_own_is_quoted(server):
    server.will(
        Say(raw=b'{"choices": [{"message": {"content": null, "refusal": "Not that"}, "finish_reason": "stop"}]}')
    )
    with pytest.raises(ModelError, match="refused to answer: Not that"):
        LLM("glm").chat(HELLO)


@both_sdks
def test_a_socks_proxy_is_supported_and_one_that_cannot_be_used_is_explained(server, provider, monkeypatch):
    address = f"ann:hunter22@127.0.0.1:{server.server_port}"
    monkeypatch.setenv("all_proxy", f"socks5://{address}")
    assert LLM(provider).chat(HELLO) == "Noted."  # directly, as no_proxy says
    monkeypatch.setitem(sys.modules, "socksio", None)
    for scheme, cause in (("socks5", "socksio"), ("socks4", "Unknown scheme")):
        monkeypatch.setenv("all_proxy", f"{scheme}://{address}")
        with pytest.raises(ModelError, match=cause) as raised:
            LLM(provider).chat(HELLO)
        assert "hunter22" not in "".join(traceback.format_exception(raised.value))


def test_a_missing_key_is_named_and_nothing_is_sent(server, monkeypatch):
    monkeypatch.delenv("GLM_API_KEY")
    with pytest.raises(ModelError, match="GLM_API_KEY"):
        LLM("glm").chat(HELLO)
    assert not server.requests


def test_bad_arguments_are_refused_without_quoting_a_secret(server):
    for bad in (
        lambda: LLM("nobody"),
        lambda: LLM(server.url.replace("//", "//me:hunter22@")),
        lambda: LLM("glm", api_key="hunter22\nX: y"),
        lambda: LLM("glm", timeout=0),
        lambda: LLM("glm").chat("Hello"),
        lambda: LLM("glm").chat([]),
        lambda: LLM("glm").chat([{"role": "robot", "content": "Hello"}]),
    ):
        with pytest.raises(InvalidInputError) as raised:
            bad()
        assert "hunter22" not in str(raised.value)


def test_the_assistant_imports_without_the_sdks_and_names_the_extra(server):
    code = (
        "import sys; sys.modules['anthropic'] = sys.modules['openai'] = None\n"
        "from ebbtide.assistant import LLM\n"
        "LLM('claude').check()"
    )
    assert (
        "pip install 'ebbtide[llm]'"
        in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr.decode()
    )


def conflict(memory, clock):
    older = memory.remember("The gate is open on Sundays").id
    clock.advance(days=1)
    newer = memory.remember("The gate is not open on Sundays").id
    return older, newer


def test_the_judge_setting_lets_a_model_answer_reviews(server, open_memory, clock, monkeypatch):
    monkeypatch.setenv("EBBTIDE_JUDGE", "glm:small")
    server.will('```json\n{"verdict": "supersede"}\n```')
    memory = open_memory()
    older, newer = conflict(memory, clock)
    memory.consolidate()
    assert memory.get(older).superseded_by == newer
    assert [event.origin for event in memory.events(kind="answered")] == ["judge:glm:small"]
    assert "not open on Sundays" in server.requests[0].everything


def test_a_key_alone_switches_no_judge_on(server, memory, clock):
    conflict(memory, clock)
    memory.consolidate()
    assert memory.reviews(kind="conflict")
    assert not server.requests


@pytest.mark.parametrize(
    "reply", ["merge, I think", '{"verdict": "erase"}', '{"verdict": "mer', Say('{"verdict": "merge"}', cut_off=True)]
)
def test_a_malformed_verdict_changes_nothing(server, open_memory, clock, reply):
    server.will(*[reply] * 3)
    memory = open_memory(judge=LLMJudge("claude"))
    conflict(memory, clock)
    memory.consolidate(actors=["merge"])
    before = memory.digest()
    memory.consolidate(actors=["judge"])
    assert server.requests
    assert memory.digest() == before


@pytest.mark.parametrize("reply", ["Noted.", Say("", reason="refusal")])
def test_a_review_that_the_model_keeps_fumbling_is_left_to_the_owner(server, open_memory, clock, reply):
    server.will(*[reply] * 9)
    memory = open_memory(judge=LLMJudge("claude"))
    conflict(memory, clock)
    for _ in range(5):
        memory.consolidate()
    assert len(server.requests) == 3
    assert len(memory.reviews(kind="conflict")) == 1
