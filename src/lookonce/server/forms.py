"""A request's body, gathered in memory as it arrives: one picture, and a form's short fields."""

import io

from fastapi import HTTPException, Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

MAX_FIELDS = 16
MAX_FIELD_BYTES = 16_384
_NO_FILE = "send the picture itself, as a file named 'image'"


class Form:
    """The file `image` of a multipart form, or else the whole body.

    Starlette's reader would put a large file on disk, and give no field before the form's end.

    name: the name that the picture came with.
    fields: the query's, and the form's so far.
    """

    def __init__(self, request: Request) -> None:
        self.name, self.fields = "image", dict(request.query_params)
        self._picture = io.BytesIO()
        self._parser: MultipartParser | None = None
        self._header, self._value, self._text = bytearray(), bytearray(), bytearray()
        self._part: dict[bytes, bytes] = {}
        self._field_count = 0
        kind, options = parse_options_header(request.headers.get("content-type"))
        self._has_picture = not kind.lower().startswith(b"multipart/")
        if self._has_picture:
            return
        if not 0 < len(options.get(b"boundary", b"")) <= 200:
            raise HTTPException(400, "the form's Content-Type has no usable boundary")
        self._parser = MultipartParser(
            options[b"boundary"],
            {
                "on_header_field": lambda *piece: _extend(self._header, *piece),
                "on_header_value": lambda *piece: _extend(self._value, *piece),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_data,
                "on_part_data": self._add_data,
                "on_part_end": self._end_part,
            },
        )

    def write(self, chunk: bytes) -> None:
        try:
            (self._parser or self._picture).write(chunk)
        except FormParserError:
            raise HTTPException(400, "the body is not a valid multipart form") from None

    @property
    def picture(self) -> bytes:
        if not self._has_picture:
            raise HTTPException(400, _NO_FILE)
        return self._picture.getvalue()

    def close(self) -> None:
        """Free the picture now. The parser's callbacks would keep it until a garbage collection."""
        self._picture.close()

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._part = parse_options_header(bytes(self._value))[1]
        self._header.clear()
        self._value.clear()

    def _begin_data(self) -> None:
        is_file = b"filename" in self._part
        if is_file != (self._part.get(b"name") == b"image"):
            raise HTTPException(400, _NO_FILE)
        if is_file and self._has_picture:
            raise HTTPException(400, "Too many files; send one picture a request")
        self._field_count += not is_file
        if self._field_count > MAX_FIELDS:
            raise HTTPException(400, f"the form has over {MAX_FIELDS} fields")

    def _add_data(self, chunk: bytes, start: int, end: int) -> None:
        if b"filename" in self._part:
            self._picture.write(memoryview(chunk)[start:end])
        else:
            _extend(self._text, chunk, start, end)

    def _end_part(self) -> None:
        if b"filename" in self._part:
            self.name = self._part[b"filename"].decode(errors="replace") or self.name
            self._has_picture = True
        else:
            name = self._part.get(b"name", b"").decode(errors="replace")
            self.fields[name] = self._text.decode(errors="replace")
        self._part = {}
        self._text.clear()


def _extend(text: bytearray, chunk: bytes, start: int, end: int) -> None:
    text += chunk[start:end]
    if len(text) > MAX_FIELD_BYTES:
        raise HTTPException(400, f"a field of the form is over {MAX_FIELD_BYTES:,} bytes")
