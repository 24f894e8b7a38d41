"""A register of machines, whose facts are typed once, and the recordings of a route that it describes."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.facts import FACTS, layered, parse_facts
from motorfm.data_registry.folders import folder_rows
from motorfm.data_registry.labels import BLANKS
from motorfm.data_registry.manifest import likely_typos, read_manifest
from motorfm.data_registry.reading import naming
from motorfm.data_registry.rows import Row
from motorfm.data_registry.sheets import ALIASES, Entry, read_sheet
from motorfm.data_registry.spelling import day_comes_first, instant, key, parse_time, quoted, suggestion

COLUMN_ALIASES = ALIASES | {
    **dict.fromkeys(("machine", "equipment", "tag", "asset_id"), "asset"),
    **dict.fromkeys(("measuring_point", "measurement_point"), "point"),
    **dict.fromkeys(("speed", "speed_rpm"), "rpm"),
    **dict.fromkeys(("power", "kw"), "power_kw"),
    "bearings": "bearing",
    "units": "unit",
}
SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
REGISTER_NAMES = r".*(machines|register|assets).*"
_BEARING_WORD = r"(n?de|non|drive|end|motor|pump|fan|no|nr|number|type|designation|\d)"
BEARING_COLUMN = re.compile(rf"({_BEARING_WORD}[-_]+)*bearings?([-_(]+{_BEARING_WORD})*[.)]?")
MOST_NAMED = 20
# A text file this short is someone's note, since no recording fits in it.
LONGEST_NOTE_BYTES = 2000
SUMMARY_START = "asset,description,point,action"
# Such as 2026-03-01T14-30+0100, 20260301_143000 or 01.03.2026. A file name cannot always hold a colon.
DATE_IN_NAME = re.compile(
    r"(?<!\d)(?:(?P<year>(?:19|20)\d\d)(?P<by>[-_. ]?)(?P<month>0[1-9]|1[0-2])(?P=by)(?P<day>[0-3]\d)"
    r"|(?P<year_last>\d\d?(?P<sign>[-.])\d\d?(?P=sign)(?:19|20)\d\d))"
    r"(?:[T_ .-]?(?P<hour>[01]\d|2[0-3])[-_.:h]?(?P<minute>[0-5]\d)(?:[-_.:m]?(?P<second>[0-5]\d))?"
    r"(?P<zone>Z\b|[+-][01]\d:?[0-5]\d)?)?(?!\d)"
)

Place = tuple[str, str]


def place_key(asset: str | None, point: str | None = None) -> Place:
    """The form in which places are compared: 'Pump 1' in a sheet is the folder pump-1."""
    return key(asset or "").replace("-", "_"), key(point or "").replace("-", "_")


def place_name(*parts: str | None) -> str:
    return ", ".join(part for part in parts if part)


@dataclass(frozen=True)
class Register:
    """A row without a point speaks for its whole machine."""

    entries: dict[Place, Entry] = field(default_factory=dict)
    assets: dict[str, str] = field(default_factory=dict)  # as the register spells them, by key
    path: Path | None = None

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        with naming(os.fspath(path)):
            if not (entries := read_sheet(Path(path), "asset", COLUMN_ALIASES)):
                raise InputError(
                    "It lists no asset, so it is not a register. Give it a header such as "
                    "asset,point,rpm,bearing,unit, and a row for each machine or measuring point."
                )
            placed: dict[Place, Entry] = {}
            for entry in _with_merged_cells(map(_with_bearing_columns, entries)):
                place = place_key(entry.columns["asset"], entry.facts.get("point"))
                if (first := placed.setdefault(place, entry)).facts != entry.facts:
                    name = place_name(entry.columns["asset"], entry.facts.get("point"))
                    raise InputError(
                        f"rows {first.number} and {entry.number} both describe {quoted(name)}, and differ. "
                        "Keep one, or give each its point."
                    )
        assets: dict[str, str] = {}
        for (asset, _), entry in placed.items():
            assets.setdefault(asset, entry.columns["asset"])
        return cls(placed, assets, Path(path))

    def description(self, asset: str | None, point: str | None) -> str:
        return next(
            (text for e in self._describing(asset, point) if (text := e.columns.get("description"))), ""
        )

    def applied(self, row: Row) -> Row:
        """`row` with the facts that it leaves unstated, and with its place spelt as in the register."""
        entries = self._describing(row.facts.get("asset"), row.facts.get("point"))
        facts: dict[str, Any] = {}
        for entry in entries:
            facts = layered(facts, entry.facts)
        spelt: dict[str, Any] = {name: facts[name] for name in ("asset", "point") if name in facts}
        # A repair of the whole machine starts each of its points afresh.
        if repairs := [
            each["repaired"] for each in (*(e.facts for e in entries), row.facts) if "repaired" in each
        ]:
            spelt["repaired"] = max(repairs, key=instant)
        problem = row.problem or next((entry.problem for entry in entries if entry.problem), "")
        return replace(row, facts=layered(facts, row.facts) | spelt, problem=problem)

    def warnings(self, rows: Sequence[Row]) -> list[str]:
        """What was typed in vain, and what got no facts."""
        if not self.path:
            return []
        columns = {name for entry in self.entries.values() for name in entry.columns}
        ignored = sorted(columns - {*FACTS, "description"})
        typos = [fact for name in ignored for fact in get_close_matches(name, FACTS.keys() - columns, 1, 0.7)]
        hint = f" Did you mean {' or '.join(typos)}?" if typos else ""
        found = [
            f"These columns of the register are ignored: {', '.join(ignored).rstrip('.')}.{hint}"
        ] * bool(ignored)
        places = dict.fromkeys((row.facts.get("asset"), row.facts.get("point")) for row in rows)
        if any(not asset for asset, _ in places):
            found.append("Some recordings name no asset, so the register gives them no facts.")
        known = [place_name(e.columns["asset"], e.facts.get("point")) for e in self.entries.values()]
        lacking = [place_name(*place) for place in places if place[0] and not self._describing(*place)]
        for name in lacking[:MOST_NAMED]:
            found.append(f"The register has no row for {quoted(name)}.{suggestion(name, known)}")
        if rest := lacking[MOST_NAMED:]:
            found.append(f"The register lacks {len(rest)} more.")
        return found

    def _describing(self, asset: str | None, point: str | None) -> list[Entry]:
        places = dict.fromkeys((place_key(asset), place_key(asset, point)))
        return [self.entries[place] for place in places if place in self.entries]


def _with_bearing_columns(entry: Entry) -> Entry:
    """Columns such as "DE bearing" and "Bearing No." all list the machine's bearings."""
    own = {name: cell for name, cell in entry.columns.items() if BEARING_COLUMN.fullmatch(name)}
    listed = "|".join(cell for cell in own.values() if cell.lower() not in BLANKS)
    columns = {name: cell for name, cell in entry.columns.items() if name not in own}
    return replace(entry, columns=columns, facts=entry.facts | parse_facts({"bearing": listed}))


def _with_merged_cells(entries: Iterable[Entry]) -> Iterable[Entry]:
    """A spreadsheet saves a cell that spans several rows in the first, and leaves the others empty."""
    above = None
    for entry in entries:
        if entry.columns["asset"].lower() not in BLANKS:
            yield (above := entry)
        elif above and "point" in entry.facts:
            columns = entry.columns | {"asset": above.columns["asset"]}
            facts, problem = layered(above.facts, entry.facts), entry.problem or above.problem
            yield replace(entry, columns=columns, facts=facts, problem=problem)
        elif entry.facts or entry.problem:
            raise InputError(f"row {entry.number} names no asset. Name one, or remove the row.")


@dataclass(frozen=True)
class RouteRows:
    rows: list[Row]
    register: Register
    warnings: list[str]


def read_route(
    source: str | os.PathLike[str], register: str | os.PathLike[str] | None = None, **default_facts: Any
) -> RouteRows:
    """The rows of a manifest, or of a folder of ASSET/POINT/ with dates in the names.

    A folder's own register and manifest are used unasked. A row's facts come first, then the register's,
    then `default_facts`.
    """
    path = Path(source)
    if path.is_dir():
        path = _unwrapped(path)
        register = register or find_register(path)
    machines = Register.read(register) if register else Register()
    if not path.is_dir() or _sheets_named(path, "manifest"):
        return _described(read_manifest(path if path.exists() else source), machines, default_facts)
    with naming(os.fspath(source)):
        others = {sheet.absolute() for sheet in _sheets_named(path, ".*") if _is_about_assets(sheet)}
        rows = placed_by_name(
            [row for row in folder_rows(path, {}) if row.path not in others], machines, path
        )
        notes = {row.source for row in rows if machines.path and _is_note(row)}
        if len(notes) == len(rows):
            raise InputError("The folder holds no recordings. Put them in it, as ASSET/POINT/2026-03-01.wav.")
    listed = _described([row for row in rows if row.source not in notes], machines, default_facts)
    return replace(listed, warnings=listed.warnings + _folder_warnings(listed, sorted(notes)))


def _is_note(row: Row) -> bool:
    is_text = row.path.suffix.lower() == ".txt" and "time" not in row.facts
    return is_text and row.path.stat().st_size < LONGEST_NOTE_BYTES


def _folder_warnings(listed: RouteRows, notes: Sequence[str]) -> list[str]:
    found = [f"Left out as notes, not recordings: {', '.join(notes[:MOST_NAMED])}."] * bool(notes)
    if listed.register.path and (undated := [row for row in listed.rows if "time" not in row.facts]):
        found.append(
            f"No date is in the name of {len(undated)} of the recordings, such as {undated[0].source}, "
            "so they count as the latest. Write it as 2026-03-01."
        )
    return found


def read_files(
    files: Sequence[str], register: str | os.PathLike[str] | None = None, **default_facts: Any
) -> RouteRows:
    """With a register, each file's path gives its place and its time."""
    rows = [Row(Path(file), file, number) for number, file in enumerate(files, 1)]
    machines = Register.read(register) if register else Register()
    return _described(placed_by_name(rows, machines) if register else rows, machines, default_facts)


def _described(rows: Sequence[Row], register: Register, default_facts: dict[str, Any]) -> RouteRows:
    defaults = parse_facts(default_facts)
    place = {name: defaults[name] for name in ("asset", "point") if name in defaults}
    rows = [register.applied(replace(row, facts=place | row.facts)) for row in rows]
    rows = [replace(row, facts=layered(defaults, row.facts)) for row in rows]
    return RouteRows(rows, register, likely_typos(rows) + register.warnings(rows))


def _is_about_assets(sheet: Path) -> bool:
    """A register or an earlier summary, which lie among the recordings and are none."""
    return bool(re.fullmatch(REGISTER_NAMES, sheet.stem, re.IGNORECASE)) or _is_summary(sheet)


def _is_summary(sheet: Path) -> bool:
    with sheet.open("rb") as file:
        return SUMMARY_START.encode() in file.read(64)


def find_register(folder: Path) -> Path | None:
    """The sheet in `folder` with machines, register or assets in its name."""
    found = [sheet for sheet in _sheets_named(folder, REGISTER_NAMES) if not _is_summary(sheet)]
    if len(found) > 1:
        raise InputError(f"Both {found[0].name} and {found[1].name} could be the register. Keep one.")
    return found[0] if found else None


def _sheets_named(folder: Path, stem: str) -> list[Path]:
    return [
        path
        for path in _shown(folder)
        if path.suffix.lower() in SHEET_SUFFIXES and re.fullmatch(stem, path.stem, re.I) and path.is_file()
    ]


def _shown(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__")))


def _unwrapped(folder: Path) -> Path:
    """Zipping a route puts it in a folder of its own."""
    inside = _shown(folder)
    is_wrapper = len(inside) == 1 and inside[0].is_dir()
    has_sheet = is_wrapper and (find_register(inside[0]) or _sheets_named(inside[0], "manifest"))
    return inside[0] if has_sheet else folder


def placed_by_name(rows: Sequence[Row], register: Register, folder: Path | None = None) -> list[Row]:
    """`rows` with the asset, point and time that their paths give, less the register's own file."""
    own = register.path and register.path.resolve()
    rows = [row for row in rows if not (own and row.path.name == own.name and row.path.resolve() == own)]
    dates = [_last_date(row.source) for row in rows]
    day_first = day_comes_first(date["year_last"] for date in dates if date and date["year_last"])
    # The folder that was given may itself be a machine's, or a point's.
    above = folder.resolve().parts[-2:] if folder else ()
    within = next((above[at:] for at, name in enumerate(above) if place_key(name)[0] in register.assets), ())
    placed = []
    for row, date in zip(rows, dates, strict=True):
        # With neither a date nor a register, nothing says that a folder is a machine.
        facts, problem = _place_in(Path(*within, row.source), register) if date or register.path else {}, ""
        try:
            facts |= {"time": parse_time(_as_time(date), day_first)} if date else {}
        except InputError as error:
            problem = f"{row.source}: {error}"
        # The folders are places here, and not classes.
        columns = {"file": row.source}
        placed.append(replace(row, facts=facts | row.facts, columns=columns, labels={}, problem=problem))
    return placed


def _last_date(source: str) -> re.Match[str] | None:
    """The file's own date outranks its folder's."""
    return next(filter(None, map(DATE_IN_NAME.search, reversed(Path(source).parts))), None)


def _as_time(date: re.Match[str]) -> str:
    day = date["year_last"] or f"{date['year']}-{date['month']}-{date['day']}"
    clock = f"T{date['hour']}:{date['minute']}:{date['second'] or '00'}{date['zone'] or ''}"
    return day + clock if date["hour"] else day


def _place_in(path: Path, register: Register) -> dict[str, Any]:
    """A folder named in the register is the asset, or else the start of the file's name is.

    Where neither is in it, the last two folders are the asset and the point.
    """
    folders = [
        name
        for name in path.parts[:-1]
        if not (DATE_IN_NAME.fullmatch(name) or re.fullmatch(r"20\d\d-\d\d", name))
    ]
    words = [word for word in re.split(r"[-_ ]+", DATE_IN_NAME.sub("", path.stem)) if word]
    known = [at for at, name in enumerate(folders) if place_key(name)[0] in register.assets]
    starts = [n for n in range(1, len(words) + 1) if place_key(" ".join(words[:n]))[0] in register.assets]
    if known:
        asset, point = folders[known[-1]], " ".join(folders[known[-1] + 1 :])
    elif starts:
        asset, point, words = " ".join(words[: starts[-1]]), "", words[starts[-1] :]
    else:
        asset, point = [*folders[-2:], "", ""][:2]
    # Without a folder for it, the point is the start of the rest of the name that the register knows.
    names = (" ".join(words[:n]) for n in range(len(words), 0, -1))
    point = point or next((name for name in names if place_key(asset, name) in register.entries), "")
    # Names that differ by more than a date may be different points, and one must not hide the other.
    point = point or (" ".join(words) if asset else "")
    return {name: value for name, value in (("asset", asset), ("point", point)) if value}
