"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys

import pytest

from histotopo.workspace.registry import add_entry
from tests.samples import run, write_slide
from tests.test_install import ROOT
from tests.test_knowing import other_cohort
from tests.test_slides import write_slides

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "histotopo " in "".join(blocks(page, "sh") + blocks(page, "python"))],
    ids=lambda page: page.name,
)
def test_examples(page, cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "histotopo.search.layout.FEWEST_FOR_UMAP", 99
    )  # compiling UMAP is tested once, in the browser
    names = {
        "DATASET": str(cohort),
        "IMAGE": next(cohort.rglob("*.png")),
        "OTHER": other_cohort(tmp_path / "other", ("coarse", "fine")),
        "SLIDE": write_slide(tmp_path / "s.png"),
    }
    if page.name == "slides.md":
        names["SLIDES"] = add_entry(write_slides(tmp_path / "whole").selection.source, "Ours").name
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("histotopo ") and not line.startswith("histotopo serve"):
            assert run(*(names.get(word, word) for word in shlex.split(line)[1:]))
    exec("\n".join(blocks(page, "python")), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        assert (target := page.parent / file if file else page).exists()
        if heading:
            assert re.search(rf"(?im)^#+ {heading.replace('-', '[ -]')}$", target.read_text("utf-8"))


def test_the_benchmarks_that_the_manual_names_can_be_imported():
    named = set(
        re.findall(r"python -m (benchmarks\.\w+)", "".join(page.read_text("utf-8") for page in PAGES))
    )
    assert len(named) > 1
    # In a process of its own, since one of them imports torch.
    subprocess.run([sys.executable, "-c", f"import {', '.join(named)}"], cwd=ROOT, check=True)
