"""Writes image files in forms that TensorFlow reads but can't write. JPEG needs libjpeg-turbo's cjpeg on the PATH."""

import struct
import subprocess
import tempfile
import zlib
from collections.abc import Iterator, Sequence

import numpy as np


def jpeg(pixels: np.ndarray, *flags: str, script: str = "") -> bytes:
    """Pixels have 1 or 3 channels. A script lists the scans."""
    height, width, channels = pixels.shape
    pnm = f"P{5 if channels == 1 else 6} {width} {height} 255\n".encode() + pixels.astype(np.uint8).tobytes()
    with tempfile.NamedTemporaryFile("w") as scans:
        print(script, file=scans, flush=True)
        command = ["cjpeg", *flags, *(["-scans", scans.name] if script else [])]
        return subprocess.run(command, input=pnm, capture_output=True, check=True).stdout


def segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def without_segments(file: bytes, marker: int) -> bytes:
    """Drops those before the first scan."""
    kept, at = file[:2], 2
    while file[at + 1] != 0xDA:
        end = at + 2 + int.from_bytes(file[at + 2 : at + 4])
        kept += file[at:end] if file[at + 1] != marker else b""
        at = end
    return kept + file[at:]


def four_component_jpeg(pixels: np.ndarray, adobe_transform: int | None) -> bytes:
    """Has a scan for each channel, which is taken from a gray file."""
    planes = [jpeg(pixels[..., i : i + 1]) for i in range(4)]
    quantizer = planes[0][planes[0].index(b"\xff\xdb") :][:69]
    adobe = b"" if adobe_transform is None else segment(0xEE, b"Adobe" + struct.pack(">3HB", 100, 0, 0, adobe_transform))
    frame = segment(0xC0, struct.pack(">BHHB", 8, *pixels.shape) + b"".join(bytes([i, 0x11, 0]) for i in range(4)))
    scans = (segment(0xDA, bytes([1, i, 0, 0, 63, 0])) + plane[plane.index(b"\xff\xda") + 10 : -2] for i, plane in enumerate(planes))
    return b"\xff\xd8" + adobe + quantizer + frame + b"".join(scans) + b"\xff\xd9"


def chunk(kind: str, body: bytes = b"") -> bytes:
    named = kind.encode() + body
    return len(body).to_bytes(4) + named + zlib.crc32(named).to_bytes(4)


def filtered(rows: Sequence[bytes], step: int) -> Iterator[bytes]:
    """Uses each filter in turn."""
    above = bytes(len(rows[0]))
    for y, row in enumerate(rows):
        out = [(y + 4) % 5]
        for value, left, up, corner in zip(row, bytes(step) + row, above, bytes(step) + above, strict=False):
            _, _, paeth = min((abs(left + up - corner - near), rank, near) for rank, near in enumerate((left, up, corner)))
            out.append((value - (0, left, up, (left + up) // 2, paeth)[out[0]]) % 256)
        above = row
        yield bytes(out)


def png_rows(samples: np.ndarray, depth: int, interlaced: bool = False) -> bytes:
    grids = [samples]
    if interlaced:
        grids = [samples[::8, ::8]]
        for step in (8, 4, 2):
            grids += [samples[::step, step // 2 :: step], samples[step // 2 :: step, :: step // 2]]
    rows = b""
    for grid in (grid for grid in grids if grid.size):
        bits = np.unpackbits(grid.astype(">u2")[..., None].view(np.uint8), axis=-1)[..., -depth:]
        rows += b"".join(filtered([np.packbits(row).tobytes() for row in bits], (depth * samples.shape[2] + 7) // 8))
    return rows


def png_header(height: int, width: int, depth: int, color_type: int, interlaced: bool = False) -> bytes:
    return b"\x89PNG\r\n\x1a\n" + chunk("IHDR", struct.pack(">2I5B", width, height, depth, color_type, 0, 0, interlaced))


def png(samples: np.ndarray, depth: int, color_type: int, before: bytes = b"", after: bytes = b"", interlaced: bool = False) -> bytes:
    """Other chunks may go before and after the pixels."""
    header = png_header(len(samples), samples.shape[1], depth, color_type, interlaced)
    return header + before + chunk("IDAT", zlib.compress(png_rows(samples, depth, interlaced))) + after + chunk("IEND")


def lzw(colors: bytes, bits: int) -> bytes:
    """Keeps a full dictionary, as GIF allows."""
    clear = 1 << bits
    strings = {bytes([color]): color for color in range(clear)}
    packed, count, width, run = clear, bits + 1, bits + 1, b""
    for color in colors:
        if run + bytes([color]) not in strings:
            packed, count = packed | strings[run] << count, count + width
            if (code := len(strings) + 2) < 4096:
                strings[run + bytes([color])] = code
                width += code >= 1 << width
            run = b""
        run += bytes([color])
    packed |= (strings[run] | (clear + 1) << width) << count
    return packed.to_bytes((count + 2 * width + 7) // 8, "little")


def palette_flags(palette: bytes) -> int:
    return 0x80 | (len(palette) // 3).bit_length() - 2 if palette else 0


def gif_frame(colors: np.ndarray, bits: int = 3, top: int = 0, left: int = 0, palette: bytes = b"", interlaced: bool = False) -> bytes:
    rows = np.concatenate([colors[::8], colors[4::8], colors[2::4], colors[1::2]]) if interlaced else colors
    data = lzw(rows.astype(np.uint8).tobytes(), bits)
    blocks = b"".join(bytes([len(data[at : at + 255])]) + data[at : at + 255] for at in range(0, len(data), 255))
    descriptor = struct.pack("<4HB", left, top, colors.shape[1], len(colors), palette_flags(palette) | interlaced << 6)
    return b"," + descriptor + palette + bytes([bits]) + blocks + b"\0"


def gif_control(transparent: int, disposal: int = 0) -> bytes:
    return b"!\xf9\x04" + bytes([disposal << 2 | 1, 0, 0, transparent, 0])


def gif(palette: bytes, *blocks: bytes, screen: tuple[int, int] = (9, 7)) -> bytes:
    return b"GIF89a" + struct.pack("<2H3B", screen[1], screen[0], palette_flags(palette), 1, 0) + palette + b"".join(blocks) + b";"


def bmp(pixels: np.ndarray, top_down: bool = False, palette: bytes = b"") -> bytes:
    height, width, channels = pixels.shape
    rows = np.pad(pixels.reshape(height, -1), [(0, 0), (0, -width * channels % 4)]).astype(np.uint8).tobytes()
    start = 54 + len(palette)
    fields = struct.pack("<4I2i2H24x", start + len(rows), 0, start, 40, width, -height if top_down else height, 1, 8 * channels)
    return b"BM" + fields + palette + rows
