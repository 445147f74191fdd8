import json
import subprocess
import sys

import psutil
import pytest

from histotopo.features.presets import PRESETS
from histotopo.jobs.job import running_jobs, unseen_jobs
from histotopo.jobs.requests import compilation_job, extraction_job
from histotopo.workspace.registry import Selection, Source
from tests.browser import wait_until
from tests.samples import save, texture


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """Enough images that a job can be caught at work."""
    root = tmp_path_factory.mktemp("slow")
    pixels = texture(0, shape=(200, 200))
    for index in range(600):
        pixels[0, 0, :2] = divmod(index, 256)
        save(root / f"{index}.bmp", pixels)
    return root


def job_for(root):
    return extraction_job(Selection(Source(str(root))), [PRESETS["topoc"], PRESETS["thir"]])


def workers(job):
    processes = psutil.process_iter(["cmdline"])
    return [each for each in processes if str(job.files.folder) in (each.info["cmdline"] or ())]


def ended(job):
    wait_until(lambda: job.status().state != "running")
    return job.status()


def test_a_killed_job_resumes_where_it_was(slow):
    job = job_for(slow)
    job.start()
    job_for(slow).start()
    assert [each.id for each in running_jobs()] == [job.id]
    (worker,) = workers(job)
    done = wait_until(lambda: (step := job.status().step) and step.done)
    worker.kill()
    assert ended(job).state == "interrupted"
    job.start()
    assert wait_until(lambda: job.status().step).done >= done
    assert ended(job).result == {"images": 600}


def test_cancel(slow):
    job = job_for(slow)
    job.start()
    job.cancel()
    assert ended(job).state == "cancelled"


def test_a_failure_carries_its_message(tmp_path):
    job = job_for(tmp_path / "missing")
    job.start()
    assert "does not exist" in ended(job).message


def test_a_worker_ends_with_its_starter(slow):
    code = "import json, sys; from histotopo.jobs.job import Job; Job(json.loads(sys.argv[1])).start()"
    job = job_for(slow)
    subprocess.run([sys.executable, "-c", code, json.dumps(job.request)], check=True)
    assert ended(job).state == "interrupted"
    wait_until(lambda: not workers(job))


def test_compiling_umap_is_in_no_ones_way():
    (job := compilation_job()).start()
    assert (job.status().state, running_jobs(), unseen_jobs()) == ("running", [], [])
    job.cancel()
    assert ended(job).state == "cancelled"
