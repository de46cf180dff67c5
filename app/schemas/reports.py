"""A job's report, as replies carry it. `core.fit.Report` has its entries."""

from typing import Annotated, Any

from pydantic import AfterValidator

from core.fit import TITLES


def _titled(report: dict[str, Any]) -> dict[str, Any]:
    """Reports that earlier releases stored have a verdict, but no title for it."""
    title = TITLES.get(str(report.get("verdict")))
    return report if title is None else {"title": title} | report


StoredReport = Annotated[dict[str, Any], AfterValidator(_titled)]
