import { expect, test } from "vitest";
import { accessOn, foldersIn, hostWith, mount } from "../../../test/support/sandbox-host.ts";
import { createPrograms, createWritableHistory } from "../programs.ts";
import { planPolicy } from "./policy.ts";
import { macOSCommand } from "./wrap.ts";

const host = hostWith("/ann/state/", "/ann/code/.git/config", "/ann/code/hub/", "/ann/code/docs/drafts/", "/data/");

function policy(confinement, hidesBy = "covering") {
  const access = accessOn(
    host,
    confinement,
    { hidden: ["/ann/state", "/ann/code/hub"] },
    { readOnly: ["/ann/code/.git/config"], gitFolders: [] },
  );
  const needs = { system: ["/usr"], volatile: ["/run"], readable: ["/claude"], writable: [] };
  return planPolicy(access, { ...needs, folders: foldersIn("/ann/state"), hidesBy });
}

test("reads are denied from the root down, and writes go to the grants and the private folders", () => {
  expect(policy({ workspace: "/ann/code", mounts: [mount("/data", "ro"), mount("/ann/code/docs", "ro")] })).toEqual({
    denyRead: ["/", "/ann/state", "/ann/code/hub"],
    allowRead: [
      ...["/usr", "/data", "/ann/code/docs", "/ann/code"],
      ...["/ann/state/home", "/ann/state/session", "/ann/state/outputs", "/ann/state/inbox"],
      ...["/ann/state/loaded", "/claude"],
    ],
    allowWrite: ["/ann/code", "/ann/state/home", "/ann/state/session", "/ann/state/outputs"],
    denyWrite: ["/ann/code/.git/config", "/ann/code/docs"],
  });
});

test("`full` denies only what is hidden or volatile", () => {
  expect(policy({ filesystem: "full" }).denyRead).toEqual(["/run", "/ann/state", "/ann/code/hub"]);
});

test("what the library cannot do is refused", () => {
  expect(() => policy({ mounts: [mount("/data", "ro", "/elsewhere")] })).toThrow("at another path");
  const mounts = [mount("/ann/code/docs", "ro"), mount("/ann/code/docs/drafts", "rw")];
  expect(() => policy({ workspace: "/ann/code", mounts })).toThrow("cannot keep /ann/code/docs/drafts writable");
  expect(() => policy({ mounts: [mount("/ann", "ro")] }, "denying")).toThrow("cannot be hidden inside /ann");
});

test("the macOS profile denies by default, opens only the given port, and keeps a hidden folder unwritten", async () => {
  const rules = policy({ workspace: "/ann/code" }, "denying");
  const command = await macOSCommand("exec true", rules, [4321], createPrograms(createWritableHistory()));
  const profile = command[command.indexOf("/usr/bin/sandbox-exec") + 2];

  expect(command.at(-1)).toBe("exec true");
  expect(profile).toMatch(/^\(deny default/m);
  expect(profile.match(/\(allow network.*/g)).toEqual(['(allow network-outbound (remote ip "localhost:4321"))']);
  expect(profile).toMatch(/\(allow file-write\*\s+\(subpath "\/ann\/code"\)/);
  expect(profile).toMatch(
    /\(deny file-write\*\s+\(subpath "\/ann\/code\/.git\/config"\)\s+\(subpath "\/ann\/code\/hub"\)/,
  );
});
