"""Joins the files of several sites into one table."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from hashlib import sha256
from typing import Any

import pandas as pd

from auditor.errors import InputError, nearest
from auditor.inputs.partitions import Partitions, fits_in_memory
from auditor.inputs.strings import as_strings
from auditor.inputs.table import LINES_PER_FILE, SourceTable
from auditor.inputs.values import as_labels, label_key, label_of
from auditor.wording import listed


def joined_sites(files: Mapping[str, Partitions], column: str, needed: Collection[str]) -> Partitions:
    """Return the rows of all sites, with the site's name in `column` and the other columns that every file has."""
    samples = {site: each.sample for site, each in files.items()}
    _check_files(samples, column, needed)
    first, names = next(iter(samples.values())), [each.name for each in samples.values()]
    shared = [name for name in first.frame if name != column and all(name in each.frame for each in samples.values())]
    skipped = dict(sum((Counter(each.skipped) for each in samples.values()), Counter[str]()))
    sizes = [size for each in files.values() for size in each.sizes]
    workers = next((each.workers for each in files.values() if each.workers), None)
    sites, reads, is_part = list(files), [each.read for each in files.values()], workers is not None and len(sizes) > 1
    width = len(shared) + 1

    def read(item: tuple[int, Any]) -> SourceTable:
        index, own = item
        part = reads[index](own)
        site = as_strings(pd.Series(sites[index], range(len(part))))
        return replace(
            part,
            frame=part.frame.reindex(columns=shared),
            name=listed(names, 4),
            files=names,
            lines=part.lines + index * LINES_PER_FILE,
            skipped=skipped,
            is_part=is_part and not fits_in_memory(sum(sizes), width),
        ).with_columns({column: site})

    items = [(index, item) for index, each in enumerate(files.values()) for item in each.items]
    digest = sha256(repr([(site, each.digest) for site, each in files.items()]).encode()).hexdigest()
    table = Partitions(items, read, sizes, width, digest, workers)
    return table if workers else table.settled()


def _check_files(samples: Mapping[str, SourceTable], column: str, needed: Collection[str]) -> None:
    """Raise InputError if the files differ in the needed columns, or are not those of distinct sites."""
    problems, seen = [], dict[str, str]()
    for site, table in samples.items():
        for name in dict.fromkeys(needed):
            other = next((each.name for each in samples.values() if name in each.frame), None)
            if other and name != column and name not in table.frame:
                problem = f"{table.name} has no column '{name}', which {other} has. Every site needs the same columns."
                problems.append(f"{problem} {nearest(name, table.frame.columns)}")
        written = as_labels(table.frame[column]).categories if column in table.frame else []
        if set(map(label_key, written)) - {label_key(label_of(site))}:
            problems.append(
                f"{table.name} has a column '{column}' with values other than '{site}', and the site's name would "
                "replace them. Give `columns.site` a name that the files do not use."
            )
        if table.digest and seen.setdefault(table.digest, site) != site:
            problems.append(f"'{seen[table.digest]}' and '{site}' have the same rows. Give each site its own file.")
    if problems:
        raise InputError(*problems)
