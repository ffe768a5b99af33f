"""Writes decoded.json beside this file: small image files, and a checksum of what TensorFlow 2.19 makes of each on x86-64."""

import base64
import itertools
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from writers import (
    bmp,
    chunk,
    four_component_jpeg,
    gif,
    gif_control,
    gif_frame,
    jpeg,
    png,
    png_header,
    png_rows,
    segment,
    without_segments,
)

Call = dict[str, Any]
Files = dict[str, bytes]
RANDOM = np.random.default_rng(1)


def calls(op: str, **choices: list[Any]) -> list[Call]:
    return [{"op": op, **dict(zip(choices, values, strict=True))} for values in itertools.product(*choices.values())]


def picture(height: int, width: int, channels: int = 3) -> np.ndarray:
    """Has slopes, edges that saturate, and noise."""
    y, x, channel = np.mgrid[:height, :width, :channels]
    waves = 128 + 90 * np.sin(x / (3 + channel) + y / 5 + 2 * channel) + RANDOM.normal(0, 6, x.shape)
    return np.where((x // 7 + y // 9) % 4 == 0, 255 * ((x // 3 + channel) % 2), waves).clip(0, 255)


def noise(limit: int, *shape: int) -> np.ndarray:
    return RANDOM.integers(limit, size=shape)


def jpegs() -> Files:
    color = picture(35, 27)
    samplings = ["1x1", "2x1", "1x2", "2x2", "4x1", "3x1", "1x4", "4x2", "2x2,2x1,1x2", "1x1,2x2,1x1", "1x2,1x2,1x2"]
    plain = jpeg(color)
    return {f"sampling {factors}": jpeg(color, "-optimize", "-sample", factors) for factors in samplings} | {
        "gray": jpeg(color, "-optimize", "-grayscale", "-sample", "2x2"),
        "RGB": jpeg(color, "-optimize", "-rgb"),
        "three pixels wide": jpeg(picture(5, 3), "-optimize"),
        "quality 100": jpeg(255 * noise(2, 8, 16, 3), "-optimize", "-quality", "100"),
        "16-bit quantizers": jpeg(color, "-optimize", "-quality", "3"),
        "restarts": jpeg(color, "-optimize", "-restart", "1B"),
        "a scan for each component": jpeg(color, "-optimize", script="0; 1; 2;"),
        "progressive": jpeg(color, "-progressive"),
        "progressive with restarts": jpeg(color, "-progressive", "-restart", "2B", "-sample", "2x1"),
        "progressive without AC": jpeg(picture(50, 60), script="0 1 2: 0 0 0 1;"),
        "progressive without low bits": jpeg(color, script="0 1 2: 0 0 0 0; 0: 1 63 0 3; 1: 1 2 0 1;"),
        "arithmetic": jpeg(color, "-arithmetic", "-restart", "1"),
        "arithmetic and progressive": jpeg(color, "-arithmetic", "-progressive"),
        "no Huffman tables": without_segments(plain, 0xC4),
        "progressive without Huffman tables": without_segments(jpeg(picture(1, 1), "-progressive"), 0xC4),
        "no quantizers": without_segments(jpeg(picture(1, 1), "-optimize"), 0xDB),
        "junk before a marker": plain[:2] + segment(0xFE, b"\xff\xd9") + b"junk\xff\xff" + plain[2:] + b"more",
        **{f"four components, transform {how}": four_component_jpeg(picture(9, 11, 4), how) for how in (None, 0, 2)},
    }


def damaged_jpegs() -> Files:
    color, files = picture(50, 20), {}
    for flags in (["-optimize"], ["-optimize", "-sample", "1x1", "-restart", "2B"], ["-progressive"], ["-arithmetic"]):
        whole, name = jpeg(color, "-quality", "40", *flags), " ".join(flags)
        cut = len(whole) * 4 // 5
        files[f"{name}, no end marker"] = whole[:-2]
        files |= {f"{name}, cut after {length} bytes": whole[:length] for length in range(cut, cut + 30, 10)}
        files[f"{name}, ended early"] = whole[:cut] + whole[-2:]
        files[f"{name}, bytes lost"] = whole[: cut - 40] + whole[cut:]
    return files


def pngs() -> Files:
    files = {}
    layouts = {0: (1, (1, 2, 4, 8, 16)), 2: (3, (8, 16)), 3: (1, (1, 2, 4, 8)), 4: (2, (8, 16)), 6: (4, (8, 16))}
    for color_type, (channels, depths) in layouts.items():
        for depth in depths:
            name, samples = f"type {color_type} of {depth} bits", noise(1 << depth, 5, 5, channels)
            samples[1, :, :3] = samples[1, :, :1]  # Gray takes a path of its own.
            palette = chunk("PLTE", RANDOM.bytes(3 * min(1 << depth, 40))) if color_type == 3 else b""
            transparent = chunk("tRNS", b"\x07\x80" if palette else samples[0, 0].astype(">u2").tobytes())
            files[name] = png(samples, depth, color_type, palette)
            files[f"{name}, interlaced, with tRNS"] = png(samples, depth, color_type, palette + transparent, interlaced=True)
            if color_type & 2:
                gamma = chunk("gAMA", int(RANDOM.integers(20_000, 90_000)).to_bytes(4))
                files[f"{name}, with gAMA"] = png(samples, depth, color_type, gamma + palette)
            if color_type == 2:
                files[f"{name}, with sRGB and sBIT"] = png(samples, depth, 2, chunk("sRGB", b"\0") + chunk("sBIT", bytes([depth - 6] * 3)))
    return files


def irregular_pngs() -> Files:
    color, indices = noise(256, 2, 3, 3), noise(4, 2, 3, 1)
    header, rows, end = png_header(2, 3, 8, 2), png_rows(color, 8), chunk("IEND")
    data, palette, srgb = zlib.compress(rows), chunk("PLTE", RANDOM.bytes(12)), chunk("sRGB", b"\0")
    linear, gamma = (chunk("gAMA", value.to_bytes(4)) for value in (100_000, 30_000))

    def spoiled(whole: bytes) -> bytes:
        return whole[:-1] + bytes([whole[-1] ^ 1])

    return {
        "a bad sum on sRGB": png(color, 8, 2, spoiled(srgb)),
        "a bad sum on IDAT": header + spoiled(chunk("IDAT", data)) + end,
        "a bad sum on the rows": header + chunk("IDAT", spoiled(data)) + end,
        "a bad sum on IEND": spoiled(png(color, 8, 2)),
        "a bad sum on PLTE": png(indices, 8, 3, spoiled(palette)),
        "no IEND": png(color, 8, 2)[:-12],
        "bytes after IEND": png(color, 8, 2) + b"more",
        "several IDATs": header + chunk("IDAT") + chunk("IDAT", data[:5]) + chunk("IDAT", data[5:]) + chunk("IDAT") + end,
        "text between IDATs": header + chunk("IDAT", data[:5]) + chunk("tEXt", b"a\0b") + chunk("IDAT", data[5:]) + end,
        "a stray IDAT": png(color, 8, 2, after=chunk("tEXt", b"a\0b") + chunk("IDAT", b"stray")),
        "too many rows": header + chunk("IDAT", zlib.compress(rows * 2)) + end,
        "too few rows": header + chunk("IDAT", zlib.compress(rows[:-1])) + end,
        "bytes after the rows": header + chunk("IDAT", data + b"more") + end,
        "an unknown filter": header + chunk("IDAT", zlib.compress(b"\5" + rows[1:])) + end,
        "an unknown chunk": png(color, 8, 2, chunk("miNe", b"x")),
        "an unknown critical chunk": png(color, 8, 2, chunk("MINE", b"x")),
        "a suggested palette": png(color, 8, 2, palette + srgb),
        "a bad sum on a suggested palette": png(color, 8, 2, spoiled(palette) + srgb),
        "a palette for gray": png(indices, 8, 0, palette),
        "no palette": png(indices, 8, 3),
        "too long a palette": png(indices % 2, 1, 3, palette),
        "too long a tRNS": png(indices, 8, 3, palette + chunk("tRNS", bytes(5))),
        "tRNS before the palette": png(indices, 8, 3, chunk("tRNS", bytes(2)) + palette),
        "tRNS after the pixels": png(indices, 8, 3, palette, chunk("tRNS", bytes(2))),
        "gAMA before sRGB": png(color, 8, 2, gamma + srgb),
        "gAMA after sRGB": png(color, 8, 2, srgb + gamma),
        "gAMA and cICP before sRGB": png(color, 8, 2, gamma + chunk("cICP", bytes([1, 13, 0, 1])) + srgb),
        "a tiny gAMA": png(color, 8, 2, chunk("gAMA", (2).to_bytes(4))),
        "linear gAMA, and another": png(color, 8, 2, linear + gamma),
    }


def gifs() -> Files:
    palette, colors = RANDOM.bytes(24), noise(8, 9, 7)
    whole, patch = gif_frame(colors), gif_frame(noise(8, 3, 4), top=2, left=1)
    return {
        "one frame": gif(palette, whole),
        "interlaced": gif(palette, gif_frame(colors, interlaced=True)),
        "long runs": gif(palette, gif_frame(np.sort(noise(8, 900)).reshape(30, 30))),
        "a full dictionary": gif(RANDOM.bytes(768), gif_frame(noise(256, 64, 68), 8)),
        "literals of one bit": gif(palette[:6], gif_frame(colors % 2, 1)),
        "a large screen": gif(palette, whole, screen=(20, 20)),
        "no screen": gif(palette, whole, screen=(0, 0)),
        "a small first frame": gif(palette, patch, whole),
        "a frame over the edge": gif(palette, whole, gif_frame(colors, top=6, left=5), gif_frame(colors, left=8)),
        "transparency and disposal": gif(palette, gif_control(1, 2), whole, gif_control(2, 3), patch, patch),
        "transparent beyond the palette": gif(palette[:12], gif_control(4), gif_frame(colors % 5)),
        "a color beyond the palette": gif(palette[:12], whole),
        "local palettes": gif(b"", gif_frame(colors, palette=palette), gif_frame(colors % 4, palette=palette[12:])),
        "no palette": gif(b"", whole),
        "no frame": gif(palette),
        "unknown extensions": gif(palette, b"!\x42\x02ab\x01c\0", whole),
        "no trailer": gif(palette, whole, patch)[:-1],
        "no end to a frame": gif(palette, whole, gif_control(1), patch)[:-2],
        "junk for a trailer": gif(palette, whole, b"\0", patch),
        "too many pixels": gif(palette, whole[:7] + b"\5" + whole[8:]),
        "too few pixels": gif(palette, whole[:7] + b"\x20" + whole[8:]),
        "too few pixels later": gif(palette, patch, whole[:7] + b"\x20" + whole[8:], whole),
        "no pixels later": gif(palette, patch, whole[:7] + b"\0" + whole[8:], whole),
        "cut within a later frame": gif(palette, patch, patch, whole)[:-9],
    }


def bmps() -> Files:
    files = {f"{channels} channels": bmp(noise(256, 3, 5, channels)) for channels in (1, 2, 3, 4)}
    color = noise(256, 3, 2, 3)
    return files | {
        "top down": bmp(color, top_down=True),
        "a palette": bmp(noise(4, 2, 3, 1), palette=RANDOM.bytes(16)),
        "cut short": bmp(color)[:-4],
        "two bytes more": bmp(color) + bytes(2),
        "a row more": bmp(color) + bytes(8),
    }


def one_of_each() -> Files:
    palette, frame = RANDOM.bytes(24), gif_frame(noise(8, 4, 5))
    return {
        "JPEG": jpeg(picture(9, 8), "-optimize"),
        "PNG": png(noise(256, 3, 4, 2), 8, 4),
        "wide PNG": png(noise(65536, 3, 4, 3), 16, 2),
        "GIF": gif(palette, frame),
        "animation": gif(palette, frame, frame),
        "BMP": bmp(noise(256, 3, 4, 3)),
        "text": b"not an image",
    }


JPEG_CALLS = [
    *calls("DecodeJpeg", ratio=[1, 2, 4, 8], fancy_upscaling=[True, False], dct_method=["", "INTEGER_ACCURATE"]),
    *calls("DecodeJpeg", channels=[1, 3], ratio=[1, 2]),
    *calls("ExtractJpegShape"),
]
RECOVERY_CALLS = calls("DecodeJpeg", try_recover_truncated=[False, True], acceptable_fraction=[1.0, 0.2], ratio=[1, 2])
PNG_CALLS = calls("DecodePng", channels=[0, 1, 3, 4], dtype=["uint8", "uint16"])
GIF_CALLS = calls("DecodeImage", expand_animations=[True, False])
BMP_CALLS = calls("DecodeBmp", channels=[0, 1, 3, 4])
EVERY_OP = [
    *({"op": op} for op in ("DecodeJpeg", "DecodePng", "DecodeGif", "DecodeBmp", "ExtractJpegShape")),
    *calls("DecodeImage", channels=[0, 1, 4], dtype=["uint8", "uint16", "float32"]),
]


def result(call: Call, file: bytes) -> str:
    """Returns the CRC-32 of the output's dimensions and elements."""
    attrs = {name: value for name, value in call.items() if name != "op"}
    try:
        output = getattr(tf.raw_ops, call["op"])(contents=file, **attrs).numpy()
    except tf.errors.InvalidArgumentError:
        return "refused"
    return f"{zlib.crc32(np.array(output.shape, '<i8').tobytes() + output.tobytes()):08x}"


def suite(name: str, files: Files, its_calls: list[Call]) -> str:
    rows = (
        {"name": note, "results": " ".join(result(call, file) for call in its_calls), "contents": base64.b64encode(file).decode()}
        for note, file in files.items()
    )
    lines = ",\n".join(json.dumps(row) for row in rows)
    return f'"{name}": {{"calls": {json.dumps(its_calls)}, "files": [\n{lines}\n]}}'


def main() -> None:
    suites = [
        suite("JPEG", jpegs(), JPEG_CALLS),
        suite("damaged JPEG", damaged_jpegs(), RECOVERY_CALLS),
        suite("PNG", pngs(), PNG_CALLS),
        suite("irregular PNG", irregular_pngs(), PNG_CALLS[::2]),
        suite("GIF", gifs(), GIF_CALLS),
        suite("BMP", bmps(), BMP_CALLS),
        suite("every op", one_of_each(), EVERY_OP),
    ]
    Path(__file__).with_name("decoded.json").write_text("{\n" + ",\n".join(suites) + "\n}\n")


if __name__ == "__main__":
    main()
