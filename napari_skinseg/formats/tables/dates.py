"""A column of dates. Day and month are told apart by the whole column, and never guessed."""

import datetime
import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Literal

DateOrder = Literal["day-first", "month-first"]

_TIME = re.compile(r"[ T,]+\d{1,2}:\d\d.*")
_EXCEL_EPOCH = datetime.date(1899, 12, 30)
_SERIAL = re.compile(r"([2-5]\d{4})([.,]\d+)?")  # From 1954 to 2064; a fraction is the time.
_CLEAR = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_ORDERS: dict[DateOrder, tuple[str, ...]] = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
}


def read_dates(
    cells: Iterable[str], order: DateOrder | None
) -> tuple[dict[str, datetime.date], list[str]]:
    """The date of each cell that has a sure one, and the cells that could be read both ways."""
    texts = list(dict.fromkeys(cells))
    dates = {text: date for text in texts if (date := _parse(text, _CLEAR))}
    readings = [
        {text: date for text in texts if text not in dates and (date := _parse(text, layouts))}
        for name, layouts in _ORDERS.items()
        if order in (None, name)
    ]
    either = {text: date for reading in readings for text, date in reading.items()}
    # An order that explains every cell is the column's. Failing that, each cell is on its own.
    fitting = [reading for reading in readings if len(reading) == len(either)] or readings
    options = {text: {each[text] for each in fitting if text in each} for text in either}
    dates |= {text: min(found) for text, found in options.items() if len(found) == 1}
    return dates, [text for text, found in options.items() if len(found) > 1]


def read_serial_dates(cells: Collection[str]) -> dict[str, datetime.date]:
    """The date of each cell that counts days, as Excel's do when they have lost their format."""
    # Beside 150124, 30124 is 030124 without its zero.
    if any(re.fullmatch(r"\d{6}", cell) for cell in cells):
        return {}
    return {
        cell: _EXCEL_EPOCH + datetime.timedelta(int(serial[1]))
        for cell in cells
        if (serial := _SERIAL.fullmatch(unicodedata.normalize("NFKC", cell)))
    }


def _parse(text: str, layouts: Iterable[str]) -> datetime.date | None:
    text = unicodedata.normalize("NFKC", text)
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", _TIME.sub("", text))
    parts = " ".join(re.findall(r"\d+|[^\W\d]{3,}", day))
    for layout in layouts:
        with suppress(ValueError):
            return datetime.datetime.strptime(parts, layout).date()
    return None
