"""Telling which files of an archive are bags, and which is the table of labels."""

import re
from collections.abc import Sequence
from contextlib import suppress

from core.errors import InputError, quote, quote_some
from core.formats.cohorts.label_table import Matcher
from core.formats.cohorts.members import Member
from core.formats.cohorts.suffixes import BAG_FAMILIES, PICKLES, TABLE_SUFFIXES
from core.formats.context import Context, parsing
from core.formats.options import ReadOptions
from core.formats.sniff import PICKLE_ADVICE, unpacked
from core.formats.tables import names as usual
from core.formats.tables.cells import holds_keys, is_word
from core.formats.tables.tabular import TABLES

_LABELS_NAME = re.compile(r"(.*labels?|metadata|clini(cal)?(table|data)?|annotations?|targets)")
_LETTER = re.compile(rb"[^\s\d.,;eE+-]")


def _natural_order(member: Member) -> list[tuple[int, str]]:
    """Order by name, with slide-2 before slide-10."""
    parts = re.split(r"([0-9]{1,18})", str(member.bare))
    return [(int(part), part) if index % 2 else (0, part) for index, part in enumerate(parts)]


def sort_out(members: Sequence[Member], context: Context) -> tuple[list[Member], Member | None]:
    """Tell the files of bags, the table of labels, and the files that are neither."""
    members = [member for member in members if not member.bare.name.lower().startswith("readme")]
    members.sort(key=_natural_order)
    for family in BAG_FAMILIES:
        bags = [member for member in members if member.suffix in family]
        tables = _find_tables(members, bags, context)
        if bags := _without_side_tables([bag for bag in bags if bag not in tables]):
            break
    pickles = [member for member in members if member.suffix in PICKLES]
    if pickles and len(pickles) >= len(bags) and all(bag.suffix in TABLE_SUFFIXES for bag in bags):
        raise InputError(f"{quote(str(pickles[0].path))}: {PICKLE_ADVICE}", "pickle_refused")
    if not bags:
        held = quote_some([str(member.path) for member in members]) or "nothing"
        raise InputError(f"expected an .npy, .h5 or CSV file for each bag, but found {held}")
    if len(tables) > 1 and context.labels is None:
        cause = "each could be the table of labels; send the right one as `labels`"
        raise InputError(f"{quote_some([str(m.path) for m in tables])}: {cause}", "ambiguous_file")
    table = tables[0] if tables and context.labels is None else None
    used = {member.path for member in (*bags, table) if member}
    if skipped := [str(member.path) for member in members if member.path not in used]:
        advice = f"; {PICKLE_ADVICE}" if pickles else ""
        context.warn(f"these files were not read: {quote_some(skipped)}{advice}")
    return bags, table


def _find_tables(members: list[Member], bags: list[Member], context: Context) -> list[Member]:
    """Find the table of labels by its name, or else the tables that name other files."""
    tables = [member for member in members if member.suffix in TABLE_SUFFIXES]
    named = [table for table in tables if _LABELS_NAME.fullmatch(usual.fold(table.bare.name))]
    if len(named) == 1 and len(members) > 1:
        return named
    arrays = [bag for bag in bags if bag.suffix not in TABLE_SUFFIXES]
    matcher = Matcher(bag.bare.name for bag in bags)
    if arrays and len(tables) == 1 and tables[0] in bags:
        is_bag = tables[0] in _without_side_tables(bags)
        return [] if is_bag and not _names_bags(tables[0], matcher, True, context) else tables
    worded = (table for table in tables if _LETTER.search(table.head()))
    return [table for table in worded if _names_bags(table, matcher, bool(arrays), context)]


def _without_side_tables(bags: list[Member]) -> list[Member]:
    """Among arrays, a table is a bag only if it lies with them and starts with numbers."""
    folders = {bag.path.parent for bag in bags if bag.suffix not in TABLE_SUFFIXES}

    def is_bag(table: Member) -> bool:
        lines = table.head().splitlines()[1:3]
        return table.path.parent in folders and bool(lines) and not _LETTER.search(b"".join(lines))

    return [bag for bag in bags if not folders or bag.suffix not in TABLE_SUFFIXES or is_bag(bag)]


def _names_bags(member: Member, matcher: Matcher, numbers: bool, context: Context) -> bool:
    """Whether a table names other files. Numbers count if `numbers` or the header says so."""
    own = context.inner(options=ReadOptions(header=False), spent={})
    with (
        suppress(InputError),
        member.copy() as file,
        unpacked(file, own) as (plain, kind),
        parsing("table"),
    ):
        if kind not in TABLES:
            return False
        table = TABLES[kind](plain, own)
        for column in range(min(table.width, 50)):
            cells = table.cells(column)[:200]
            title = (table.names or table.sample[0])[column]
            if not (numbers and holds_keys(cells)) and usual.rank(title, "bag") not in (0, 1):
                cells = list(filter(is_word, cells[1:]))
            if {matcher.find(cell) for cell in cells} - {None, member.bare.name}:
                return True
    return False
