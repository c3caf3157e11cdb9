import { type Db, type Row, startsWith } from "../db/database.ts";

const KINDS = ["approval", "hold", "take-over", "failure", "cap"] as const;

/** What one of Tandem's notices is about, if its key begins with `KIND:ID`. */
export function noticeOf({ source, source_id }: Pick<Row<"messages">, "source" | "source_id">) {
  const [start, id = ""] = source_id.split(":");
  const kind = KINDS.find((one) => one === start);
  return source === "outbound" && kind ? { kind, id } : undefined;
}

/** The notices that have put a request to someone. */
export function noticesOfRequest(db: Db, requestId: string) {
  return db
    .selectFrom("messages")
    .select(["id", "seq", "channel", "audience", "extra_json"])
    .where("source", "=", "outbound")
    .where(startsWith("source_id", `approval:${requestId}:`))
    .execute();
}
