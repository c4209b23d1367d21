"""The container of a saved result: a zip of JSON documents and little-endian arrays."""

import io
import json
import zipfile
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from etree.preprocessing.schema import require

# A file may unpack to this many bytes, and this many more for each of its own.
BASE_UNPACKED_BYTES, MAX_EXPANSION_RATIO = 32 << 20, 100


@dataclass(frozen=True)
class Archive:
    """The members of a zip file, relative to one of its directories."""

    members: dict[str, bytes] = field(default_factory=dict)
    prefix: str = ""

    @property
    def format_version(self) -> int:
        return json.loads(self.members["etree.json"])["format"]

    def get_directory(self, name: str) -> Archive:
        return Archive(self.members, f"{self.prefix}{name}/")

    def write_json(self, name: str, content: Any) -> None:
        self.members[f"{self.prefix}{name}.json"] = json.dumps(content, indent=1).encode()

    def read_json(self, name: str) -> Any:
        return json.loads(self._read_member(f"{name}.json"))

    def has_member(self, name: str) -> bool:
        return self.prefix + name in self.members

    def write_array(self, name: str, dtype_code: str, array: np.ndarray) -> None:
        """`dtype_code` is a NumPy type code such as i4. It is the suffix of the member name."""
        self.members[f"{self.prefix}{name}.{dtype_code}"] = (
            np.asarray(array).astype(f"<{dtype_code}").tobytes()
        )

    def read_array(self, name: str, dtype_code: str, *shape: int) -> np.ndarray:
        """Integers are returned as int64, so that their sums cannot overflow."""
        items = np.frombuffer(self._read_member(f"{name}.{dtype_code}"), f"<{dtype_code}")
        require(not shape or len(items) == np.prod(shape), f"{self.prefix}{name} has the wrong length")
        return items.astype(np.float64 if dtype_code == "f8" else np.int64).reshape(shape or -1)

    def read_indices(self, name: str, low: int, high: int | np.ndarray, *shape: int) -> np.ndarray:
        """Read an i4 array whose items must lie in [low, high)."""
        items = self.read_array(name, "i4", *shape)
        require(((low <= items) & (items < high)).all(), f"{self.prefix}{name} has a number out of range")
        return items

    def to_bytes(self) -> bytes:
        compressed = self._compress(zipfile.ZIP_DEFLATED)
        is_loadable = sum(map(len, self.members.values())) <= _get_max_unpacked_bytes(compressed)
        return compressed if is_loadable else self._compress(zipfile.ZIP_STORED)

    @classmethod
    def from_bytes(cls, content: bytes) -> Archive:
        with zipfile.ZipFile(io.BytesIO(content)) as source:
            entries = source.infolist()
            require(
                sum(entry.file_size for entry in entries) <= _get_max_unpacked_bytes(content),
                "it unpacks to too much",
            )
            members = {}
            for entry in entries:
                is_supported = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                require(is_supported, "its compression is unknown")
                with source.open(entry) as member:
                    members[entry.filename] = member.read(entry.file_size + 1)
        return cls(members)

    def _read_member(self, name: str) -> bytes:
        require(self.prefix + name in self.members, f"it lacks {self.prefix}{name}")
        return self.members[self.prefix + name]

    def _compress(self, method: int) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as target:
            for name, content in self.members.items():
                target.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
        return buffer.getvalue()


def _get_max_unpacked_bytes(content: bytes) -> int:
    return BASE_UNPACKED_BYTES + MAX_EXPANSION_RATIO * len(content)
