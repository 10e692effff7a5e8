"""A table of text, ready for any format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from linfit.notices import Notice

NOTICE_STYLES = {"note": "bold", "warning": "bold yellow"}


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Sequence[str]]
    headers: Sequence[str] | None = None
    numbers: Sequence[int] = ()  # the columns that are aligned right, and never cut or wrapped
    optional: Sequence[Sequence[int]] = ()  # sets of columns to give up, in order, for room
    caption: str = ""
    styles: Sequence[str] = ()  # of each row's first cell
    rule_above: int | None = None  # the row at which a summary starts
    continues: bool = False  # whether these are further rows of the table before

    @property
    def columns(self) -> list[tuple[str, ...]]:
        return list(zip(*([self.headers] if self.headers else []), *self.rows))

    def only(self, kept: Sequence[int]) -> Table:
        return replace(
            self,
            rows=[[row[j] for j in kept] for row in self.rows],
            headers=self.headers and [self.headers[j] for j in kept],
            numbers=[at for at, j in enumerate(kept) if j in self.numbers],
            optional=(),
        )


def notice_tables(notices: Sequence[Notice]) -> list[Table]:
    """The notices as a table, with the warnings last, where a reader of a terminal looks first."""
    notices = sorted(notices, key=lambda notice: notice.level == "warning")
    rows = [[f"{n.level} [{n.code}]\n{n.message}"] for n in notices]
    styles = [NOTICE_STYLES[notice.level] for notice in notices]
    return [Table("Notices", rows, styles=styles)] if notices else []
