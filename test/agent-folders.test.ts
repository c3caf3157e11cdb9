import { chmodSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "./support/scratch.ts";
import { startTandem } from "./support/tandem.ts";

test("private folders are listed by name, also a deleted agent's, and removed unless in use", async () => {
  await using tandem = await startTandem();
  using outside = scratchFolder();
  writeFileSync(join(outside.path, "mine"), Buffer.alloc(2 ** 21));
  const folderOf = async (name) =>
    (await tandem.api("GET", "/api/agent-folders")).folders.find((one) => one.name === name);
  await tandem.define({ name: "hoarder" });
  const resume = tandem.model.pause("RUN touch made");
  const id = await tandem.send("hoarder", "RUN touch made");
  await expect.poll(() => tandem.model.callsFor("RUN touch made")).toHaveLength(1);
  expect((await tandem.request("DELETE", "/api/agent-folders/hoarder")).status).toBe(409);
  resume();
  await tandem.until(id, "answered");

  const { path } = await folderOf("hoarder");
  const repository = join(path, "git/repository");
  mkdirSync(repository, { recursive: true });
  writeFileSync(join(repository, "pack"), Buffer.alloc(2 ** 20));
  symlinkSync(outside.path, join(repository, "link"));
  chmodSync(repository, 0o500);
  await tandem.api("DELETE", "/api/agents/hoarder");
  expect((await tandem.cli(["agent", "folders"])).stdout).toMatch(/^hoarder +removed +1\.\d MB /m);
  expect((await tandem.request("DELETE", "/api/agent-folders/..%2Fagents")).status).toBe(404);
  expect(await tandem.cli(["agent", "folders", "rm", "hoarder"])).toMatchObject({
    stdout: expect.stringContaining("commits that are only there"),
    stderr: expect.stringContaining("Add --yes"),
  });
  expect(await tandem.cli(["agent", "folders", "rm", "hoarder", "--yes"])).toMatchObject({ code: 0 });
  expect([existsSync(path), existsSync(join(outside.path, "mine"))]).toEqual([false, true]);
});
