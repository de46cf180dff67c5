"""Pictures: an instance is a patch, and its place its left, top, right and bottom in pixels."""

import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from PIL import Image, ImageOps, UnidentifiedImageError

from bagshift.encoders.hub import preprocessing
from bagshift.encoders.network import Embedded, Network

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")


class Encoder(Network):
    """A grid such as 4x4 divides the network's own map of the whole picture; tiles run alone."""

    batch_size = 16

    def load(self, folder: Path) -> None:
        model, settings = self._model(folder), preprocessing(folder)
        self._net = getattr(model, "vision_model", model).to(self.device)
        size = settings.get("crop_size") or settings.get("size") or 224
        self._side = size if isinstance(size, int) else min(size.values())
        self._mean, self._spread = (np.float32(settings[f"image_{s}"]) for s in ("mean", "std"))
        self._tile = int(self.split.removesuffix("px")) if self.split.endswith("px") else None
        self._grid = 1 if self._tile else int(self.split.partition("x")[0])

    def pieces(self, file: IO[bytes]) -> Iterator[tuple[Any, Any]]:
        image = _upright(file)
        counts = (max(1, round(side / (self._tile or side))) for side in image.size)
        for box in _cells((0, 0, *image.size), *counts):
            # Squeezed, not cropped: a bag's evidence may lie at the picture's edge.
            part = image.resize((self._side, self._side), Image.Resampling.BICUBIC, box)
            pixels = np.atleast_3d(np.asarray(part, np.float32) / 255)
            yield (pixels - self._mean) / self._spread, _cells(box, self._grid, self._grid)

    def embed(self, pieces: list[Any]) -> list[Embedded]:
        pixels = torch.from_numpy(np.stack([piece[0] for piece in pieces])).permute(0, 3, 1, 2)
        states = self._net(pixel_values=pixels.contiguous().to(self.device)).last_hidden_state
        if states.ndim == 3:  # a transformer's tokens, of which the first few are no patches
            side = math.isqrt(states.shape[1] - getattr(self._net.config, "num_register_tokens", 0))
            states = states[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
        pooled = torch.nn.functional.adaptive_avg_pool2d(states.cpu(), self._grid)
        vectors = pooled.flatten(2).transpose(1, 2).numpy()
        return [
            (own, np.array(piece[1], float)) for own, piece in zip(vectors, pieces, strict=True)
        ]


def _cells(box: tuple[int, ...], n_columns: int, n_rows: int) -> list[tuple[int, int, int, int]]:
    xs = np.linspace(box[0], box[2], n_columns + 1).round().astype(int).tolist()
    ys = np.linspace(box[1], box[3], n_rows + 1).round().astype(int).tolist()
    return [(x, y, right, bottom) for y, bottom in pairwise(ys) for x, right in pairwise(xs)]


def _upright(file: IO[bytes]) -> Image.Image:
    """Return a picture as a viewer shows it, in RGB or in grey from 0 to 255."""
    try:
        opened = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        raise ValueError(f"it is no picture in any of {', '.join(_FORMATS)}") from None
    except Image.DecompressionBombError:
        raise ValueError("it is as large as a whole slide: use Trident or CLAM") from None
    if opened.format == "TIFF" and (n_pages := getattr(opened, "n_frames", 1)) > 1:
        size = opened.size
        opened.seek(1)
        if opened.size == size:  # smaller pages are previews of the first
            raise ValueError(f"it is a stack of {n_pages} pages: save each as a file")
        opened.seek(0)
    image = ImageOps.exif_transpose(opened)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these at 255
        grey = np.nan_to_num(np.asarray(image, np.float32))
        low, high = (0, 65535) if image.mode.startswith("I;16") else (grey.min(), grey.max())
        return Image.fromarray((grey - low) * np.float32(255 / (high - low or 1)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
