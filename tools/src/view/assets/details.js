// Puts the current step into words, and lists the chosen rank's instructions in it.
import { bytesReceived, chosenHeat } from "./band.js";
import { data } from "./data.js";
import { byId, definition } from "./dom.js";
import { amount, counted, duration, grouped, percent, rounded } from "./figures.js";
import { peerList } from "./lists.js";

/** A rank's bytes were packed into 16 bits, so further digits would not be exact. */
const DIGITS_OF_RANK_BYTES = 3;

export function showDetails(state) {
  byId("details").replaceChildren(...describeStep(state), ...describeBusiestLinks(state), ...describeRank(state));
  showInstructions(state);
}

function describeStep({ band, step }) {
  const current = band.steps[step - 1];
  if (!current?.transferCount) {
    return definition("Transfers", "none");
  }
  const lines = definition("Transfers", `${grouped(current.transferCount)}, with ${amount(current.bytes)} in all`);
  if (current.sumCount + current.multicastCount > 0) {
    const operations = `${counted(current.sumCount, "sum")} and ${counted(current.multicastCount, "multicast")}`;
    lines.push(...definition("In a switch", operations));
  }
  if (band.hasTimes) {
    lines.push(...definition("Time", `${duration(current.seconds)}, starting at ${duration(band.borders[step - 1])}`));
  }
  return lines;
}

function describeBusiestLinks(state) {
  const busiest = chosenHeat(state)?.busiest;
  if (!busiest) return [];
  const { band, step, isWholeCall } = state;
  const seconds = isWholeCall ? band.seconds : band.steps[step - 1].seconds;
  const busy = `busy ${percent(busiest.seconds / seconds)} of the ${isWholeCall ? "call" : "step"}`;

  const outermostFirst = Object.entries(busiest.countByAxis).reverse();
  const total = outermostFirst.reduce((sum, [, count]) => sum + count, 0);
  if (total === 1) {
    return definition("Busiest link", `${busiest.example}, ${busy}`);
  }
  const { axes } = data.machine.topology;
  const parts = outermostFirst.map(([axis, count]) => `${grouped(count)} on ${axes[axis].term}`);
  const places = parts.length > 1 ? ` (${parts.join(", ")})` : "";
  return definition("Busiest links", `${grouped(total)} tie${places}, each ${busy}. One is ${busiest.example}.`);
}

function describeRank({ band, group, step, rank }) {
  if (!group.includes(rank)) {
    return definition(`r${rank}`, "is in no group");
  }
  const current = band.steps[step - 1];
  if (!current) return [];

  const senders = [...new Set(current.senders.filter((_, pair) => current.receivers[pair] === rank))];
  const receivers = [...new Set(current.receivers.filter((_, pair) => current.senders[pair] === rank))];
  const bytes = rounded(bytesReceived([current])[rank], DIGITS_OF_RANK_BYTES);
  return [
    ...definition(`r${rank} receives`, describePeers("senders", `${amount(bytes)} from`, senders)),
    ...definition(`r${rank} sends`, describePeers("receivers", "to", receivers)),
  ];
}

function describePeers(key, lead, peers) {
  return peers.length > 0 ? peerList(key, lead, peers) : "nothing";
}

function showInstructions({ band, step, rank }) {
  const lines = band.listing?.linesOf(step, rank) ?? [];
  byId("listing").textContent = lines.join("\n");
  byId("listing").hidden = lines.length === 0;
  byId("unlisted").hidden = Boolean(band.listing);
  byId("no-instructions").hidden = !band.listing || step === 0 || lines.length > 0;
}
