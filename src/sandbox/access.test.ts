import { expect, test } from "vitest";
import { accessOn, hostWith, mount } from "../../test/support/sandbox-host.ts";
import { trace } from "./host.ts";

const host = hostWith(
  "/home/ann/state/key",
  "/home/ann/state-two/",
  "/home/ann/app/main.js",
  "/home/ann/code/.git/config",
  "/home/ann/code/.git/hooks/",
  "/home/ann/code/.claude/settings.local.json",
  "/home/ann/code/.claude/skills/",
  "/home/ann/alias -> state",
  "/home/ann/loop -> loop",
  "/code -> /home/ann/code",
  "/etc/shadow",
  "/etc/ssh/ssh_host_rsa_key",
  "/etc/ssh/ssh_host_rsa_key.pub",
  "/proc/1/",
);
const guards = { hidden: ["/home/ann/state"], readOnly: ["/home/ann/app"] };

test("`..` after a link leaves the link's target, as it does for the kernel", () => {
  expect(trace(host, "/code/../app/new")).toEqual({ real: "/home/ann/app/new", kind: "missing", links: ["/code"] });
});

test("a workspace is at its real path, with those protected paths that exist read-only", () => {
  const readOnly = ["/code/.git", "/code/.claude/settings.local.json", "/code/.husky"];
  expect(accessOn(host, { workspace: "/code" }, guards, { readOnly, gitFolders: [] })).toEqual({
    readsHost: false,
    extensions: [],
    workspace: "/home/ann/code",
    grants: [{ field: "workspace", source: "/home/ann/code", target: "/home/ann/code", writable: true }],
    hidden: ["/home/ann/state", "/etc/shadow", "/etc/ssh/ssh_host_rsa_key"],
    readOnly: ["/home/ann/app", "/home/ann/code/.git", "/home/ann/code/.claude/settings.local.json"],
    links: [],
    gitFolders: [],
    warnings: [],
  });
});

test("an agent's git folder covers the owner's wherever that would be writable, and a mount of it is not", () => {
  const replaces = "/home/ann/code/.git";
  const mounts = [mount(replaces, "rw", "/git"), mount("/home/ann/code", "ro", "/view")];
  const access = accessOn(
    host,
    { workspace: "/code", mounts },
    {},
    { readOnly: [replaces], gitFolders: [{ replaces }] },
  );
  expect(access.gitFolders).toEqual([{ replaces, covers: [replaces, "/git"] }]);
  expect(access.grants.map(({ writable }) => writable)).toEqual([true, false, false]);
});

test("a workspace in Tandem's program is read-only, with a warning", () => {
  expect(accessOn(host, { workspace: "/home/ann/app" }, guards)).toMatchObject({
    grants: [{ writable: false }],
    warnings: [expect.stringContaining("is read-only")],
  });
});

test("a folder whose name only begins like a hidden one's is not hidden", () => {
  expect(accessOn(host, { workspace: "/home/ann/state-two" }, guards).workspace).toBe("/home/ann/state-two");
});

test.each([
  [{ workspace: "/gone" }, {}, '"workspace" is /gone, which does not exist'],
  [{ workspace: "/home/ann/loop" }, {}, "does not exist"],
  [{ workspace: "/home/ann/app/main.js" }, {}, "is not a folder"],
  [{ workspace: "/home/ann/alias" }, guards, "lies in /home/ann/state"],
  [{ mounts: [mount("/home/ann/state/key", "ro")] }, { hidden: ["/home/ann/alias"] }, "lies in /home/ann/state"],
  [{ mounts: [mount("/proc/1", "ro", "/daemon")] }, {}, "lies in /proc"],
  [{ workspace: "/code" }, { mayBePlanted: () => true }, "If /home/ann/code is what you mean"],
  [{ workspace: "/home/ann" }, { hidden: ["/home/ann/alias"] }, "which this agent could replace"],
  [{ workspace: "/home/ann" }, { hidden: ["/home/ann/later"] }, "this agent could make it"],
])("%j is refused under %j", (confinement, guards, reason) => {
  expect(() => accessOn(host, confinement, guards)).toThrow(reason);
});
