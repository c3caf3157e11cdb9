import { sql } from "kysely";
import { type Audiences, EVERYONE, GROUP_PREFIX } from "../core/audience.ts";
import { startsWith } from "./database.ts";

/** The one filter on who may see a row. */
export function within(audiences: Audiences, column = "audience") {
  if (audiences === EVERYONE) return sql<boolean>`true`;
  const isOwn = sql<boolean>`${sql.ref(column)} = ${audiences.own}`;
  return audiences.withGroups ? sql<boolean>`(${isOwn} or ${startsWith(column, GROUP_PREFIX)})` : isOwn;
}
