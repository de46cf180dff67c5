"""What the three kinds of encoder share."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeAlias

import torch
import transformers

Embedded: TypeAlias = tuple[Any, Any]
"""Some instances: a matrix of their vectors, and one of their places."""

SAFELY = {"trust_remote_code": False, "local_files_only": True}


class Network:
    """Splits a file into pieces, and turns a batch of pieces into instances."""

    batch_size: int

    def __init__(self, folder: Path, split: str, device: str | None) -> None:
        found = torch.accelerator.current_accelerator(check_available=True)
        self.device, self.split = torch.device(device or found or "cpu"), split
        logging: Any = transformers.logging
        logging.set_verbosity_error()  # a classifier's unused head is no news
        logging.disable_progress_bar()
        self.load(folder)

    def load(self, folder: Path) -> None:
        raise NotImplementedError

    def pieces(self, file: IO[bytes]) -> Iterator[Any]:
        raise NotImplementedError

    def embed(self, pieces: list[Any]) -> list[Embedded]:
        raise NotImplementedError

    def _model(self, folder: Path) -> Any:
        model = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, dtype=torch.float32, **SAFELY
        )
        return model.requires_grad_(False)
