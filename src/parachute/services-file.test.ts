import { chmodSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { REPO } from "../../test/support/checkout.ts";
import { scratchFolder } from "../../test/support/scratch.ts";
import { listedVaults, register } from "./services-file.ts";

const INSTALL = { port: 1941, version: "1.2.3", installDir: REPO };
const VAULT = {
  name: "parachute-vault",
  port: 1940,
  paths: ["/vault/work", "/vault/default", "/vault/home/"],
  odd: [1],
};

function hubWith(content) {
  const folder = scratchFolder();
  const file = join(folder.path, "services.json");
  if (content !== undefined) writeFileSync(file, content.services ? JSON.stringify(content) : content);
  return { ...folder, home: folder.path, file, read: () => JSON.parse(readFileSync(file, "utf8")) };
}

test("our row is merged in, and the other rows, unknown fields and the file's mode stay", async () => {
  const old = { name: "tandem", port: 5, publicExposure: "loopback", uis: { mine: { path: "/x" } } };
  using hub = hubWith({ revision: 7, services: [old, VAULT] });
  chmodSync(hub.file, 0o640);
  expect(await register(hub, INSTALL)).toMatchObject({ status: "ok" });
  const ours = { ...old, ...INSTALL, paths: ["/agent"], health: "/health", stripPrefix: true, websocket: true };
  expect(hub.read()).toMatchObject({ revision: 7, services: [ours, VAULT] });
  const { mode, ino } = statSync(hub.file);
  expect(mode & 0o777).toBe(0o640);
  await register(hub, INSTALL);
  expect(statSync(hub.file).ino).toBe(ino);
});

test("an install that has only an operator's token gets the file", async () => {
  using hub = hubWith(undefined);
  await register(hub, INSTALL);
  expect(hub.read().services).toMatchObject([{ name: "tandem", port: 1941 }]);
});

test.each(['{"services": [{"name": "a"', "", "[]", '{"services": {}}', '{"services": [null]}'])(
  "a broken file is named and left as it is: %j",
  async (content) => {
    using hub = hubWith(content);
    expect(await register(hub, INSTALL)).toMatchObject({ status: "warn", detail: expect.stringContaining(hub.file) });
    expect(readFileSync(hub.file, "utf8")).toBe(content);
    await expect(listedVaults(hub)).rejects.toThrow(hub.file);
  },
);

test("no two rows get one port: Parachute Agent's gives way, and any other stays", async () => {
  using hub = hubWith({ services: [VAULT, { name: "parachute-agent", port: 1941, paths: ["/agent"] }] });
  const names = () => hub.read().services.map(({ name }) => name);
  expect((await register(hub, { ...INSTALL, port: 1940 })).detail).toContain("parachute-vault has the port 1940");
  expect(names()).toEqual(["parachute-vault", "parachute-agent"]);
  expect((await register(hub, { ...INSTALL, port: 2000 })).fix).toBe("Remove the row of parachute-agent.");
  expect(await register(hub, INSTALL)).toMatchObject({ status: "ok" });
  expect(names()).toEqual(["parachute-vault", "tandem"]);
});

test("the vaults are listed once each, default first, also from a file that Windows saved", async () => {
  const other = { name: "other", port: 2000, paths: ["/vault/archive", "/vault/work", "/notes", "/vault/a/b"] };
  using hub = hubWith(`\ufeff${JSON.stringify({ services: [VAULT, other] })}\r\n`);
  expect((await listedVaults(hub)).map(({ vault, url }) => `${vault} ${new URL(url).port}`)).toEqual([
    ...["default 1940", "archive 2000", "home 1940", "work 1940"],
  ]);
});

test("module.json is shipped, and has only what a hub accepts from a module of its name", () => {
  const read = (file) => JSON.parse(readFileSync(join(REPO, file), "utf8"));
  const { name, scopes, actions, startCmd } = read(".parachute/module.json");
  for (const scope of [...scopes.defines, ...actions.map(({ scope }) => scope)]) expect(scope).toMatch(`${name}:`);
  expect(read("package.json").files).toContain(".parachute");
  expect(read("package.json").bin).toHaveProperty(startCmd[0]);
});
