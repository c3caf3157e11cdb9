import { Link } from "@tanstack/react-router";
import type { ComponentProps } from "react";
import { useApi } from "../../api/hooks.ts";
import { useChannels } from "../chat/place.ts";

type LinkProps = Pick<ComponentProps<"a">, "className" | "aria-label" | "title" | "children">;

/** Leads to a channel's sessions. It shows nothing while Tandem answers that channel itself, or to a member. */
export function SessionsLink({ channel, ...rest }: LinkProps & { channel: string }) {
  const listed = useChannels().data?.channels.find(({ name }) => name === channel);
  const def = useApi("/api/agent-defs", { enabled: listed !== undefined }).data?.defs.find(
    ({ name }) => name === listed?.agent,
  );
  if (!listed || (listed.agent && def?.backend !== "attached")) return null;
  return <Link to="/sessions/$channel" params={{ channel }} {...rest} />;
}
