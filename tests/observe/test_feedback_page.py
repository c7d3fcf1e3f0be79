"""The morning after, in a browser: from an alert's link to a verdict, and across a restart."""

import json
import re

from tests.state.kafka.scene import Scene
from tests.support.command import free_port, monitor, wait_for
from tests.support.live_page import Followed, Plant
from tests.support.observing import Client
from tests.support.services import alertmanager, fetch, firing_in

MARKUP = '<img src=x onerror="document.title=1"> & #1'
TOKEN = "a-token-of-some-length"


def press(page, name, within="body"):
    page.locator(within).get_by_role("button", name=name).first.click()


def test_a_link_a_verdict_and_a_restart(page, expect, tmp_path, receiver):
    plant = Plant(MARKUP, "fan")
    with alertmanager(tmp_path / "alertmanager", receiver, speed=1) as router:
        settings = {"alertmanager": router, "stale_after": "never", "timezone": "Asia/Tokyo"}
        run = Followed(tmp_path, **settings, rules=[{"match": "<*", "max": 75}])
        with run:
            run.feed(plant(100) + plant(1, {MARKUP: 15}) + plant(400))
            (link,) = wait_for(lambda: [each["generatorURL"] for each in firing_in(router)])
            fired, _ = run.alerts(2)
            assert link == f"{run.url}#incident={fired['id']}"

            page.goto(link)
            expect(page.locator("#chosen")).to_have_text(MARKUP)
            expect(page.locator("#chosen-state")).to_have_text("recovered")
            expect(page.locator("#why")).to_contain_text("above the threshold of 23.93")
            expect(page.locator("#chart .alerted")).to_have_count(1)
            expect(page.locator("#chart text.limit")).to_have_text("limit 75")
            expect(page.locator("#value")).to_have_text(f"{fired['value']:.3g}")
            expect(page.locator(".incident")).to_contain_text(re.compile("10:40:00.*10:40 JST"))
            press(page, "False alarm")
            expect(page.locator("#given li")).to_contain_text([f"false alarm{MARKUP}"])
            assert page.locator("main img").count() == 0 and page.problems == []

        expect(page.locator("#status")).to_have_text("Disconnected")
        with run:
            page.reload()
            expect(page.locator("#chosen-verdict")).to_have_text("false alarm")
            expect(page.locator("#chart .alerted")).to_have_count(1)
            run.feed(plant(1, {MARKUP: 15}) + plant(40) + plant(1, {MARKUP: -200}) + plant(40))
            assert run.alerts(4)[2]["value"] < 0
            expect(page.locator(".incident")).to_have_count(2)

            press(page, "Undo")
            expect(page.locator("#feedback")).to_be_hidden()
            run.feed(plant(1, {MARKUP: 15}) + plant(40))
            expect(page.locator(".incident")).to_have_count(3)


def test_mute_accept_reset_and_a_miss(page, expect, tmp_path):
    plant, moved = Plant("pump", "fan"), {"pump": 20, "fan": 20}
    with Followed(tmp_path, timezone="Europe/Berlin") as run:
        run.feed(plant(100) + plant(30, moved))
        ids = {alert["series"]: alert["id"] for alert in run.alerts(2)}
        page.goto(f"{run.url}#incident={ids['pump']}")
        press(page, "Mute…")
        page.fill("[name=duration]", "900d")
        press(page, "Mute", "dialog[open]")
        expect(page.locator("dialog[open] .error")).to_contain_text("up to a year")
        page.fill("[name=duration]", "2h")
        press(page, "Mute", "dialog[open]")
        expect(page.locator("#chosen-state")).to_have_text("muted")
        expect(page.locator(".card", has_text="pump")).to_contain_text("muted")

        page.locator(".incident", has_text="fan").click()
        expect(page.locator("#chosen")).to_have_text("fan")
        press(page, "Accept as normal…")
        press(page, "Accept", "dialog[open]")
        expect(page.locator("#chosen-state")).to_have_text("new normal")

        page.get_by_role("link", name="Live chart").click()
        press(page, "Report a miss…")
        page.fill("[name=since]", "2026-01-01T01:10")
        page.fill("[name=until]", "2026-01-01T01:20")
        press(page, "Report", "dialog[open]")
        expect(page.locator("#given li")).to_contain_text(["mutedpump", "missedfan"])
        _, (_, miss) = run.view("feedback.json")["given"]["items"]
        assert (miss["since"] % 86400, miss["until"] % 86400) == (600, 1200)

        press(page, "Reset model…")
        press(page, "Reset", "dialog[open]")
        expect(page.locator(".card .name")).to_have_text(["pump"])
        press(page, "Undo: muted pump")
        expect(page.locator("#given li")).to_have_count(1)
        run.feed(plant(5, moved))
        expect(page.locator("#open-count")).to_have_text("1")


def test_an_outage_is_one_row_and_focus_stays_with_its_incident(page, expect, tmp_path):
    pumps = [f"pump-{number}" for number in range(200)]
    plant = Plant(*pumps, "fan", "tank")
    with Followed(tmp_path) as run:
        run.feed(plant(60) + plant(1, {"pump-77": 30}) + plant(1, dict.fromkeys(pumps, 30)))
        page.goto(run.url)
        expect(page.locator(".more")).to_contain_text("First of 200")
        expect(page.locator(".incident")).to_contain_text(["pump-77 "])
        expect(page.locator("#chosen")).to_have_text("pump-77")
        page.locator(".more").click()
        press(page, "Next", ".group")
        expect(page.locator(".group .pager")).to_contain_text("21–40 of 200")

        (member := page.locator(".members .incident").nth(3)).focus()
        link = member.get_attribute("href")
        run.feed(plant(40) + plant(2, {"fan": 30}) + plant(1, {"fan": 30, "tank": 30}))
        expect(page.locator(".group")).to_have_count(3)
        assert page.evaluate("document.activeElement.getAttribute('href')") == link
        page.fill("#incident-search", "TANK")
        expect(page.locator(".incident")).to_contain_text(["tank"])
    assert not [problem for problem in page.problems if "ERR_CONNECTION" not in problem]


def test_a_token_unlocks_the_page_and_is_never_shown(page, expect, tmp_path, caplog):
    plant = Plant("pump")
    with caplog.at_level("DEBUG", "monitor"), Followed(tmp_path, page_token=TOKEN) as run:
        run.feed(plant(100) + plant(2, {"pump": 20}))
        page.goto(run.url)
        press(page, "Real fault")
        page.fill("[name=token]", "not-the-right-token")
        press(page, "Unlock", "dialog[open]")
        expect(page.locator("dialog[open] .error")).to_contain_text("not the monitor's")
        page.fill("[name=token]", TOKEN)
        press(page, "Unlock", "dialog[open]")
        expect(page.locator("#chosen-verdict")).to_have_text("real fault")
        press(page, "Lock")
        assert page.evaluate("localStorage.length") == 0
        shown = [page.content(), *page.requested, run.get("/live.json").text]
    assert "From the page: Verdict" in caplog.text
    assert TOKEN not in "".join([*shown, caplog.text, monitor("check", "-c", run.config).out])
    assert not any(TOKEN.encode() in each.read_bytes() for each in tmp_path.glob("state/*.*"))


def test_another_site_can_neither_write_nor_frame(page, tmp_path, receiver):
    with Followed(tmp_path) as run:
        page.route(receiver.url + "/", lambda route: route.fulfill(content_type="text/html"))
        page.goto(receiver.url)
        page.evaluate(
            """async (url) => {
                const request = { method: "POST", body: '{"glob": "*", "duration": "1h"}' };
                const headers = { "Content-Type": "application/json" };
                await fetch(`${url}mute`, { ...request, mode: "no-cors" }).catch(() => {});
                await fetch(`${url}mute`, { ...request, headers }).catch(() => {});
                document.body.innerHTML = `<iframe src="${url}"></iframe>
                    <form method="post" enctype="text/plain" action="${url}mute">
                    <input name='{"duration": "1h", "glob": "*' value='"}'></form>`;
                await new Promise((done) => (document.querySelector("iframe").onload = done));
            }""",
            run.url,
        )
        assert page.frames[1].locator("#status").count() == 0
        with page.expect_response(f"{run.url}mute") as answer:
            page.evaluate("document.forms[0].submit()")
        assert answer.value.status == 403
        assert run.view("feedback.json")["given"]["total"] == 0


def test_two_kafka_workers_show_and_judge_each_others_incidents(
    page, expect, tmp_path, broker, receiver
):
    plant, ports = Plant(*(f"pump-{number}" for number in range(8))), [free_port(), free_port()]
    urls = [f"http://127.0.0.1:{port}/" for port in ports]

    def shards():
        views = (fetch(f"{url}live.json") for url in urls)
        return [
            view and json.loads(view)["caught_up"] and json.loads(view)["shards"] for view in views
        ]

    with (
        alertmanager(tmp_path / "alertmanager", receiver, speed=1) as router,
        Scene(broker, tmp_path, partitions=4, alertmanager=router, stale_after="never") as scene,
    ):
        scene.send(plant(100))
        workers = [scene.process("--listen", f"127.0.0.1:{port}") for port in ports]
        wait_for(lambda: shards() == [2, 2], timeout=240)
        scene.send(plant(1, {"pump-3": 15}) + plant(40))
        (link,) = wait_for(lambda: [each["generatorURL"] for each in firing_in(router)])
        own, _, fragment = link.partition("#")
        (other,) = set(urls) - {own}
        page.goto(f"{other}#{fragment}")
        expect(page.locator("#chosen")).to_have_text("pump-3")
        expect(page.locator("#chosen-state")).to_have_text("recovered")
        expect(page.locator("#chart .alerted")).to_have_count(1)
        press(page, "False alarm")
        page.get_by_role("link", name="Live chart").click()
        expect(page.locator("#chosen-state")).to_have_text("no open incident")
        expect(page.locator("#story")).to_contain_text("Another worker holds")
        expect(page.locator(".card")).to_have_count(8)
        expect(page.locator("#series-title")).to_have_text("Series on this worker")
        expect(page.locator(".card.elsewhere").first).to_contain_text("on another worker")
        page.fill("#search", "pump-9")
        expect(page.locator("#cards")).to_have_attribute("data-empty", "No series matches.")
        page.fill("#search", "PUMP-3")
        expect(page.locator(".card")).to_contain_text(["pump-3no open incident"])
        press(page, "Report a miss…")
        press(page, "Report", "dialog[open]")
        expect(page.locator("#outcome")).to_contain_text("Reported")
        page.goto(link)
        expect(page.locator("#chosen-verdict")).to_have_text("false alarm")
        assert page.problems == []

        (stopped := workers[urls.index(own)]).kill()
        stopped.wait()
        scene.process("--listen", "{}:{}".format(*Client(own).address))
        wait_for(lambda: shards() == [2, 2], timeout=240)
        scene.send(plant(1, {"pump-3": 15}) + plant(40) + plant(1, {"pump-3": 200}) + plant(40))
        page.reload()
        expect(page.locator("#chosen-verdict")).to_have_text("false alarm")
        expect(page.locator("#chart .alerted")).to_have_count(1)
        expect(page.locator(".incident")).to_contain_text(
            [re.compile(r"pump-3 2\d\d"), "false alarm"]
        )
        expect(page.locator(".incident")).to_have_count(2)

        scene.send(plant(3, dict.fromkeys(plant.series, -30)))
        for url in urls:
            page.goto(url)
            expect(page.locator(".card .pill")).to_have_text(["anomaly"] * 8)
            assert 0 < page.locator(".card.elsewhere").count() < 8
