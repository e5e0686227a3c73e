from pathlib import Path

import pytest

from nooa.media import Audio, File, Image, Video


@pytest.mark.parametrize(
    ("kind", "name", "part"),
    [
        (Image, "a.PNG", {"image_url": {"url": "data:image/png;base64,YWJjZA=="}}),
        (Image, "a.webp", {"image_url": {"url": "data:image/webp;base64,YWJjZA=="}}),
        (Audio, "a.mp3", {"input_audio": {"data": "YWJjZA==", "format": "mp3"}}),
        (Audio, "a.wav", {"input_audio": {"data": "YWJjZA==", "format": "wav"}}),
        (Video, "a.mp4", {"video_url": {"url": "data:video/mp4;base64,YWJjZA=="}}),
        (File, "a.pdf", {"file": {"file_data": "data:application/pdf;base64,YWJjZA==", "filename": "a.pdf"}}),
    ],
)
def test_a_file_becomes_its_native_part(kind, name, part):
    Path(name).write_bytes(b"abcd")
    assert kind.from_file(name).content_part() == {"type": next(iter(part)), **part}


def test_media_is_equal_by_content_and_never_prints_it():
    image = Image.from_bytes(b"x" * 1000, media_type="image/png")
    assert repr(image) == "Image(image/png, 1000 bytes)"
    assert {image} == {Image.from_url(image.data_url)}
    assert Image.from_url(image.data_url).media_type == "image/png"
