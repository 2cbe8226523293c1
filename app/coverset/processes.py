"""Keeping child processes from outliving their parent."""

import os
import signal
import threading
import time

_CHECK_SECONDS = 0.5


def follow_parent(parent: int, farewell: signal.Signals = signal.SIGTERM) -> None:
    """Send this process `farewell` once `parent` is gone, even if by SIGKILL."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_CHECK_SECONDS)
        os.kill(os.getpid(), farewell)

    threading.Thread(target=watch, name="follow-parent", daemon=True).start()
