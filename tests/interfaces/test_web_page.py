"""The page in a real Chromium. Any script error, policy violation or request to another origin fails the test."""

import os
import re
import shutil
from contextlib import ExitStack
from datetime import timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

from support import wait_for
from support.web import lived_in, serving

QUIET = ("background-networking", "component-update", "sync", "quic")
MARKUP = "<img src=x onerror=alert(1)><b class=planted>\"'&amp;</b>"
TOKEN = "a+token/for-home=0123456789"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("EBBTIDE_TEST_CHROMIUM") or shutil.which("chromium")
    if not path:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs Chromium: put `chromium` on PATH, or set EBBTIDE_TEST_CHROMIUM")
    with sync_playwright() as playwright:
        flags = [*(f"--disable-{name}" for name in QUIET), "--no-first-run"]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def visit(browser, memory):
    """Serves the test's store and opens the page. `expected` has words of the console errors that the test provokes."""
    problems = []
    with ExitStack() as stack:

        def open_page(fragment="", *, width=1280, scheme="light", expected=(), **options):
            url = stack.enter_context(serving(memory, **options))
            size = {"width": width, "height": 900}
            context = browser.new_context(viewport=size, color_scheme=scheme, locale="en-US", timezone_id="UTC")
            stack.callback(context.close)
            page = context.new_page()

            def logged(message):
                if message.type == "error" and not any(words in message.text for words in expected):
                    problems.append(message.text)

            page.on("console", logged)
            page.on("pageerror", problems.append)
            page.on("dialog", lambda dialog: problems.append(dialog.message) or dialog.dismiss())
            page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
            page.goto(f"{url}/#{fragment}")
            return page

        yield open_page
    assert problems == []


@pytest.fixture
def ids(memory, clock):
    return lived_in(memory, clock)


def press(within, name):
    within.get_by_role("button", name=name).click()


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
    expect(page.locator(".empty h3")).to_have_text(["Nothing yet at this position", "Not saved yet"])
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


def test_a_hit_shows_its_context(memory, visit):
    memory.remember("The code is 7714", context="Boiler > <b>Service</b>")
    expect(visit().locator(".meta .context")).to_have_text("Boiler > <b>Service</b>")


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
    memory.forget(ids.twin)
    expect(page.locator(".entry").first).to_contain_text(f"Forgot {ids.twin}")
    press(page.locator(".entry", has_text="Merged"), "Undo")
    expect(page.locator(".toast")).to_contain_text("(forgotten) depends on it; undo that first")


def test_a_review_marks_the_differing_words_and_takes_a_verdict(memory, ids, visit):
    page = visit("view=reviews")
    expect(page.locator("mark")).to_have_text(["5432", "5433"])
    older, newer = (side.bounding_box() for side in page.locator(".review").first.locator(".side").all())
    assert older["y"] == newer["y"]
    assert older["x"] + older["width"] < newer["x"]
    expect(page.locator("nav .pill")).to_have_text("1")
    press(page, "Newer replaces older")
    expect(page.locator(".review")).to_have_count(1)
    assert memory.get(ids.old).superseded_by == ids.new
    press(page.locator(".toast"), "Undo")
    expect(page.locator(".toast")).to_contain_text("Undid")
    assert memory.get(ids.old).status == "current"
    expect(page.locator(".review")).to_have_count(2)
    press(page, "Keep it fresh")
    expect(page.locator(".review")).to_have_count(1)
    assert memory.get(ids.fading).uses == 1
    press(page.locator(".toast"), "Undo")
    expect(page.locator(".review")).to_have_count(2)
    assert memory.get(ids.fading).uses == 0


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
    expect(page.locator(".debate summary")).to_contain_text("Proved right")
    page.get_by_text("Which queue should carry the jobs?").click()
    expect(page.locator(".transcript")).to_contain_text(re.compile("It scales further.*Votes.*The load is small"))


def test_the_keyboard_alone_is_enough(memory, ids, visit):
    page = visit("view=reviews")
    keys = page.keyboard
    tab_to(page, page.get_by_role("button", name="Keep both"))
    keys.press("Enter")
    expect(page.locator(".review", has_text="fading")).to_be_focused()
    keys.press("/")
    keys.type("noodle")
    expect(page.locator(".hit").first).to_contain_text(re.compile("noodle.*Found by"))
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(page.locator(".detail")).to_be_focused()
    tab_to(page, page.get_by_role("button", name="Forget"))
    keys.press("Space")
    expect(page.get_by_role("button", name="Bring back")).to_be_focused()
    keys.press("Space")
    expect(page.locator(".hit").first).to_contain_text("noodle")
    keys.press("Escape")
    expect(page.locator(".hit").first).to_be_focused()
    tab_to(page, page.get_by_role("slider"))
    keys.press("ArrowLeft")
    expect(page.locator(".when")).to_contain_text(f"Position {memory.position - 1} of {memory.position}")


def test_markup_stays_text_everywhere(memory, visit):
    labels = dict.fromkeys(("scope", "context", "author", "source"), MARKUP)
    labels |= {"tags": [MARKUP], "entities": [MARKUP], "metadata": {MARKUP: MARKUP}}
    first, second = (memory.remember(f"{MARKUP} the server uses port {port}", **labels).id for port in (80, 81))
    memory.relate(first, second, "<b class=planted>")
    memory.consolidate()
    debate = memory.decisions.open(MARKUP, scope=MARKUP).id
    memory.decisions.argue(debate, MARKUP, MARKUP, position=MARKUP, role=MARKUP)
    memory.decisions.decide(debate, MARKUP, 0.5, reasoning_trace=[MARKUP])
    page = visit(f"id={first}", allow_erase=True)

    def shown_as_text(*selectors):
        for selector in selectors:
            expect(page.locator(selector).first).to_contain_text(MARKUP)
        expect(page.locator(".planted, img[src=x]")).to_have_count(0)

    shown_as_text(".hit-text", ".hit .tag", ".hit .scope", ".detail h2", ".facts", ".neighbour", ".tools select")
    press(page, "Erase…")
    shown_as_text("dialog")
    press(page, "Cancel")
    page.get_by_label("Scope", exact=True).select_option(MARKUP)
    for tab, selector in (("Activity", ".entry .quote"), ("Reviews", ".side"), ("Agents", "tbody")):
        open_tab(page, tab)
        shown_as_text(selector)
    page.locator(".debate summary").click()
    shown_as_text(".debate summary", ".transcript")


def test_the_browser_itself_refuses_to_parse_text_as_markup(visit):
    page = visit(expected=["TrustedHTML"])
    outcome = page.evaluate("() => { try { document.body.innerHTML = '<b>x</b>' } catch (e) { return e.name } }")
    assert outcome == "TypeError"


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
    expect(page.locator("nav a")).to_have_text(["Memories", "Activity", "Reviews"])
    for tab, advice in (("Activity", "ebbtide consolidate"), ("Reviews", "wait here for your verdict")):
        open_tab(page, tab)
        expect(page.locator(".empty")).to_contain_text(advice)
    open_tab(page, "Memories")
    memory.remember("The first one")
    expect(page.locator(".hit-text")).to_have_text(["The first one"])
    expect(page.locator(".counts dd")).to_have_text(["1", "0", "0"])


def test_the_page_says_when_the_server_is_gone_and_recovers(memory, visit):
    page = visit(expected=["ERR_INTERNET_DISCONNECTED"])
    expect(page.locator(".empty")).to_be_visible()
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_be_visible()
    memory.remember("Saved meanwhile")
    page.context.set_offline(False)
    expect(page.locator(".hit-text")).to_have_text(["Saved meanwhile"])
    expect(page.locator("#offline")).to_be_hidden()


def test_nothing_overflows_a_phone(memory, ids, visit):
    long = memory.remember("x" * 3000, scope="s" * 300, tags=["t" * 300], source="u" * 300).id
    memory.update(long, pinned=True)
    page = visit(width=375)
    places = {"": ".hit", f"id={long}": ".energy-plot svg", "view=activity": ".entry"}
    for fragment, selector in (places | {"view=reviews": ".review", "view=agents": ".debate"}).items():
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
    expect(page.locator(".finding")).to_contain_text(f"Outdated by {new.id}, 75% confident.")
    press(page.locator(".finding"), "Undo")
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
        ("Older replaces newer", (None, "superseded")),
    ):
        press(page, label)
        expect(page.get_by_text("Nothing to review")).to_be_visible()
        assert (memory.get(old.id).outdated_by, memory.get(new.id).status) == effect
        press(page.locator(".toast"), "Undo")
        expect(page.locator(".review")).to_have_count(1)
