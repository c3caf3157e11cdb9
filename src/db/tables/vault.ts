export type VaultTables = Record<never, never>;
