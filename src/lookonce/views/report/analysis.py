"""What the report's sections draw on, worked out once."""

from dataclasses import dataclass

from lookonce.metrics import voc
from lookonce.metrics.error_analysis import ImageErrors, analyse_errors
from lookonce.metrics.evaluation import Scores

_THRESHOLD_WITHOUT_HITS = 0.25


@dataclass(frozen=True)
class Analysis:
    """curves, overall: each class's ranked detections, and those of all classes together.

    threshold, f1: the score threshold with the best F1, and that F1.
    images: each image's errors at that threshold.
    """

    scores: Scores
    curves: dict[str, voc.Curve]
    overall: voc.Curve
    threshold: float
    f1: float
    images: list[ImageErrors]

    @property
    def weakest_first(self) -> list[str]:
        """The classes that have objects, less those that the model lacks."""
        known = (name for name in self.scores.per_class if name not in self.scores.lacking)
        return sorted(known, key=self.scores.per_class.__getitem__)

    @property
    def lacking(self) -> list[str]:
        """The classes that have objects, and that the model lacks."""
        return [name for name in self.scores.per_class if name in self.scores.lacking]

    def missed_as_lacking(self, image: ImageErrors) -> int:
        """How many of an image's missed objects are of such classes."""
        class_ids = image.sample.class_ids[image.missed]
        return sum(self.scores.classes[class_id] in self.scores.lacking for class_id in class_ids)


def analyse(scores: Scores) -> Analysis:
    curves = voc.curves(scores.samples, scores.found, len(scores.classes))
    threshold, f1 = voc.best_threshold(curves) or (_THRESHOLD_WITHOUT_HITS, 0)
    pairs = zip(scores.samples, scores.found, strict=True)
    images = [analyse_errors(sample, found, threshold) for sample, found in pairs]
    named = dict(zip(scores.classes, curves, strict=True))
    return Analysis(scores, named, voc.pooled(curves), threshold, f1, images)
