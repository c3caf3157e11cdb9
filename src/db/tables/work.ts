export interface WorkTables {
  migrations: { version: number; applied_at: string };
}
