"""What can be told of a model file from its zip directory alone."""

import io
import zipfile

from coverset.errors import UnsupportedFormat
from coverset.settings import Limits

HOW_TO_SAVE = (
    "Save the model with `skops.io.dump(model, 'model.skops')`, or let `coverset push` convert "
    "it on your own machine."
)


def open_archive(data: bytes) -> zipfile.ZipFile:
    """The zip archive of a skops file."""
    if not data.startswith(b"PK"):
        raise UnsupportedFormat(
            "The model is not a skops file, nor XGBoost's JSON or UBJSON, LightGBM's text or "
            "CatBoost's .cbm as `save_model` writes them, nor ONNX. Pickle and joblib files are "
            f"never read from a request, because reading one runs its code. {HOW_TO_SAVE}"
        )
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise UnsupportedFormat("The model file is cut short or damaged. Send it again.") from error
    if "schema.json" not in archive.namelist():
        raise UnsupportedFormat(f"The model is a zip archive, but no skops file. {HOW_TO_SAVE}")
    return archive


def check_size(archive: zipfile.ZipFile, limits: Limits) -> None:
    entries = archive.infolist()
    # zipfile unpacks the other methods in one go, whatever size the directory declares.
    if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries):
        raise UnsupportedFormat(
            "The model file is compressed with bzip2 or LZMA. Save it with "
            "`compression=zipfile.ZIP_DEFLATED`, or with none."
        )
    enforce_size(sum(entry.file_size for entry in entries), limits)


def enforce_size(unpacked: int, limits: Limits) -> None:
    limits.enforce("max_unpacked_bytes", unpacked, "unpacked bytes in the model file")
