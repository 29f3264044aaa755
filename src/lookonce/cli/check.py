"""`lookonce check`"""

from typing import TYPE_CHECKING

from typer import Exit

from lookonce.cli.console import progress_bar, say, say_json, say_table
from lookonce.cli.options import AsJson, DatasetPath, Images

if TYPE_CHECKING:
    from lookonce.datasets.checking import Findings


def command(dataset: DatasetPath, images: Images = None, as_json: AsJson = False) -> None:
    """Count a dataset's images and boxes, and list what is wrong with it."""
    from lookonce.datasets import check

    with progress_bar() as bar:
        findings = check(dataset, images, progress=bar)
    if as_json:
        say_json(findings.to_json())
    else:
        _show(findings)
    if findings.errors:
        raise Exit(1)


def _show(findings: "Findings") -> None:
    splits, count = findings.splits, len(findings.problems)
    for problem in findings.problems:
        say(f"{'error' if problem.error else 'warning'}: {problem}")
    if count:
        say("")
    rows = [(k, str(v.images), str(v.empty), str(v.boxes)) for k, v in splits.items()]
    say_table(("split", "images", "with no objects", "boxes"), rows)
    say("")
    say_table(
        ("class", *splits, "size 5%", "median", "95%"),
        (
            [name]
            + [str(tally.per_class[name]) for tally in splits.values()]
            + [f"{side:.0f}" for side in findings.sizes.get(name, ())]
            for name in findings.classes
        ),
    )
    sizes = ", ".join(f"{boxes} {size}" for size, boxes in findings.by_size.items())
    say(f"\nBox size is √area, in pixels. Small is under 32, and large is 96 or more: {sizes}.")
    if findings.labelled_by:
        say(f"It is model-labelled, by {findings.labelled_by}. Doubtful boxes: {findings.crowds}.")
    elif findings.crowds:
        say(f"Boxes that are crowds, which training does not learn: {findings.crowds}.")
    say(f"format {findings.format}, errors {findings.errors}, warnings {count - findings.errors}")
