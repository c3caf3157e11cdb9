import { Page } from "../../ui/page.tsx";

export function TerminalPage() {
  return <Page title="Terminal" />;
}
