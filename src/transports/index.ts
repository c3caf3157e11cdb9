// Every transport, under the name that a channel gives as its `transport`. Each command of the CLI loads this list,
// so a transport imports its library in `open`, and not at the top of its file.
export { discord } from "./discord/transport.ts";
export { email } from "./email/transport.ts";
export { httpUi as "http-ui" } from "./http-ui/transport.ts";
export { slack } from "./slack/transport.ts";
export { telegram } from "./telegram/transport.ts";
export { webhook } from "./webhook/transport.ts";
