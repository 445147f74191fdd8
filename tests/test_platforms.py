"""GPUs and Windows, through stand-ins. torch runs in a process of its own, as it does in the product."""

import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from histotopo import InputError, torch_process
from histotopo.features.backbone import Backbone
from histotopo.files import read_json, write_json
from histotopo.progress import blas_threads
from tests.samples import run, run_json

GPU = """
from unittest import mock
import torch
from histotopo.features import devices

def named():
    return devices.device_name(devices.best_device())

with mock.patch.multiple(
    torch.cuda, mem_get_info=lambda: (1, 8), memory_reserved=lambda: 6, memory_allocated=lambda: 2
):
    assert devices.free_bytes() == 5

tried = []
def work(device, size, fits):
    tried.append((device.type, size))
    if device.type == "cuda" and size > fits:
        raise torch.OutOfMemoryError("CUDA out of memory")

with mock.patch.object(devices, "_working_gpu", lambda: torch.device("cuda")):
    devices.within_memory(lambda *given: work(*given, 16), 64)
    assert tried == [("cuda", 64), ("cuda", 32), ("cuda", 16)]
    devices.within_memory(lambda *given: work(*given, 0), 2)
    assert tried[-1][0] == "cpu" and named() == "CPU (the GPU ran out of memory)"
devices._given_up.clear()

with mock.patch.object(devices, "_working_gpu", lambda: torch.device("mps")):
    assert devices.best_precision() == "float32"

too_old = mock.Mock(side_effect=RuntimeError("CUDA error: no kernel image is available"))
with mock.patch.object(torch.cuda, "is_available", lambda: True), mock.patch.object(torch, "ones", too_old):
    assert named() == "CPU (this build of torch cannot use the GPU)"
"""


def test_a_gpu_that_fails_gives_way():
    subprocess.run([sys.executable, "-c", GPU], env=os.environ | {"HISTOTOPO_DEVICE": ""}, check=True)


def test_precisions_never_share_a_cache_key():
    assert len({replace(Backbone(), precision=each).key for each in ("float32", "bfloat16", "float16")}) == 3


@pytest.fixture
def call(tmp_path, monkeypatch):
    (tmp_path / "stand_in.py").write_text(
        "import os\n"
        "def die(signal, progress): os.kill(os.getpid(), signal)\n"
        "def input_is_free(progress): return os.path.samestat(os.fstat(0), os.stat(os.devnull))\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    helper = torch_process._Helper()
    yield helper.call
    helper.stop()


@pytest.mark.parametrize(
    ("signal", "cause"), [(9, "killed.*memory"), (11, r"crashed \(Segmentation fault\)")]
)
def test_a_death_of_the_torch_process_is_called_what_it_was(call, signal, cause):
    with pytest.raises(InputError, match=cause):
        call("stand_in:die", signal)


def test_no_thread_reads_standard_input_while_libraries_load(call):
    assert call("stand_in:input_is_free")


@pytest.mark.parametrize("method", ["replace", "read_bytes"])
def test_a_file_that_someone_else_has_open_is_waited_for(tmp_path, monkeypatch, method):
    refusals, original = [PermissionError()] * 2, getattr(Path, method)

    def busy(*arguments):
        if refusals:
            raise refusals.pop()
        return original(*arguments)

    monkeypatch.setattr(Path, method, busy)
    write_json(tmp_path / "progress.json", [1])
    assert (read_json(tmp_path / "progress.json"), refusals) == ([1], [])


def test_the_doctor_finds_this_computer_well_and_a_damaged_run_not(home):
    assert [each["ok"] for each in run_json("doctor")["checks"]] == [True] * 5
    (home / "runs" / "broken").mkdir()
    with pytest.raises(SystemExit, match="1"):
        run("doctor")


def test_work_that_overlaps_gives_blas_its_threads_back():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), ExitStack() as first, ExitStack() as second:
        before = threads()
        first.enter_context(blas_threads(1))
        second.enter_context(blas_threads(1))
        first.close()
        assert threads() == {1}
        second.close()
        assert threads() == before
