import { z } from "zod";
import { serverUrl } from "../../core/server-url.ts";

const token = (prefix: string, where: string) =>
  z
    .string()
    .trim()
    .regex(
      new RegExp(`^${prefix}-[\\w-]{1,300}$`),
      `must begin with ${prefix}-. It is under ${where} in the app's settings`,
    );

export const SlackConfig = z.strictObject({
  botToken: token("xoxb", "Install App"),
  appToken: token("xapp", "Basic Information → App-Level Tokens"),
  apiUrl: serverUrl.optional(),
});
export type SlackConfig = z.infer<typeof SlackConfig>;
