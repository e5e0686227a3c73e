"""Tells when a table that cannot be used has no header, so that its first row of data was taken for one."""

import re
from collections.abc import Sequence

from nooa_tasks.suite import Task
from nooa_tasks.values.numerals import readings
from nooa_tasks.wording import shown

SENTENCE_WORDS = 5


def header_hint(tasks: Sequence[Task]) -> str:
    """A sentence for an error message, or nothing if the columns' names look like names."""
    if not tasks or not re.search(r", row \d+$", tasks[0].place):
        return ""
    for name in tasks[0].inputs:
        recurs = any(str(task.inputs.get(name)) == name for task in tasks[:1000])
        if recurs or readings(name) or len(name.split()) >= SENTENCE_WORDS or name.endswith((".", "?", "\u3002")):
            return (
                f"The header seems to be missing: {shown(name)} in the first row looks like data. If so, add a row"
                " that names the columns, such as text,expected. If not, name the answers with --expected."
            )
    return ""
