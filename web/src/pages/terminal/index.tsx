import "./terminal.css";
import { useParams, useSearch } from "@tanstack/react-router";
import { Chooser } from "./chooser.tsx";
import { OpenTerminal } from "./open-terminal.tsx";

export function TerminalPage() {
  const { agent } = useParams({ strict: false });
  const { id } = useSearch({ strict: false });
  return agent && id ? <OpenTerminal key={id} agent={agent} id={id} /> : <Chooser key={agent} />;
}
