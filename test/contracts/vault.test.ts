import { describe } from "vitest";
import { openRemoteVault } from "../support/remote-vault/client.ts";
import { startRemoteVault, VERSIONS } from "../support/remote-vault/server.ts";
import { openFolderVault, openVault } from "../support/vault.ts";
import { limitsContract } from "./vault-limits.ts";
import { notesContract } from "./vault-notes.ts";
import { queriesContract } from "./vault-queries.ts";
import { rankingContract } from "./vault-ranking.ts";

/** Each `open` gives an empty, disposable `Vault`. */
describe.each([
  ...["sqlite", "postgres"].map((kind) => ({
    name: `the embedded vault on ${kind}`,
    open: () => openVault(kind),
    isRemote: false,
  })),
  { name: "a folder", open: () => openFolderVault(), isRemote: false, keepsFiles: true },
  ...VERSIONS.map((version) => ({
    name: `a remote vault, ${version}`,
    open: async () => openRemoteVault(await startRemoteVault({ version })),
    isRemote: true,
  })),
])("$name", ({ open, ...traits }) => {
  describe("notes", () => notesContract(open, traits));
  describe("queries", () => queriesContract(open, traits));
  describe("ranking", () => rankingContract(open, traits));
  describe("within limits", () => limitsContract(open, traits));
});
