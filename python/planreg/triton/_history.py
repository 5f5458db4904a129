"""Moves the results of Triton kernels between the journal and the file. It loads no Triton."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path
from typing import Any

from planreg._journal import Journal, Record
from planreg._lookup import Device, Value
from planreg._table import Row, Table, add_result
from planreg._writer import FitSummary, Result, Writer
from planreg.triton._keys import Keys, Sizes

_NOTE_FORMAT = "planreg.triton 1"


@dataclass(frozen=True)
class Subject:
    """What an operation of the file stands for: a kernel in a mode, under a Triton and a driver."""

    kernel: str
    source: str  # A hash of its code and its configurations.
    mode: dict[str, str]  # Each argument's type, or its value if that is no size.
    sizes: dict[str, int]  # Each size's name and kind.
    divisors: list[int]
    triton: str
    driver: str


@dataclass(frozen=True)
class Note:
    """The text that the file keeps for an operation."""

    subject: Subject
    keys: Keys
    samples: list[list[int]]

    @classmethod
    def parse(cls, text: str) -> Note | None:
        """None for another's note."""
        try:
            stored = json.loads(text)
            subject = Subject(**stored["subject"])
            note = cls(subject, Keys.from_json(stored, subject.sizes), stored["samples"])
            return note if stored["format"] == _NOTE_FORMAT else None
        except (ValueError, LookupError, TypeError):
            return None

    def __str__(self) -> str:
        stored: dict[str, Any] = {"format": _NOTE_FORMAT, "subject": asdict(self.subject)}
        stored |= self.keys.to_json(self.subject.sizes) | {"samples": self.samples}
        return json.dumps(stored, separators=(",", ":"))


@dataclass
class History:
    """All results of one operation, by the launches' full sizes. Keys are chosen afresh from it."""

    device: Device
    operation: str
    subject: Subject
    max_configs: int | None
    configurations: dict[str, dict[str, Value]] = field(default_factory=dict)
    rows: dict[Sizes, Row] = field(default_factory=dict)

    def record(self, sizes: Sizes = (), row: Row | None = None) -> Record:
        """A line for the journal. With no results, it asks only for a new fit."""
        return {
            "device": astuple(self.device),
            "operation": self.operation,
            "subject": asdict(self.subject),
            "max_configs": self.max_configs,
            "sizes": sizes,
            "results": {
                name: [self.configurations[name], astuple(result)]
                for name, result in (row or {}).items()
            },
        }

    def gather(self, file: Writer, records: Iterable[Record]) -> Note | None:
        """Takes in what was measured under the same Triton and driver. Gives the file's note."""
        note = Note.parse(file.note(self.device.name, self.operation))
        if note and note.subject == self.subject:
            table = Table.stored_in(file, self.device, self.operation)
            self.configurations |= table.configurations
            for problem, row in table.rows.items():
                self.rows[note.keys.sizes(problem[key] for key in note.keys.names.values())] = row
        own = self.device.name, self.operation, asdict(self.subject)
        for record in records:
            if (record["device"][0], record["operation"], record["subject"]) == own:
                for name, (parameters, result) in record["results"].items():
                    self.configurations[name] = parameters
                    row = self.rows.setdefault(tuple(record["sizes"]), {})
                    add_result(row, name, Result(*result))
        return note

    def tabulate(self) -> tuple[Note, Table]:
        launches = sorted(self.rows)
        keys = Keys.choose(launches, self.subject.sizes, self.subject.divisors)
        table = Table(self.device, self.configurations)
        for sizes in launches:
            table.rows[keys.problem(self.operation, sizes)] = self.rows[sizes]
        return Note(self.subject, keys, keys.samples(launches)), table


def journal_of(path: Path) -> Journal:
    return Journal(Path(f"{path}.tuning"))


def publish(path: Path) -> list[FitSummary]:
    """Moves all that any process has journalled into the file."""
    summaries: list[FitSummary] = []
    with journal_of(path).drain() as records:
        if not records:
            return summaries
        latest = {(record["device"][0], record["operation"]): record for record in records}
        with Writer(path) as file:
            for (device, operation), last in latest.items():
                subject = Subject(**last["subject"])
                history = History(Device(*last["device"]), operation, subject, last["max_configs"])
                old = history.gather(file, records)
                if not history.rows:
                    continue
                note, table = history.tabulate()
                if not old or (old.subject, old.keys.names) != (subject, note.keys.names):
                    file.remove_operation(device, operation)
                summaries += table.store(file, True, history.max_configs)
                file.set_note(device, operation, str(note))
    return summaries
