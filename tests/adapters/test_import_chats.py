"""The exports of chat programs and of other assistants, and zips of them."""

import base64
import json
import random
import zipfile
from datetime import UTC, datetime

import pytest

from ebbtide.adapters.transfer import archives, import_path

from support import run_cli
from support.files import notes_of, saved, write

NOON = datetime(2026, 5, 20, 12, tzinfo=UTC)
SECONDS = NOON.timestamp()
SECRET = "sk-live-" + "Zq7Lm2Xv" * 4
PICTURE = base64.b64encode(random.Random(3).randbytes(90_000)).decode()


@pytest.fixture
def load(memory, tmp_path):
    return lambda files, **options: import_path(memory, write(tmp_path / "files", files), **options)


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return path


def chatgpt(*turns):
    mapping = {"0": {"message": None, "parent": None}}
    for number, (role, content, *more) in enumerate(turns, 1):
        content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
        said = {"author": {"role": role}, "content": content, "create_time": SECONDS + number, "recipient": "all"}
        mapping[str(number)] = {"message": said | dict(*more), "parent": str(number - 1)}
    return {"title": "Ferry", "id": "c1", "create_time": SECONDS, "current_node": str(len(turns)), "mapping": mapping}


def claude_ai(*turns):
    said = [
        {"uuid": f"m{n}", "sender": "human" if role == "user" else role, "text": text, "created_at": NOON.isoformat()}
        for n, (role, text) in enumerate(turns)
    ]
    return {"uuid": "c1", "name": "Ferry", "chat_messages": said}


def letta_message(role, text, minute=0, sent=None):
    calls = sent and [{"function": {"name": "send_message", "arguments": json.dumps({"message": sent})}}]
    content = [{"type": "text", "text": text if isinstance(text, str) else json.dumps(text)}]
    return {"role": role, "content": content, "tool_calls": calls, "created_at": f"2026-05-20T12:0{minute}:00"}


CHATS = {
    "chat.json": lambda turns: [{"role": role, "content": text} for role, text in turns],
    "chatgpt.json": lambda turns: [chatgpt(*turns)],
    "claude.json": lambda turns: [claude_ai(*turns)],
    "agent.af": lambda turns: {"name": "Bo", "core_memory": [], "messages": [letta_message(*each) for each in turns]},
    "deck/2026-05-20.json": lambda turns: [
        {"type": "message", "user": role, "text": text, "ts": f"{SECONDS + n}"} for n, (role, text) in enumerate(turns)
    ],
    "whatsapp.txt": lambda turns: "".join(f"20/05/2026, 12:00 - {role}: {text}\n" for role, text in turns),
    "session.md": lambda turns: (
        "# Session: 2026-05-20 12:00:00 UTC\n\n" + "".join(f"{role}: {text}\n" for role, text in turns)
    ),
}
TURNS = [("user", "When does the ferry leave?"), ("assistant", "At ten, from pier four.")]


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("name", CHATS)
def test_a_later_export_under_another_name_adds_only_what_is_new(memory, load, name, sync):
    longer = [*TURNS, ("user", "Book two seats")]
    assert load({name: CHATS[name](TURNS)}, sync=sync).imported == 2
    report = load({name.replace(".", " of June."): CHATS[name](longer)}, sync=sync)
    assert (report.ok, report.imported) == (True, 1)
    assert saved(memory, "author", "text") == longer
    assert len(set(saved(memory, "conversation"))) == 1


def test_chats_that_only_open_alike_stay_apart(memory, load):
    opening = [("system", "You are a travel agent. " * 20), ("user", "Hello")]
    chat = CHATS["chat.json"]
    load({"a.json": chat([*opening, *TURNS]), "b.json": chat([*opening, ("user", "Is the museum open?")])})
    assert saved(memory, "conversation") == [("a.json",)] * 4 + [("b.json",)] * 3


@pytest.mark.parametrize("name", CHATS)
def test_secrets_and_binary_data_stay_out_with_a_note(memory, load, name):
    turns = [("user", f"Use FERRY_API_KEY={SECRET} to book"), ("assistant", f"See data:image/png;base64,{PICTURE}")]
    report = load({name: CHATS[name]([*turns, ("assistant", PICTURE)])})
    assert saved(memory) == ["Use FERRY_API_KEY=[masked key] to book", "See [binary data left out]"]
    assert report.ok and "masked a secret" in notes_of(report) and "binary data" in notes_of(report)


def test_the_other_fields_of_a_message_are_cleaned_too(memory, load):
    load({"a.json": [{"role": "user", "content": "Cut off \ud83d", "images": [PICTURE], "api_key": SECRET}]})
    metadata = {"images": ["[binary data left out]"], "api_key": "[masked key]"}
    assert saved(memory, "text", "metadata") == [("Cut off \ufffd", metadata)]


def test_a_chat_that_was_imported_with_its_secret_is_not_doubled_by_masking(memory, load):
    memory.remember(f"My key is {SECRET}", author="user", conversation="a.json", source="a.json")
    assert load({"a.json": [{"role": "user", "content": f"My key is {SECRET}"}]}).imported == 0


def test_chatgpt_gives_the_dialogue_of_the_branch_that_was_shown(memory, load):
    profile = "The user provided the following information about themselves:\n```Lives on an island```"
    marked = (
        'Take \ue200entity\ue202["ship","Marta","ferry"]\ue201 【now】. \ue200cite\ue202turn0search1\ue201【3†source】'
    )
    talk = chatgpt(
        ("user", {"content_type": "user_editable_context", "user_profile": profile}, {"create_time": None}),
        ("user", {"content_type": "multimodal_text", "parts": [{"content_type": "image_asset_pointer"}, "Which?"]}),
        ("assistant", '{"query": "ferries"}', {"recipient": "web"}),
        ("tool", "A scraped timetable"),
        ("assistant", {"content_type": "thoughts", "thoughts": [{"content": "Hm"}]}),
        ("assistant", marked, {"create_time": None}),
    )
    talk["mapping"]["old"] = {"message": talk["mapping"]["4"]["message"] | {"author": {"role": "user"}}, "parent": "2"}
    feedback = [{"id": "f", "rating": "thumbs_up", "content": "{}"}]
    report = load({"conversations.json": [talk], "message_feedback.json": feedback})
    assert saved(memory, "author", "text", "context") == [
        ("user", "Lives on an island", "Custom instructions"),
        ("user", "Which?", "Ferry"),
        ("assistant", "Take Marta 【now】.", "Ferry"),
    ]
    assert saved(memory, "at", "conversation")[1:] == [(NOON.replace(second=2), "c1")] * 2
    assert "abandoned (1)" in notes_of(report)


def test_claude_ai_follows_the_last_edit_and_reads_what_is_beside_the_chats(memory, load):
    talk = claude_ai(("user", "Book Monday"), ("user", "Book Friday"), ("assistant", "Weighing it. Booked."))
    for said, parent in zip(talk["chat_messages"], ("root", "root", "m1"), strict=True):
        said["parent_message_uuid"] = parent
    talk["chat_messages"][2]["content"] = [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Booked."}]
    memories = [{"conversations_memory": "**Home**\n\nRents a boathouse.", "account_uuid": "a"}]
    projects = [{"uuid": "p", "name": "Trips", "prompt_template": "Use metric units.", "docs": [{"content": "Long"}]}]
    load({"conversations.json": [talk], "memories.json": memories, "projects.json": projects})
    assert saved(memory, "author", "text")[:2] == [("user", "Book Friday"), ("assistant", "Booked.")]
    assert saved(memory)[2:] == ["**Home**\nRents a boathouse.", "Use metric units."]


SLACK = {
    "users.json": [{"id": "U1", "name": "mk", "deleted": False, "profile": {"real_name": "Mika Aho"}}],
    "channels.json": [{"id": "C1", "name": "café"}],
    "café/2026-05-20.json": [
        {"type": "message", "subtype": "channel_join", "user": "U1", "text": "joined", "ts": f"{SECONDS}"},
        {"type": "message", "user": "U1", "ts": f"{SECONDS}", "thread_ts": f"{SECONDS}"}
        | {"text": "<!here> <@U1> says 1 &lt; 2 &amp;lt; in <#C1|>: <https://a.test/?b&amp;c|plan>"}
        | {"attachments": [{"from_url": "https://a.test", "text": "A preview"}]},
        {"type": "message", "user": "U9", "user_profile": {"real_name": "A Guest"}, "text": "Agreed"}
        | {"ts": f"{SECONDS + 1}", "thread_ts": f"{SECONDS}"},
        {"type": "message", "subtype": "bot_message", "username": "ci", "text": "", "ts": f"{SECONDS + 2}"}
        | {"blocks": [{"type": "section", "text": {"text": "Build 7"}}], "attachments": [{"fallback": "passed"}]},
    ],
}


@pytest.mark.parametrize("packing", ["folder", "zip", "zip in a zip"])
def test_slack_has_names_channels_and_threads(memory, tmp_path, packing):
    path = write(tmp_path / "export", SLACK) if packing == "folder" else zipped(tmp_path / "a.zip", SLACK)
    if packing == "zip in a zip":
        path = zipped(tmp_path / "b.zip", {"all/a.zip": path.read_bytes(), "photo.jpg": b"\xff"})
    assert import_path(memory, path).ok
    assert saved(memory, "author", "text", "conversation") == [
        ("Mika Aho", "@here @Mika Aho says 1 < 2 &lt; in #café: plan (https://a.test/?b&c)", "#café"),
        ("A Guest", "Agreed", f"#café thread {SECONDS}"),
        ("ci", "Build 7\npassed", "#café"),
    ]
    assert saved(memory, "at")[0] == (NOON,)


@pytest.mark.parametrize(
    "start",
    [
        "[20.05.26, 21:05:00] ",
        "\u200e[5/20/26, 9:05:00\u202fPM] ",
        "5/20/26, 9:05 PM - ",
        "20/5/2026, 9:05\xa0p.\xa0m. - ",
        "20-05-2026 21:05 - ",
        "20/05/26 21.05 - ",
        "20.5.2026 klo 21.05 - ",
        "20/05/2026 à 21:05 - ",
        "2026-05-20 21 h 05 - ",
        "20. 5. 2026. 21:05 - ",
        "20.05.26, 9:05 abends - ",
        "20/05/2026 9:05 da noite - ",
        "20.05.2026 ÖS 9:05 - ",
        "20.05.26 г., 21:05 ч. - ",
        "2026/5/20 晚上9:05 - ",
        "[2026/05/20 午後9:05:00] ",
        "2026년 5월 20일 오후 9:05 - ",
        "26. 5. 20. 오후 9:05 - ",
        "٢٠\u200f/٥\u200f/٢٠٢٦، ٩:٠٥ م - ",
        "20/5/69 21:05 น. - ",
        "20/05/26, 21:05:00: ",
    ],
)
def test_whatsapp_in_any_locale(memory, load, start):
    text = f'{start}Ann changed the subject to "Trip: May"\n{start}+44 7700 900123: Bring: rope\r\n\nand tea\n'
    assert load({"chat.txt": text + f"{start}Ann: <Medien ausgeschlossen>\n"}).ok
    at = datetime(2026, 5, 20, 21, 5).astimezone()
    assert saved(memory, "author", "text", "at") == [("+44 7700 900123", "Bring: rope\n\nand tea", at)]


def test_whatsapp_leaves_out_notices_and_attachments_but_not_their_captions(memory, load):
    lines = [
        "Trip: \u200eNachrichten und Anrufe sind Ende-zu-Ende-verschlüsselt.",
        "~\u202fAnn: The pier \u200e<attached: 0001-PHOTO.jpg>",
        "Ann: IMG-20260520-WA0001.jpg (archivo adjunto)\nThe boat",
        "Ann: At ten \u200e<This message was edited>",
        "Ann: This message was deleted",
        "Ann: sticker omitted",
        "Ann: Open a.md (the new one)",
    ]
    load({"_chat.txt": "".join(f"[20.05.26, 12:05:00 AM] {line}\n" for line in lines)})
    assert saved(memory) == ["The pier", "The boat", "At ten", "Open a.md (the new one)"]
    assert set(saved(memory, "author", "at")) == {("Ann", datetime(2026, 5, 20, 0, 5).astimezone())}


@pytest.mark.parametrize(
    ("later", "day_first", "month"),
    [("4/25/26", None, 3), ("25/4/26", None, 2), ("1/4/26", None, 2), ("3/3/26", True, 2), ("3/3/26", None, None)],
)
def test_whatsapps_order_of_day_and_month_is_proven_given_or_asked_for(memory, load, later, day_first, month):
    report = load({"a.txt": f"3/2/26, 12:00 - Ann: One\n{later}, 12:00 - Bo: Two\n"}, day_first=day_first)
    if month:
        assert saved(memory, "at")[0][0].month == month
    else:
        assert ("'3/2/26' is ambiguous" in report.problems[0].message, saved(memory)) == (True, [])


def test_a_programs_log_is_not_taken_for_whatsapp(load):
    assert list(load({"a.txt": "[2026-05-20 12:00:00] INFO: started\n"}).files.values()) == ["text"]


@pytest.mark.parametrize("layout", ["old", "new", "new, in a string"])
def test_letta_gives_blocks_and_what_was_said_in_order(memory, load, layout):
    blocks = [{"id": "b1", "label": "human", "value": "\nSails a ketch.\n\nHates fog.\n"}]
    messages = [
        letta_message("assistant", "They want a time.", 2, sent="At ten."),
        letta_message("system", "You are an agent."),
        letta_message("user", {"type": "heartbeat"}),
        letta_message("user", {"type": "user_message", "message": "When?"}, 1),
        letta_message("assistant", "I should note that.", 3),
        letta_message("tool", {"status": "OK"}, 3),
    ]
    agent = {"name": "Bo", "messages": messages, "secrets": {"PIN": "4417"}}
    new = {"agents": [agent | {"block_ids": ["b1"]}], "blocks": blocks}
    content = {"old": agent | {"core_memory": blocks}, "new": new}.get(layout) or json.dumps(json.dumps(new))
    assert load({"bo.af" if "string" in layout else "bo.json": content}).ok
    assert saved(memory, "text", "author", "conversation") == [
        ("Sails a ketch.", None, "Bo > human"),
        ("Hates fog.", None, "Bo > human"),
        ("When?", "user", "Bo"),
        ("At ten.", "assistant", "Bo"),
    ]
    assert saved(memory, "at")[2] == (NOON.replace(minute=1),)


def test_openmemory_keeps_states_owners_and_categories(memory, tmp_path):
    rows = [
        {"id": state, "content": f"Is {state}", "state": state, "user_id": "7f", "app_id": "a", "category_ids": ["k"]}
        for state in ("active", "deleted", "archived")
    ]
    backup = {"memories": rows, "user": {"id": "7f", "user_id": "mika"}, "categories": [{"id": "k", "name": "travel"}]}
    assert import_path(memory, zipped(tmp_path / "a.zip", {"memories.json": backup, "memories.jsonl.gz": b"\x1f"})).ok
    assert saved(memory, "text", "tier", "scope", "tags") == [
        ("Is active", "short_term", "mika", ("travel",)),
        ("Is archived", "archived", "mika", ("travel",)),
    ]


def test_a_zip_is_refused_past_its_limits_or_if_it_is_damaged(memory, tmp_path, monkeypatch):
    swollen = zipped(tmp_path / "swollen.zip", {"a.txt": b" " * 25_000_000})
    (tmp_path / "cut.zip").write_bytes(swollen.read_bytes()[:-40])
    assert "more than the limit" in import_path(memory, swollen).problems[0].message
    assert "cannot be unpacked" in import_path(memory, tmp_path / "cut.zip").problems[0].message
    monkeypatch.setattr(archives, "MOST_FILES", 2)
    inner = zipped(tmp_path / "inner.zip", {"a.txt": "One", "b.txt": "Two"})
    assert not import_path(memory, zipped(tmp_path / "outer.zip", {"inner.zip": inner.read_bytes()})).ok
    assert saved(memory) == []


def test_a_name_in_a_zip_cannot_lead_out_of_it(memory, tmp_path):
    import_path(memory, zipped(tmp_path / "a.zip", {f"{'../' * 9}{tmp_path}/out.md": "One", "b\\c.md": "Two"}))
    assert (sorted(saved(memory)), (tmp_path / "out.md").exists()) == (["One", "Two"], False)


@pytest.mark.parametrize(
    "files", [{}, {"photo.png": "x"}, {"conversations.json": ""}, {"conversations.json": [claude_ai(("user", ""))]}]
)
def test_an_import_that_saved_nothing_fails(tmp_path, files):
    (tmp_path / "files").mkdir()
    done = run_cli("import", write(tmp_path / "files", files), "--no-embed", expect=1)
    assert "nothing was imported" in done.stderr and "Imported" not in done.stdout
