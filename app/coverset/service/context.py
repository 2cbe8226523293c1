"""What every use case works with."""

from coverset.jobs.queue import Queue
from coverset.registry.cache import VersionCache
from coverset.registry.registry import Registry
from coverset.settings import Settings


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.registry = Registry(settings)
        self.cache = VersionCache(self.registry, settings)
        self.queue = Queue(self.registry, settings)

    def close(self) -> None:
        self.registry.close()
