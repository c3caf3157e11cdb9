import { copyFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { zoneName } from "../src/sandbox/time-zone.ts";
import { scratchFolder } from "./support/scratch.ts";
import { slowRows } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";
import { connect } from "./support/terminal.ts";
import { withEtc } from "./support/users.ts";

const ZONES = "/usr/share/zoneinfo";

/** A zone whose date is not UTC's, and stays the same for half an hour at least. */
function farZone() {
  const isLate = Date.now() % (24 * 3600_000) > 10.25 * 3600_000;
  return isLate
    ? { name: "Pacific/Kiritimati", rule: "LINT-14", offset: "+1400" }
    : { name: "Pacific/Pago_Pago", rule: "SST11", offset: "-1100" };
}

/** Runs a command with an /etc in which `localtime` leads to this zone. `folder` takes the change. */
function withLocaltime(name, folder) {
  symlinkSync(join(ZONES, name), join(folder, "localtime"));
  return withEtc(folder);
}

test.each(
  slowRows([
    ["bubblewrap", "TZ"],
    ["sandbox-runtime", "/etc/localtime"],
  ]),
)("under %s, a turn and a terminal have the local date that %s gives", async (backend, source) => {
  const { name, rule, offset } = farZone();
  using folder = scratchFolder();
  await using tandem = await startTandem({
    env: { TANDEM_SANDBOX: backend, TZ: source === "TZ" ? rule : undefined },
    within: source === "TZ" ? undefined : withLocaltime(name, folder.path),
  });
  const today = new Date().toLocaleDateString("sv", { timeZone: name });
  expect(await tandem.ask("assistant", "RUN date +%F%z")).toBe(`result: ${today}${offset}`);
  expect(tandem.model.calls[0].json.match(/Today's date is ([\d-]+)/)[1]).toBe(today);
  const { words } = await tandem.api("POST", "/api/schedule-previews", { cron: "0 9 * * *" });
  expect(words).toContain(`(${source === "TZ" ? rule : name})`);
  using shell = await connect(tandem, "/terminal/assistant?mode=shell");
  expect(await shell.run("date +%F%z")).toBe(today + offset);
});

test("every form of TZ becomes the name of a zone", async () => {
  using folder = scratchFolder();
  symlinkSync(`${ZONES}/Pacific/Auckland`, `${folder.path}/link`);
  copyFileSync(`${ZONES}/Asia/Tokyo`, `${folder.path}/copy`);
  const names = {
    "Pacific/Auckland": "Pacific/Auckland",
    ":Pacific/Auckland": "Pacific/Auckland",
    [`:${ZONES}/Pacific/Auckland`]: "Pacific/Auckland",
    [`:${folder.path}/link`]: "Pacific/Auckland",
    [`:${folder.path}/copy`]: "Etc/GMT-9",
    "NZST-12NZDT,M9.5.0,M4.1.0/3": expect.stringMatching(/^Etc\/GMT-1[23]$/),
    "IST-5:30": expect.stringMatching(/^Asia\/(Calcutta|Colombo)$/),
    "": "UTC",
  };
  for (const [setting, name] of Object.entries(names)) {
    expect.soft(await zoneName(setting, { need: (program) => program }), setting).toEqual(name);
  }
});
