"""`auditor init` and `auditor schema`, which help to write a card."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from auditor.cli import console, options
from auditor.errors import InputError


def init(
    data: Annotated[Path | None, Argument(help="The table to test on.", show_default=False)] = None,
    test: Annotated[Path | None, Option("--test", "--data", help="The same, as an option.")] = None,
    train: Annotated[Path | None, Option(help="The table that the model was trained on.")] = None,
    model: Annotated[str | None, Option(help="The model's file or folder, or module:function.")] = None,
    target: Annotated[str | None, Option(help="The column of outcomes, if the guess is wrong.")] = None,
    columns: Annotated[str | None, Option(help="The column names of files without a header, with commas.")] = None,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
    trust_model: options.TrustModel = False,
    output: Annotated[Path, Option("--output", "-o", help="The card to write.")] = Path("card.yaml"),
) -> None:
    """Look at a model and its data, and write a commented starter card."""
    if (table := test or data) is None:
        raise InputError(
            "Name the table to test on, as in: auditor init test.csv --train train.csv --model model.skops"
        )
    from auditor.init import write_card

    header = [name.strip() for name in columns.split(",")] if columns else None
    console.say(
        write_card(
            output, test=table, train=train, model=model, target=target, header=header, sheet=sheet, trust=trust_model
        )
    )


def schema() -> None:
    """Print the card's JSON Schema, with which editors complete and check it."""
    from auditor.card.read import card_schema

    print(json.dumps(card_schema(), indent=1))
