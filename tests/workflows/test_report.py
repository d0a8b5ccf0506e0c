import os
import shutil
from contextlib import closing

import numpy as np
import pytest
import torch
from playwright.sync_api import sync_playwright

import occray
from occray.cli import main
from occray.data.attributes import OCCLUDING, write_given
from occray.data.drawn_faces import draw_people
from occray.evaluation.protocols import occlusion_study
from occray.models.networks import build_network
from occray.models.saved import save_model
from tests.evaluation.helpers import pixel_model
from tests.helpers import tiny

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = '<b id="bold">$x^2$ & {{ 7 * 7 }}'


@pytest.fixture(autouse=True)
def few_pairs_for_the_study(monkeypatch):
    monkeypatch.setattr(occlusion_study, "SHARE_PAIRS", 40)
    monkeypatch.setattr(occlusion_study, "MAP_PAIRS", 4)


@pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="no Chromium; `make browser` installs it")
def test_the_report_in_a_browser(tmp_path):
    draw_people(faces := tmp_path / "faces", range(6), faces_each=4)
    for person in list(faces.iterdir()):
        person.rename(faces / f"{MARKUP} {person.name}")
    torch.manual_seed(0)
    save_model(tmp_path / MARKUP, build_network(tiny().model, "attention").state_dict(), tiny().model, "attention")
    models = [pixel_model(tmp_path / "pixels.onnx"), tmp_path / MARKUP]
    main(["report", *map(str, models), "--images", str(faces), "--out", str(file := tmp_path / "report.html")])
    expected = occray.evaluate(models[1], images=faces, against=models[0])

    with sync_playwright() as driver, closing(driver.chromium.launch(executable_path=BROWSER, args=QUIET)) as browser:
        page, requests, complaints = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(file.as_uri())

        assert (requests, complaints) == ([file.as_uri()], [])
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        pictures = {"occlusion": 3, "roc": 3, "cmc": 1, "dependence": 2, "attention": 1, "t-sne": 2, "mistakes": 120}
        assert {name: page.locator(f"#{name} img").count() for name in pictures} == pictures
        accuracy, *_, difference, _ = page.locator("#figures tbody:last-child tr:last-child td").all_inner_texts()
        assert float(accuracy.split()[0]) == round(100 * expected["O-O"]["accuracy"], 2)
        assert float(difference.split()[0]) == round(100 * expected["against"]["tests"]["O-O"]["difference"], 2)

        assert page.locator("#bold").count() == 0
        assert page.locator("nav .model").all_inner_texts() == ["pixels.onnx", MARKUP]
        caption = page.locator("#mistakes details:last-child figcaption").first
        assert not caption.is_visible()
        page.locator("#mistakes summary").last.click()
        assert MARKUP in caption.inner_text()


@pytest.mark.parametrize("options", [{"clean_only": True}, {"protocol": "identification"}], ids=str)
def test_a_report_without_faces_shows_and_names_nobody(options, people, tmp_path):
    page = occray.report(pixel_model(tmp_path / "m.onnx"), tmp_path / "r.html", images=people, faces=False, **options)
    assert 'id="cmc"' in page.read_text()
    assert "image/jpeg" not in page.read_text()
    assert "person_0" not in page.read_text()


def test_a_store_with_labels_gets_the_attribute_study_too(store, tmp_path):
    labelled, model = shutil.copytree(store.path, tmp_path / "store"), pixel_model(tmp_path / "m.onnx")
    write_given(labelled, {name: np.int8(np.arange(320) % 8 == n) for n, name in enumerate([*OCCLUDING, "Smiling"])})
    study = occray.evaluate(model, images=labelled, protocol="attributes")
    assert [each["identities"] for each in study["attributes"].values()] == [40] * 6
    page = occray.report(model, tmp_path / "r.html", images=labelled, clean_only=True).read_text()
    assert f"<td>{100 * study['adp']:.2f} ± " in page.partition(">ADP<")[2]
