// Starts the page. Data flows one way: a control requests a change, the state takes it, and the views show the state.
import { readAddress, showAddress } from "./address.js";
import { showChart } from "./chart.js";
import { showChunks } from "./chunks.js";
import { listenToControls, showControls, showMenus } from "./controls.js";
import { showDetails } from "./details.js";
import { byId, element } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { prepareMachine, showMachine } from "./machine.js";
import { scheduleNextStep } from "./player.js";
import { listenToRankField, showRank } from "./rank.js";
import { INITIAL_STATE, nextState } from "./state.js";
import { showSummary } from "./summary.js";
import { showTimeline } from "./timeline.js";

/** A view is shown again when one of its fields has changed. The machine comes last, as it takes the room left. */
const VIEWS = [
  { show: showMenus, fields: ["band"] },
  { show: showSummary, fields: ["band"] },
  { show: showRank, fields: ["band", "rank"] },
  { show: showControls, fields: ["band", "step", "isPlaying", "isWholeCall"] },
  { show: showDetails, fields: ["band", "step", "rank", "isWholeCall"] },
  { show: showChart, fields: ["band", "sizeIndex", "hoveredSizeIndex"] },
  { show: showChunks, fields: ["band", "step", "rank", "column", "repaints"] },
  { show: showTimeline, fields: ["band", "step", "rank", "repaints"] },
  { show: showMachine, fields: ["band", "step", "rank", "zoom", "isWholeCall", "repaints"] },
  {
    show: showAddress,
    fields: ["band", "step", "rank", "sizeIndex", "column", "zoom", "isWholeCall", "addressEdits"],
  },
  { show: (state) => scheduleNextStep(state, requestChange), fields: ["step", "isPlaying"] },
];

let currentState = INITIAL_STATE;
let pendingWork = prepareMachine();

listenToKeys(requestChange);
listenToControls(requestChange);
listenToRankField(requestChange);
// By the time of the event, a delayed write of the page's own may have replaced the address that the reader gave.
addEventListener("hashchange", (event) => followAddress(event.newURL));
followAddress(location.href);
delayLoadEventUntil(pendingWork);

/**
 * `request` is a function from the state to the fields that are to change.
 *
 * Unpacking a band takes a moment, so requests wait their turn. Each sees the state that the one before it left.
 */
function requestChange(request) {
  pendingWork = pendingWork.then(() => applyRequest(request)).catch(showFailure);
}

function followAddress(address) {
  const fields = readAddress(address);
  requestChange(({ addressEdits }) => ({ ...fields, addressEdits: addressEdits + 1 }));
}

async function applyRequest(request) {
  const before = currentState;
  currentState = await nextState(before, request(before));
  for (const { show, fields } of VIEWS) {
    if (fields.some((field) => before[field] !== currentState[field])) {
      show(currentState);
    }
  }
}

function showFailure(error) {
  byId("caveat").textContent = `This browser cannot show the schedule: ${error}`;
  reportError(error);
}

/** Tools that print or photograph a page wait only for its `load` event, which waits for a frame that is still open. */
function delayLoadEventUntil(promise) {
  const frame = element("iframe");
  frame.hidden = true;
  document.body.append(frame);
  frame.contentDocument?.open();
  promise.finally(() => {
    frame.contentDocument?.close();
    frame.remove();
  });
}
