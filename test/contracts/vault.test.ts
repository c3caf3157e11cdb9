import { describe } from "vitest";
import { openVault } from "../support/vault.ts";
import { limitsContract } from "./vault-limits.ts";
import { notesContract } from "./vault-notes.ts";
import { queriesContract } from "./vault-queries.ts";

/** Each `open` gives an empty, disposable `Vault`. */
describe.each([{ name: "the embedded vault", open: openVault }])("$name", ({ open }) => {
  describe("notes", () => notesContract(open));
  describe("queries", () => queriesContract(open));
  describe("within limits", () => limitsContract(open));
});
