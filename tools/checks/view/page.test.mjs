// What the page shows, in Chromium.
import assert from "node:assert/strict";
import { test } from "node:test";
import { addressOf, EVERY_SIZE, kanga, LINK, RING } from "./pages.mjs";
import { startChromium } from "./tab.mjs";

const tab = await startChromium();
const { page } = tab;

test("a rank that only sends is said to have no instruction", async () => {
  await tab.open(`topology t { node { gpu = switch(2, bandwidth = 1 GB/s) } }
    collective c = reduce(size = 1 kB, root = 1, algorithm = ring, slices = 1, channels = 1)`);
  await tab.shows("#details", "r0 receivesnothingr0 sendsto r1");
  assert.ok(await page.locator("#no-instructions").isVisible());
  await page.locator("#rank").fill("1");
  await tab.shows("#listing", "r1.out = ");
  assert.ok(await page.locator("#no-instructions").isHidden());
});

test("keys step through a ring, whose arrows, chunks and loads follow", async () => {
  await tab.open(RING);
  await tab.shows("#facts", /Predicted time12 µs.*Bus bandwidth500 MB\/s/);
  await tab.shows("#details", /Transfers4, with 4 kB in all.*r0 receives1 kB from r3r0 sendsto r1/);
  await tab.shows("#listing", "r0.out = r0.in + r3.in");
  assert.deepEqual(await tab.arrows("#overview"), { own: 2, others: 2 });
  assert.equal(await tab.count("#overview .heat5"), 4);

  await tab.press("Home");
  await tab.shows("#cell", "Chunk 0 at r0: 1 of 4 contributions, from r0");
  assert.deepEqual(await tab.arrows("#overview"), { own: 0, others: 0 });
  assert.equal(await tab.count("#overview .heat5"), 0);
  const colourAtStart = await tab.colourAt("#chunks", 0.1, 0.05);

  await tab.press("l", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "j", "j", "k", ".");
  await tab.shows("#position", "Step 2 of 6");
  await tab.shows("#details", /starting at 2 µs.*busy 50% of the call/);
  await tab.shows("#cell", "Chunk 1 at r1: 1 of 4");
  await tab.press(".");
  await tab.shows("#cell", "Chunk 2 at r1: 3 of 4 contributions, from r0, r1, r3");
  const gauge = await page.locator("#overview .gauge").first().getAttribute("d");
  assert.match(gauge, /v-11H/, "a third of the tile's 32 units is filled");

  await tab.press("Space");
  await tab.shows("#position", /Step [4-6] of 6/);
  await tab.press("Space", "End");
  await tab.shows("#cell", "4 of 4 contributions, from r0..r3");
  assert.notEqual(await tab.colourAt("#chunks", 0.1, 0.05), colourAtStart);
});

test("Tab reaches every control, and the pointer works too", async () => {
  await tab.open(RING);
  for (const id of "collective band first back play forward last step rank heat listing size".split(" ")) {
    await tab.press("Tab");
    assert.equal(await page.evaluate(() => document.activeElement.id), id);
  }
  await tab.press("Home");
  await tab.shows("#size-name", "at 1 KiB");
  await tab.shows("#position", "Step 1 of 6");

  await page.locator("#overview .tile").nth(2).click();
  await tab.shows("#cell", "at r2");
  const { width } = await page.locator("#timeline").boundingBox();
  await page.locator("#timeline").click({ position: { x: width - 5, y: 70 } });
  await tab.shows("#position", "Step 6 of 6");
  await tab.shows("#cell", "at r3");
});

test("the charts have each legal algorithm, the bound and the bands", async () => {
  await tab.open(EVERY_SIZE);
  await tab.shows("#series", /this schedule1.611 s.*ring1.611 s.*meshnot legal.*intra_rdhnot legal.*bound1.611 s/);
  assert.equal(await tab.count("#charts > svg:first-child .band"), 4);
  await tab.press("b");
  await tab.shows("#facts", "single_step_mesh");
  await tab.press("[");
  await tab.shows("#size-name", "at 16 KiB");
  await tab.shows("#series", "single_step_mesh50.15 µs");
  await page.locator("#charts > svg:last-of-type .band").nth(2).click({ force: true });
  await tab.shows("#facts", "intra_rdh");
});

test("the timeline tells axes, senders and idle ranks apart", async () => {
  const machine = `topology t { node { gpu = switch(2, ${LINK}) } cluster { host = switch(3, ${LINK}) } }`;
  await tab.open(`${machine} collective c = permute(size = 1 MB, slices = 1, pairs = [[0, 1], [2, 4]])`);
  await tab.shows("#timeline-keys", "over gpuover host");
  const colours = [];
  for (let rank = 0; rank < 6; rank++) {
    colours.push(await tab.colourAt("#timeline", 0.5, (rank + 0.4) / 6));
  }
  const [sending, overGpu, alsoSending, idle, overHost, alsoIdle] = colours;
  assert.equal(new Set([sending, overGpu, idle, overHost]).size, 4);
  assert.equal(alsoSending, sending);
  assert.equal(alsoIdle, idle);
});

test("every kind plays to its end, with groups and faults, in the dark on a phone", async () => {
  const kinds = ["all_reduce", "reduce_scatter", "all_gather", "all_to_all", "all_to_all_v", "broadcast", "reduce"];
  const collectives = kinds.map((kind) => `collective ${kind}_ = ${kind}(size = 4 kB, groups = [[0, 2, 4], [1, 3]])`);
  const faults = "faults { down(0, 1) absent(5) slow(2, axis = x, factor = 0.5) }";
  await tab.open(`topology t { node { x = ring(6, ${LINK}) } ${faults} } ${collectives.join(" ")}`, { width: 320 });
  for (const mark of [".down", ".slow", ".absent"]) {
    assert.ok((await tab.count(`#overview ${mark}`)) > 0, mark);
    const tooltipOf = (element) => element.closest(":has(> title)").querySelector(":scope > title").textContent;
    assert.match(await page.locator(`#overview ${mark}`).first().evaluate(tooltipOf), new RegExp(mark.slice(1)));
  }
  for (const kind of kinds) {
    await tab.shows("#headline", `${kind}_: ${kind},`);
    await tab.press("End");
    await tab.shows("#cell", kind.includes("reduce") ? "r0: 3 of 3 contributions, from r0, r2, r4" : "r0: held");
    await tab.press("c");
  }
  await tab.press("g", "End");
  await tab.shows("#cell", "r1: 2 of 2 contributions, from r1, r3");
  await page.locator("#rank").fill("5");
  await tab.shows("#details", "r5is in no group");
  assert.deepEqual(await tab.overflowingElements(), []);

  const lightColour = await tab.colourAt("#chunks", 0.1, 0.2);
  await page.emulateMedia({ colorScheme: "dark" });
  await tab.settle();
  assert.notEqual(await tab.colourAt("#chunks", 0.1, 0.2), lightColour);
});

test("1,024 ranks are 128 squares, of which any opens", async () => {
  // These settings give a ring inside the nodes, and RDH across them.
  const settings = "slices = 1, mesh_max = 1 MiB, rdh_max = 56 MiB, disable = [grouped_mesh]";
  await tab.open(`topology t { use dgx_h100(nodes = 128) } collective c = all_reduce(size = 64 MiB, ${settings})`);
  assert.equal(await tab.count("#overview .tile"), 128);
  assert.equal(await tab.count("#inset .tile"), 8);
  assert.ok((await tab.count("*")) < 2_000);
  await tab.shows("#chunks-note", "A row is the mean of 8 ranks");

  // The schedule starts inside the nodes, and goes on between them.
  assert.deepEqual(await tab.arrows("#overview"), { own: 0, others: 0 });
  assert.equal(await tab.count("#overview .tile .heat5"), 128);
  await tab.press("Shift+ArrowRight", "Shift+N", "j");
  await tab.shows("#inset .label", "node 127");
  await tab.shows("#details", "r1017 receives");
  assert.deepEqual(await tab.arrows("#overview"), { own: 2, others: 126 });
  assert.deepEqual(await tab.arrows("#inset"), { own: 0, others: 0 });

  const scale = () => page.locator("#overview").evaluate((svg) => svg.getScreenCTM().a);
  const scaleBefore = await scale();
  await tab.press("+", "End");
  await tab.shows("#cell", "1,024 of 1,024 contributions");
  assert.equal(Math.round((await scale()) / scaleBefore), 2);
});

test("a schedule without a machine plays, but has no times", async () => {
  const schedule = JSON.parse(kanga(["compile", "-", "--emit", "json"], RING));
  await tab.open(JSON.stringify({ ...schedule, topology: undefined }));
  await tab.shows("#caveat", "names no machine");
  assert.deepEqual(await tab.arrows("#overview"), { own: 2, others: 2 });
  assert.equal(await tab.count("#overview .wire"), 0);
  assert.equal(await page.locator("#prices").isVisible(), false);
});

test("names stay text, in the page and in the picture", async () => {
  const graph = `AXIS = graph(2, ${LINK}) { switch HUB 0 -- HUB 1 -- HUB }`;
  const source = `topology MACHINE { node { ${graph} } faults { slow(0, axis = AXIS, factor = 0.5) } }
    collective SUM = all_reduce(size = 4 kB, algorithm = ring)`;
  // The language allows no such names, but a JSON file does.
  const markup = `</script></title></svg><!--<b id=made>{{data}}&amp;'`;
  const rename = (_, name) => JSON.stringify(`<b>${name}${markup}"${"W".repeat(200)}`);
  const json = kanga(["compile", "-", "--emit", "json"], source).replace(/"(MACHINE|AXIS|HUB|SUM|ring)"/g, rename);

  await tab.open(json, { width: 320 });
  const names = { h1: "MACHINE", "#axes": "AXIS", "#details": "AXIS", "#collective": "SUM", "#facts": "ring" };
  for (const [selector, name] of Object.entries(names)) {
    await tab.shows(selector, `<b>${name}${markup}`);
  }
  await tab.shows("#overview .hub-name", "<b>");
  await tab.shows("#charts > svg:first-child", "<b>ring");
  assert.equal(await tab.count("b"), 0);
  assert.deepEqual(await tab.overflowingElements(), []);

  await page.goto(addressOf(json, "svg"));
  await tab.shows(".title", "<b>SUM</script>");
  assert.equal(await tab.count("b, parsererror"), 0);
});

test("links that tie are said to, and the step and the timeline name the same axis", async () => {
  const machine = `topology t { cluster { host = switch(2, ${LINK}) rack = spine(2, oversubscription = 2) } }`;
  await tab.open(`${machine} collective c = permute(size = 1 MB, slices = 1, pairs = [[0, 2]])`);
  await tab.shows("#details", /Busiest links4 tie \(2 on rack, 2 on host\), each busy .* One is rack uplink/);
  await tab.shows("#timeline-keys", /^over racklatency/);
  await tab.shows("#timeline-note", "Where axes tie");

  const line = `topology t { node { x = line(2, ${LINK}) } }`;
  await tab.open(`${line} collective c = permute(size = 1 MB, slices = 1, pairs = [[0, 1]])`);
  await tab.shows("#details", "Busiest linkx link r0 → r1, busy");
});

test("the table says how much slower than the bound each time is", async () => {
  await tab.open(RING);
  const cellsOf = (name) => page.locator("#series tr", { hasText: name }).locator("td").allTextContents();
  assert.deepEqual(await cellsOf("bound"), ["bound", "6 µs", "1 GB/s", ""]);
  assert.deepEqual(await cellsOf("this schedule"), ["this schedule", "12 µs", "500 MB/s", "+100%"]);
});

test("long lists of peers and of faults can be opened, and stay open", async () => {
  const ranks = Array.from({ length: 40 }, (_, rank) => rank);
  const absences = ranks.filter((rank) => rank % 2 === 1).map((rank) => `absent(${rank})`);
  const machine = `topology t { node { gpu = switch(40, ${LINK}) } faults { ${absences.join(" ")} } }`;
  await tab.open(`${machine} collective c = all_reduce(size = 80 kB, algorithm = mesh)`);
  const peers = ranks.filter((rank) => rank % 2 === 0 && rank > 0).map((rank) => `r${rank}`);
  const senders = page.locator("#details details").first();
  assert.match(await senders.innerText(), /from r2, .* \(19 ranks\)$/);

  await senders.locator("summary").click();
  await tab.press("ArrowRight");
  await tab.shows("#position", "Step 2 of");
  assert.equal(await senders.locator("div").innerText(), peers.join(", "));
  assert.ok(await senders.locator("div").isVisible());

  await page.locator("#axes summary", { hasText: "8 more faults" }).click();
  assert.match(await page.locator("#axes").innerText(), /absent r25; .*; absent r39$/);
});

test("what a switch does differs from plain transfers in every panel, and the time is told in parts", async () => {
  const axis = `gpu = switch(4, ${LINK}, message = 1 us, ramp = 7 us, ll_latency = 0.5 us, reduces = true)`;
  await tab.open(`topology t { launch = 300 us node { ${axis} } }
    collective a = all_reduce(size = 100 kB, algorithm = switch_reduce, slices = 1)
    collective b = all_reduce(size = 100 kB, algorithm = ring, protocol = ll)`);
  const arrowsOf = async (group) => {
    const heads = await page.locator(`#overview ${group} .heads`).getAttribute("d");
    return heads.split("z").length - 1;
  };
  await tab.shows("#facts", /Protocolsimple.*Predicted time300 µs/);
  await tab.shows("#parts", "2 µs messages + 2 µs latency + 175 µs moving bytes + 70 µs ramp + 51 µs waiting");
  await tab.shows("#details", /In a switch4 sums and 0 multicasts.*r0 receives25 kB from r1..r3/);
  await tab.shows("#listing", "r0.out = switch(r0.in + r1.in + r2.in + r3.in)");
  await tab.shows("#cell", "from r0..r3, summed in a switch");
  assert.equal(await arrowsOf(".own.sum"), 6);
  assert.equal(await tab.count("#overview .heat5"), 4);

  await tab.press("End", ".");
  await tab.shows("#cell", "multicast by a switch");
  assert.equal(await arrowsOf(".own.sum"), 0);
  assert.equal(await arrowsOf(".arrows.multicast"), 6);
  assert.notEqual(await tab.colourAt("#chunks", 0.1, 0.1), await tab.colourAt("#chunks", 0.4, 0.1));
  assert.equal(await tab.count(".sum-key:visible"), 2);

  await tab.press("c");
  await tab.shows("#facts", "Protocolll");
  assert.equal(await tab.count(".sum-key:visible"), 0);
});

test("stock NCCL has a line, and the table says what it picks at each size", async () => {
  await tab.open("topology t { use dgx_h100(nodes = 1) } collective c = all_reduce(size = 1 GiB)");
  assert.equal(await tab.count("#charts > svg .nccl"), 2);
  await tab.shows("#series", /stock NCCL \(\w+, simple\)/);
  await page.locator("#size").fill("0");
  await tab.shows("#series", /stock NCCL \(\w+, ll\)/);

  await tab.open(RING);
  assert.equal(await tab.count(".nccl"), 0);
  assert.equal(await page.locator("#nccl-note").isVisible(), false);
});
