"""Images, audio, video and files, which reach a model as native parts of a message."""

import base64
import itertools
from collections import deque
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

from nooa.agentdoc import spec, visible_fields
from nooa.agentdoc.members import is_record

_MOST_SEARCHED = 1000  # values looked at in each argument, so that a huge one costs no more
# Python knows these only where the system has a table of types.
_NEWER_TYPES = {".webp": "image/webp", ".flac": "audio/flac", ".m4a": "audio/mp4", ".ogg": "audio/ogg"}


@spec(expand=False)
class Media:
    """Content that is attached to a request rather than printed into it."""

    _default_type: ClassVar[str] = "application/octet-stream"

    def __init__(self, data_url: str, media_type: str, name: str = "file") -> None:
        self._data_url = data_url
        self._media_type = media_type
        self._name = name

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        """Read a file, whose extension gives the media type."""
        import mimetypes

        file = Path(path).expanduser()
        media_type = mimetypes.guess_type(file.name)[0] or _NEWER_TYPES.get(file.suffix.lower(), cls._default_type)
        media = cls.from_bytes(file.read_bytes(), media_type=media_type)
        media._name = file.name
        return media

    @classmethod
    def from_bytes(cls, data: bytes, *, media_type: str) -> Self:
        return cls(f"data:{media_type};base64,{base64.b64encode(data).decode()}", media_type)

    @classmethod
    def from_url(cls, url: str, *, media_type: str | None = None) -> Self:
        """Refer to content by its address. Nothing is fetched here."""
        declared = url[5:].partition(",")[0].partition(";")[0] if url.startswith("data:") else None
        return cls(url, media_type or declared or cls._default_type)

    @property
    def data_url(self) -> str:
        return self._data_url

    @property
    def media_type(self) -> str:
        return self._media_type

    def content_part(self) -> dict[str, Any]:
        """This content as a part of a chat message, in the OpenAI format."""
        if self._is_inline:
            return {"type": "file", "file": {"file_data": self.data_url, "filename": self._name}}
        return {"type": "file", "file": {"file_id": self.data_url, "format": self.media_type}}

    @property
    def _is_inline(self) -> bool:
        return self.data_url.startswith("data:")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Media) and type(other) is type(self) and other.data_url == self.data_url

    def __hash__(self) -> int:
        return hash(self.data_url)

    def __repr__(self) -> str:
        url = self.data_url
        size = (len(url) - url.find(",") - 1) * 3 // 4 - url[-2:].count("=")
        return f"{type(self).__name__}({self.media_type}, {f'{size} bytes' if self._is_inline else url})"


class Image(Media):
    """A picture."""

    _default_type = "image/jpeg"

    def content_part(self) -> dict[str, Any]:
        return {"type": "image_url", "image_url": {"url": self.data_url}}


class Audio(Media):
    """A sound recording."""

    _default_type = "audio/wav"

    def content_part(self) -> dict[str, Any]:
        if not self._is_inline:  # `input_audio` carries bytes only
            return super().content_part()
        subtype = self.media_type.partition("/")[2].removeprefix("x-")
        encoding = {"mpeg": "mp3", "wave": "wav"}.get(subtype, subtype)
        return {"type": "input_audio", "input_audio": {"data": self.data_url.partition(",")[2], "format": encoding}}


class Video(Media):
    """A film."""

    _default_type = "video/mp4"

    def content_part(self) -> dict[str, Any]:
        return {"type": "video_url", "video_url": {"url": self.data_url}}


class File(Media):
    """A document, such as a PDF."""

    _default_type = "application/pdf"


def media_in(argument: Any) -> list[Media]:
    """The media among an argument's items and visible fields."""
    found, pending, room = [], deque([argument]), _MOST_SEARCHED
    while pending:
        value = pending.popleft()
        if isinstance(value, str | int | float):  # by far the most of a large argument
            continue
        if isinstance(value, Media):
            found.append(value)
            continue
        if is_record(type(value)):
            value = {field.name: field.value for field in visible_fields(value)} if room else {}
        if isinstance(value, list | tuple | dict):
            inside = list(itertools.islice(value.values() if isinstance(value, dict) else value, room))
            pending += inside
            room -= len(inside)
    return found
