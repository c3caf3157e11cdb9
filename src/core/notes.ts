/** The key that an import puts on a job's note. The job does not run until the owner has confirmed it. */
export const AWAITS_OWNER = "awaitsOwner";

/** The tags that Tandem reads and writes. */
export const TAGS = {
  definition: "agent/definition",
  message: "agent/message",
  inbound: "agent/message/inbound",
  outbound: "agent/message/outbound",
  thread: "agent/thread",
  job: "agent/job",
} as const;

/** A metadata value as trimmed text. Numbers and booleans count as text, and blank counts as absent. */
export function textField(metadata: Record<string, unknown>, key: string): string | undefined {
  const value = metadata[key];
  const isScalar = typeof value === "string" || typeof value === "number" || typeof value === "boolean";
  return (isScalar && String(value).replaceAll("\0", "").trim()) || undefined;
}

/** Makes any text fit for one segment of a note's path. */
export function pathSegment(text: string): string {
  return text.replace(/[^A-Za-z0-9_-]/g, "-");
}
