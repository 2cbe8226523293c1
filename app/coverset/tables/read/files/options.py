"""What a file may leave open. It imports no reader, as those are slow to load."""

from typing import Literal

from pydantic import Field

from coverset.fields import Options
from coverset.settings import Limits
from coverset.tables.source import Source


class FileOptions(Options):
    """What a file may leave open."""

    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    header: bool | None = Field(None, description="Whether the file names its columns.")
    sheet: str | None = Field(None, description="The Excel sheet to read.")
    encoding: str | None = Field(None, description="The text encoding, such as cp1252.")

    def open(
        self, data: bytes, filename: str | None, limits: Limits, content_type: str | None = None
    ) -> Source:
        """Read by these choices, and by any columns and lists that a subclass names."""
        from coverset.tables.read.files.source import FileSource

        return FileSource(data, limits, vars(self), filename, content_type)
