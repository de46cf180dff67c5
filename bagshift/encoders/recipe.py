"""How raw files become bags, written so that a model's `feature_space` can hold it."""

import re
from dataclasses import dataclass
from typing import Self

from bagshift.errors import InputError


@dataclass(frozen=True)
class Kind:
    default_split: str
    splits: str
    """A pattern of the ways to split."""
    splits_in_words: str


KINDS = {
    "text": Kind("sentences", "sentences|paragraphs", "sentences or paragraphs"),
    "images": Kind(
        "4x4",
        r"([1-9]\d?)x\1|([2-9]\d|[1-9]\d{2,3})px",
        "a square grid such as 4x4, or the side of a tile such as 256px",
    ),
    "sound": Kind(
        "0.1s",  # about one sound of speech
        r"(?=.*[1-9])([12]?\d(\.\d{1,3})?|30)s",
        "up to 30 seconds, such as 0.1s or 2s",
    ),
}
_WRITTEN = re.compile(rf"(.+)@([0-9a-f]{{16,64}}) \(({'|'.join(KINDS)}), (\S+)\)")


@dataclass(frozen=True)
class Recipe:
    encoder: str
    revision: str
    """The commit on Hugging Face, or the hash of a folder's files."""
    kind: str
    split: str

    def __post_init__(self) -> None:
        if not re.fullmatch((kind := KINDS[self.kind]).splits, self.split):
            cause = f"for {self.kind}, expected {kind.splits_in_words}, got {self.split!r}"
            raise InputError(f"`split`: {cause}", "invalid_option")

    def __str__(self) -> str:
        return f"{self.encoder}@{self.revision} ({self.kind}, {self.split})"

    @classmethod
    def read(cls, feature_space: str | None) -> Self | None:
        found = _WRITTEN.fullmatch(feature_space or "")
        return cls(*found.groups()) if found else None
