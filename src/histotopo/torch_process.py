"""Calls that run in a helper process. Everything that needs torch goes through here.

torch and XGBoost each bring an OpenMP runtime, and can crash when they share a process; and torch
would add a gigabyte to the dashboard's server. The helper ends with its caller, or when left idle.
Pickle is used on the private pipe between the two, and never for anything stored.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from histotopo.errors import InputError, explain
from histotopo.progress import Progress, collect_rarely, silent

_IDLE_SECONDS = 300


class _Helper:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.process: subprocess.Popen[bytes] | None = None
        self.timer = threading.Timer(_IDLE_SECONDS, self.stop)

    def call(self, function: str, *arguments: Any, progress: Progress = silent) -> Any:
        """Call "module:function" with the arguments and a progress callback."""
        with self.lock:
            self.timer.cancel()
            try:
                kind, value = self._exchange((function, arguments, dict(os.environ), os.getcwd()), progress)  # noqa: PTH109
            except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
                assert self.process
                try:
                    status = self.process.wait(5)
                except subprocess.TimeoutExpired:
                    status = None
                self.stop()
                raise InputError(_cause_of_death(status)) from error
            except BaseException:
                self.stop()
                raise
            self.timer = threading.Timer(_IDLE_SECONDS, self.stop)
            self.timer.daemon = True
            self.timer.start()
        if kind != "result":
            raise (InputError if kind == "mistake" else RuntimeError)(value)
        return value

    def _exchange(self, request: tuple[Any, ...], progress: Progress) -> tuple[str, Any]:
        if self.process is None or self.process.poll() is not None:
            command = [sys.executable, "-P", "-m", __name__]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        assert self.process.stdin and self.process.stdout
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        while (reply := pickle.load(self.process.stdout))[0] == "step":
            progress(reply[1])
        return reply

    def stop(self) -> None:
        with self.lock:
            if self.process:
                self.process.kill()
                self.process.communicate()
            self.process = None


call = _Helper().call


def _cause_of_death(status: int | None) -> str:
    if status == -9:  # SIGKILL, which Windows does not name
        return "The process that runs torch was killed. The system does that when memory runs out."
    how = signal.strsignal(-status) if status and status < 0 else f"exit status {status}"
    return f"The process that runs torch crashed ({how}). Try it without a GPU: set HISTOTOPO_DEVICE=cpu."


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    requests: SimpleQueue[tuple[Any, ...]] = SimpleQueue()

    # On Windows, loading a library such as NumPy hangs while another thread is reading standard input
    # (numpy issue 24290). So the requests come through a copy of it, and standard input is left empty.
    incoming = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(incoming))
        finally:
            os._exit(0)

    def reply(kind: str, value: Any) -> None:
        pickle.dump((kind, value), replies)
        replies.flush()

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, arguments, environment, folder = requests.get()
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(folder)
        module, name = function.split(":")
        try:
            reply(
                "result", getattr(import_module(module), name)(*arguments, lambda step: reply("step", step))
            )
        except Exception as error:
            message = explain(error)
            reply("mistake" if message else "bug", message or traceback.format_exc())


if __name__ == "__main__":
    collect_rarely()
    _serve()
