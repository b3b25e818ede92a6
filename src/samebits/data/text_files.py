"""Open a file, compressed or not, as bytes or as text."""

import codecs
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TextIO

import chardet
import fsspec
import pyarrow as pa

from samebits.data.files import COMPRESSIONS, own_name, require_file
from samebits.data.limits import MAX_LINE_LENGTH
from samebits.errors import Malformed, UserError

type BinaryFile = IO[bytes]

ENCODING_SAMPLE_BYTES = 2**23
# Unicode, and the code pages that Windows saves in. Each rarer candidate costs wrong answers.
CANDIDATE_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp874", "cp932", "cp949", "gb18030", "big5"),
)
# A few accented letters fit all single-byte code pages about equally. This is the commonest.
PRIORS = {"Windows-1252": 2.0}
CORRUPT_FILE_ERRORS = (
    OSError,
    EOFError,
    KeyError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    pa.ArrowException,
)


@contextmanager
def open_binary(path: Path) -> Iterator[tuple[str, BinaryFile]]:
    """Yield the suffix and the bytes of the decompressed file. Errors in reading name `path`."""
    require_file(path)
    try:
        with _decompress(path) as opened:
            yield opened
    except Malformed as error:
        raise UserError(f"{path} {error}") from None
    except CORRUPT_FILE_ERRORS as error:
        raise UserError(f"{path} is damaged or misnamed ({error}). Save it again.") from None


@contextmanager
def _decompress(path: Path) -> Iterator[tuple[str, BinaryFile]]:
    compression = COMPRESSIONS.get(path.suffix.lower())
    if compression != "zip":
        with fsspec.filesystem("file").open(str(path), compression=compression) as file:
            yield own_name(path).suffix.lower(), file
        return
    with zipfile.ZipFile(path) as archive:
        # macOS adds a hidden metadata file for each file.
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise Malformed(f"holds {len(names)} files. Zip the table alone.")
        with archive.open(names[0]) as file:
            yield Path(names[0]).suffix.lower(), file


def resolve_encoding(file: BinaryFile, configured_encoding: str | None) -> str:
    """Return the file's encoding. Unicode identifies itself, so a project's `data.encoding` applies
    only to its other files."""
    file.seek(0)
    candidates = chardet.detect_all(
        file.read(ENCODING_SAMPLE_BYTES + 4),
        ignore_threshold=True,
        max_bytes=ENCODING_SAMPLE_BYTES,
        include_encodings=CANDIDATE_ENCODINGS,
        no_match_encoding="utf-8",
    )
    best = max(candidates, key=lambda x: x["confidence"] * PRIORS.get(str(x["encoding"]), 1.0))
    encoding = codecs.lookup(best["encoding"] or "ascii").name.removesuffix("-sig")
    if configured_encoding and codecs.lookup(configured_encoding).name.startswith(
        ("utf-16", "utf-32")
    ):
        configured_encoding = None
    if encoding.startswith("utf"):
        return encoding
    return configured_encoding or encoding.replace("ascii", "utf-8")


@contextmanager
def decode_file(
    file: BinaryFile, configured_encoding: str | None, newline: str | None = ""
) -> Iterator[TextIO]:
    """Yield the text, by default with its line endings untranslated. `file` stays open."""
    encoding = resolve_encoding(file, configured_encoding)
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, newline=newline)
    try:
        yield text
    except UnicodeError:
        raise Malformed(
            f"is not {encoding.upper()} text (see line {_find_undecodable_line(file, encoding)}). "
            "Save it as UTF-8, or set data.encoding, such as cp1252 for Excel's CSV in Western "
            "Europe and America."
        ) from None
    finally:
        if not file.closed:
            text.detach()


def _find_undecodable_line(file: BinaryFile, encoding: str) -> int:
    file.seek(0)
    line_count = 0
    with suppress(UnicodeError):
        for text in codecs.iterdecode(file, encoding):
            line_count += text.count("\n")
    return line_count + 1


def rewind_text(text: TextIO) -> TextIO:
    """Move to the first character after any byte order mark."""
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


def read_lines(text: TextIO) -> Iterator[str]:
    """Yield the remaining lines. An overlong one is refused before it is read in full."""
    line_number = 0
    while line := text.readline(MAX_LINE_LENGTH + 1):
        line_number += 1
        if len(line) > MAX_LINE_LENGTH:
            raise Malformed(
                f"has over {MAX_LINE_LENGTH:,} characters in line {line_number}, which is the "
                "limit for a line. Check its line endings."
            )
        yield line
