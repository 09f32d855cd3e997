// How the page is steered, in Chromium: by its address, its fields, its charts and its keys.
import assert from "node:assert/strict";
import { test } from "node:test";
import { addressOf, EVERY_SIZE, RING } from "./pages.mjs";
import { startChromium } from "./tab.mjs";

const tab = await startChromium();
const { page } = tab;

const TWO_COLLECTIVES = `${EVERY_SIZE} collective gather = all_gather()`;

function textOfPanels() {
  const selectors = ["#headline", "#facts", "#position", "#details", "#cell", "#size-name"];
  return Promise.all(selectors.map((selector) => tab.text(selector)));
}

test("a reload and a link show the same view", async () => {
  await tab.open(TWO_COLLECTIVES);
  await tab.press("c", "b", "End", "j", "j", "[", ".", "l");
  await page.waitForURL(/#collective=gather&band=1&step=\d+&rank=2&size=\d+&column=1&load=call$/);
  const address = new URL(page.url());
  const expected = await textOfPanels();

  await page.reload();
  assert.deepEqual(await textOfPanels(), expected);
  await tab.open(TWO_COLLECTIVES);
  assert.notDeepEqual(await textOfPanels(), expected);
  await tab.open(TWO_COLLECTIVES, { fragment: address.hash });
  assert.deepEqual(await textOfPanels(), expected);
});

test("the page follows an address that is edited, and a size alone chooses its band", async () => {
  await tab.open(TWO_COLLECTIVES);
  await page.goto(`${addressOf(TWO_COLLECTIVES)}#collective=sum&size=2000&rank=3`);
  await tab.shows("#size-name", "at 2 KiB");
  await tab.shows("#facts", "single_step_mesh");
  await tab.shows("#cell", "at r3");
});

test("an edited address is completed even if it changes nothing, and wins over a write of the page's", async () => {
  await tab.open(RING, { fragment: "#step=3&rank=2" });
  await page.goto(`${addressOf(RING)}#step=3`);
  await page.waitForURL(/band=1&step=3&rank=2/);

  await page.evaluate(() => {
    const before = location.hash;
    location.hash = "step=5";
    history.replaceState(null, "", before);
  });
  await tab.shows("#position", "Step 5 of 6");
});

test("nonsense in the address is ignored, and numbers are kept in range", async () => {
  await tab.open(RING, { fragment: "#collective=none&band=7&step=99&rank=-1&size=%zz&zoom=1e9" });
  await tab.shows("#position", "Step 6 of 6");
  assert.equal(new URL(page.url()).hash, "#collective=sum&band=1&step=6&rank=0&size=4000");
});

test("the address catches up after more changes than a browser lets through", async () => {
  await tab.open(RING);
  await page.evaluate(() => {
    for (let presses = 0; presses < 403; presses++) {
      document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "j", bubbles: true }));
    }
  });
  await tab.press("End");
  await page.waitForURL(/step=6&rank=3&/);
});

/** Returns the place on the screen where the chart of times has a size. */
async function placeOfSize(name) {
  const chart = page.locator("#charts > svg").first();
  await chart.scrollIntoViewIfNeeded();
  return chart.evaluate((svg, name) => {
    const { chart } = JSON.parse(document.getElementById("data").textContent).collectives[0];
    const { x } = chart.sizes.find((size) => size.name === name);
    const onScreen = new DOMPoint(x, chart.height / 2).matrixTransform(svg.getScreenCTM());
    return [onScreen.x, onScreen.y];
  }, name);
}

test("a click on a chart keeps its size, and the pointer only previews others", async () => {
  await tab.open(EVERY_SIZE);
  await page.mouse.click(...(await placeOfSize("4 KiB")));
  await tab.shows("#facts", "single_step_mesh");
  await tab.shows("#size-name", "at 4 KiB");

  await page.mouse.move(...(await placeOfSize("64 MiB")));
  await tab.shows("#size-name", "at 64 MiB");
  await page.mouse.move(0, 0);
  await tab.shows("#size-name", "at 4 KiB");
  assert.match(page.url(), /band=1&.*size=4096$/);
  await page.reload();
  await tab.shows("#size-name", "at 4 KiB");
});

test("a tap keeps each size, also those at which a band ends", async () => {
  await tab.open(EVERY_SIZE, { width: 360 });
  for (const name of ["2 KiB", "32 KiB", "64 KiB", "1 MiB", "16 MiB", "1 GiB"]) {
    await page.touchscreen.tap(...(await placeOfSize(name)));
    await tab.shows("#size-name", `at ${name}`);
  }
});

test("the Rank field always agrees with the panels", async () => {
  await tab.open(RING);
  const field = page.locator("#rank");
  const expectRank = async (rank) => {
    await tab.shows("#details", `r${rank} receives`);
    assert.equal(await field.inputValue(), String(rank));
  };
  // Each text comes twice, since the second time the rank itself does not change.
  for (const [text, rank] of [
    ["99999", 3],
    ["-5", 0],
    ["2.7", 2],
    ["001", 1],
  ]) {
    await field.fill(text);
    await expectRank(rank);
    await field.fill("");
    await field.pressSequentially(text);
    await expectRank(rank);
  }
  await field.fill("");
  await tab.press("Enter");
  await expectRank(1);
});

test("typing a rank does not scroll the page", async () => {
  await tab.open(RING);
  const scrolled = () => page.evaluate(() => scrollY);
  await page.evaluate(() => scrollTo(0, 400));
  const { x, y, height } = await page.locator("#rank").boundingBox();
  await page.mouse.click(x + 30, y + height / 2);
  await tab.press("Backspace", "2", "ArrowUp");
  await tab.shows("#details", "r3 receives");
  await tab.settle();
  assert.equal(await scrolled(), 400);
});

test("the listed keys still work after each control was used", async () => {
  const choose = async (menu) => {
    await page.locator(menu).focus();
    await page.locator(menu).selectOption({ index: 0 });
  };
  const uses = {
    collective: () => choose("#collective"),
    band: () => choose("#band"),
    load: () => choose("#heat"),
    button: () => page.locator("#forward").click(),
    step: () => page.locator("#step").click(),
    size: () => page.locator("#size").click(),
    rank: () => page.locator("#rank").fill("1"),
  };
  const positionsAfter = { End: /^Step 6 of/, Home: /^Start$/, ArrowRight: /^Step 4 of/, ArrowLeft: /^Step 2 of/ };
  await tab.open(RING);
  for (const [control, use] of Object.entries(uses)) {
    const pressAfterUse = async (key) => {
      await use();
      // This goes to step 3 without moving the focus.
      await page.evaluate(() => {
        location.hash = "step=3";
      });
      await page.waitForURL(/band=1&step=3/);
      await tab.press(key);
    };
    for (const [key, position] of Object.entries(positionsAfter)) {
      await pressAfterUse(key);
      await tab.shows("#position", position);
    }
    await pressAfterUse("Space");
    assert.equal(await tab.text("#play"), "Pause", `Space plays after the ${control} control`);
    await tab.press("Home", ".");
    await tab.shows("#cell", "Chunk 1 at");
  }
});

test("a control that Tab has reached keeps its own keys until Esc", async () => {
  await tab.open(RING);
  await tab.press("Tab", "Tab", "Tab", "Space");
  await tab.shows("#position", "Start");
  await tab.shows("#play", "Play");
  await tab.press("Escape", "Space");
  await tab.shows("#play", "Pause");
});
