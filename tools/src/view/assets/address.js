// Keeps the view in the fragment of the page's address, so that a link and a reload show the same.
//
// An example is `#collective=gradients&band=2&step=5&rank=17&size=1048576`. Bands and steps count from 1, and the size
// is in bytes. The other fields are `column`, `load` and `zoom`, and appear only once they have been changed.
import { data } from "./data.js";

// Browsers refuse to change the address more than about 100 times in 30 seconds. So the writes are limited by a token
// bucket, which lets a burst through at once.
const MILLISECONDS_PER_WRITE = 400;
const MAX_BURST = 20;

let bucketRefillsAt = 0;
let addressTimer;

/** Returns the fields of the state that the address asks for. Whatever makes no sense in it is left out. */
export function readAddress(address) {
  const parameters = new URLSearchParams(new URL(address).hash.slice(1));
  const wholeNumber = (name) => (/^\d+$/.test(parameters.get(name)) ? Number(parameters.get(name)) : undefined);
  const namedIndex = data.collectives.findIndex(({ name }) => name === parameters.get("collective"));
  const collectiveIndex = Math.max(namedIndex, 0);
  const { bands, chart } = data.collectives[collectiveIndex];

  const fields = {
    collectiveIndex,
    step: wholeNumber("step"),
    rank: wholeNumber("rank"),
    column: wholeNumber("column") ?? 0,
    zoom: wholeNumber("zoom") ?? 0,
    isWholeCall: parameters.get("load") === "call",
  };
  const bytes = wholeNumber("size");
  if (chart && bytes !== undefined) {
    // The page has times only at some sizes. The next larger one of those is in the same band.
    const nextLarger = chart.sizes.findIndex((size) => size.bytes >= bytes);
    fields.sizeIndex = nextLarger >= 0 ? nextLarger : chart.sizes.length - 1;
    fields.bandIndex = chart.sizes[fields.sizeIndex].band;
  }
  const band = wholeNumber("band");
  if (band >= 1 && band <= bands.length) {
    fields.bandIndex = band - 1;
  }
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

export function showAddress(state) {
  clearTimeout(addressTimer);
  const wait = bucketRefillsAt - MAX_BURST * MILLISECONDS_PER_WRITE - performance.now();
  if (wait > 0) {
    addressTimer = setTimeout(() => writeAddress(state), wait);
  } else {
    writeAddress(state);
  }
}

function writeAddress({ collective, bandIndex, step, rank, sizeIndex, column, zoom, isWholeCall }) {
  const parameters = new URLSearchParams({ collective: collective.name, band: bandIndex + 1, step, rank });
  if (collective.chart) parameters.set("size", collective.chart.sizes[sizeIndex].bytes);
  if (column > 0) parameters.set("column", column);
  if (isWholeCall) parameters.set("load", "call");
  if (zoom > 0) parameters.set("zoom", zoom);

  bucketRefillsAt = Math.max(bucketRefillsAt, performance.now()) + MILLISECONDS_PER_WRITE;
  try {
    // Replacing the entry keeps the Back button from walking through every step.
    history.replaceState(null, "", `#${parameters}`);
  } catch (error) {
    // A page in a sandboxed frame, as in a notebook, may not change its address. It still works.
    if (error.name !== "SecurityError") throw error;
  }
}
