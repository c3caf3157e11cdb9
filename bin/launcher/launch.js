// Everything in this folder runs before Node 24 is found, so it keeps to what Node 16 has and imports no package.
import { existsSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";
import { fetchNode } from "./fetch-node.js";
import { findNode } from "./find-node.js";
import { handOver } from "./hand-over.js";
import { fail } from "./report.js";

export const ENTRY = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** The path of a Node that can run Tandem, fetched if this machine has none. */
export async function provideNode() {
  return findNode(process.env) ?? fetchNode(process.env);
}

/**
 * Runs `tandem ARGS`: in this process if its Node will do, else in a child.
 * @param {string[]} args
 */
export async function launch(args) {
  if (!existsSync(ENTRY)) fail(`${ENTRY} is missing. In a checkout, "npm start" builds it; else install Tandem again.`);
  const node = await provideNode().catch(fail);
  if (node !== process.execPath) return handOver(node, [ENTRY, ...args]).catch(fail);
  process.argv = [node, ENTRY, ...args];
  await import(pathToFileURL(ENTRY).href);
}
