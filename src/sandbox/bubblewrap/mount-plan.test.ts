import { expect, test } from "vitest";
import { accessOn, foldersIn, hostWith, mount } from "../../../test/support/sandbox-host.ts";
import { planMounts } from "./mount-plan.ts";

const host = hostWith(
  "/usr/bin/sh",
  "/bin -> usr/bin",
  "/etc/shadow",
  "/etc/services",
  "/etc/resolv.conf -> ../run/resolver/resolv.conf",
  "/run/resolver/resolv.conf",
  "/proc/1/",
  "/tmp/note",
  "/home/ann/.local/state/agent/",
  "/home/ann/opt/app/claude",
  "/home/ann/code/.git/config",
  "/home/ann/code/vendor/lib/",
  "/home/ann/code/link -> vendor",
  "/mnt/disk/",
);

/** The plan, one step a line, without Tandem's own corner unless asked. */
function plan(confinement, corner = false) {
  const access = accessOn(
    host,
    confinement,
    { hidden: ["/home/ann/.local/state"], readOnly: ["/home/ann/opt/app"] },
    { readOnly: ["/home/ann/code/.git/config"], gitFolders: [] },
  );
  const folders = foldersIn("/home/ann/.local/state/agent");
  return planMounts({ access, folders, program: "/home/ann/opt/app/claude", files: { "/etc/resolv.conf": "" } }, host)
    .filter(({ target }) => target.startsWith("/tandem/") === corner)
    .map(({ kind, target, source, writable }) => {
      if (kind !== "bind") return `${kind} ${target}`;
      return `${writable ? "rw" : "ro"} ${target}${source === target ? "" : ` from ${source}`}`;
    });
}

const added = (confinement) => plan(confinement).filter((step) => !plan({}).includes(step));

test("by default there is little but the system's programs and the private folders", () => {
  expect(plan({})).toEqual(["tmpfs /tmp", "ro /usr", "link /bin", "ro /etc/services", "file /etc/resolv.conf"]);
  expect(plan({}, true)).toEqual([
    "rw /tandem/home from /home/ann/.local/state/agent/home",
    "ro /tandem/inbox from /home/ann/.local/state/agent/inbox",
    "ro /tandem/loaded from /home/ann/.local/state/agent/loaded",
    "rw /tandem/session from /home/ann/.local/state/agent/session",
    "rw /tandem/outputs from /home/ann/.local/state/agent/outputs",
    "rw /tandem/workspace from /home/ann/.local/state/agent/workspace",
    "ro /tandem/bin/claude from /home/ann/opt/app/claude",
  ]);
});

test("`full` has the host less /proc, /run and /tmp, and puts a generated file where its link leads", () => {
  expect(plan({ filesystem: "full" })).toEqual([
    ...["tmpfs /tmp", "ro /usr", "link /bin", "ro /etc", "ro /mnt", "ro /home"],
    ...["unreadable-file /etc/shadow", "empty-folder /home/ann/.local/state", "file /run/resolver/resolv.conf"],
  ]);
});

test("every folder between a workspace and something guarded is pinned, outer ones first", () => {
  expect(added({ workspace: "/home/ann" })).toEqual([
    "rw /home/ann",
    "rw /home/ann/opt",
    "rw /home/ann/code",
    "rw /home/ann/.local",
    "ro /home/ann/opt/app",
    "rw /home/ann/code/.git",
    "empty-folder /home/ann/.local/state",
    "ro /home/ann/code/.git/config",
  ]);
});

test("guards follow a folder to every place where it is mounted", () => {
  const mounts = [
    mount("/home/ann/code", "rw", "/a"),
    mount("/home/ann/code/.git", "rw", "/b"),
    mount("/", "ro", "/c"),
  ];
  expect(added({ mounts })).toEqual([
    "rw /a from /home/ann/code",
    "rw /b from /home/ann/code/.git",
    "ro /c from /",
    "rw /a/.git from /home/ann/code/.git",
    "empty-folder /c/proc",
    "ro /b/config from /home/ann/code/.git/config",
    "unreadable-file /c/etc/shadow",
    "ro /a/.git/config from /home/ann/code/.git/config",
    "empty-folder /c/home/ann/.local/state",
  ]);
});

test("a guard is left out where another mount already covers its place", () => {
  const mounts = [mount("/home/ann", "ro", "/a"), mount("/mnt/disk", "rw", "/a/.local")];
  expect(added({ mounts })).toEqual(["ro /a from /home/ann", "rw /a/.local from /mnt/disk"]);
});

test("a host folder that lacks a mount point is put together from its entries", () => {
  const steps = plan({ filesystem: "full", mounts: [mount("/home/ann/code", "ro", "/mnt/code")] });
  expect(steps.filter((step) => step.includes(" /mnt"))).toEqual(["ro /mnt/disk", "ro /mnt/code from /home/ann/code"]);
});

test.each([
  ["/home/ann/code/new", "makes no mount point"],
  ["/home/ann/code/link/lib", "follows no link"],
  ["/home/ann/code/.git/config", "as a real folder"],
  ["/home/ann/code", "already uses"],
  ["/bin/more", "not a real folder"],
  ["/tandem/home/more", "the sandbox itself needs"],
  ["/proc", "the sandbox itself needs"],
  ["/", "the sandbox itself needs"],
])("the mountPath %s is refused", (mountPath, reason) => {
  expect(() => plan({ workspace: "/home/ann/code", mounts: [mount("/mnt/disk", "ro", mountPath)] })).toThrow(reason);
});
