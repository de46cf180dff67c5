"""The verdicts on an adaptation, and the title of each. Keep this light to import."""

from typing import Literal

Verdict = Literal["helped", "worse", "trade_off", "no_gain", "too_few_labels", "unverified"]

TITLES: dict[str, str] = {
    "helped": "Adapting helped",
    "worse": "Adapting made it worse",
    "trade_off": "A trade-off",
    "no_gain": "No clear gain",
    "too_few_labels": "Too few labels to tell",
    "unverified": "Not tested yet",
}
