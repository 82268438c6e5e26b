// The storyboard's value, as fw_core/script/choices.py reads it: a choice for each shot's id, and the film's outline.
// The outline lets a later run tell which shot is which, however the script is edited meanwhile.
const OUTLINE = "$outline";
const SOURCE_LISTS = ["pin", "exclude"];

const isSet = (value) => value?.length ?? value;
const listed = (sources) => [sources ?? []].flat().map((source) => (typeof source === "object" ? source : { shot: source }));
const sourceName = ({ image, shot, frame }) => `${image ?? shot}/${frame}`;

// `names` leads from shots' earlier ids to their present ones.
export function renamed(shots, names = {}) {
  const moved = (source) => (names[source.shot] ? { ...source, shot: names[source.shot] } : source);
  const entries = Object.entries(shots ?? {}).map(([id, choice]) => {
    const lists = SOURCE_LISTS.filter((list) => choice[list]).map((list) => [list, listed(choice[list]).map(moved)]);
    return [names[id] ?? id, { ...choice, ...Object.fromEntries(lists) }];
  });
  return Object.fromEntries(entries);
}

export const choiceIn = (shots, card) => ({ ...shots[card.id], ...shots[card.number] });

export function drawsOnTheSame(first, second) {
  const names = (choice, list) => listed(choice[list]).map(sourceName).join();
  return SOURCE_LISTS.every((list) => names(first, list) === names(second, list));
}

export class Choices {
  shots = {};
  outline = undefined;

  constructor(text) {
    try {
      const { [OUTLINE]: outline, ...shots } = JSON.parse(text);
      this.shots = renamed(shots);
      this.outline = outline;
    } catch {
      this.unreadable = true; // the node says what is wrong with it when it runs
    }
  }

  toString() {
    return JSON.stringify({ ...this.shots, [OUTLINE]: this.outline });
  }

  set(name, choice) {
    const kept = Object.entries(choice).filter(([, value]) => isSet(value));
    if (kept.length) this.shots[name] = Object.fromEntries(kept);
    else delete this.shots[name];
  }

  // A shot that was chosen for after that run was queued may be missing from its outline, and is kept as deleted.
  follow(outline) {
    if (!outline) return;
    const sources = Object.values(this.shots).flatMap((choice) => SOURCE_LISTS.flatMap((list) => choice[list] ?? []));
    const named = new Set([...Object.keys(this.shots), ...sources.map(({ shot }) => shot)]);
    const listedNow = new Set(outline.shots.map(({ id }) => id));
    const gone = (this.outline?.shots ?? []).filter(({ id }) => !listedNow.has(id)).map((shot) => ({ ...shot, deleted: true }));
    this.outline = { ...outline, shots: [...outline.shots, ...gone].filter(({ id, deleted }) => !deleted || named.has(id)) };
  }

  // For an entry of a run's `unused`.
  stillHas({ shot, pinned }) {
    return pinned ? this.shots[shot]?.pin?.some((source) => `${source.shot}` === pinned) : shot in this.shots;
  }

  forget({ shot, pinned }) {
    const choice = this.shots[shot];
    this.set(shot, pinned ? { ...choice, pin: choice.pin.filter((source) => `${source.shot}` !== pinned) } : {});
  }
}
