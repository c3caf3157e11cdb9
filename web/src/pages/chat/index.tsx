import { Page } from "../../ui/page.tsx";

export function ChatStartPage() {
  return <Page title="Chat" />;
}

export function ChatPage() {
  return <Page title="Chat" />;
}
