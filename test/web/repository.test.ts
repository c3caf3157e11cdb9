import { expect, test } from "vitest";
import { branchOf } from "../../src/core/checkout.ts";
import { answer, bash, say } from "../../src/demo/moves.ts";
import { checkPage, startWeb } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";
import { EVERYTHING, startForge } from "../support/forge.ts";
import { ownersFolder, threadOf } from "../support/owners-git.ts";
import { poll } from "../support/poll.ts";
import { writeFiles } from "../support/scratch.ts";

const PHONE = { width: 390, height: 844 };

const CART = `import { round, sumOf } from "./money.js";

export function total(cart) {
  const sum = sumOf(cart.items);
  return round(sum + cart.shipping);
}
`;

const COUPONS = `const COUPONS = { WELCOME: 0.1 };

export const discountOf = (code) =>
  COUPONS[code?.toUpperCase()] ?? 0;
`;

/** Neither of the two tasks ends before the other has begun. */
const meet = (mine, other) => `touch ~/${mine}; until [ -e ~/${other} ]; do sleep 0.05; done`;

/** What the model runs for a message with these words, and what it then says. */
const WORK = {
  "Add coupons to the cart": [
    `${meet("coupons", "readme")}
printf %s '${COUPONS}' >src/coupons.js
sed -i -e '1i import { discountOf } from "./coupons.js";' \\
  -e 's/  return round(sum + /  const off = sum * discountOf(cart.coupon);\\n  return round(sum - off + /' src/cart.js`,
    "The cart now takes a coupon.",
  ],
  "My comments on your changes": [
    "sed -i 's/sum \\* discountOf(cart.coupon)/round(&)/' src/cart.js; echo scratch >notes.txt",
    "The discount is rounded.",
  ],
  "Describe the shop": [
    `${meet("readme", "coupons")}; echo A shop. >README.md; git add .; git commit -qm Describe`,
    "Committed.",
  ],
  "Push it": ["git push origin HEAD", "Pushed."],
};

function work({ text = "", afterTool }) {
  const [command, reply] = Object.entries(WORK).find(([words]) => text.includes(words))?.[1] ?? [];
  if (command) return afterTool ? say(reply) : answer([bash(command)]);
}

test("two threads work on one repository from a phone, and the forge's token never enters the sandbox", async () => {
  await using forge = await startForge();
  await using web = await startWeb({ env: forge.env });
  using owner = ownersFolder();
  const { tandem } = web;
  tandem.model.direct = work;
  const url = await forge.createRepository("shop");
  writeFiles(owner.project, { "src/cart.js": CART, "src/money.js": "export * from 'money';\n" });
  await owner.sh(`git init -q; git add .; git commit -qm First; git remote add origin ${url}
    GIT_SSL_CAINFO=${forge.env.GIT_SSL_CAINFO} git push -q ${forge.withToken(url)} main`);
  const first = await owner.sh("git rev-parse HEAD");

  await using page = await web.open("/agents/new");
  const chat = chatOf(page);
  const dialog = page.getByRole("dialog");
  const press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();
  const follow = (name) => page.getByRole("link", { name, exact: true }).click();
  await page.setViewportSize(PHONE);
  await page.getByRole("radio", { name: /Coder/ }).check();
  await page.getByLabel("Working folder").fill(owner.project);
  await press("Create agent");
  await page.getByText("What it can reach.").waitFor();
  const noteId = new URL(page.url()).pathname.split("/").at(-1);
  await tandem.api("PATCH", `/api/agent-defs/${noteId}`, { metadata: { egress: [forge.host] } });
  await tandem.api("POST", "/api/credentials/env", {
    ...{ channel: "coder", name: "FORGE_TOKEN", value: forge.token },
    hosts: [forge.host],
  });

  // Two threads at once.
  const coder = { name: "coder", ask: (message) => tandem.ask("coder", message) };
  const [reviewed, pushed, third] = ["Add coupons to the cart", "Describe the shop", "Add a licence"].map((subject) =>
    threadOf(web, coder, subject),
  );
  await Promise.all(["Add coupons to the cart", "Describe the shop"].map((text) => coder.ask({ text, subject: text })));
  expect(await owner.sh("git status -s; git rev-parse HEAD")).toBe(first);

  // One is reviewed and commented on.
  await page.goto(`${tandem.url}/app/chat/coder?thread=${await reviewed.id()}`);
  await page.getByRole("link", { name: "Changed 2 files" }).waitFor();
  await follow("Changes");
  const files = page.getByRole("heading", { level: 2 }).locator(".path");
  await poll(() => files.allTextContents()).toEqual(["src/cart.js", "src/coupons.js"]);
  await page.getByRole("button", { name: "Added line 6: const off" }).click();
  await page.keyboard.insertText("Round this too, so that the receipt adds up.");
  await checkPage(page, "review");
  await page.setViewportSize(PHONE);
  await press("Send 1 comment");
  await press("Send", dialog);
  await chat.reply("The discount is rounded.").waitFor();
  expect(tandem.model.calls.at(-1).text).toContain(
    "src/cart.js, line 6:\n> const off = sum * discountOf(cart.coupon);\nRound this too, so that the receipt adds up.",
  );

  // Its last turn is undone, and the rest applied.
  await follow("Changes");
  await poll(() => files.allTextContents()).toEqual(["notes.txt", "src/cart.js", "src/coupons.js"]);
  await press("Undo last turn");
  await press("Undo", dialog);
  await page
    .getByRole("status")
    .filter({ hasText: /Back as before:\s*notes.txt\s*src\/cart.js/ })
    .waitFor();
  expect(await files.allTextContents()).toEqual(["src/cart.js", "src/coupons.js"]);
  await press("Apply");
  await dialog.getByLabel("Commit message").fill("Take coupons");
  await press("Apply", dialog);
  await page.getByText("Applied the changes to 2 files").waitFor();
  await page.getByText("Nothing to apply").waitFor();
  expect(await owner.sh("git log --format=%s; git status -s; git ls-files; grep 'const off' src/cart.js")).toBe(
    "Take coupons\nFirst\nsrc/cart.js\nsrc/coupons.js\nsrc/money.js\n  const off = sum * discountOf(cart.coupon);",
  );

  // The other is pushed by the agent, after one approval.
  const branch = branchOf(await pushed.id());
  await page.goto(`${tandem.url}/app/chat/coder?thread=${await pushed.id()}`);
  await chat.say("Push it");
  await chat.button("Allow once").waitFor();
  expect(await forge.commitOf("shop", branch)).toBeUndefined();
  await press("Allow once");
  await chat.reply("Pushed.").waitFor();
  expect(await pushed.run("git rev-parse HEAD HEAD~; git ls-files | xargs")).toBe(
    `${await forge.commitOf("shop", branch)}\n${first}\nREADME.md src/cart.js src/money.js`,
  );

  // A third is pushed by the owner.
  await third.run("echo MIT >LICENSE");
  const thirdBranch = branchOf(await third.id());
  await page.goto(`${tandem.url}/app/chat/coder/changes/${await third.id()}`);
  await press("Push");
  await press("Push", dialog);
  const link = await page.getByRole("link", { name: "Open the pull request" }).getAttribute("href");
  expect(link.startsWith(`https://${forge.host}/acme/shop/`) && decodeURIComponent(link)).toContain(thirdBranch);
  expect(await owner.sh(`git show --format=%s --name-only ${await forge.commitOf("shop", thirdBranch)}`)).toBe(
    "Add a licence\n\nLICENSE",
  );
  if (forge.openPullRequest) expect(await forge.openPullRequest("shop", thirdBranch, link)).toContain("+MIT");
  expect((await tandem.messages("coder")).filter(({ asks }) => asks)).toHaveLength(1);

  // All that the thread which pushed can see goes into a file, since a tool's result is cut short.
  await pushed.run(`set +e; (env; git config -l; ${EVERYTHING}) >~/found; mv ~/found found`);
  const [{ diff: inside }] = (await pushed.changes("path=found")).files;
  expect(inside).toContain("FORGE_TOKEN=tandem_placeholder_FORGE_TOKEN");
  expect(inside).toContain(`remote.origin.url=${url}`);
  const elsewhere = [tandem.model.calls, await tandem.messages("coder"), await tandem.sql("select * from events")];
  forge.expectNoToken(inside + JSON.stringify(elsewhere) + tandem.output());
  expect(page.errors).toEqual([]);
});
