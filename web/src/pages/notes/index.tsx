import { Page } from "../../ui/page.tsx";

export function NotesPage() {
  return <Page title="Notes" />;
}
