"""What was found, in a line."""

from collections import Counter

from lookonce.detections import Detections


def summary(found: Detections) -> str:
    """Such as "2 person (0.91, 0.78), 1 dog (0.85)"."""
    parts = []
    for class_id, count in Counter(found.class_ids.tolist()).most_common():
        scores = [f"{score:.2f}" for score in found.scores[found.class_ids == class_id][:5]]
        parts.append(
            f"{count} {found.classes[class_id]} ({', '.join(scores + ['...'] * (count > 5))})"
        )
    return ", ".join(parts) or "nothing found"
