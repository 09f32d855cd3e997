// Has `kanga view` write the pages that the tests open.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

/** On such a link, a kilobyte takes a microsecond, and so does a hop. */
export const LINK = "bandwidth = 1 GB/s, latency = 1 us";
export const FOUR_GPUS = `topology four { node { gpu = switch(4, ${LINK}) } }`;
export const RING = `${FOUR_GPUS} collective sum = all_reduce(size = 4 kB, algorithm = ring)`;
/** It has four bands. */
export const EVERY_SIZE = `${FOUR_GPUS} collective sum = all_reduce(single_step_max = 32 KiB)`;

const EXAMPLES = new URL("../../../examples/", import.meta.url);
const MAX_OUTPUT_BYTES = 1 << 28;

const folder = mkdtempSync(join(tmpdir(), "kanga-view-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
const addresses = new Map();

/** Runs the command with `input` on its standard input, and returns what it prints. */
export function kanga(words, input) {
  // One example uses another, which it finds in the current folder.
  return execFileSync("kanga", words, {
    input,
    cwd: EXAMPLES,
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: MAX_OUTPUT_BYTES,
  });
}

/** Returns the address of the page or picture for a source or schedule. Each is written only once. */
export function addressOf(input, ending = "html") {
  const key = `${ending} ${input}`;
  if (!addresses.has(key)) {
    const file = join(folder, `${addresses.size}.${ending}`);
    kanga(["view", "-", "-o", file], input);
    addresses.set(key, pathToFileURL(file).href);
  }
  return addresses.get(key);
}

export function exampleNames() {
  return readdirSync(EXAMPLES).filter((name) => name.endsWith(".kanga"));
}

export function example(name) {
  return readFileSync(new URL(name, EXAMPLES), "utf8");
}
