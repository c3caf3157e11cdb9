/** What each scope lets its holder do. */
export const SCOPES: Record<string, string> = {
  "agent:read": "Read messages",
  "agent:send": "Send messages",
  "agent:write": "Answer as an attached session",
  "vault:default:read": "Read notes",
  "vault:default:write": "Write notes",
  "vault:default:admin": "Manage the vault",
  "agent:admin": "Do everything, as you can",
};

export const scopeWords = (scopes: string[]) => scopes.map((scope) => SCOPES[scope] ?? scope).join(" · ");
