// The pages of the examples that ship with kanga, in Chromium.
import assert from "node:assert/strict";
import { test } from "node:test";
import { addressOf, example, exampleNames, kanga } from "./pages.mjs";
import { startChromium } from "./tab.mjs";

const tab = await startChromium();
const { page } = tab;

/** Returns each band of a source's listing, with its last step's number and instructions. */
function lastStepsOf(source) {
  const bands = [];
  let collective;
  let band;
  for (const line of kanga(["compile", "-"], source).split("\n")) {
    const [keyword, argument] = line.trim().split(" ", 2);
    if (keyword === "collective") {
      collective = argument;
      band = 0;
    } else if (keyword === "band") {
      band += 1;
      bands.push({ collective, band });
    } else if (keyword === "step") {
      Object.assign(bands.at(-1), { step: argument, instructions: [] });
    } else if (argument === "=") {
      bands.at(-1).instructions.push(line.trim());
    }
  }
  assert.ok(bands.length > 0);
  return bands;
}

for (const name of exampleNames()) {
  test(`every band of ${name} shows a rank's instructions as the listing has them`, async () => {
    const source = example(name);
    await tab.open(source);
    for (const { collective, band, step, instructions } of lastStepsOf(source)) {
      const rank = instructions.at(-1).match(/\d+/)[0];
      const expected = instructions.filter((line) => line.startsWith(`r${rank}.`));
      await page.goto(`${addressOf(source)}#${new URLSearchParams({ collective, band, step, rank })}`);
      await page.waitForFunction(
        (text) => document.getElementById("listing").textContent === text,
        expected.join("\n"),
      );
      assert.equal(await page.locator("#unlisted").isVisible(), false);
    }
  });
}

test("degraded.kanga does not single out one of the many ports that tie", async () => {
  await tab.open(example("degraded.kanga"), { fragment: "#step=123" });
  await tab.shows("#details", /Busiest links\d\d tie/);
});

test("the slow port of degraded.kanga is marked at its rank, and its faults have tooltips", async () => {
  await tab.open(example("degraded.kanga"));
  const centreOf = async (locator) => {
    const { x, y, width, height } = await locator.boundingBox();
    return { x: x + width / 2, y: y + height / 2 };
  };
  const mark = await centreOf(page.locator("#overview .slow"));
  const distances = [];
  for (const square of await page.locator("#overview .tile > rect").all()) {
    const centre = await centreOf(square);
    distances.push(Math.hypot(centre.x - mark.x, centre.y - mark.y));
  }
  assert.equal(distances.indexOf(Math.min(...distances)), 12);

  const tooltipAt = ({ x, y }) => {
    const owner = document.elementFromPoint(x, y).closest(":has(> title)");
    return owner.querySelector(":scope > title").textContent;
  };
  assert.match(await page.evaluate(tooltipAt, mark), /r12 are slow: they have 50% .* r12\.\.r13, which share a port/);
  assert.equal(await page.evaluate(tooltipAt, await centreOf(page.locator("#overview .absent"))), "r7 is absent.");
});

test("the Rank field of a large machine keeps no digit that the panels do not show", async () => {
  await tab.open(example("training_job.kanga"));
  const field = page.locator("#rank");
  const lastRank = await field.getAttribute("max");
  for (const [text, rank] of [
    ["99999", lastRank],
    ["3.7", "3"],
    ["-5", "0"],
  ]) {
    await field.fill("");
    await field.pressSequentially(text);
    await tab.shows("#details", `r${rank} receives`);
    assert.equal(await field.inputValue(), rank);
  }
});

for (const name of exampleNames()) {
  test(`nothing in ${name} overflows a window of 320 pixels`, async () => {
    await tab.open(example(name), { width: 320 });
    for (const collective of await page.locator("#collective option").allTextContents()) {
      await page.locator("#collective").selectOption(collective);
      await tab.shows("#headline", `${collective}:`);
      for (const size of ["0", await page.locator("#size").getAttribute("max")]) {
        await page.locator("#size").fill(size);
        assert.deepEqual(await tab.overflowingElements(), [], collective);
      }
    }
  });
}
