"""One JSON object per line on standard error. Row contents are never logged."""

import logging
import sys
import traceback
from contextlib import suppress

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger


class _Lines(structlog.WriteLogger):
    def msg(self, message: str) -> None:
        # A log on a full disk, or one whose reader has left, must not stop the work it tells of.
        with suppress(OSError):
            super().msg(message)

    debug = info = warning = error = exception = msg


def _describe_exception(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    """An exception's type and frames, without its message, which may quote a row."""
    info = event.pop("exc_info", None)
    error = info[1] if isinstance(info, tuple) else sys.exception() if info is True else info
    if isinstance(error, BaseException):
        event["exception"] = type(error).__qualname__
        event["frames"] = [
            f"{frame.filename}:{frame.lineno} in {frame.name}"
            for frame in traceback.extract_tb(error.__traceback__)
        ]
    return event


def configure_logs(level: str) -> None:
    common: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _describe_exception,
    ]
    render = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*common, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Lines(sys.stderr),
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=common)
    )
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
