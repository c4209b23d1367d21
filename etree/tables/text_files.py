"""Opens a text file, which may be compressed."""

import codecs
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from xopen import xopen
lazy import chardet

from etree.errors import ETreeError
from etree.tables.normalization import quote_text
from etree.tables.request import ReadRequest

_DETECTION_BYTES = 8 << 20
_CANDIDATE_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5"),
    *(f"cp{page}" for page in (*range(1250, 1257), 932, 949)),
)


@contextmanager
def open_text(path: str, request: ReadRequest) -> Iterator[IO[str]]:
    """Open `path` in `data.encoding`, or in the encoding that chardet detects."""
    encoding = request.data.encoding or _detect_encoding(path, request)
    with _open_binary(path) as stream:
        try:
            codec = codecs.lookup(encoding).name
            text_stream = io.TextIOWrapper(stream, "utf-8-sig" if codec == "utf-8" else codec, newline="")
        except LookupError:
            raise ETreeError(
                f"data.encoding: {quote_text(encoding)} is no encoding. Try utf-8 or cp1252."
            ) from None
        try:
            yield text_stream
        except UnicodeError:
            raise ETreeError(
                f"{request.source} is not all {codec} text. Set data.encoding, such as cp1252 or cp1250."
            ) from None


def _open_binary(path: str) -> IO[bytes]:
    if not path.lower().endswith(".zip"):
        return xopen(path, "rb", threads=0)
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(members) != 1:
            raise ETreeError(f"{path} holds {len(members)} files. Unpack the one with the table.")
        return archive.open(members[0])


def _detect_encoding(path: str, request: ReadRequest) -> str:
    with _open_binary(path) as stream:
        sample = stream.read(_DETECTION_BYTES)
    encoding = chardet.detect(sample, max_bytes=_DETECTION_BYTES, include_encodings=_CANDIDATE_ENCODINGS)[
        "encoding"
    ]
    if encoding is None:
        raise ETreeError(
            f"{request.source} is neither text nor a known kind of table. Save it as CSV or Parquet, "
            "or set data.encoding if it is text."
        )
    if not encoding.lower().startswith(("utf", "ascii")):
        request.notices.append(f"The text is read as {encoding}. If letters look wrong, set data.encoding.")
    return "utf-8" if encoding == "ascii" else encoding
