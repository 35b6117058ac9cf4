"""The documents in a real browser, which has no network."""

import os
import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

import auditor
from tests.report.audits import odd_audit, wide_audit
from tests.report.tools import require

PHONE, DESK = 400, 1280
DOCUMENTS = ["odd/dossier.html", "wide/dossier.html", "wide/model-card.html", "odd/diff.html"]
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll("figure text")].map(text => {
    const {a, b} = text.getScreenCTM();
    return Math.hypot(a, b) * parseFloat(getComputedStyle(text).fontSize);
}))"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    require(chromium, "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture(scope="module")
def folder(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    odd_audit().save(folder / "odd", "html")
    wide_audit().save(folder / "wide", "html")
    auditor.diff(odd_audit(seed=1), odd_audit()).save(folder / "odd", "html")
    return folder


def new_page(browser, width, **options):
    return browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)


def test_a_finding_leads_to_its_evidence_offline_and_without_scripts(browser, folder):
    address, requests = (folder / "odd/dossier.html").as_uri(), []
    page = new_page(browser, PHONE, java_script_enabled=False)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    place, finding = next(each for each in enumerate(odd_audit().record.findings, 1) if each[1].group)
    page.locator("#summary").get_by_role("link", name=finding.title).click()
    card = page.locator(f"#finding-{place}")
    expect(card).to_be_in_viewport()
    expect(card).to_contain_text("What to do")
    card.get_by_role("link", name="See the evidence").click()
    target = page.url.partition("#")[2]
    assert target in ("subgroups", f"evidence-{finding.code}")
    assert 0 <= page.locator(f"#{target}").bounding_box()["y"] < 100 and requests == [address]


@pytest.mark.parametrize(("name", "width"), [*((name, PHONE) for name in DOCUMENTS), (DOCUMENTS[0], DESK)])
def test_it_fits_the_screen_and_is_accessible(browser, folder, name, width):
    page = new_page(browser, width)
    page.goto((folder / name).as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(SMALLEST_TEXT) >= 8.5
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in serious] == []
    page.close()


def test_a_summary_styles_nothing_else_in_a_notebook(browser):
    page = new_page(browser, DESK)
    outside = '<div id="own"><h2 class="bad">a</h2><p class="note">b</p><table><tr><td>c</td></tr></table></div>'
    styles = """[...document.querySelectorAll("html, #own, #own *")].map(element => {
        const style = getComputedStyle(element);
        return [style.color, style.font, style.margin, style.padding, style.background, style.border].join();
    })"""
    page.set_content(outside)
    before = page.evaluate(styles)
    page.set_content(outside + odd_audit()._repr_html_() + auditor.diff(odd_audit(seed=1), odd_audit())._repr_html_())
    assert page.evaluate(styles) == before
    expect(page.locator(".auditor-summary h2.bad").first).to_have_css("color", "rgb(179, 38, 30)")
