import type { Vault, VaultLimits, Writer } from "../core/ports/vault.ts";
import { serveTools } from "./server.ts";
import { vaultTools } from "./vault-tools.ts";

/** A vault's own MCP endpoint, for the holder of a token. */
export function serveVaultMcp(vault: Vault, limits: VaultLimits, writer: Writer, request: Request): Promise<Response> {
  return serveTools({ name: `vault-${vault.name}`, tools: vaultTools(vault, limits, () => writer) }, request);
}
