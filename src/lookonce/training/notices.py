"""What a run says before its first step."""

import logging

from lookonce.class_names import match_names
from lookonce.datasets import warn_before_training
from lookonce.errors import some_of
from lookonce.metrics.voc import count_truths
from lookonce.training.config.settings import Settings
from lookonce.training.data.splits import Splits
from lookonce.training.pretrained import Pretrained

log = logging.getLogger(__name__)


def describe_run(settings: Settings, splits: Splits, device: str) -> str:
    config, recipe = settings.network, settings.recipe
    budget = f"{settings.minutes:g} minutes" if settings.minutes else f"{settings.epochs} epochs"
    crops = f" in crops of {recipe.crop}" if recipe.crop else ""
    flips = "on" if recipe.hflip else "off"
    if not recipe.hflip and settings.options.get("hflip") is None:
        flips += ", as it could turn one class into another"
    return (
        f"{config.arch} from {settings.start}, on {device}, for {budget}: "
        f"{len(config.classes)} classes, {len(splits.train)} images, and {len(splits.val)} "
        f"{'held out for validation' if settings.held_out else 'of val'}\n"
        f"size {config.size}{crops}, batch {recipe.batch}, learning rate {recipe.lr:g}, "
        f"scale jitter ×{recipe.scale_jitter:g}, mosaic {recipe.mosaic:.0%}, hflip {flips}"
    )


def warn_of_data(settings: Settings, splits: Splits, pretrained: Pretrained | None) -> None:
    """Say what would otherwise make the model, or its score, less than it seems."""
    if pretrained:
        known = pretrained.model.classes
        matches = zip(known, match_names(known, settings.kept + splits.classes), strict=True)
        if dropped := [name for name, position in matches if position is None]:
            log.info("the new model drops these, unless `keep=` has them: %s", some_of(dropped, 8))
        if settings.kept and pretrained.model.prototypes is None:
            log.warning(
                "%s has no prototypes, so the new classes may be found on its objects; "
                "a short run from it on its own dataset stores them",
                pretrained.name,
            )
    warn_before_training(splits.classes, splits.train, splits.val)
    trained, validated = (count_truths(s, len(splits.classes)) for s in (splits.train, splits.val))
    counts = list(zip(splits.classes, trained, validated, strict=True))
    if not validated.any():
        log.warning("no validation image has an object, so there will be no score or calibration")
    elif unscored := [name for name, train, val in counts if train and not val]:
        log.warning("the score leaves out these, which validation lacks: %s", ", ".join(unscored))
