import type { IncomingHttpHeaders } from "node:http";

/** The headers whose names match none of these patterns. */
export const without = (headers: IncomingHttpHeaders, ...dropped: RegExp[]): IncomingHttpHeaders =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !dropped.some((names) => names.test(name))));
