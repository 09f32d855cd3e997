// The page's one state, and the rules that keep its fields consistent with each other.
import { columnsOf, unpackBand } from "./band.js";
import { data } from "./data.js";
import { clamp } from "./figures.js";
import { maxZoom } from "./machine.js";

/** `nextState` adds `collective`, `band` and `group`, which follow from these fields. */
export const INITIAL_STATE = {
  collectiveIndex: 0,
  bandIndex: 0,
  step: 0,
  rank: 0,
  /** The chosen column in the table of chunks. */
  column: 0,
  /** The chosen one of the chart's sizes. */
  sizeIndex: 0,
  /** While the pointer is over a chart, the size under it is shown in place of the chosen one. */
  hoveredSizeIndex: null,
  zoom: 0,
  /** Whether the links show their load over the whole call, and not in the current step. */
  isWholeCall: false,
  isPlaying: false,
  /** This counts the changes of the window's size and colours, after which the canvases must be painted again. */
  repaints: 0,
  /** This counts the edits of the address, after which it must be completed even if the view stays the same. */
  addressEdits: 0,
};

/** Applies the requested fields, gives defaults to those that they outdate, and keeps every field in range. */
export async function nextState(before, requested) {
  const next = { ...before, ...requested };
  const collective = data.collectives[next.collectiveIndex];
  const groupOf = (rank) => collective.groups.find((group) => group.includes(rank));
  next.collective = collective;

  const isNewCollective = collective !== before.collective;
  if (isNewCollective) {
    next.bandIndex = requested.bandIndex ?? collective.bands.length - 1;
    if (!before.collective || !groupOf(next.rank)) {
      next.rank = requested.rank ?? collective.groups[0][0];
    }
  }
  if (isNewCollective || next.bandIndex !== before.bandIndex) {
    next.band = await unpackBand(collective.bands[next.bandIndex]);
    next.sizeIndex = requested.sizeIndex ?? next.band.sizeIndex;
    next.step = requested.step ?? 1;
    next.isPlaying = false;
  }
  if (next.band !== before.band || "sizeIndex" in requested) {
    next.hoveredSizeIndex = null;
  }

  const stepCount = next.band.steps.length;
  next.step = clamp(next.step, 0, stepCount);
  next.isPlaying = next.isPlaying && next.step < stepCount;
  next.rank = clamp(next.rank, 0, data.ranks - 1);
  next.group = groupOf(next.rank) ?? collective.groups[0];
  next.column = clamp(next.column, 0, columnsOf(next.band, next.group).followed.length - 1);
  next.sizeIndex = clamp(next.sizeIndex, 0, (collective.chart?.sizes.length ?? 1) - 1);
  next.zoom = clamp(next.zoom, 0, maxZoom());
  return next;
}
