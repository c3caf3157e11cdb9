import * as fc from "fast-check";
import { expect, test } from "vitest";
import { decideConsent } from "./consent.ts";
import { defaultReach, REACH_FIELDS, widenedFields } from "./reach.ts";

const EVERYTHING = new Set([...REACH_FIELDS, "name", "systemPrompt", "systemPromptMode", "model", "sharedSecrets"]);
const spec = (fields) => ({
  ...defaultReach({ definedIn: "default" }),
  name: "scout",
  definedIn: "default",
  systemPrompt: "first",
  systemPromptMode: "append",
  sharedSecrets: false,
  ...fields,
});
const decide = (requested, foreign, before = {}) =>
  decideConsent({
    ...before,
    requested: spec(requested),
    foreign,
    nameIsReserved: false,
    hasSecrets: false,
    hasSharedSecrets: true,
    prices: {},
  });
const byOwner = (fields) => decide(fields, new Set());
const byOther = (fields, before) => decide(fields, EVERYTHING, before);

const mount = (hostPath, mode, mountPath = hostPath) => ({ hostPath, mountPath, mode });
const vault = (access, tags) => ({ vault: { name: "default", access, notes: "all", tags } });

/** Pairs of a narrower and a wider value. */
const STEPS = [
  [{}, { filesystem: "full" }],
  [{}, { workspace: "/a" }],
  [{}, { mounts: [mount("/a", "ro")] }],
  [{ mounts: [mount("/a", "ro")] }, { mounts: [mount("/a", "rw")] }],
  [{}, { path: ["/a"] }],
  [{ network: "restricted" }, {}],
  [{}, { egress: [{ host: "127.0.0.1", port: 5432 }] }],
  [{ egress: [{ host: "x.a.test", port: 443 }] }, { egress: [{ host: "*.a.test" }] }],
  [{}, vault("write")],
  [{}, { sharedSecrets: true }],
  [{ model: "haiku" }, { model: "opus" }],
  [vault("write"), vault("admin")],
  [vault("write", ["work"]), vault("write")],
  [{ channels: [{ name: "a", access: "read" }] }, { channels: [{ name: "a", access: "write" }] }],
  [{}, { otherMcps: [{ name: "a", url: "https://a.test" }] }],
  [{}, { delegates: ["a"] }],
  [{ permissions: "ask" }, {}],
  [{ dailyBudgetUsd: 1 }, {}],
  [{ tools: ["Read"] }, {}],
  [{ disallowedTools: ["Bash"] }, {}],
  [{ askBefore: ["Bash(git push:*)", "Edit"] }, { askBefore: ["Edit"] }],
];

test.each(STEPS)("anyone may go to %j, but only the owner to %j", (narrow, wide) => {
  expect(byOther(narrow, byOwner(wide))).toMatchObject({ pending: [], serving: spec(narrow) });
  const widened = byOther(wide, byOwner(narrow));
  expect(widened.pending).toHaveLength(1);
  expect(widened.serving).toEqual(spec(narrow));
  expect(decide(wide, new Set(), widened)).toMatchObject({ pending: [], serving: spec(wide) });
});

test("taking away a read-only mount that covers part of a writable one widens", () => {
  const before = byOwner({ mounts: [mount("/a", "rw"), mount("/a/keys", "ro")] });
  expect(byOther({ mounts: [mount("/a", "rw")] }, before).pending).toMatchObject([{ field: "mounts" }]);
});

test("a prompt is guarded by what was granted, so narrowing first does not slip one in", () => {
  expect(byOther({ systemPrompt: "second" }, byOwner({})).pending).toEqual([]);
  const narrowed = byOther({ systemPrompt: "second" }, byOwner({ filesystem: "full" }));
  expect(byOther({ systemPrompt: "second", filesystem: "full" }, narrowed).serving).toMatchObject({
    filesystem: "full",
    systemPrompt: "first",
  });
});

test("no series of other people's edits serves more than the owner granted", async () => {
  const fields = fc
    .array(fc.constantFrom(...STEPS.flat(), { credentialRef: "other" }))
    .map((parts) => Object.assign({}, ...parts));
  await fc.assert(
    fc.property(fields, fc.array(fields), (granted, edits) => {
      let state = byOwner(granted);
      for (const edit of edits) {
        state = byOther(edit, state);
        expect(widenedFields(state.serving, spec(granted))).toEqual([]);
      }
    }),
    { seed: 3 },
  );
});
