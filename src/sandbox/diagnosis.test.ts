import { expect, test } from "vitest";
import { diagnose } from "./diagnosis.ts";

test.each([
  ["bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "profile bwrap /opt/bwrap flags=(unconfined)"],
  ["bwrap: setting up uid map: Permission denied", "kernel.apparmor_restrict_unprivileged_userns=0"],
  ["bwrap: setting up uid map: Operation not permitted", "SETFCAP"],
  ["bwrap: No permissions to create new namespace, likely because", "seccomp=unconfined"],
  ["bwrap: No permissions to creating new namespace, likely because", "seccomp=unconfined"],
  ["bwrap: Creating new namespace failed: Function not implemented", "WSL 2"],
  ["bwrap: Failed to make / slave: Permission denied", "apparmor=unconfined"],
  ["bwrap: Can't mount proc on /newroot/proc: Operation not permitted", "systempaths=unconfined"],
  ["bwrap: Unknown option --bind-fd", "Upgrade bubblewrap"],
  ["sandbox-exec: sandbox_apply: Operation not permitted", "ordinary terminal"],
  ["something new", "tandem doctor"],
])("%s", (stderr, fix) => {
  expect(diagnose(`${stderr}\n`, "/opt/bwrap")).toEqual({
    cause: expect.stringContaining(`(${stderr})`),
    fix: expect.stringContaining(fix),
  });
});
