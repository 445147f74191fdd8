"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.samples import run, write_slide
from tests.test_install import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "histotopo " in "".join(blocks(page, "sh"))],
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
        "SLIDE": write_slide(tmp_path / "s.png"),
    }
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("histotopo ") and not line.startswith("histotopo serve"):
            assert run(*(names.get(word, word) for word in shlex.split(line)[1:]))
    exec("\n".join(blocks(page, "python")), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_benchmarks_that_the_manual_names_can_be_imported():
    named = set(
        re.findall(r"python -m (benchmarks\.\w+)", "".join(page.read_text("utf-8") for page in PAGES))
    )
    assert len(named) > 1
    # In a process of its own, since one of them imports torch.
    subprocess.run([sys.executable, "-c", f"import {', '.join(named)}"], cwd=ROOT, check=True)
