// The detector's NMS, keeping each step. Every result is rounded to float32, as NumPy's are, so
// that a box exactly on a threshold falls on the same side.

const f32 = Math.fround;
const areaOf = (box) => f32(Math.max(f32(box[2] - box[0]), 0) * Math.max(f32(box[3] - box[1]), 0));

function iouOf(a, b) {
  const overlap = areaOf([
    Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3]),
  ]);
  return f32(overlap / f32(f32(areaOf(a) + areaOf(b)) - overlap));
}

// A candidate enters once for each class. The sort is stable, so of equal scores the earlier wins.
const contenders = [];
for (const k of candidates) {
  for (const classId of classIds) {
    const score = scoreOf(k, classId);
    // Clipping to the picture leaves nothing of a box that lay in the padding.
    if (score > f32(DATA.lowestConf) && areaOf(imageBox(k)) > 0) {
      contenders.push({ k, classId, score, box: comparedBox(k) });
    }
  }
}
contenders.sort((a, b) => b.score - a.score);

// The contenders that enter, and a step for each that is kept, with those that it drops.
function suppress(conf, iou) {
  const entered = contenders.filter((each) => each.score > f32(conf)), steps = [];
  for (let waiting = entered; waiting.length; ) {
    const [best, ...rest] = waiting, dropped = [];
    waiting = [];
    for (const other of rest) {
      const rival = DATA.classAgnostic || other.classId === best.classId;
      const drops = rival && iouOf(best.box, other.box) >= f32(iou);
      (drops ? dropped : waiting).push(other);
    }
    // An object gets one label: a box that is an earlier one's twin in another class has its score
    // cut, which at most thresholds drops it.
    const isTwin = (step) => !step.cut && iouOf(step.box, best.box) >= f32(Math.max(DATA.twinIou, iou));
    const twin = DATA.twinIou && best.score > f32(DATA.twinScore) && steps.find(isTwin);
    if (!twin) steps.push({ ...best, dropped });
    else if (f32(DATA.twinScore) > f32(conf)) steps.push({ ...best, dropped, score: f32(DATA.twinScore), cut: true });
    else twin.dropped.push(best, ...dropped);
  }
  return { entered, steps: steps.sort((a, b) => b.score - a.score) };
}
