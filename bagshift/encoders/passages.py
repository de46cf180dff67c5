"""Where a text's sentences and paragraphs start and end."""

import re

_PARAGRAPH_END = r"\n\s*\n"
_NO_STOP = "".join(
    rf"(?<!\b{word}\.)"
    for word in (r"[A-HJ-Z]", r"(?:Dr|Mr|Ms|St|vs|cf|al)", r"(?:Mrs|Fig|e\.g|i\.e)", "Prof")
)
_SENTENCE_END = (
    rf"(?<=[.!?…؟।]){_NO_STOP}\s+|(?<=[.!?…][\"'”’)\]])\s+|(?<=[。！？])"
    r"|\n(?=[ \t]*(?:[-*•#>]|\d+[.)])+ )"  # an item of a list, or a heading
)
_ENDS = {
    "paragraphs": re.compile(_PARAGRAPH_END),
    "sentences": re.compile(f"{_PARAGRAPH_END}|{_SENTENCE_END}"),
}
_TRIMMED = re.compile(r"\S(.*\S)?", re.DOTALL)
_LETTER = re.compile(r"[^\W\d_]")


def passages(text: str, split: str) -> list[tuple[int, int]]:
    """Return each passage's span. One without a letter, such as "1.", joins its neighbour."""
    ends = [found.end() for found in _ENDS[split].finditer(text)]
    starts = [0]
    for end in ends:
        if _LETTER.search(text, starts[-1], end):
            starts.append(end)
    if len(starts) > 1 and not _LETTER.search(text, starts[-1]):
        starts.pop()
    spans = zip(starts, [*starts[1:], len(text)], strict=True)
    return [found.span() for start, end in spans if (found := _TRIMMED.search(text, start, end))]
