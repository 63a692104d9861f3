"""A whole format in one module. After the line TOY, each line is a record of key=value pairs."""

from contextsafe.contracts.readings import Content
from contextsafe.contracts.traits import Traits
from contextsafe.importers.raw_values import Coded, local_values
from contextsafe.importers.record import Field, Identifier, Name, Patient, Record
from contextsafe.importers.times import moment

TRAITS = Traits(
    family="toy",
    is_update=True,
    room=("pronouns.value", "recorded_sex_or_gender.administrative"),
    stands_for_x={"sex": "Q"},
)


def recognise(head, intake):
    return head.startswith(b"TOY\n")


def records(part, intake):
    lines = "".join(part.stream.text(after=b"\n")).splitlines()[1:]
    for number, line in enumerate(lines, 1):
        yield Card(dict(pair.split("=") for pair in line.split(";")), part.place(f"card[{number}]"), intake)


class Card(Record):
    feed = "card"

    def __init__(self, pairs, place, intake):
        self.place, self.sent = place, moment(pairs.get("time", ""))
        self.patient = Patient((Identifier(pairs["id"]),), (Name(pairs["family"], pairs["given"]),))
        self._fields = {key: Field(key, f"/pair[{n}]", pairs[key]) for n, key in enumerate(pairs, 1)}
        self._local_fields = intake.local_fields

    def contents(self):
        values = []
        for key, name in [("pronouns", "pronouns"), ("recorded_sex_or_gender", "sex"), *self._local_fields]:
            if field := self._fields.get(name):
                values += local_values(key, Coded(text=field.text), name, field.pointer, lambda _: None)
        return (Content(TRAITS.room, tuple(values)),)

    def text(self):
        return self._fields.values()
