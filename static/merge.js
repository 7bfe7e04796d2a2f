// Comparing and merging two people's changes.
//
// Where both changed the same thing, `resolve({ mine, theirs })` is asked, and gives the one to keep.

// Past this, comparing takes too much memory, and all lines count as changed.
const MAX_LINE_PAIRS = 5000 * 5000;

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

// Each range says that the lines of `before` from `start` up to `end` became `lines`.
export function changedRanges(before, after) {
  if (same(before, after)) return [];
  if (before.length * after.length > MAX_LINE_PAIRS) return [{ start: 0, end: before.length, lines: after }];

  // common[i][j] is the length of the longest common subsequence of before[i..] and after[j..].
  const common = Array.from({ length: before.length + 1 }, () => new Uint16Array(after.length + 1));
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      const skippingOne = Math.max(common[i + 1][j], common[i][j + 1]);
      common[i][j] = before[i] === after[j] ? common[i + 1][j + 1] + 1 : skippingOne;
    }
  }

  const ranges = [];
  let i = 0;
  let j = 0;
  while (i < before.length || j < after.length) {
    if (before[i] === after[j]) {
      i += 1;
      j += 1;
      continue;
    }
    if (ranges.at(-1)?.end !== i) ranges.push({ start: i, end: i, lines: [] });
    const range = ranges.at(-1);
    if (j === after.length || (i < before.length && common[i + 1][j] >= common[i][j + 1])) {
      i += 1;
      range.end = i;
    } else {
      range.lines.push(after[j]);
      j += 1;
    }
  }
  return ranges;
}

// Gathers ranges that touch the same lines, or start at the same place, into groups.
function overlapping(ranges) {
  const groups = [];
  for (const range of ranges.sort((one, other) => one.start - other.start)) {
    const last = groups.at(-1);
    if (last && (range.start < last.end || range.start === last.start)) {
      last.end = Math.max(last.end, range.end);
      last.ranges.push(range);
    } else {
      groups.push({ start: range.start, end: range.end, ranges: [range] });
    }
  }
  return groups;
}

// The lines of `base` from `start` up to `end`, with `ranges` applied.
function applied(base, { start, end }, ranges) {
  const pieces = [];
  let position = start;
  for (const range of ranges) {
    pieces.push(base.slice(position, range.start), range.lines);
    position = range.end;
  }
  return [...pieces, base.slice(position, end)].flat();
}

export function mergeValues(base, mine, theirs, resolve) {
  if (same(base, mine)) return theirs;
  if (same(base, theirs) || same(mine, theirs)) return mine;
  return resolve({ mine, theirs });
}

export function mergeLines(baseText, myText, theirText, resolve) {
  const base = baseText.split("\n");
  const mine = changedRanges(base, myText.split("\n"));
  const theirs = changedRanges(base, theirText.split("\n"));
  const merged = overlapping([...mine, ...theirs]).map((group) => {
    const version = (ranges) =>
      applied(
        base,
        group,
        ranges.filter((range) => group.ranges.includes(range)),
      );
    return { ...group, lines: mergeValues(version([]), version(mine), version(theirs), resolve) };
  });
  return applied(base, { start: 0, end: base.length }, merged).join("\n");
}

// Goes into objects of the same kind key by key. A clash anywhere inside is one clash of the whole.
function mergeObjects(base, mine, theirs, resolve) {
  let hasClash = false;
  function merge(...sides) {
    const [first] = sides;
    const isAlike = (side) =>
      side?.constructor === Object && side.kind === first.kind && side.schema === first.schema;
    if (!sides.every(isAlike)) {
      return mergeValues(...sides, () => {
        hasClash = true;
      });
    }
    const keys = Object.keys(Object.assign({}, ...sides));
    return Object.fromEntries(keys.map((key) => [key, merge(...sides.map((side) => side[key]))]));
  }
  const merged = merge(base, mine, theirs);
  return hasClash ? resolve({ mine, theirs }) : merged;
}

// Lists of objects that `key` tells apart. One that was removed is undefined on that side.
export function mergeItems(key, base, mine, theirs, resolve) {
  const ids = new Set([...theirs, ...mine].map((item) => item[key]));
  const merged = [...ids].map((id) => {
    const find = (items) => items.find((item) => item[key] === id);
    return mergeObjects(find(base), find(mine), find(theirs), resolve);
  });
  return merged.filter(Boolean);
}
