"""The page in a real Chromium. Any script error, policy violation or request to another origin fails the test."""

import os
import re
import shlex
from contextlib import ExitStack
from datetime import timedelta
from functools import cache
from shutil import which

import pytest
from playwright.sync_api import expect, sync_playwright

from ebbtide.interfaces.mcp.server import Server

from support import ROOT, run_cli, wait_for
from support.web import debated, lived_in, serving, talked

QUIET = ("background-networking", "component-update", "sync", "quic", "gpu")
FEW_PROCESSES = ("--process-per-site", "--in-process-gpu", "--enable-features=NetworkServiceInProcess2")
MARKUP = "<img src=x onerror=alert(1)><b class=planted>\"'&amp;</b>"
PHONE = {"width": 375, "height": 700}
TOKEN = "a+token/for-home=0123456789"

# The page asks for news every 1.5 seconds, which the tests need not sit through.
QUICK_POLL = "{ const wait = setTimeout; window.setTimeout = (call, ms) => wait(call, ms === 1500 ? 250 : ms) }"
FALL_SILENT = "() => { fetch = () => new Promise(() => {}); sessionStorage.clear(); localStorage.clear() }"
OUT_OF_TAB_ORDER = """[...document.querySelectorAll("main *")]
    .filter((node) => (node.onclick || node.onchange || node.matches("a, summary")) && node.tabIndex < 0)
    .map((node) => node.outerHTML)"""
AXE_FAULTS = """axe.run({ preload: false, resultTypes: ["violations"] })
    .then(({ violations }) => violations.flatMap(({ id, nodes }) => nodes.map((node) => [id, node.html])))"""
AXE = ROOT / "tests/typescript/node_modules/axe-core/axe.min.js"

expect.set_options(timeout=20_000)


def give_up(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="module")
def browser():
    # The headless shell is the same engine without a browser's window, which is costly to open for each test.
    path = os.environ.get("EBBTIDE_TEST_CHROMIUM") or which("chromium-headless-shell") or which("chromium")
    if not path:
        give_up("needs Chromium: put `chromium-headless-shell` or `chromium` on PATH, or set EBBTIDE_TEST_CHROMIUM")
    with sync_playwright() as playwright:
        flags = [*(f"--disable-{name}" for name in QUIET), "--no-first-run", *FEW_PROCESSES]
        with playwright.chromium.launch(executable_path=path, args=flags) as launched:
            yield launched


@pytest.fixture(scope="module")
def tabs(browser):
    """One tab for the mouse and one for touch. Opening a tab costs more than most tests do."""

    @cache
    def tab(touch):
        context = browser.new_context(locale="en-US", timezone_id="UTC", has_touch=touch, is_mobile=touch)
        context.add_init_script(QUICK_POLL)
        return context.new_page()

    return tab


def leave(page, listeners):
    """The next test gets the tab as if it were new."""
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    page.evaluate(FALL_SILENT)
    page.unroute_all()
    page.context.set_offline(False)
    page.mouse.move(0, 0)


@pytest.fixture
def visit(tabs, memory, monkeypatch):
    """Serves the test's store and opens the page. `expected` has words of the console errors that the test provokes."""
    monkeypatch.setattr(Server, "add_tool", lambda *_, **__: None)  # the page calls none, and they are slow to build
    problems = []
    with ExitStack() as stack:

        def open_page(fragment="", *, width=1280, scheme="light", touch=False, expected=(), **options):
            url, page = stack.enter_context(serving(memory, **options)), tabs(touch)
            page.set_viewport_size(PHONE if touch else {"width": width, "height": 900})
            page.emulate_media(color_scheme=scheme)

            def logged(message):
                if message.type == "error" and not any(words in message.text for words in expected):
                    problems.append(message.text)

            listeners = {
                "console": logged,
                "pageerror": lambda error: problems.append(error),
                "dialog": lambda dialog: problems.append(dialog.message) or dialog.dismiss(),
                "request": lambda request: request.url.startswith(url) or problems.append(request.url),
            }
            if page.url.startswith(f"{url}/"):  # the same port again, where a new fragment alone would load nothing
                page.goto("about:blank")
            for event, listener in listeners.items():
                page.on(event, listener)
            stack.callback(leave, page, listeners)
            page.goto(f"{url}/#{fragment}")
            return page

        yield open_page
    assert problems == []


@pytest.fixture
def ids(memory, clock):
    return lived_in(memory, clock)


def press(within, name):
    """With a finger, where there is one."""
    target = within.get_by_role("button", name=name)
    target.tap() if target.page.viewport_size == PHONE else target.click()


def swipe(page, start, by):
    session, steps = page.context.new_cdp_session(page), 8
    for step in range(steps + 1):
        point = {"x": start[0] + by[0] * step / steps, "y": start[1] + by[1] * step / steps}
        session.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": [point]}
        )
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def middle(target):
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def conflicts(memory, clock, count, start=0, importance=0.5):
    """Pairs that contradict each other, and have nothing in common with other pairs."""
    for value in (1, 2):
        texts = (
            f"{' '.join(f'{word}{chr(97 + n % 26)}{chr(97 + n // 26)}' for word in 'bcdfghjk')} is {value}"
            for n in range(start, start + count)
        )
        memory.remember_many({"text": text, "importance": importance} for text in texts)
        clock.advance(hours=1)
    memory.consolidate(actors=["embedder", "merge"])


either_hand = pytest.mark.parametrize("touch", [False, True], ids=["mouse", "touch"])


def open_tab(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return
    pytest.fail(f"the Tab key never reached {target}")


def test_the_slider_shows_the_store_as_it_was(ids, visit):
    page = visit(f"id={ids.used}", expected=["status of 404"])
    expect(page.locator(".counts dd")).to_have_text(["4", "1", "1"])
    expect(page.locator(".tide .area")).to_have_count(3)
    page.get_by_role("slider").fill(str(ids.early))
    expect(page.locator(".counts dd")).to_have_text(["2", "0", "0"])
    expect(page.locator(".when")).to_contain_text("As it was on Jan 5, 2026")
    expect(page.locator(".hit .badge")).to_have_text(["Short-term", "Short-term"])
    expect(page.locator(".detail .badge")).to_have_text("Short-term")
    expect(page.locator(".history li")).to_have_count(1)
    expect(page.locator(".detail button")).to_have_count(0)
    page.get_by_role("slider").press("Home")
    expect(page.locator(".empty h2")).to_have_text(["Nothing yet at this position", "Not saved yet"])
    press(page, "Back to now")
    expect(page.locator(".hit")).to_have_count(6)
    expect(page.locator(".detail .badge")).to_have_text("Long-term")


def test_search_gives_reasons_obeys_filters_and_counts_no_use(memory, ids, visit):
    page, position = visit(), memory.position
    page.get_by_role("searchbox").fill("parking code")
    expect(page.locator(".hit").first).to_contain_text(re.compile(r"4417.*Found by.*words\s\d+%"))
    page.get_by_text("Filters").click()
    press(page, "Clear all")
    page.get_by_label("Tags").fill("infra")
    expect(page.locator(".hit-text")).to_have_text([re.compile("5433"), re.compile("5432")])
    page.get_by_label("To", exact=True).fill("2026-01-05")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_label("Tags").fill("")
    page.locator("[name=tier]").select_option("Long-term")
    expect(page.locator(".hit-text")).to_have_text(["Deploys go out on Tuesday mornings"])
    assert "parking" not in page.url
    assert memory.position == position


def test_long_lists_are_paged(memory, visit):
    for saved in memory.remember_many({"text": f"Note number {n}"} for n in range(40))[:10]:
        memory.forget(saved.id)
    page = visit()
    expect(page.locator(".hit")).to_have_count(25)
    press(page, "Next")
    expect(page.locator(".hit")).to_have_count(5)
    open_tab(page, "Activity")
    page.get_by_label("Every event").check()
    expect(page.locator(".entry")).to_have_count(30)
    press(page, "Older")
    expect(page.locator(".entry")).to_have_count(memory.position - 30)


def test_a_memory_shows_its_curve_history_and_links(ids, visit):
    page = visit(f"id={ids.used}")
    expect(page.locator("circle.use")).to_have_count(3)
    expect(page.locator(".energy-plot").locator(".promote, .zone, .urgent, .archive")).to_have_count(4)
    expect(page.locator(".legend")).to_contain_text("Archived below 0.05")
    expect(page.locator(".history")).to_contain_text("Promoted this memory to long-term: it was touched on 2 days")
    expect(page.locator(".history")).to_contain_text("Touched this memory (3 times).")
    expect(page.locator(".graph .edge")).to_have_count(1)
    page.get_by_role("link", name="depends on").click()
    expect(page.locator(".detail h2")).to_contain_text("5433")
    expect(page.locator(".edge.contradicts")).to_have_count(1)
    page.go_back()
    expect(page.locator(".detail h2")).to_contain_text("Deploys")


def test_the_feed_is_live_and_undoes(memory, ids, visit):
    page = visit("view=activity", expected=["status of 409"])
    press(page.locator(".entry", has_text="Archived"), "Undo")
    expect(page.locator(".entry.undone")).to_contain_text("parking code")
    assert memory.get(ids.stale).tier == "short_term"
    page.mouse.move(0, 0)  # new events wait while the list is pointed at or scrolled
    page.evaluate("scrollTo(0, 0)")
    memory.forget(ids.twin)
    expect(page.locator(".entry").first).to_contain_text(f"Forgot {ids.twin}")
    press(page.locator(".entry", has_text="Merged"), "Undo")
    expect(page.locator(".toast")).to_contain_text("(forgotten) depends on it; undo that first")


def test_a_review_marks_the_differing_words_and_each_verdict_is_undone(memory, ids, visit):
    before, page = memory.list("home"), visit("view=reviews")
    expect(page.locator("mark")).to_have_text(["5432", "5433"])
    older, newer = (side.bounding_box() for side in page.locator(".review").first.locator(".side").all())
    assert older["y"] == newer["y"]
    assert older["x"] + older["width"] < newer["x"]
    expect(page.locator("nav .pill")).to_have_text("2")  # with the fading one
    for label, has_worked in (
        ("The newer is right", lambda: memory.get(ids.old).superseded_by == ids.new),
        ("Merge", lambda: memory.get(ids.old).id == memory.get(ids.new).id),
        ("Let it fade", lambda: memory.get(ids.fading).uses == 0),
        ("Keep it fresh", lambda: memory.get(ids.fading).uses == 1),
    ):
        press(page, label)
        expect(page.locator(".review")).to_have_count(1)
        assert has_worked(), label
        press(page.locator(".toast"), "Undo")
        expect(page.locator(".toast")).to_contain_text("Undid")
        expect(page.locator(".review")).to_have_count(2)
        assert memory.list("home") == before


def test_forgetting_can_be_taken_back_and_erasing_is_off_by_default(memory, ids, visit):
    page = visit(f"id={ids.used}")
    expect(page.locator(".detail")).to_contain_text("--allow-erase")
    expect(page.get_by_role("button", name="Erase")).to_have_count(0)
    press(page, "Forget")
    expect(page.locator(".detail .badge")).to_have_text("Forgotten")
    expect(page.locator(".hit")).to_have_count(5)
    press(page, "Bring back")
    expect(page.locator(".hit")).to_have_count(6)
    assert memory.get(ids.used).status == "current"


def test_erasing_shows_a_preview_first(memory, ids, visit):
    page = visit(f"id={ids.twin}", allow_erase=True)
    press(page, "Erase…")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Erase 2 memories.*thirty days.*cannot reach"))
    page.keyboard.press("Enter")  # the focus starts on Cancel
    expect(page.locator("dialog")).to_have_count(0)
    assert memory.get(ids.twin).status == "current"
    press(page, "Erase…")
    press(page, "Erase for good")
    expect(page.locator(".detail h2")).to_have_text("Erased for good")
    expect(page.locator("body")).not_to_contain_text("thirty days")
    assert memory.get(ids.twin).status == "erased"


def test_a_read_only_page_offers_no_change(ids, visit):
    page = visit(f"id={ids.used}", read_only=True)
    expect(page.locator(".tools")).to_contain_text("Read-only")
    expect(page.locator(".history")).to_be_visible()
    expect(page.locator(".detail button")).to_have_count(0)
    for tab, drawn in (("Activity", ".entry"), ("Reviews", ".review")):
        open_tab(page, tab)
        expect(page.locator(drawn).first).to_be_visible()
        expect(page.locator("main").get_by_role("button")).to_have_count(0)


def test_ratings_and_debates_are_shown(ids, visit):
    page = visit()
    open_tab(page, "Agents")
    expect(page.locator("tbody tr")).to_have_text([re.compile("planner.*1,216"), re.compile("critic.*1,184")])
    expect(page.locator(".debate summary").last).to_contain_text("proved right")
    page.get_by_text("Which queue should carry the jobs?").last.click()
    expect(page.locator(".transcript").last).to_contain_text(re.compile("It scales further.*Votes.*The load is small"))


def test_the_keyboard_alone_is_enough(memory, ids, visit):
    page = visit("view=reviews")
    keys = page.keyboard
    tab_to(page, page.get_by_role("button", name="Keep both"))
    keys.press("Enter")
    expect(page.locator(".settled")).to_be_focused()
    keys.press("/")
    keys.type("noodle")
    expect(page.locator(".hit").first).to_contain_text(re.compile("noodle.*Found by"))
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(page.locator(".detail")).to_be_focused()
    tab_to(page, page.get_by_role("button", name="Forget"))
    keys.press("Space")
    tab_to(page, page.get_by_role("button", name="Bring back"))
    keys.press("Space")
    expect(page.locator(".hit").first).to_contain_text("noodle")
    keys.press("Escape")
    expect(page.locator(".hit").first).to_be_focused()
    tab_to(page, page.get_by_role("slider"))
    keys.press("ArrowLeft")
    expect(page.locator(".when")).to_contain_text(f"Position {memory.position - 1} of {memory.position}")


def test_markup_stays_text_everywhere_and_the_browser_refuses_to_parse_any(memory, visit):
    labels = dict.fromkeys(("scope", "context", "author", "source"), MARKUP)
    labels |= {"tags": [MARKUP], "entities": [MARKUP], "metadata": {MARKUP: MARKUP}}
    first, second = (memory.remember(f"{MARKUP} the server uses port {port}", **labels).id for port in (80, 81))
    memory.relate(first, second, "<b class=planted>")
    memory.consolidate()
    debate = memory.decisions.open(MARKUP, scope=MARKUP).id
    memory.decisions.argue(debate, MARKUP, MARKUP, position=MARKUP, role=MARKUP)
    memory.decisions.decide(debate, MARKUP, 0.5, reasoning_trace=[MARKUP])
    page = visit(f"id={first}", allow_erase=True, expected=["TrustedHTML"])

    def shown_as_text(*selectors):
        for selector in selectors:
            expect(page.locator(selector).first).to_contain_text(MARKUP)
        expect(page.locator(".planted, img[src=x]")).to_have_count(0)

    shown_as_text(".hit-text", ".hit .tag", ".hit .scope", ".hit .context", ".tools select")
    shown_as_text(".detail h2", ".facts", ".neighbour")
    press(page, "Erase…")
    shown_as_text("dialog")
    press(page, "Cancel")
    page.get_by_label("Scope", exact=True).select_option(MARKUP)
    for tab, selector in (("Activity", ".entry .quote"), ("Reviews", ".side"), ("Agents", "tbody")):
        open_tab(page, tab)
        shown_as_text(selector)
    page.locator(".debate summary").click()
    shown_as_text(".debate summary", ".transcript", ".course")
    outcome = page.evaluate("() => { try { document.body.innerHTML = '<b>x</b>' } catch (e) { return e.name } }")
    assert outcome == "TypeError"


def test_text_that_runs_from_right_to_left_begins_at_the_right(memory, visit):
    first, second = (memory.remember(f"{word} " * 30).id for word in ("שלום", "مرحبا"))
    memory.relate(first, second, "answers")
    page = visit(f"id={first}")
    gap = """(node) => {
        const range = new Range();
        range.setStart(node.firstChild, 0);
        range.setEnd(node.firstChild, 1);
        return Math.abs(node.parentNode.getBoundingClientRect().right - range.getBoundingClientRect().right);
    }"""
    for text in (".hit-text bdi", ".detail h2 bdi", ".neighbour > :last-child bdi"):
        assert page.locator(text).first.evaluate(gap) < 1, text


def test_the_page_asks_for_a_token_and_shows_only_its_scopes(memory, ids, visit):
    memory.remember("The safe's code is 9981", scope="vault")
    page = visit(tokens={TOKEN: ["home"]}, expected=["status of 401"], width=375)
    page.get_by_label("Token").fill("wrong ключ")
    press(page, "Open")
    expect(page.get_by_role("alert")).to_contain_text("did not accept")
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Open")
    expect(page.locator(".hit")).to_have_count(6)
    expect(page.locator(".tools option")).to_have_text(["All scopes", "home"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_token_in_the_fragment_is_used_and_leaves_the_address(ids, visit):
    page = visit(f"token={TOKEN}&id={ids.used}", tokens={TOKEN: ["home"]})
    expect(page.locator(".detail h2")).to_contain_text("Deploys")
    entries = page.evaluate("navigation.entries().map((entry) => entry.url)")
    assert [entry.partition("#")[2] for entry in entries] == [f"id={ids.used}"]
    page.reload()
    expect(page.locator(".hit")).to_have_count(6)


def test_an_empty_store_says_what_to_do_and_fills_by_itself(memory, visit):
    page = visit()
    expect(page.locator(".empty")).to_contain_text("ebbtide remember")
    expect(page.locator("nav a")).to_have_text(["Memories", "Activity", "Reviews", "Conversations"])
    for tab, advice in (("Activity", "ebbtide consolidate"), ("Reviews", "wait here for your verdict")):
        open_tab(page, tab)
        expect(page.locator(".empty")).to_contain_text(advice)
    open_tab(page, "Memories")
    memory.remember("The first one")
    expect(page.locator(".hit-text")).to_have_text(["The first one"])
    expect(page.locator(".counts dd")).to_have_text(["1", "0", "0"])


def test_the_page_says_when_the_server_is_gone_and_recovers(memory, visit):
    page = visit(expected=["ERR_INTERNET_DISCONNECTED"])
    where = page.locator(".empty").bounding_box()
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_be_visible()
    assert page.locator(".empty").bounding_box() == where
    memory.remember("Saved meanwhile")
    page.context.set_offline(False)
    expect(page.locator(".hit-text")).to_have_text(["Saved meanwhile"])
    expect(page.locator("#offline")).to_be_hidden()


def test_nothing_overflows_a_phone(memory, ids, visit):
    long = memory.remember("x" * 3000, scope="s" * 300, tags=["t" * 300], source="u" * 300).id
    memory.update(long, pinned=True)
    page = visit(width=375)
    places = {"": ".hit", f"id={long}": ".energy-plot svg", "view=activity": ".entry"}
    for fragment, selector in (places | {"view=reviews": ".review", "view=agents": ".course-plot svg"}).items():
        page.evaluate("fragment => location.hash = fragment", fragment)
        expect(page.locator(selector).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, fragment


def test_the_theme_follows_the_system_until_it_is_switched(visit):
    page = visit(scheme="dark")

    def is_light():
        colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return int(re.findall(r"\d+", colour)[0]) > 128

    assert not is_light()
    press(page, "light and dark")
    page.reload()
    assert wait_for(is_light)


def test_an_outdated_memory_is_marked_explained_and_restored(memory, visit):
    old = memory.remember("The team standup is at nine")
    new = memory.remember("The team standup moved to the afternoon, after lunch")
    memory.consolidate()
    page = visit(f"id={old.id}")
    expect(page.locator(".hit", has_text="Outdated")).to_contain_text("at nine")
    expect(page.locator(".chain")).to_contain_text("Outdated by the next one, 75% confident")
    press(page.locator(".chain"), "Strike out")
    expect(page.locator(".note.warning")).to_have_count(0)
    assert memory.get(old.id).outdated_by is None
    open_tab(page, "Activity")
    expect(page.locator(".entry.undone")).to_contain_text(f"{new.id} outdates {old.id}")


def test_an_expiry_is_shown_as_of_the_time_that_is_looked_at(memory, clock, visit):
    saved = memory.remember("The door code is 4471", expires=clock() + timedelta(days=1))
    clock.advance(days=2)
    memory.remember("The van is green")
    page = visit(f"id={saved.id}")
    expect(page.get_by_text("Expired Jan 6, 2026")).to_have_count(2)
    page.get_by_role("slider").fill(str(saved.position))
    expect(page.get_by_text("Expires Jan 6, 2026")).to_have_count(2)
    open_tab(page, "Activity")
    expect(page.locator(".entry")).to_contain_text("expires on 2026-01-06")


def test_each_verdict_on_a_doubtful_change_is_undone_in_one_step(memory, visit):
    memory.set_policy({"confidence": {"act_from": 0.8}})  # the wording rule is less sure than that
    old = memory.remember("The team standup is at nine")
    new = memory.remember("The team standup moved to the afternoon, after lunch")
    memory.consolidate()
    page = visit("view=reviews")
    for label, effect in (
        ("Mark older as outdated", (new.id, "current")),
        ("The older is right", (None, "superseded")),
    ):
        press(page, label)
        expect(page.get_by_text("Nothing to review")).to_be_visible()
        assert (memory.get(old.id).outdated_by, memory.get(new.id).status) == effect
        press(page.locator(".toast"), "Undo")
        expect(page.locator(".review")).to_have_count(1)


# Reviews


@either_hand
def test_either_side_can_be_the_right_one_and_undo_puts_all_back(memory, clock, visit, touch):
    labels = {"context": "ops", "tags": ["infra"], "source": "runbook.md", "author": "Ines"}
    texts = [f"The staging database listens on port {port} behind the proxy" for port in (5432, 5433)]
    first = memory.remember(texts[0], **labels).id
    clock.advance(days=1)
    second = memory.remember(texts[1]).id
    memory.consolidate()
    clock.advance(days=1)
    memory.remember(texts[0], **labels)  # said again, which makes it the newer
    before, page = memory.list(), visit("view=reviews", touch=touch)
    older, newer = (
        "Older.*Jan 6, 2026.*5433",
        "Newer.*Jan 7, 2026.*5432.*ops.*infra.*Ines.*runbook.md.*first said Jan 5",
    )
    expect(page.locator(".side")).to_have_text([re.compile(older), re.compile(newer)])
    expect(page.locator(".review")).to_contain_text("Asked because they are nearly identical but differ in a value.")
    for label, left in (
        ("The older is right", [second]),
        ("The newer is right", [first]),
        ("Keep both", [second, first]),
    ):
        press(page, label)
        expect(page.locator(".settled")).to_have_count(1)
        assert [record.id for record in memory.list()] == left
        press(page.locator(".settled"), "Undo")
        expect(page.locator(".review")).to_have_count(1)
        assert memory.list() == before


@either_hand
def test_no_card_moves_when_one_arrives_or_is_answered(memory, clock, visit, touch):
    conflicts(memory, clock, 3)
    page = visit("view=reviews", touch=touch)
    expect(page.locator(".review")).to_have_count(3)
    where = "cards => cards.slice(0, 3).map((card) => [card.dataset.key, card.offsetTop, card.offsetHeight])"
    before = page.locator(".card").evaluate_all(where)
    conflicts(memory, clock, 1, start=3, importance=1.0)  # worth more, so first in the queue
    expect(page.locator(".review")).to_have_count(4)
    memory.resolve(before[1][0], "dismiss")
    press(page.locator(".review").first, "Keep both")
    expect(page.locator(".outcome")).to_have_text(["Kept both.", "This no longer waits for a verdict.", "", ""])
    assert page.locator(".card").evaluate_all(where) == before
    expect(page.locator(".card").nth(1).get_by_role("button")).to_have_count(0)
    press(page, "Clear answered")
    expect(page.locator(".card")).to_have_count(2)


@either_hand
def test_sixty_reviews_take_one_verdict_and_one_undo(memory, clock, visit, touch):
    conflicts(memory, clock, 60)
    page = visit("view=reviews", touch=touch)
    expect(page.locator(".review")).to_have_count(60)
    bar = page.locator(".bulk")
    bar.get_by_label("Select all").check()
    page.locator(".review input").first.uncheck()
    page.reload()
    bar.get_by_label("Verdict for the selected").select_option(label="The older is right (59)")
    press(bar, "Apply")
    expect(page.locator(".card")).to_have_count(1)
    expect(bar).to_be_focused()  # Apply has nothing left to do
    assert [record.text[-1] for record in memory.list(status="superseded")] == ["2"] * 59
    press(page.locator(".toast"), "Undo")
    expect(page.locator(".review")).to_have_count(60)
    assert memory.stats().memories == 120


def test_keys_move_select_answer_and_undo(memory, clock, visit):
    conflicts(memory, clock, 4)
    page = visit("view=reviews")
    expect(page.locator(".review")).to_have_count(4)
    for keys, left in (("jo", 3), ("n", 2), ("u", 3), ("xjxb", 1)):
        page.keyboard.type(keys)
        expect(page.locator(".review")).to_have_count(left)
    given = [event.details["verdict"] for event in memory.events(kind="answered") if not event.undone_at]
    assert given == ["keep_older", "keep", "keep"]
    open_tab(page, "Activity")
    expect(page.get_by_text("was answered: the older is right")).to_have_count(1)


def test_looking_at_a_memory_and_coming_back_keeps_the_place_in_the_queue(memory, clock, visit):
    conflicts(memory, clock, 4)
    page = visit("view=reviews", touch=True)
    link = page.locator(".review").nth(3).get_by_role("link").first
    link.scroll_into_view_if_needed()
    where = link.bounding_box()
    link.tap()
    expect(page.locator(".detail")).to_be_focused()
    expect(page.get_by_role("button", name="Forget")).to_be_in_viewport()
    page.go_back()
    expect(link).to_be_focused()
    assert link.bounding_box() == where
    link.tap()
    memory.update(page.locator(".detail code").first.inner_text(), pinned=True)
    memory.consolidate(actors="promote")
    page.go_back()
    expect(page.locator(".card").nth(3)).to_contain_text("Long-term")


def test_a_card_that_was_answered_does_not_go_on_quoting_an_erased_memory(memory, ids, visit):
    page = visit("view=reviews")
    press(page, "Keep both")
    press(page, "Let it fade")
    expect(page.locator(".settled")).to_contain_text(["5432", "noodle"])
    memory.erase(ids.old)
    expect(page.locator("main")).not_to_contain_text("5432")
    expect(page.locator(".settled")).to_contain_text("noodle")  # the others stay


# Memories


@either_hand
def test_a_memory_is_added_edited_pinned_and_given_an_expiry(memory, visit, touch):
    page = visit(touch=touch, scope="home")
    dialog = page.get_by_role("dialog")
    press(page, "Add a memory")
    dialog.get_by_label("Text", exact=True).fill("The van is green")
    dialog.get_by_label("Tags").fill("#Fleet, paint")
    press(dialog, "Save")
    press(page, "Edit…")
    dialog.locator("textarea").fill("The van is blue")
    press(dialog, "Save")
    expect(page.locator(".chain .quote")).to_have_text(["The van is green", "The van is blue"])
    press(page, "Pin")
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    press(page, "Set expiry…")
    dialog.get_by_label("Expires").fill("2099-03-01T12:30")
    press(dialog, "Save")
    expect(page.locator(".detail")).to_contain_text("Expires Mar 1, 2099")
    (saved,) = memory.list("home")
    assert (saved.text, saved.tags, saved.pinned) == ("The van is blue", ("Fleet", "paint"), True)
    assert saved.expires.isoformat() == "2099-03-01T12:30:00+00:00"
    press(page, "Set expiry…")
    press(dialog, "Clear the expiry")
    press(dialog, "Save")
    expect(page.locator(".detail > header")).not_to_contain_text("Expires")
    assert memory.get(saved.id).expires is None


def test_an_edit_does_not_overwrite_a_change_unseen_and_keeps_what_was_typed(memory, visit):
    id = memory.remember("The van is green", tags=["a, b"]).id
    page = visit(f"id={id}", expected=["status of 409"])
    press(page, "Edit…")
    page.locator("textarea").fill("The van is blue")
    memory.update(id, text="The van is red")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("now says “The van is red”")
    press(page, "Save")
    expect(page.locator(".detail h2")).to_have_text("The van is blue")
    assert memory.get(id).tags == ("a, b",)


@either_hand
def test_a_fact_is_one_dated_chain_whose_links_can_be_struck_out(memory, clock, visit, touch):
    first = memory.remember("The team standup is at eight").id
    clock.advance(days=1)
    second = memory.remember("The team standup is at nine", supersedes=first).id
    clock.advance(days=1)
    memory.remember("The team standup moved to the afternoon, after lunch")
    memory.consolidate()
    page = visit(f"id={second}", touch=touch)
    steps = ("Jan 5.*eight.*Superseded by the next", "Jan 6.*nine.*Outdated by the next", "Jan 7.*Holds.*afternoon")
    expect(page.locator(".chain li")).to_have_text([re.compile(step) for step in steps])
    press(page.locator(".chain li").first, "Strike out")
    expect(page.locator(".chain li")).to_have_count(2)
    assert memory.get(first).status == "current"


def test_search_finds_by_id_and_among_the_forgotten(memory, ids, visit):
    memory.forget(ids.stale)
    page = visit()
    page.get_by_role("searchbox").fill(f" {ids.stale.upper()} ")
    expect(page.locator(".hit")).to_have_text([re.compile("4417.*Forgotten")])
    page.get_by_role("searchbox").fill("parking code")
    press(page, "Search among forgotten memories")
    expect(page.locator(".hit")).to_have_text([re.compile("4417.*Forgotten.*Found by")])


@either_hand
def test_a_date_can_be_gone_to(ids, visit, touch):
    page = visit(touch=touch)
    expect(page.locator(".hit")).to_have_count(6)
    for day, shown, count in (
        ("2026-01-07", "As it was on Jan 7", 2),
        ("2001-01-01", "Position 1 ", 0),
        ("2030-01-01", "Now", 6),
    ):
        page.get_by_label("Date to go to").fill(day)
        press(page, "Go to date")
        expect(page.locator(".when")).to_contain_text(shown)
        expect(page.locator(".hit")).to_have_count(count)


def test_filters_and_selection_survive_a_reload_and_a_redraw(memory, visit):
    wanted = {"scope": "project:/srv/shop", "tags": ["Infra"], "source": "wiki", "author": "Ines"}
    id = memory.remember("The proxy is on port 81", **wanted).id
    for name, other in {"scope": "default", "tags": ["other"], "source": "mail", "author": "Omar"}.items():
        memory.remember(f"The proxy with another {name}", **wanted | {name: other})
    page = visit()
    page.get_by_text("Filters").click()
    page.get_by_label("Project").select_option(label="shop (project:/srv/shop)")
    for label, typed in (("Search memories", "proxy"), ("Tags", "#infra"), ("Source", "wiki "), ("Author", "ines")):
        page.get_by_label(label).fill(typed)
    expect(page.locator(".hit-text")).to_have_text(["The proxy is on port 81"])
    page.locator(".hit").click()
    page.reload()
    expect(page.locator(".hit[aria-current=true]")).to_contain_text("port 81")
    expect(page.locator(".hit")).to_have_count(1)
    expect(page.get_by_label("Tags")).to_have_value("#infra")
    page.locator(".detail h2").select_text()
    memory.touch(id)
    expect(page.locator(".history")).to_contain_text("Touched")
    assert page.evaluate("String(getSelection())").strip() == "The proxy is on port 81"
    assert "proxy" not in page.url


@either_hand
def test_a_double_click_on_forget_forgets(memory, ids, visit, touch):
    page = visit(f"id={ids.used}", touch=touch)
    forget = page.get_by_role("button", name="Forget")
    forget.scroll_into_view_if_needed()
    place, hit = middle(forget), page.touchscreen.tap if touch else page.mouse.click
    hit(*place)
    expect(page.get_by_role("button", name="Bring back")).to_be_visible()
    hit(*place)  # as slow a second click as there can be
    expect(forget).to_be_disabled()
    assert page.evaluate("([x, y]) => document.elementFromPoint(x, y).textContent", place) == "Forget"
    assert memory.get(ids.used).status == "forgotten"


def test_a_finger_that_scrolls_over_the_chart_stays_in_the_present(ids, visit):
    page = visit(touch=True)
    expect(page.locator(".hit")).to_have_count(6)
    page.evaluate("""new MutationObserver(() => (window.travelled ||= !!document.querySelector(".past")))
        .observe(document.body, { subtree: true, attributes: true })""")
    for part in (".tide-plot", "[type=range]"):
        swipe(page, middle(page.locator(part)), (6, -120))
        wait_for(lambda: page.evaluate("scrollY"))
        expect(page.locator(".when")).to_contain_text("Now")
        assert part != ".tide-plot" or not page.evaluate("window.travelled")
        page.reload()
        expect(page.locator(".hit")).to_have_count(6)
        page.evaluate("scrollTo(0, 0)")
        swipe(page, middle(page.locator(part)), (-80, 4))
        page.wait_for_url(re.compile("position="))
        expect(page.locator(".when")).to_contain_text("As it was on")
        page.evaluate("location.hash = ''")
        expect(page.locator(".when")).to_contain_text("Now")


def test_a_mouse_travels_only_by_a_drag_that_begins_on_the_chart(ids, visit):
    page = visit()
    expect(page.locator(".hit")).to_have_count(6)
    now, chart = page.get_by_role("slider").input_value(), middle(page.locator(".tide-plot"))
    for start, travels in ((middle(page.locator(".counts")), False), (chart, True)):
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(chart[0] - 50, chart[1])
        page.mouse.up()
        assert (page.get_by_role("slider").input_value() != now) == travels


def test_a_panel_has_no_live_buttons_for_a_memory_that_has_changed_or_gone(memory, ids, visit):
    page = visit(f"id={ids.used}", expected=["status of 409"])
    expect(page.locator(".detail h2")).to_contain_text("Deploys")
    held = []
    page.route("**/api/memory?*", lambda route: held.append(route))
    memory.update(ids.used, text="Deploys go out on Fridays")
    press(page, "Forget")
    expect(page.locator(".toast")).to_contain_text("has changed since it was shown")
    page.locator(".hit", has_text="noodle").click()
    expect(page.locator(".detail > header")).to_have_js_property("inert", True)
    page.unroute("**/api/memory?*")
    expect(page.locator(".detail h2")).to_contain_text("noodle")
    memory.erase(ids.fading)
    expect(page.locator(".detail h2")).to_have_text("Erased for good")
    expect(page.locator(".detail button")).to_have_count(0)
    assert memory.get(ids.used).status == "current"


def test_a_merged_memory_has_its_own_graph_and_energy(memory, clock, ids, visit):
    (twin,) = memory.list("home", status="merged")
    survivor = memory.get(twin.id)
    for _ in range(2):
        clock.advance(days=1)
        memory.touch(survivor.id)
    page = visit(f"id={survivor.id}")
    expect(page.locator(".neighbour", has_text="merged")).to_contain_text(twin.text)
    expect(page.locator(".energy-plot circle.use")).to_have_count(2)
    page.locator(".neighbour", has_text="merged").click()
    expect(page.locator(".detail > header")).to_contain_text(re.compile(f"{twin.text}.*Merged into {survivor.id}"))
    expect(page.locator(".neighbour")).to_contain_text([survivor.text])
    expect(page.locator(".energy-plot")).to_contain_text("merged")
    expect(page.locator(".energy-plot circle.use")).to_have_count(0)
    expect(page.locator(".detail .buttons button:enabled")).to_have_count(0)


def test_the_erase_preview_has_every_text_and_the_past_is_still_embedded(memory, ids, visit):
    memory.update(ids.twin, text="Backups are kept for ninety days")
    memory.settle()
    past, page = memory.position, visit(f"id={ids.twin}", allow_erase=True, touch=True)
    press(page, "Erase…")
    for text in ("ninety days", "Backups are kept for thirty days", "backups are kept for thirty days."):
        expect(page.locator(".doomed")).to_contain_text(text)
    press(page, "Erase for good")
    expect(page.locator(".detail h2")).to_have_text("Erased for good")
    for fragment in ("", f"position={past}"):
        page.evaluate("fragment => location.hash = fragment", fragment)
        with page.expect_response(re.compile(f"q=staging{len(fragment)}.*{fragment}")) as answer:
            page.get_by_role("searchbox").fill(f"staging{len(fragment)} database")
        assert answer.value.json()["memories"] and answer.value.json()["notice"] is None


def test_the_hint_on_an_empty_page_saves_to_this_store_and_scope(memory, visit):
    page = visit(scope="Ana's notes")
    program, *arguments = shlex.split(page.locator(".empty pre").inner_text())
    assert (program, arguments[-4:]) == ("ebbtide", ["--store", str(memory.path), "--scope", "Ana's notes"])
    run_cli(*arguments, env=os.environ | {"EBBTIDE_EMBEDDER": "none"})
    expect(page.locator(".hit-text")).to_contain_text(["staging database"])


def test_a_line_of_a_note_is_shown_among_its_neighbours(memory, visit):
    for line in ("Open the red valve first", "The reset code is 7714", "Then wait ten minutes"):
        memory.remember(line, source="boiler.md", context="Boiler")
    page = visit()
    page.get_by_role("searchbox").fill("reset code")
    expect(page.locator(".around").first).to_contain_text("red valve")
    page.locator(".hit").first.click()
    expect(page.locator("[data-key='In its note'] .quote")).to_contain_text(["red valve", "7714", "ten minutes"])


# Activity, conversations and agents


def test_activity_quotes_the_text_of_the_time_and_holds_still_under_a_finger(memory, visit):
    id = memory.remember("The van is green").id
    memory.update(id, text="The van is blue")
    page = visit("view=activity", touch=True)
    page.get_by_label("Every event").tap()
    expect(page.locator(".entry a.quote")).to_have_text(["The van is blue", "The van is green"])
    memory.update(id, text="The van is red")
    expect(page.get_by_role("button", name="Show 1 new event")).to_be_visible()
    expect(page.locator(".entry a.quote")).to_have_count(2)
    press(page, "Show 1 new event")
    expect(page.locator(".entry a.quote")).to_have_text(["The van is red", "The van is blue", "The van is green"])
    page.reload()
    expect(page.get_by_label("Every event")).to_be_checked()


@either_hand
def test_a_conversation_shows_what_was_captured_and_what_it_was_given_then(memory, visit, touch):
    talk = talked(memory)
    memory.update(talk.fact, text="The payments sandbox listens on port 9000")
    page = visit("view=conversations", touch=touch)
    expect(page.locator(".hit")).to_contain_text(
        re.compile("Which port.*claude-code.*2 turns captured.*2 memories given")
    )
    page.locator(".hit").click()
    steps = (
        "as its brief.*linter",
        "from the user.*Which port",
        "for the prompt.*7443.*Reworded since",
        "from the assistant",
    )
    expect(page.locator(".steps > li")).to_have_text([re.compile(step) for step in steps])
    page.get_by_role("link", name="listens on port 7443").click()
    page.locator(".history").get_by_role("link", name="Open the conversation").click()
    expect(page.locator(".steps > li")).to_have_count(4)


@either_hand
def test_a_ratings_course_has_the_debate_behind_each_step(memory, visit, touch):
    debated(memory)
    page = visit("view=agents", touch=touch)
    press(page, "planner")
    steps = (
        "±0.0 to 1,199.*nobody on the other side",
        "−17.5 to 1,199.*Wrong.*against critic",
        r"\+16.0 to 1,216.*Right",
    )
    expect(page.locator(".moved")).to_have_text([re.compile(step) for step in steps])
    expect(page.locator(".course-plot circle")).to_have_count(3)
    page.locator(".moved").nth(1).click()
    expect(page.locator(".course details[open]")).to_contain_text("On Which cache? I say A.")


def test_signing_out_leaves_no_scope_or_search_even_behind_the_back_button(memory, ids, visit):
    memory.remember("Plans for the quarter", scope="work")
    page = visit(f"token={TOKEN}&scope=home", tokens={TOKEN: ["home", "work"]}, expected=["status of 401"])
    page.get_by_role("searchbox").fill("parking")
    open_tab(page, "Activity")
    press(page, "Sign out")
    page.get_by_label("Token").fill(TOKEN)
    assert not re.search("home|parking", page.url + page.evaluate("JSON.stringify(sessionStorage)"))
    press(page, "Open")
    expect(page.locator(".hit")).to_have_count(7)
    page.go_back()
    expect(page).not_to_have_url(re.compile("home"))
    expect(page.get_by_label("Scope", exact=True)).to_have_value("")


def test_typing_that_is_noticed_only_after_signing_out_is_not_kept(memory, ids, visit):
    page = visit(f"token={TOKEN}", tokens={TOKEN: ["home"]}, expected=["status of 401"])
    page.get_by_role("searchbox").fill("parking")
    sign_out = page.get_by_role("button", name="Sign out").element_handle()
    late = "(box, out) => { out.click(); box.dispatchEvent(new Event('input', { bubbles: true })) }"
    page.get_by_role("searchbox").evaluate(late, sign_out)
    expect(page.get_by_label("Token")).to_be_visible()
    assert "parking" not in page.evaluate("JSON.stringify(sessionStorage)")


# Accessibility


@pytest.mark.parametrize(("scheme", "touch"), [("light", False), ("dark", True)])
def test_axe_finds_nothing_and_tab_reaches_every_control(memory, ids, visit, scheme, touch):
    if not AXE.is_file():
        give_up("needs axe-core: run `npm install` in tests/typescript")
    talked(memory)
    memory.update(ids.used, text="Deploys go out on Fridays")
    page, faults = visit(f"id={ids.used}", scheme=scheme, touch=touch, allow_erase=True), []
    page.evaluate(AXE.read_text("utf-8"))

    def check(drawn):
        expect(page.locator(drawn).first).to_be_visible()
        expect(page.locator("[aria-busy]")).to_have_count(0)
        faults.extend((drawn, rule, html[:120]) for rule, html in page.evaluate(AXE_FAULTS))
        faults.extend((drawn, "no key reaches it", html[:120]) for html in page.evaluate(OUT_OF_TAB_ORDER))

    check(".energy-plot svg")
    for opener in ("Edit…", "Erase…"):
        press(page, opener)
        check("dialog")
        press(page, "Cancel")
    page.get_by_role("link", name="Close").click()
    page.get_by_text("Filters").click()
    check(".filters")
    for tab, drawn in (("Activity", ".entry"), ("Agents", ".course-plot svg"), ("Conversations", ".talks .hit")):
        open_tab(page, tab)
        if tab == "Conversations":
            page.locator(drawn).click()
        check(".steps" if tab == "Conversations" else drawn)
    open_tab(page, "Reviews")
    press(page, "Keep it fresh")
    check(".settled")
    assert faults == []
