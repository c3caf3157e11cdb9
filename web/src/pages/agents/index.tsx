import { Page } from "../../ui/page.tsx";

export function AgentsPage() {
  return <Page title="Agents" />;
}

export function NewAgentPage() {
  return <Page title="New" />;
}

export function AgentPage() {
  return <Page title="Agent" />;
}
